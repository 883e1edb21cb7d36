"""Reading and writing whole arrays on pipes, without intermediate copies."""

import errno
import os
import sys
from contextlib import suppress
from io import RawIOBase

from numpy import ndarray

PIPE_BUFFER_SIZE = 1 << 20  # Linux's limit for an unprivileged process


def enlarge_pipe_buffer(descriptor: int) -> None:
    """Reduce the context switches per frame from hundreds to a few, on Linux."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # not a pipe
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, PIPE_BUFFER_SIZE)


def read_into_array(array: ndarray, stream: RawIOBase) -> int:
    """Read until `array` is full or `stream` ends, and return the number of bytes read."""
    view = array.data.cast("B")
    bytes_read = 0
    while bytes_read < len(view) and (count := stream.readinto(view[bytes_read:])):
        bytes_read += count
    return bytes_read


def write_array(array: ndarray, stream: RawIOBase) -> None:
    write_bytes(array.ravel().data.cast("B"), stream)


def write_bytes(data: bytes | memoryview, stream: RawIOBase) -> None:
    """Write all of `data`. Raise `BrokenPipeError`, on every platform, if the reader has exited."""
    view = memoryview(data)
    try:
        while view:
            view = view[stream.write(view) :]
    except OSError as error:
        if error.errno == errno.EINVAL:  # Windows reports a closed pipe this way
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise

"""The ffmpeg subprocess: always reaped, with its error log translated into a `VabError`."""

import os
import re
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedWriter, RawIOBase
from pathlib import Path
from typing import cast

import imageio_ffmpeg
lazy from ffmpeg.nodes import OutputStream

from ffmpeg_bridge.pipes import enlarge_pipe_buffer
from vabcore import VabError

MAX_LOG_LINES = 20
# Without flow control, ffmpeg queues about twenty raw frames: over a gigabyte at 4K.
MAX_QUEUED_FRAMES = 3
# Output options that make ffmpeg print a line as each frame reaches the encoder.
FRAME_REPORT_OPTIONS = {"stats_enc_pre:v": "pipe:1", "stats_enc_pre_fmt:v": "{n}"}
QUEUE_TIMEOUT = 5.0  # seconds; avoids a deadlock if ffmpeg needs more frames before it starts


class EncoderInput:
    """ffmpeg's standard input, with flow control driven by `FRAME_REPORT_OPTIONS`."""

    def __init__(self, stream: RawIOBase) -> None:
        self.stream = stream
        self._free_slots = threading.Semaphore(MAX_QUEUED_FRAMES)

    def acquire_slot(self) -> None:
        self._free_slots.acquire(timeout=QUEUE_TIMEOUT)

    def release_slots(self, frame_reports: Iterable[bytes]) -> None:
        for _ in frame_reports:
            self._free_slots.release()
        self._free_slots.release(MAX_QUEUED_FRAMES)  # ffmpeg has exited; the next write fails


def format_file_url(path: Path) -> bytes:
    """Format `path` so that ffmpeg cannot parse it as an option or as another protocol's URL.

    The result is bytes because ffmpeg-python hashes text arguments as UTF-8, which fails for a
    file name in any other encoding.
    """
    return os.fsencode(f"file:{path.absolute()}")


@contextmanager
def run_ffmpeg(output: OutputStream, output_name: str, directory: Path) -> Iterator[EncoderInput]:
    """Run the command that produces `output`, in `directory`. Errors name `output_name`."""
    executable = imageio_ffmpeg.get_ffmpeg_exe()
    command = output.global_args("-nostdin", "-v", "error").overwrite_output().compile(executable)
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=directory,
        )
    except OSError as error:
        raise VabError(f"{executable} cannot be started: {error.strerror}.") from None
    assert process.stdin and process.stdout and process.stderr
    log: deque[bytes] = deque(maxlen=MAX_LOG_LINES)
    encoder_input = EncoderInput(cast(RawIOBase, cast(BufferedWriter, process.stdin).raw))
    enlarge_pipe_buffer(process.stdin.fileno())
    reader_threads = [
        threading.Thread(target=log.extend, args=(process.stderr,), daemon=True),
        threading.Thread(target=encoder_input.release_slots, args=(process.stdout,), daemon=True),
    ]
    for thread in reader_threads:
        thread.start()
    is_pipe_broken = False
    with process:
        try:
            try:
                yield encoder_input
            except BrokenPipeError:
                is_pipe_broken = True
            process.stdin.close()
            process.wait()
        finally:
            process.kill()
            for thread in reader_threads:
                thread.join()
    if process.returncode or is_pipe_broken:
        cause = _describe_failure(process.returncode, log)
        raise VabError(f"{output_name} could not be written: {cause}.")


def _describe_failure(exit_status: int, log: Iterable[bytes]) -> str:
    lines = [re.sub(r"^(\[.*?\] )+", "", line.decode(errors="replace")).strip() for line in log]
    if any("No space left" in line for line in lines):
        return "the disk is full; free some space and run it again"
    if exit_status < 0:  # only on POSIX
        return f"the encoder was stopped ({signal.strsignal(-exit_status)}); run it again"
    return f'ffmpeg reported "{lines[0]}"' if lines else "the encoder ended early; run it again"

"""Pipe writes report a closed reader in one way on every platform."""

import os
import sys
from io import FileIO

import pytest

from ffmpeg_bridge.pipes import write_bytes


@pytest.mark.skipif(sys.platform != "linux", reason="needs eventfd")
def test_einval_is_a_broken_pipe():
    """A short write to an eventfd fails with EINVAL, as one to a closed pipe does on Windows."""
    with FileIO(os.eventfd(0), "w") as stream, pytest.raises(BrokenPipeError):
        write_bytes(b"data", stream)

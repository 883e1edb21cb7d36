"""Write errors name the output and keep the previous one."""

import resource
from pathlib import Path

import ffmpeg
import pytest

from ffmpeg_bridge.writers.process import run_ffmpeg
from tests.ffmpeg_bridge.media import (
    encode_frames,
    list_tree,
)
from vabcore import VabError


@pytest.mark.parametrize("output", ["out.mov", "out/f.####.png"])
def test_a_write_error_keeps_the_old_output(vabcut, output):
    vabcut([encode_frames("in.mp4"), "-o", output])
    before = {name: Path(name).stat().st_mtime_ns for name in list_tree(".") if "." in name}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        error = vabcut.expect_error(f"in.mp4 -o {output} --overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"{output} could not be written" in error
    assert {name: Path(name).stat().st_mtime_ns for name in list_tree(".") if "." in name} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_reported():
    output = ffmpeg.input("testsrc=d=1", f="lavfi").output("/dev/full", f="matroska")
    with pytest.raises(VabError, match="the disk is full"), run_ffmpeg(output, "out", Path()):
        pass

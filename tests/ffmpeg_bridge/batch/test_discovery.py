"""Every input that may be footage is either a clip or named as skipped."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest
from PIL import Image

from tests.ffmpeg_bridge.batch.helpers import get_output_mtimes, write_hints
from tests.ffmpeg_bridge.media import H264, encode_frames, generate_scene, run_ffmpeg


def read_review(key, value_key):
    entries = json.loads(Path("out/review.json").read_text())[key]
    return {entry["input"]: entry[value_key] for entry in entries}


def test_any_extension_that_ffmpeg_reads_as_video_is_a_clip(vabcut):
    options_by_name = {
        "a.264": H264,
        "b.ivf": "-c:v libvpx",
        "c.apng": "",
        "d.insv": f"{H264} -f mp4",
        "e.mjpg": "-f mjpeg",
        "animation1.png": "-f apng",
        "animation2.png": "-f apng",
        "f": f"{H264} -f matroska",
    }
    for name, options in options_by_name.items():
        encode_frames(f"in/{name}", options, generate_scene(3)[0])
    encode_frames("in/shot_%04d_v2.png", "", generate_scene(3)[0])
    Path("in/log.txt").write_text("FFmpeg reads text as ANSI art.\n" * 500)
    run_ffmpeg("-f lavfi -i sine=d=0.1", Path("in/voice.wav"))
    messages = vabcut("in -o out --jobs 1")
    assert read_review("clips", "frames") == dict.fromkeys(
        [*options_by_name, "shot_####_v2.png"], 3
    )
    assert "2 other files passed over" in messages
    assert "Skipped" not in messages


def test_skipped_footage_is_named(vabcut):
    clip = encode_frames("in/day1/a.mp4", frames=generate_scene(2)[0])
    vabcut("in/day1/a.mp4 -o in/day1/")
    Path("in/out").mkdir()
    Path("out").symlink_to("in/out")
    for name in (".b.mp4", "day1/a.lrf", "day1/a.bak", "out/c.mp4"):
        shutil.copy(clip, f"in/{name}")
    Image.new("RGB", (8, 8)).save("in/poster.jpg")
    Image.new("RGB", (8, 8)).save("in/sky.pcx")
    run_ffmpeg("-f lavfi -i sine=d=0.1", Path("in/voice.mp4"))
    for name in ("raw.0001.dng", "unknown.xyz", "a.mp4.hints.json"):
        Path("in", name).write_bytes(bytes(100))
    Path("in/day2").symlink_to("unmounted")
    messages = vabcut("in -o in/out")
    assert read_review("clips", "output") == {"day1/a.mp4": "day1/a.mov"}
    expected = [".b.mp4", "a.mp4.hints.json", "day1", "day1/a.bak", "day1/a.lrf", "day2"]
    expected += ["out/c.mp4", "poster.jpg", "raw.0001.dng", "sky.pcx", "unknown.xyz", "voice.mp4"]
    assert list(read_review("skipped", "reason")) == expected
    for name, reason in read_review("skipped", "reason").items():
        assert f"Skipped: {Path('in', name).absolute()} ({reason})" in messages
    vabcut("in -o in/out")
    assert list(read_review("skipped", "reason")) == expected


def create_socket(path):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)


SPECIAL_ENTRIES = {
    "pipe": os.mkfifo,
    "socket": create_socket,
    "device": lambda path: Path(path).symlink_to("/dev/zero"),
    "dangling link": lambda path: Path(path).symlink_to("absent"),
    "looping link": lambda path: Path(path).symlink_to(Path(path).name),
}


@pytest.mark.parametrize("create_entry", SPECIAL_ENTRIES.values(), ids=SPECIAL_ENTRIES)
def test_a_special_directory_entry_is_an_error_and_never_blocks(vabcut, create_entry):
    clip = encode_frames("in/good.mp4", frames=generate_scene(2)[0])
    encode_frames("in/f.%04d.png", "", generate_scene(2)[0])
    for name in ("hinted", "masked", "blocked"):
        shutil.copy(clip, f"in/{name}.mp4")
    write_hints("in/masked.hints.json", {"frame": 0, "mask": "m.png"})
    Path("out/.vabcut/clips").mkdir(parents=True)
    Path("other").mkdir()
    for name in ("clip.mp4", "f.0003.png", "hinted.hints.json", "m.png", "unknown.xyz"):
        create_entry(f"in/{name}")
    for name in ("out/blocked.mov", "out/.vabcut/clips/a.json", "other/review.json", "entry"):
        create_entry(name)

    vabcut("in -o out --jobs 1", status=1)
    assert list(get_output_mtimes()) == ["good.mov"]
    expected = ["blocked.mp4", "clip.mp4", "f.####.png", "hinted.mp4", "masked.mp4"]
    assert list(read_review("failures", "cause")) == expected
    assert list(read_review("skipped", "reason")) == ["m.png", "unknown.xyz"]
    vabcut("in/f.####.png -o part.mov --frames 1-2")
    for command_line, name in [
        ("in/clip.mp4 -o a.mov", "clip.mp4"),
        ("in/f.####.png -o a.mov", "f.0003.png"),
        ("in/good.mp4 -o a.mov --hints in/hinted.hints.json", "hinted.hints.json"),
        ("in/good.mp4 -o a.mov --mask 0:in/m.png", "m.png"),
        ("in/good.mp4 -o a.mov --background in/m.png", "m.png"),
        ("in/good.mp4 -o out/blocked.mov", "blocked.mov"),
        ("in/good.mp4 -o entry/a.mov", "entry"),
        ("in -o entry", "entry"),
        ("in -o other", "review.json"),
    ]:
        assert name in vabcut.expect_error(command_line)

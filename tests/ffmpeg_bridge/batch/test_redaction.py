"""The files that a batch leaves in its output directory hold no absolute path."""

import json
import shutil
from pathlib import Path

import pytest

from ffmpeg_bridge.batch.redaction import PathRedactor
from tests.ffmpeg_bridge.batch.helpers import write_hints
from tests.ffmpeg_bridge.media import encode_frames, generate_scene


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/mnt/my show/in/day 1/a.mp4 is damaged", "day 1/a.mp4 is damaged"),
        ("--mask 0:/home/me/my masks/m.png is 2x2", "--mask 0:m.png is 2x2"),
        ("/a/b.mov, and '/c/d/e.mov'", "b.mov, and 'e.mov'"),
        (r"C:\Users\A B\m.png and \\host\share\n.png", "m.png and n.png"),
        ("30000/1001 at tcp://host:1/", "30000/1001 at tcp://host:1/"),
    ],
)
def test_absolute_paths_are_removed_from_text(text, expected):
    assert PathRedactor({Path("/mnt/my show/in"): Path()}, []).redact(text) == expected


def test_a_batch_stores_no_absolute_path(vabcut, tmp_path):
    directory = tmp_path / "secret, client. x"
    clip = encode_frames(directory / "in/day 1/good.mp4", frames=generate_scene(2)[0])
    for name in ("in/masked.mp4", "in/blocked.mp4", "extra.mp4"):
        shutil.copy(clip, directory / name)
    mask_path = tmp_path / "secret; masks/absent.png"
    write_hints(directory / "in/masked.hints.json", {"frame": 0, "mask": str(mask_path)})
    output = directory / "out"
    output.mkdir()
    for path in (output / "blocked.mov", directory / "in/junk.mov", directory / "in/poster.png"):
        path.write_text("junk")
    inputs = [directory / name for name in ("in", "extra.mp4", "absent.mp4")]
    vabcut([*inputs, "-o", output, "--jobs", 1], status=1)
    for path in filter(Path.is_file, output.rglob("*")):
        data = path.read_bytes()
        assert (b"secret" in data, tmp_path.name.encode() in data) == (False, False), path
    review = json.loads((output / "review.json").read_text())
    assert sorted(clip["input"] for clip in review["clips"]) == ["day 1/good.mp4", "extra.mp4"]
    causes = {failure["input"]: failure["cause"] for failure in review["failures"]}
    assert sorted(causes) == ["absent.mp4", "blocked.mp4", "junk.mov", "masked.mp4"]
    assert causes["masked.mp4"].startswith("masked.hints.json, hint 1: --mask 0:absent.png ")

"""Without --overwrite, a batch replaces only what it wrote from the same input."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.ffmpeg_bridge.batch.helpers import get_output_mtimes, write_hints
from tests.ffmpeg_bridge.media import TEMPORAL, VABCUT, decode_frames, encode_frames, generate_scene

RAW_VIDEO = "-c:v rawvideo -pix_fmt yuv420p"


def corrupt_keeping_mtime(path, offset):
    status, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:offset] + bytes(50) + data[offset + 50 :])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def list_failures():
    failures = json.loads(Path("out/review.json").read_text())["failures"]
    return {failure["input"]: failure["cause"] for failure in failures}


def test_a_changed_movie_fails_and_keeps_its_output(vabcut):
    frames = generate_scene(24)[0]
    original = encode_frames("in/card.mkv", RAW_VIDEO, frames)
    for name in ("start", "middle", "hinted"):
        shutil.copy(original, f"in/{name}.mkv")
    vabcut("in -o out --jobs 1")
    before = get_output_mtimes()

    encode_frames("in/card.mkv", RAW_VIDEO, frames[::-1])
    corrupt_keeping_mtime(Path("in/start.mkv"), 5000)
    corrupt_keeping_mtime(Path("in/middle.mkv"), 110_000)  # outside the fingerprint's samples
    encode_frames("in/hinted.mkv", RAW_VIDEO, frames[:5])
    write_hints("in/hinted.hints.json", {"frame": 0, "keep": [10, 20]})
    vabcut("in -o out --jobs 1 --feather 1", status=1)
    assert get_output_mtimes() == before
    failures = list_failures()
    assert list(failures) == ["card.mkv", "hinted.mkv", "middle.mkv", "start.mkv"]
    assert all("--overwrite" in cause for cause in failures.values())

    assert "1 clip made" in vabcut("in/hinted.mkv -o out --overwrite")
    assert len(decode_frames("out/hinted.mov")) == 5


@pytest.mark.parametrize("output_format", ["png", "mov"])
def test_a_changed_sequence_fails_and_keeps_its_output(vabcut, output_format):
    names = ["added", "deleted", "renumbered", "replaced"]
    for name in names:
        encode_frames(f"in/{name}.%04d.png", "", generate_scene(4)[0])
    command_line = f"in -o out --jobs 1 --format {output_format}"
    vabcut(command_line)
    before = get_output_mtimes()

    shutil.copy("in/added.0004.png", "in/added.0005.png")
    Path("in/deleted.0001.png").unlink()
    for path in list(Path("in").glob("renumbered.*")):
        path.rename(str(path).replace(".0", ".1"))
    shutil.copy("in/replaced.0001.png", "in/replaced.0002.png")
    vabcut(command_line, status=1)
    assert get_output_mtimes() == before
    assert list(list_failures()) == [f"{name}.####.png" for name in names]
    assert all("--overwrite" in cause for cause in list_failures().values())
    assert len(json.loads(Path("out/review.json").read_text())["clips"]) == 4


def test_a_copy_of_the_input_is_the_same_input(vabcut):
    encode_frames("in/a.mp4")
    encode_frames("in/f.%04d.png", "", generate_scene(2)[0])
    vabcut("in -o out --jobs 1")
    before = get_output_mtimes()
    shutil.copytree("in", "copy", copy_function=shutil.copyfile)
    assert vabcut("copy -o out --dry-run").count("done  ") == 2
    assert "0 clips made, 2 done before, 0 failed" in vabcut("copy -o out")
    assert get_output_mtimes() == before
    assert "2 clips made" in vabcut("in -o out --jobs 1 --invert")


@pytest.mark.parametrize("change", ["setting", "input"])
def test_a_record_ahead_of_its_output_replaces_only_the_same_inputs_output(
    vabcut, start_process, change
):
    encode_frames("in/a.mp4")
    vabcut("in -o out")
    before = get_output_mtimes()
    if change == "input":
        encode_frames("in/a.mp4", frames=generate_scene(5)[0])
    # The worker is killed between saving the record and renaming the output.
    Path("hook").mkdir()
    Path("hook/sitecustomize.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda event, arguments: event == 'os.rename'"
        " and str(arguments[1]).endswith('out/a.mov') and os._exit(9))"
    )
    environment = {**os.environ, "PYTHONPATH": str(Path("hook").absolute())}
    (record_path,) = Path("out/.vabcut/clips").glob("*.json")
    record = record_path.read_bytes()
    process = start_process(
        VABCUT, *TEMPORAL, "in", "-o", "out", "--invert", "--overwrite", env=environment
    )
    assert (process.wait(), get_output_mtimes()) == (1, before)
    assert record_path.read_bytes() != record

    if change == "input":
        assert "--overwrite" in vabcut("in -o out --invert", status=1)
        assert get_output_mtimes() == before
    else:
        assert "1 clip made" in vabcut("in -o out --invert")


def test_a_restored_file_is_not_replaced_again(vabcut):
    encode_frames("in/a.mp4")
    Path("out").mkdir()
    Path("out/a.mov").write_text("graded")
    shutil.copy2("out/a.mov", "backup")
    vabcut("in -o out --overwrite")
    shutil.copy2("backup", "out/a.mov")
    assert "--overwrite" in vabcut("in -o out", status=1)
    assert Path("out/a.mov").read_text() == "graded"

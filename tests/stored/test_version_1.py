"""A hint file and finished batches, exactly as release 0.1.0 (commit b6d82ec) stored them.

Never regenerate `batch-v1/`. `commands.json` holds the arguments of each batch in `output/`.
The `vabcut` fixture adds that release's default, `--method temporal`, to those that name no method.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from ffmpeg_bridge.hint_files import read_hint_file
from tests.ffmpeg_bridge.media import TEMPORAL
from vabcore import Box, Drop, Keep, Mask, Scribble

FIXTURE = Path(__file__).parent / "batch-v1"
COMMANDS = json.loads((FIXTURE / "commands.json").read_text())
INPUT_MTIME_NS = 1_700_000_000 * 10**9


@pytest.fixture
def stored_batches():
    """Copy the fixture to the working directory, and restore the mtimes that git does not keep."""
    shutil.copytree(FIXTURE, ".", dirs_exist_ok=True)
    for path in Path().rglob("*"):
        os.utime(path, ns=(INPUT_MTIME_NS, INPUT_MTIME_NS))
    for record_path in Path().glob("output/*/.vabcut/clips/*.json"):
        record = json.loads(record_path.read_text())
        output = record_path.parents[2] / record["output"]
        for name, _, mtime in (entry.rsplit(" ", 2) for entry in record["files"]):
            os.utime(output.with_name(name), ns=(int(mtime), int(mtime)))


def read_outputs(directory):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes())
        for path in directory.rglob("*")
        if path.is_file() and ".vabcut" not in path.parts and path.stem != "review"
    }


def read_clip_reviews(directory):
    clips = json.loads((directory / "review.json").read_text())["clips"]
    return [{key: value for key, value in clip.items() if key != "input"} for clip in clips]


def test_hint_file_opens_with_every_hint():
    box, keep, drop, mask, scribble = read_hint_file(FIXTURE / "rushes/take1.hints.json").hints
    assert (box, keep, drop) == (Box(2, 18, 8, 24, 24), Keep(1, 30, 20), Drop(1, 50, 5))
    assert (type(mask), mask.frame, type(scribble), scribble.frame) == (Mask, 0, Scribble, 3)
    assert mask.pixels[10:30, 20:40].min() == 255
    assert mask.pixels.sum() == 255 * 20 * 20
    assert scribble.pixels[3, 3].tolist() == [255, 255]
    assert scribble.pixels[12, 22].tolist() == [0, 255]
    assert scribble.pixels[30, 50, 1] == 0


@pytest.mark.parametrize("name", COMMANDS)
def test_finished_batch_stays_finished(name, stored_batches, vabcut):
    directory = Path("output", name)
    outputs, reviews = read_outputs(directory), read_clip_reviews(directory)
    assert outputs
    messages = vabcut(COMMANDS[name], "-o", directory)
    assert f"0 clips made, {len(reviews)} done before, 0 failed" in messages
    assert read_outputs(directory) == outputs
    assert read_clip_reviews(directory) == reviews


def test_hint_options_in_another_order_leave_a_stored_clip_finished(stored_batches, vabcut):
    """The release that wrote the record sorted hint options by kind."""
    command_line = "--drop 1:50,5 " + COMMANDS["hints"].replace("--drop 1:50,5", "")
    for _ in range(2):
        assert "0 clips made, 1 done before" in vabcut(command_line, "-o", "output/hints")


def test_changed_setting_makes_a_stored_clip_pending(stored_batches, vabcut):
    messages = vabcut(COMMANDS["hints"], "--feather", 1, "-o", "output/hints")
    assert "1 clip made, 0 done before, 0 failed" in messages


def test_stored_absolute_paths_are_removed(stored_batches, vabcut):
    vabcut("rushes/take1.mp4", *COMMANDS["matte"].split()[1:], "-o", "output/matte")
    for path in filter(Path.is_file, Path("output/matte").rglob("*")):
        assert b"/mnt/show" not in path.read_bytes(), path
    clips = json.loads(Path("output/matte/review.json").read_text())["clips"]
    assert [clip["input"] for clip in clips] == ["take1.mp4", "plate/plate.####.jpg"]


def test_changed_input_keeps_a_stored_output(stored_batches, vabcut):
    outputs = read_outputs(Path("output/default"))
    shutil.copyfile("single/take2.mp4", "rushes/take1.mp4")
    assert "--overwrite" in vabcut("rushes -o output/default", status=1)
    assert read_outputs(Path("output/default")) == outputs


def test_version_1_chunks_are_deleted(stored_batches, vabcut):
    chunk = Path("output/default/.vabcut/work", "a" * 20, "b" * 20, "files/0.mov")
    chunk.parent.mkdir(parents=True)
    shutil.copy("output/default/take1.mov", chunk)
    vabcut("rushes -o output/default")
    assert not chunk.exists()


@pytest.mark.parametrize("options", ["", "--overwrite", "--dry-run", "--feather 1", "--device cpu"])
@pytest.mark.parametrize("is_half_finished", [False, True])
def test_a_rerun_with_no_method_changes_nothing_and_names_temporal(
    stored_batches, default_vabcut, options, is_half_finished
):
    if is_half_finished:
        shutil.copy("single/take2.mp4", "rushes")
    before = read_outputs(Path("output"))
    error = default_vabcut.expect_error(f"rushes -o output/default {options}")
    assert "--method temporal" in error
    assert "--method sam2" in error
    assert read_outputs(Path("output")) == before


def test_a_half_finished_batch_continues_with_temporal(stored_batches, default_vabcut):
    shutil.copy("single/take2.mp4", "rushes")
    command_line = "rushes -o output/default"
    assert "1 clip made, 2 done before" in default_vabcut(command_line, *TEMPORAL)
    assert "--method temporal" in default_vabcut.expect_error(command_line)


@pytest.mark.parametrize("options", ["--method sam2", "--subject person"])
def test_an_explicit_sam2_makes_stored_clips_pending(stored_batches, default_vabcut, options):
    assert default_vabcut(f"rushes -o output/default --dry-run {options}").count("make  ") == 2


def test_adding_clips_with_no_method_prints_a_note(stored_batches, default_vabcut):
    note, plan = default_vabcut("single -o output/default --dry-run").splitlines()
    assert "--method temporal" in note
    assert plan.startswith("make  ")


@pytest.mark.parametrize("device", ["auto", "cpu", "cuda"])
def test_a_sam2_batch_stays_finished_with_no_method_on_any_device(
    stored_batches, default_vabcut, device
):
    command_line = COMMANDS["model"].replace("--method sam2", f"--device {device}")
    assert "0 clips made, 1 done before" in default_vabcut(command_line, "-o", "output/model")

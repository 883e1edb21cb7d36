"""`{object}` and --layers in a batch."""

import json
from pathlib import Path

import numpy as np
import OpenEXR

from tests.ffmpeg_bridge.batch.helpers import get_output_mtimes, start_cluster
from tests.ffmpeg_bridge.media import LOSSLESS, decode_frames, encode_frames, list_tree
from tests.ffmpeg_bridge.object_clips import (
    FRAMES,
    MASKS,
    write_late_object_clip,
    write_object_hints,
    write_two_object_clip,
)

BATCH = "in -o out/{object}/ --format mkv --matte --piece-frames 2"


def test_each_object_gets_a_directory_and_only_changed_clips_are_made_again(vabcut):
    write_two_object_clip("in/day/{object}.mkv")
    vabcut(BATCH)
    mtimes = get_output_mtimes()
    assert list(mtimes) == ["left/day/{object}.mkv", "right/day/{object}.mkv"]
    for name, mask in zip(mtimes, MASKS, strict=True):
        assert np.array_equal(decode_frames(f"out/{name}", "gray"), mask)
    (clip,) = json.loads(Path("out/review.json").read_text())["clips"]
    assert clip["object_files"] == dict(zip(clip["objects"], mtimes, strict=True))
    assert "0 clips made, 1 done before" in vabcut(BATCH)
    assert get_output_mtimes() == mtimes

    Path("out/right/day/{object}.mkv").unlink()
    assert "1 clip made" in vabcut(BATCH)
    assert get_output_mtimes().keys() == mtimes.keys()
    write_object_hints("in/day/{object}.hints.json", ("left", "other"))
    assert "1 clip made" in vabcut(BATCH)
    assert list(get_output_mtimes()) == ["left/day/{object}.mkv", "other/day/{object}.mkv"]
    assert not Path("out/right").exists()


def test_an_edited_output_is_kept_even_if_its_object_is_gone(vabcut):
    write_two_object_clip("in/a.mkv")
    vabcut(BATCH)
    Path("out/right/a.mkv").write_text("edited")
    write_object_hints("in/a.hints.json", ("left", "other"))
    assert "right/a.mkv exists, and is not as this batch wrote it" in vabcut(BATCH, status=1)
    vabcut(BATCH, "--overwrite")
    assert list(get_output_mtimes()) == ["left/a.mkv", "other/a.mkv", "right/a.mkv"]
    assert Path("out/right/a.mkv").read_text() == "edited"


def test_a_conflict_with_an_automatic_name_keeps_the_file_and_the_analysis(vabcut):
    write_late_object_clip("in/a.mkv")
    encode_frames("in/still.mkv", LOSSLESS, FRAMES[[0, 0, 0]])
    vabcut("in/a.mkv -o single/{object}/a.mkv --matte")
    (name,) = get_output_mtimes("single")
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("another file")
    messages = vabcut(BATCH, status=1)
    assert f"{name} exists, and is not as this batch wrote it" in messages
    assert "No object was found" in messages
    assert Path("out", name).read_text() == "another file"
    (spool,) = (path for path in Path("out").rglob("mattes") if path.stat().st_size > 100)
    Path("out", name).unlink()
    messages = vabcut(BATCH.replace("in", "in/a.mkv", 1))
    assert "1 clip made" in messages and "16/16 frames" not in messages
    assert np.array_equal(decode_frames(f"out/{name}"), decode_frames(f"single/{name}"))
    assert not spool.exists()


def test_an_object_name_replaces_neither_an_input_nor_the_review(vabcut):
    write_two_object_clip("in/a.mkv", ("in", "right"))
    write_two_object_clip("in/b.mkv", ("Review.html", "right"))
    entries, content = list_tree("in"), Path("in/a.mkv").read_bytes()
    messages = vabcut("in -o {object}/ --format mkv --overwrite", status=1)
    assert "a.mkv is also an input" in messages
    assert "Review.html is the batch's review file" in messages
    assert (list_tree("in"), Path("in/a.mkv").read_bytes()) == (entries, content)


def test_adding_layers_makes_a_clip_again(vabcut):
    write_two_object_clip("in/a.mkv")
    vabcut("in -o out --format exr")
    assert "1 clip made" in vabcut("in -o out --format exr --layers")
    assert "1 done before" in vabcut("in -o out --format exr --layers")
    assert set(OpenEXR.File("out/a/a.0007.exr").channels()) == {"RGBA", "left.A", "right.A"}
    assert json.loads(Path("out/review.json").read_text())["clips"][0]["objects"] == [
        "left",
        "right",
    ]


def test_a_cluster_gives_the_sequences_of_a_single_run(start_process, vabcut):
    write_late_object_clip("in/a.mkv")
    with start_cluster(start_process, [["--no-nanny"]]) as (address, _):
        vabcut("in -o out/{object}/ --format png --piece-frames 2 --scheduler", address)
    vabcut("in/a.mkv -o single/{object}/a/a.####.png")
    names = list(get_output_mtimes())
    assert len(names) == 16
    for name in names:
        assert Path("out", name).read_bytes() == Path("single", name).read_bytes()

"""Batches on local workers: results, failures and reruns."""

import json
import os
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from tests.ffmpeg_bridge.batch.helpers import get_output_mtimes, write_hints
from tests.ffmpeg_bridge.media import (
    CLICK,
    H264,
    VARIABLE_RATE,
    decode_audio,
    decode_frames,
    encode_frames,
    generate_scene,
    list_tree,
    read_frame_times,
)


def test_failed_clips_do_not_stop_others_and_the_summary_names_them(vabcut):
    encode_frames("in/good.mp4")
    encode_frames("in/sub/plate.%04d.png", "")
    encode_frames("in/gap/f.%04d.png", "")
    Path("in/gap/f.0003.png").unlink()
    Path("in/junk.mov").write_text("junk")
    shutil.copy("in/good.mp4", "in/hinted.mp4")
    write_hints("in/hinted.hints.json", {"frame": 99, "keep": [1, 1]})
    lines = vabcut("in absent.mp4 -o out --jobs 2", status=1).splitlines()
    assert list(get_output_mtimes()) == ["good.mov", "sub/plate.mov"]
    assert "2 clips made, 0 done before, 4 failed; 0 other files passed over." in lines
    assert any(line.startswith("All clips: 16/16 frames") for line in lines)
    failures = [line for line in lines if line.startswith("Failed: ")]
    causes = ["absent.mp4 does not exist", "f.0003.png is missing", "--keep 99:1,1", "junk.mov"]
    assert all(cause in line for cause, line in zip(causes, failures, strict=True))
    assert len(json.loads(Path("out/review.json").read_text())["failures"]) == 4
    vabcut("in/good.mp4 -o alone.mov")
    assert np.array_equal(decode_frames("out/good.mov"), decode_frames("alone.mov"))


def test_a_rerun_processes_only_changed_clips(vabcut):
    clips = ["same", "touched", "deleted", "hinted", "repainted"]
    encode_frames("in/same.mkv", "-c:v rawvideo -pix_fmt yuv420p")
    for name in clips[1:]:
        shutil.copy("in/same.mkv", f"in/{name}.mkv")
    Image.fromarray(generate_scene()[1][0]).save("in/m.png")
    write_hints("in/repainted.hints.json", {"frame": 0, "mask": "m.png"})
    vabcut("in -o out --jobs 1")
    first = get_output_mtimes()
    assert "0 clips made, 5 done before" in vabcut("in -o out --overwrite")
    assert get_output_mtimes() == first

    os.utime("in/touched.mkv", (1e9, 1e9))
    Path("out/deleted.mov").unlink()
    write_hints("in/hinted.hints.json", {"frame": 0, "box": [50, 30, 30, 30]})
    Image.fromarray(generate_scene()[1][1]).save("in/m.png")
    vabcut("in -o out --jobs 1")
    assert [name for name, time in get_output_mtimes().items() if time == first[name]] == [
        "same.mov",
        "touched.mov",
    ]
    assert not np.array_equal(decode_frames("out/hinted.mov"), decode_frames("out/same.mov"))
    for setting in ("--preset fast", "--matte", "--grow 1", "--keep-colour", "--background red"):
        assert vabcut(f"in -o out --dry-run {setting}").count("make  ") == 5


def test_files_that_the_batch_did_not_write_are_kept(vabcut):
    for name in ("in/edited.mp4", "in/foreign.mp4", "in/twin.mp4"):
        encode_frames(name)
    encode_frames("card2/twin.mp4", frames=generate_scene(5)[0])
    Path("out").mkdir()
    Path("out/foreign.mov").write_text("mine")
    vabcut("in -o out --jobs 1", status=1)
    Path("out/edited.mov").write_text("graded")
    before = get_output_mtimes()
    assert vabcut("in -o out", status=1).count("add --overwrite") == 2
    assert "was made from" in vabcut("card2 -o out", status=1)
    assert get_output_mtimes() == before
    vabcut("in -o out --jobs 1 --overwrite")
    assert len(decode_frames("out/foreign.mov")) == len(decode_frames("out/edited.mov")) == 8


def test_an_output_sequence_is_repaired_and_shortened(vabcut):
    encode_frames("in/a.mp4", frames=generate_scene(12)[0])
    line = "in -o out --format png --matte --piece-frames 4"
    vabcut(line)
    Path("out/a/a.0005.png").unlink()
    Path("out/a/notes.txt").write_text("mine")
    assert vabcut(line, "--dry-run").startswith("make")
    encode_frames("in/a.mp4", frames=generate_scene(3)[0])
    vabcut(line, "--overwrite")
    assert list(get_output_mtimes()) == [
        "a/a.0000.png",
        "a/a.0001.png",
        "a/a.0002.png",
        "a/notes.txt",
    ]


@pytest.mark.parametrize("output", ["mov", "mkv", "webm", "mp4 --matte"])
def test_a_chunked_clip_matches_an_unchunked_one(vabcut, output):
    frames, inputs = generate_scene(20)[0], CLICK.format(0.3, 0.6)
    tags = "-vf setparams=color_trc=arib-std-b67,setsar=2 -timecode 01:00:00;00"
    encode_frames("in/steady.mp4", f"{tags} {H264}", frames, "30000/1001", inputs)
    encode_frames("in/uneven.mp4", f"{VARIABLE_RATE} {H264}", frames, inputs=inputs)
    vabcut(f"in -o out --jobs 1 --piece-frames 7 --format {output}")
    suffix = output.split()[0]
    for name in ("steady", "uneven"):
        vabcut(f"in/{name}.mp4 -o {name}.{output}")
        chunked, unchunked = f"out/{name}.{suffix}", f"{name}.{suffix}"
        drift = np.subtract(read_frame_times(chunked), read_frame_times(unchunked))
        assert abs(drift).max() <= (0.0011 if suffix in ("mkv", "webm") else 0)
        assert np.array_equal(decode_audio(chunked), decode_audio(unchunked))
        difference = abs(decode_frames(chunked).astype(int) - decode_frames(unchunked)).mean()
        assert difference <= (0 if suffix in ("mov", "mkv") else 3)
        assert read_metadata(chunked) == read_metadata(unchunked)
    assert list_tree("out/.vabcut/work") == []


def read_metadata(path):
    with av.open(path) as movie:
        video = movie.streams.video[0]
        tags = {key.lower(): value for key, value in video.metadata.items()}
        seconds = round(movie.duration / 1e6, 2)
        return tags.get("timecode"), video.cctx.color_trc, video.sample_aspect_ratio, seconds


def test_state_from_a_later_release_is_rejected(vabcut):
    vabcut([encode_frames("in/a.mp4").parent, "-o", "out"])
    (record,) = Path("out/.vabcut/clips").glob("*.json")
    record.write_text(json.dumps({**json.loads(record.read_text()), "version": 2}))
    assert "later release" in vabcut("in -o out", status=1)

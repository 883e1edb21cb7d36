"""Hints from options and from hint files."""

import json
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
from PIL import Image

from ffmpeg_bridge.hint_files import read_hint_file
from tests.ffmpeg_bridge.media import (
    LOSSLESS,
    TEMPORAL,
    VABCUT,
    compute_iou,
    decode_frames,
    encode_frames,
    generate_scene,
)
from vabcore import Box, Drop, Freeze, Keep, Remove, Rename, VabError
from vabcore.types import MASK_THRESHOLD

GROUND_TRUTH = generate_scene()[1]
MASK = GROUND_TRUTH[0].astype(np.uint8)
VERSION_1 = """{"version": 1, "hints": [{"frame": 12, "box": [1, 2, 30, 40]},
 {"frame": 3, "keep": [5, 6]}, {"frame": 3, "drop": [7.5, 8]},
 {"frame": 0, "mask": "m.png"}, {"frame": 5, "scribble": "paint\\\\é.png"}]}"""
VERSION_3 = """{"version": 3, "adjustments": {"grow": -1.5, "harden": 0}, "hints": [
 {"frame": 4, "object": "a",
  "stroke": {"size": [30, 20], "radius": 2, "keep": false, "points": [[-5, 10], [15, 10]]}},
 {"frame": 2, "freeze": 9}, {"frame": 12, "object": "car-1", "remove": true},
 {"frame": 0, "object": "person-1", "rename": "Zo\\u00eb"}]}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_version_1_file_opens_with_relative_image_paths(encoding):
    Path("shot/paint").mkdir(parents=True)
    Image.fromarray(MASK * 255).save("shot/m.png")
    Image.fromarray(np.dstack([MASK * 255, MASK * 200])).save("shot/paint/é.png")
    Path("shot/h.json").write_text(VERSION_1, encoding, newline="\r\n")
    *shapes, mask, scribble = read_hint_file(Path("shot/h.json")).hints
    assert shapes == [Box(12, 1, 2, 30, 40), Keep(3, 5, 6), Drop(3, 7, 8)]
    assert (mask.frame, scribble.frame) == (0, 5)
    assert np.array_equal(mask.pixels, MASK * 255)
    assert np.array_equal(scribble.pixels, np.dstack([MASK * 255, MASK * 200]))


def test_a_version_3_file_opens_with_its_strokes_and_adjustments():
    Path("h.json").write_text(VERSION_3)
    (stroke, *others), adjustments = read_hint_file(Path("h.json"))
    assert others == [Freeze(2, 9), Remove(12, object="car-1"), Rename(0, "Zoë", object="person-1")]
    assert adjustments == {"grow": -1.5, "harden": 0}
    assert (stroke.frame, stroke.object, stroke.pixels.shape) == (4, "a", (20, 30, 2))
    assert not stroke.pixels[..., 0].any()
    assert np.array_equal(np.argwhere(stroke.pixels[..., 1]).min(axis=0), (8, 0))
    assert np.array_equal(np.argwhere(stroke.pixels[..., 1]).max(axis=0), (12, 17))


@pytest.mark.parametrize(("option", "expected_grow"), [("", "3"), ("--grow 0", "0")])
def test_an_option_replaces_the_same_adjustment_of_a_hint_file(vabcut, option, expected_grow):
    Path("h.json").write_text('{"version": 3, "hints": [], "adjustments": {"grow": 3}}')
    vabcut(f"{encode_frames('in.mp4')} -o actual.mkv --matte --hints h.json {option}")
    vabcut(f"in.mp4 -o expected.mkv --matte --grow {expected_grow}")
    assert np.array_equal(decode_frames("actual.mkv"), decode_frames("expected.mkv"))


@pytest.mark.parametrize(
    ("hint", "expected"),
    [
        ("--box 0:1,2,3", "--box 0:1,2,3 is not FRAME:X,Y,W,H"),
        ("--box 0:1,2,0,4", "above 0"),
        ("--keep 10,20", "--keep 10,20 is not FRAME:X,Y"),
        ("--keep 8:10,20", "--keep 8:10,20 is outside the clip, whose frames are 0-7"),
        ("--drop 0:96,20", "--drop 0:96,20 does not lie inside the frame, which is 96x64"),
        ("--box 0:90,0,20,20", "--box 0:90,0,20,20 does not lie inside"),
        ("--mask 0:small.png", "--mask 0:small.png is 20x10, but the frame is 96x64"),
        ("--mask 0:absent.png", "--mask 0:absent.png cannot be read"),
        ("--mask 0:dim.png", "--mask 0:dim.png is nowhere brighter than mid grey"),
        ("--scribble 0:dim.png", "--scribble 0:dim.png has no transparent pixels"),
        ("--hints absent.json", "absent.json cannot be read"),
    ],
)
def test_a_bad_hint_is_named(vabcut, hint, expected):
    Image.new("L", (20, 10), 255).save("small.png")
    Image.fromarray(MASK + 1).save("dim.png")
    assert expected in vabcut.expect_error(f"{encode_frames('in.mp4')} -o out.mov {hint}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"version": 1, "hints": [],}', "line 1 column"),
        ('{"version": 4, "objects": []}', "later release of VabCut"),
        ('{"version": "2", "hints": []}', "must be 1 to 3"),
        ('{"version": 1, "hints": [{"frame": 1, "keep": [1, 2], "object": "a"}]}', '"version": 2'),
        ('{"version": 2, "hints": [{"frame": 1, "keep": [1, 2], "object": 7}]}', "string, not 7"),
        ('{"version": 2, "hints": [{"frame": 1, "keep": [1, 2], "object": "../a"}]}', "hint 1"),
        ('{"version": 2, "hints": [{"frame": 1, "freeze": 2}]}', '"version": 3'),
        ('{"version": 2, "hints": [], "adjustments": {}}', '"version": 3'),
        ('{"version": 3, "hints": [], "adjustments": {"grow": "1"}}', "takes numbers"),
        ('{"version": 3, "hints": [], "adjustments": {"harden": 2}}', "from 0 to 1"),
        ('{"version": 3, "hints": [{"frame": 1, "freeze": null}]}', "integer, not null"),
        ('{"version": 3, "hints": [{"frame": 1, "remove": true}]}', 'requires "object"'),
        ('{"version": 3, "hints": [{"frame": 1, "object": "a", "remove": false}]}', "be true"),
        ('{"version": 3, "hints": [{"frame": 1, "object": "a", "rename": 1}]}', "string, not 1"),
        ('{"version": 3, "hints": [{"frame": 1, "stroke": [[1, 2]]}]}', '"stroke" must be'),
        ("[]", "not a hint file"),
        ('{"version": 1, "hints": [{"keep": [1, 2]}]}', "hint 1"),
        ('{"version": 1, "hints": [{"frame": 1, "kepe": [1, 2]}]}', "kepe"),
        ('{"version": 1, "hints": [{"frame": 1.5, "keep": [1, 2]}]}', "not 1.5"),
        ('{"version": 1, "hints": [{"frame": 1, "keep": [NaN, 2]}]}', "not [NaN, 2]"),
        ('{"version": 1, "hints": [{"frame": 1, "keep": [1, 2], "keep": [3, 4]}]}', "twice"),
    ],
)
def test_a_bad_hint_file_is_explained(text, expected):
    Path("h.json").write_text(text)
    with pytest.raises(VabError, match=r"^h\.json") as error:
        read_hint_file(Path("h.json"))
    assert expected in str(error.value)


def test_a_box_outside_the_output_range_selects_a_static_subject(vabcut):
    frames, truth = generate_scene(12)
    encode_frames("in.%04d.png", "-start_number 1001", frames[[11] * 6])
    Path("h.json").write_text(
        json.dumps({"version": 1, "hints": [{"frame": 1006, "box": [33, 12, 32, 32]}]})
    )
    vabcut("in.####.png -o typed.mkv --matte --box 1006:33,12,32,32 --frames 1001-1002")
    vabcut("in.####.png -o stored.mkv --matte --hints h.json --frames 1001-1002")
    assert np.array_equal(decode_frames("typed.mkv", "gray"), decode_frames("stored.mkv", "gray"))
    assert compute_iou(decode_frames("typed.mkv", "gray")[0] > MASK_THRESHOLD, truth[11]) > 0.7


def test_a_mask_on_the_last_frame_propagates_to_the_first(vabcut):
    frames, truth = generate_scene(12)
    encode_frames("in.mkv", LOSSLESS, frames[[11] * 60])
    Image.fromarray(truth[11]).save("m.png")
    vabcut("in.mkv -o out.mkv --matte --mask 59:m.png")
    assert compute_iou(decode_frames("out.mkv", "gray")[0] > MASK_THRESHOLD, truth[11]) > 0.7


def test_a_hint_file_may_be_a_shell_pipe(start_process):
    encode_frames("in.mp4")
    process = start_process(
        VABCUT,
        *TEMPORAL,
        "in.mp4",
        "-o",
        "out.mov",
        "--hints",
        "/dev/stdin",
        stdin=PIPE,
        stderr=PIPE,
    )
    stderr = process.communicate(b'{"version": 1, "hints": [{"frame": 9, "keep": [5, 6]}]}')[1]
    assert b"--keep 9:5,6 is outside the clip" in stderr


def test_an_image_name_may_contain_any_space():
    name = "Screenshot at 9.41\N{NARROW NO-BREAK SPACE}AM.png"  # as macOS names it
    Image.fromarray(MASK * 255).save(name)
    Path("h.json").write_text(json.dumps({"version": 1, "hints": [{"frame": 0, "mask": name}]}))
    assert np.array_equal(read_hint_file(Path("h.json")).hints[0].pixels, MASK * 255)


def test_an_oversized_hint_file_is_refused():
    with Path("h.json").open("wb") as file:
        file.truncate(1 << 30)
    with pytest.raises(VabError, match="limit of 16 MB"):
        read_hint_file(Path("h.json"))

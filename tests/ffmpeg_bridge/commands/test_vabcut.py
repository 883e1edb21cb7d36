"""File names, sequences, damaged input and invalid arguments in single-clip runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.ffmpeg_bridge.media import (
    H264,
    LOSSLESS,
    compute_iou,
    decode_frames,
    encode_frames,
    generate_scene,
    list_tree,
    run_ffmpeg,
)
from vabcore.types import MASK_THRESHOLD

SPECIAL_NAMES = [
    "two expected_texts 'and' \"quotes\"",
    "100%d 50%done %04d",
    "http:take:1",
    "pipe:0",
    "-i",
    "a#b?c=d&e;[f]*,$(g)\\h",
    "撮影 مشهد é 🎬",
    "latin\udce9",
    "n" * 240,
]


def format_frame_names(pattern, numbers):
    return [pattern % number for number in numbers]


@pytest.mark.parametrize("name", SPECIAL_NAMES, ids=range(len(SPECIAL_NAMES)))
def test_special_characters_in_file_names_are_literal(vabcut, name):
    Path(name).mkdir()
    encode_frames("plain.mp4", H264, inputs="-f lavfi -i sine=d=0.3").rename(f"{name}.mp4")
    vabcut([f"--output={name}.mov", "--", f"{name}.mp4"])
    vabcut([f"--output={name}/{name}.####.png", "--", f"{name}.mov"])
    vabcut([f"--output={name}.mkv", "--", name])
    images = [f"{name}/{name}.{number:04}.png" for number in range(8)]
    assert list_tree(".") == sorted([name, f"{name}.mp4", f"{name}.mov", f"{name}.mkv", *images])
    assert len(decode_frames(f"{name}.mkv")) == 8


def test_blur_background_writes_opaque_frames_with_a_sharp_subject(vabcut):
    frames, masks = generate_scene()
    encode_frames("in.mkv", LOSSLESS, frames)
    vabcut(["in.mkv", "-o", "out.####.png", "--blur-background", "12"])
    result, is_subject = np.asarray(Image.open("out.0004.png")), masks[4] > 0
    assert result.shape == frames[4].shape
    is_unchanged = (result == frames[4]).all(axis=2)
    assert is_unchanged[is_subject].mean() > 0.7 and is_unchanged[~is_subject].mean() < 0.1


@pytest.mark.parametrize("name", ["50%done.png", "take#2.png", "f.%04d.png", "f.####.png"])
def test_an_existing_image_is_not_a_pattern(vabcut, name):
    Image.fromarray(generate_scene(1)[0][0]).save(name)
    vabcut([name, "-o", "40%done#1.png"])
    assert list_tree(".") == sorted([name, "40%done#1.png"])


@pytest.mark.parametrize("name", ["in/f.%04d.PNG", "in/f.####.png", "in", "in/"])
def test_a_sequence_keeps_its_numbers(vabcut, name):
    frames, _ = generate_scene()
    encode_frames("in/f.%04d.PNG", "-start_number 1001 -c:v png -f image2", frames)
    for stray in ("._f.1001.PNG", "Thumbs.db", "reference2.jpg"):
        Path("in", stray).write_text("not a frame")
    vabcut(f"{name} -o out/o_%05d.png --keep-colour")
    assert list_tree("out") == format_frame_names("o_%05d.png", range(1001, 1009))
    assert np.array_equal(
        decode_frames("out/o_%05d.png", "rgb24", before="-start_number 1001"), frames
    )


def test_unpadded_numbers_are_in_numeric_order(vabcut):
    frames, _ = generate_scene(12)
    encode_frames("in/%d.png", "", frames)
    vabcut("in -o out.mkv --keep-colour")
    assert np.array_equal(decode_frames("out.mkv", "rgb24"), frames)


def test_a_gap_is_reported_and_adjacent_frames_can_be_selected(vabcut):
    encode_frames("in/f.%04d.png", "")
    Path("in/f.0005.png").unlink()
    assert "f.0005.png is missing" in vabcut.expect_error("in -o out.mov")
    vabcut("in -o out/o.#.png --frames 2-4")
    assert list_tree("out") == ["o.2.png", "o.3.png", "o.4.png"]


def test_a_shorter_rerun_leaves_no_old_frame_and_deletes_nothing_else(vabcut):
    vabcut([encode_frames("long.mp4"), "-o", "out/f.####.png"])
    others = ["f.0007.png.bak", "f.007.png", "f.0007.tif", "g.0007.png", "f.notes.png"]
    for name in others:
        Path("out", name).write_text("mine")
    encode_frames("short.mp4", frames=generate_scene(3)[0])
    assert "--overwrite" in vabcut.expect_error("short.mp4 -o out/f.####.png")
    vabcut("short.mp4 -o out/f.####.png --overwrite")
    assert list_tree("out") == sorted(others + format_frame_names("f.%04d.png", range(3)))


def test_frame_ranges_share_a_directory_and_match_at_their_boundaries(vabcut):
    encode_frames("in.mp4", frames=generate_scene(90)[0])
    vabcut("in.mp4 -o whole/m.####.png --matte")
    for frame_range in ("60-89", "0-29", "30-59"):
        vabcut(f"in.mp4 -o parts/m.####.png --matte --frames {frame_range}")
    vabcut("in.mp4 -o parts/m.####.png --matte --frames 30-59 --overwrite")
    whole, parts = (
        decode_frames(f"{name}/m.%04d.png", "gray") > MASK_THRESHOLD for name in ("whole", "parts")
    )
    assert len(parts) == 90
    assert min(compute_iou(whole[n], parts[n]) for n in (29, 30, 59, 60)) >= 0.95


@pytest.mark.parametrize("count", [1, 2, 6])
def test_a_static_clip_has_an_empty_matte_and_a_notice(vabcut, count):
    encode_frames("in.mkv", LOSSLESS, generate_scene(1)[0].repeat(count, axis=0))
    assert "--box" in vabcut("in.mkv -o out.mkv --matte")
    assert np.array_equal(decode_frames("out.mkv", "gray"), np.zeros((count, 64, 96)))


def test_a_cut_a_flash_and_a_repeated_frame_do_not_blank_the_matte(vabcut):
    (one, one_truth), (two, two_truth) = generate_scene(16), generate_scene(12, seed=5)
    one[9], one_truth[9] = one[8], one_truth[8]
    one[4] = np.minimum(one[4].astype(int) + 90, 255)
    two, two_truth = two[:, ::-1, ::-1, ::-1], two_truth[:, ::-1, ::-1]
    encode_frames("in.mkv", LOSSLESS, np.concatenate([one, two]))
    vabcut("in.mkv -o out.mkv --matte")
    pairs = zip(
        decode_frames("out.mkv", "gray") > MASK_THRESHOLD, [*one_truth, *two_truth], strict=True
    )
    assert min(compute_iou(matte, truth) for matte, truth in pairs) > 0.5


@pytest.mark.parametrize(
    ("line", "expected_texts"),
    [
        ("in.mp4 -o out.mp4", [".mov", ".webm", "--matte", "--background"]),
        ("in.mp4 -o out.####.jpg", [".png", "--matte", "--background"]),
        ("in.mp4 -o out.avi", ["out.avi", ".mov"]),
        ("in.mp4 -o out.png", ["8 frames", "out.####.png"]),
        ("in.mp4 -o in.mp4 --matte --overwrite", ["never overwritten"]),
        ("in.mp4 -o link.mp4 --matte --overwrite", ["never overwritten"]),
        ("f.####.png -o f.%04d.png --overwrite --frames 2-3", ["never overwritten"]),
        ("in.mp4 -o mask.png --frames 1 --mask 0:mask.png --overwrite", ["never overwritten"]),
        ("f.####.png -o in.mp4 --background in.mp4 --overwrite", ["never overwritten"]),
        ("in.mp4 -o text.mov", ["text.mov exists", "--overwrite"]),
        ("in.mp4 -o text.mov/out.mov", ["text.mov/out.mov could not be written"]),
        # The output is checked before the input is opened.
        ("text.mov -o text.mov/out.mov", ["text.mov/out.mov could not be written"]),
        ("text.mov -o text.mov/out/", ["text.mov/out could not be written"]),
        (f"text.mov -o new/{'n' * 300}.mov", ["could not be written", "too long"]),
        ("in.mp4 -o text.mov --mask 0:absent.png", ["text.mov exists"]),
        ("in.mp4 -o out.mov --grow 999 --mask 0:absent.png", ["--grow"]),
        ("text.mov -o out.mov", ["text.mov", "not a movie"]),
        ("audio.m4a -o out.mov", ["audio.m4a has no video"]),
        ("absent.mp4 -o out.mov", ["absent.mp4 does not exist"]),
        ("g.####.png -o out.mov", ["No file matches g.####.png"]),
        ("in.mp4 -o out.mov --frames 5-8", ["5-8", "0-7"]),
        ("in.mp4 -o out.mov --frames 5-2", ["FIRST-LAST"]),
        ("in.mp4 -o out.mov --fps 30", ["image sequences"]),
        ("in.mp4 in.mp4 -o out.mov", ["directory"]),
        ("in.mp4 -o out.mov --background blurple", ["blurple"]),
        ("in.mp4 -o out.mov --background red --matte", ["--matte"]),
        ("in.mp4 -o out.mp4 --blur-background 9 --matte", ["--blur-background", "--matte"]),
        ("in.mp4 -o out.mp4 --blur-background 9 --background red", ["--blur-background"]),
        ("in.mp4 -o out.mov --variant km-3f", ["--method vabcut"]),
        ("in.mp4 -o out.mov --feather nan", ["--feather"]),
        ("wide.png -o out.png", ["wide.png", "8K"]),
    ],
)
def test_invalid_arguments_change_no_file(vabcut, sample_directory, line, expected_texts):
    shutil.copytree(sample_directory, ".", symlinks=True, dirs_exist_ok=True)
    before = {name: Path(name).read_bytes() for name in list_tree(".")}
    error = vabcut.expect_error(line)
    assert [text for text in expected_texts if text not in error] == []
    assert {name: Path(name).read_bytes() for name in list_tree(".")} == before


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sample_directory")
    encode_frames(directory / "in.mp4")
    encode_frames(directory / "f.%04d.png", "")
    run_ffmpeg("-f lavfi -i sine=d=0.1", directory / "audio.m4a")
    Image.new("L", (96, 64), 255).save(directory / "mask.png")
    Image.new("L", (9000, 2)).save(directory / "wide.png")
    (directory / "text.mov").write_text("mine")
    (directory / "link.mp4").symlink_to("in.mp4")
    return directory


def test_overwrite_replaces(vabcut):
    Path("out.mov").write_text("old")
    vabcut([encode_frames("in.mp4"), "-o", "out.mov", "--overwrite"])
    assert len(decode_frames("out.mov")) == 8


@pytest.mark.parametrize(("output", "count"), [("s.mp4", 8), ("s.png --frames 3", 1)])
def test_stages_are_images_of_the_frame_size(vabcut, output, count):
    vabcut(f"{encode_frames('in.mp4')} --stages -o {output}")
    images = decode_frames(output.split()[0], "rgb24")
    assert images.shape == (count, 64, 96, 3)
    assert images.std() > 20

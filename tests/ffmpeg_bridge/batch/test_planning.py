"""Clip discovery, output paths, and the errors that a batch reports before any work."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.ffmpeg_bridge.media import encode_frames, generate_scene, list_tree, run_ffmpeg


@pytest.fixture(scope="module")
def input_tree(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rushes")
    encode_frames(directory / "take1.mp4")
    encode_frames(directory / "day 2/take1.MOV")
    encode_frames(directory / "day 2/plates/bg.%04d.png", "-start_number 1001")
    encode_frames(directory / "shot/%d.jpg", "")
    encode_frames(directory / "masks/m%d.png", "", generate_scene(2)[0])
    hints = [{"frame": n, "mask": f"masks/m{n}.png"} for n in (1, 2)]
    (directory / "take1.hints.json").write_text(json.dumps({"version": 1, "hints": hints}))
    run_ffmpeg("-f lavfi -i sine=d=0.1", directory / "voice.mp4")
    Image.new("RGB", (8, 8)).save(directory / "poster1.jpg")
    for name in ("notes.txt", "._take1.mp4"):
        (directory / name).write_text("no footage")
    (directory / "day 2/loop").symlink_to("..")
    return directory


@pytest.fixture
def run_dry(vabcut, input_tree):
    shutil.copytree(input_tree, "rushes", symlinks=True)

    def run_dry(line, status=0):
        before = list_tree(".")
        text = vabcut(line, "--dry-run", status=status).replace(f"{Path.cwd()}/", "")
        assert list_tree(".") == before
        return sorted(text.splitlines())

    return run_dry


def list_outputs(lines):
    return sorted(line.split(" -> ")[1].split(" (")[0] for line in lines if " -> " in line)


def test_the_output_mirrors_the_input_and_other_files_are_skipped(run_dry):
    assert run_dry("rushes -o rushes/cutouts") == [
        "make  rushes/day 2/plates/bg.####.png -> day 2/plates/bg.mov (8 frames)",
        "make  rushes/day 2/take1.MOV -> day 2/take1.mov (8 frames)",
        "make  rushes/shot/#.jpg -> shot/shot.mov (8 frames)",
        "make  rushes/take1.mp4 -> take1.mov (8 frames, with take1.hints.json)",
        "skip  rushes/notes.txt",
        "skip  rushes/poster1.jpg",
        "skip  rushes/voice.mp4",
    ]


def test_an_image_format_produces_sequences(run_dry):
    assert list_outputs(run_dry("rushes -o out --format exr")) == [
        "day 2/plates/bg.####.exr",
        "day 2/take1/take1.####.exr",
        "shot/#.exr",
        "take1/take1.####.exr",
    ]


def test_inputs_may_mix_movies_sequences_stills_and_directories(run_dry):
    inputs = [
        "take1.mp4",
        "take1.mp4",
        "notes.txt",
        "poster1.jpg",
        "masks/m#.png",
        "shot",
        "day 2/plates",
    ]
    lines = run_dry([*(f"rushes/{name}" for name in inputs), "-o", "out/"])
    assert list_outputs(lines) == [
        "m.mov",
        "plates/bg.mov",
        "poster1.png",
        "shot/shot.mov",
        "take1.mov",
    ]


def test_an_output_never_replaces_an_input(run_dry):
    shutil.copy("rushes/take1.mp4", "rushes/b.mov")
    lines = run_dry("rushes/b.mov rushes/take1.mp4 -o rushes --overwrite", status=1)
    assert list_outputs(lines) == ["take1.mov"]
    assert "b.mov is also an input" in lines[0]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rushes/take1.mp4 TAKE1.mkv -o out", "would both become"),
        ("rushes -o rushes/", "both input and output"),
        ("rushes -o out --format mp4", "--matte"),
        ("rushes -o out --format avi", "--format avi"),
        ("rushes -o out --keep 0:1,1", "take1.hints.json"),
        ("rushes -o out --frames 1-2", "one clip"),
        ("rushes/notes.txt -o out", "no movies"),
        ("rushes -o .", "review.html is not this batch's"),
    ],
)
def test_invalid_arguments_fail_before_any_work(vabcut, run_dry, line, expected):
    shutil.copy("rushes/take1.mp4", "TAKE1.mkv")
    Path("review.html").write_text("mine")
    before = list_tree(".")
    assert expected in vabcut.expect_error(line)
    assert list_tree(".") == before

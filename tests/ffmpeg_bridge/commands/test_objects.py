"""`NAME@` on hints, `{object}` in -o, and --layers, in single-clip runs."""

import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import OpenEXR
import pytest
from PIL import Image

from ffmpeg_bridge.commands.options import create_command
from ffmpeg_bridge.commands.runner import run_command
from ffmpeg_bridge.hint_files import parse_hint
from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.readers import open_source
from tests.ffmpeg_bridge.media import (
    CLICK,
    HEIGHT,
    LOSSLESS,
    TEMPORAL,
    VABCUT,
    VABFILTER,
    WIDTH,
    compute_iou,
    decode_audio,
    decode_frames,
    encode_frames,
    generate_scene,
    list_tree,
    wait_until,
)
from tests.ffmpeg_bridge.object_clips import (
    FRAMES,
    MASKS,
    write_late_object_clip,
    write_two_object_clip,
)
from vabcore.types import MASK_THRESHOLD

HINTED = "in.mkv --hints in.hints.json"


def read_exr_channels(path):
    channels = OpenEXR.File(str(path), separate_channels=True).channels()
    return {name: channel.pixels for name, channel in channels.items()}


@pytest.mark.parametrize(
    ("text", "name", "file_name"),
    [
        ("0:a@1:b.png", None, "a@1:b.png"),
        ("left@0:a@1:b.png", "left", "a@1:b.png"),
        ("me@home@0:m@2x.png", "me@home", "m@2x.png"),
        ("7@0:m.png", "7", "m.png"),
    ],
)
def test_a_name_is_told_from_a_file_name(text, name, file_name):
    Image.fromarray(MASKS[0, 0]).save(file_name)
    hint = parse_hint("mask", text)
    assert (hint.object, hint.frame, hint.name) == (name, 0, file_name)


def test_hints_keep_the_order_of_the_command_line_after_the_hint_file():
    Path("h.json").write_text('{"version": 2, "hints": [{"frame": 9, "keep": [1, 1]}]}')
    hints = []
    app = create_command(lambda shared: hints.extend(shared.build_settings(True).hints))
    options = ["--drop 0:1,2", "--box -a@0:1,2,3,4", "--keep b@0:5,6", "--drop b@0:7,8"]
    assert run_command(app, "test", [*" ".join(options).split(), "--hints=h.json"]) == 0
    assert list(map(str, hints)) == ["--keep 9:1,1", *options]


def test_vabfilter_takes_named_hints():
    for index in range(2):
        Image.fromarray(MASKS[index, 0]).save(f"{index}.png")
    options = f"--size {WIDTH}x{HEIGHT} --matte --mask a@0:0.png --mask b@0:1.png".split()
    output = subprocess.check_output([VABFILTER, *TEMPORAL, *options], input=FRAMES[0].tobytes())
    assert output == (MASKS[0, 0] + MASKS[1, 0]).tobytes()


@pytest.mark.parametrize("options", [["--layers"], ["-o", "{object}.mov"]])
def test_vabfilter_refers_to_vabcut_for_separate_mattes(options):
    result = subprocess.run([VABFILTER, *options], input="", capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.endswith("{object} or --layers, use vabcut.\n")


def test_two_boxes_give_two_mattes(vabcut):
    encode_frames("in.mkv", LOSSLESS, FRAMES[:6])
    vabcut("in.mkv -o {object}.mkv --matte --box left@0:5,13,27,27 --box right@0:63,25,27,27")
    assert list_tree(".") == ["in.mkv", "left.mkv", "right.mkv"]
    for name, mask in zip(("left", "right"), MASKS[:, :6] > 0, strict=True):
        assert compute_iou(decode_frames(f"{name}.mkv", "gray") > MASK_THRESHOLD, mask) > 0.85


def test_each_object_gets_a_cutout_with_audio_and_only_its_own_pixels(vabcut):
    write_two_object_clip(inputs=CLICK.format(0.1, 0.32))
    vabcut(HINTED, "-o", "out/{object}.mkv")
    assert list_tree("out") == ["left.mkv", "right.mkv"]
    for name, mask in zip(("left", "right"), MASKS, strict=True):
        cutout = decode_frames(f"out/{name}.mkv")
        assert np.array_equal(cutout[..., 3], mask)
        assert np.array_equal(cutout[mask > 0][:, :3], FRAMES[mask > 0])
        assert not (cutout[..., :3] == FRAMES).all(axis=-1)[mask == 0].any()
        assert np.array_equal(decode_audio(f"out/{name}.mkv"), decode_audio("in.mkv"))


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--matte --invert",
        "--invert --premultiply",
        "--blur-background 5",
        "--background red --frames 6-11",
    ],
)
def test_an_object_that_appears_late_gets_every_frame(vabcut, options):
    write_late_object_clip()
    vabcut(f"in.mkv -o out/{{object}}.mkv {options}")
    vabcut(f"in.mkv -o whole.mkv {options}")
    (path,) = Path("out").iterdir()
    assert np.array_equal(decode_frames(path), decode_frames("whole.mkv"))


@pytest.mark.parametrize("names", [("%04d", "####"), ("-y {object}", "Zoë's 左 #1")])
@pytest.mark.parametrize("output", ["{object}/{object}.##.png", "{object}.png", "{object}.mkv"])
def test_special_characters_in_names_are_literal(vabcut, names, output):
    write_two_object_clip(names=names)
    vabcut(HINTED, "--matte", "--frames", "3", "-o", f"out/{output}")
    paths = [Path("out", output.replace("##", "03").replace("{object}", name)) for name in names]
    assert {path for path in Path("out").rglob("*") if path.is_file()} == set(paths)
    for path, mask in zip(paths, MASKS, strict=True):
        copy = shutil.copy(path, f"copy{path.suffix}")
        assert np.array_equal(decode_frames(copy, "gray"), mask[3:4])


def test_an_automatic_name_replaces_no_file_without_overwrite_and_never_an_input(vabcut):
    write_late_object_clip()
    vabcut("in.mkv -o out/{object}.mkv")
    (path,) = Path("out").iterdir()
    shutil.copy("in.mkv", path)
    assert f"{path} exists already" in vabcut.expect_error("in.mkv -o out/{object}.mkv")
    assert "also an input" in vabcut.expect_error(f"{path} -o out/{{object}}.mkv --overwrite")
    assert list_tree("out") == [path.name]
    assert path.read_bytes() == Path("in.mkv").read_bytes()
    vabcut("in.mkv -o out/{object}.mkv --overwrite")
    assert not decode_frames(path)[0].any()


def test_two_names_that_link_to_one_directory_are_rejected(vabcut):
    write_two_object_clip()
    Path("out/left").mkdir(parents=True)
    Path("out/right").symlink_to("left")
    assert "are the same file" in vabcut.expect_error(HINTED, "-o", "out/{object}/a.mov")
    assert list_tree("out/left") == []


def test_ctrl_c_in_the_second_pass_publishes_nothing(start_process):
    encode_frames("in.mp4", frames=generate_scene(200)[0])
    process = start_process(VABCUT, *TEMPORAL, "in.mp4", "-o", "{object}.webm")
    wait_until(lambda: list(Path().glob(".vabcut-*/files/*.webm")))
    process.send_signal(signal.SIGINT)
    assert (process.wait(), list_tree(".")) == (130, ["in.mp4"])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-o out/{object}.mov", "No object was found in in.mkv"),
        ("-o {object}.mov --stages", "--stages shows all objects together"),
        ("-o a.#.exr --layers --stages", "--stages shows all objects together"),
        ("-o {object}.#.exr --layers", "--layers puts all objects in one output"),
        ("-o a.mov --layers", "a.mov cannot hold --layers"),
        ("-o out/ --layers", "--format mov cannot hold --layers"),
        ("-o a.#.exr --layers --keep RGBA@0:1,1", "reserve the layer name RGBA"),
        ("-o {object}####.png", "joins an object's number to the frame number"),
        ("-o {object}/../a.mov", "has .. after {object}"),
        ("-o {object}.png", "would hold one image"),
        ("-o {object}.mkv --keep in@0:1,1 --overwrite", "in.mkv is also an input"),
        ("-o {object}.mov --keep ../up@0:1,1", "--keep ../up@0:1,1: The object name '../up'"),
        ("-o {object}.mov --keep @0:1,1", "name is empty"),
        ("-o {object}.mov --keep left@1,1", "is not NAME@FRAME:X,Y"),
        ("-o {object}.mov --keep a@0:1,1 --keep A@0:2,2", "differ only in case"),
        ("-o {object}.mov" + "".join(f" --keep n{i}@0:1,1" for i in range(65)), "more than 64"),
    ],
    ids=lambda text: text[:40],
)
def test_an_impossible_request_is_explained_and_writes_nothing(vabcut, arguments, expected):
    encode_frames("in.mkv", LOSSLESS, FRAMES[[0, 0, 0]])
    assert expected in vabcut.expect_error(f"in.mkv {arguments}")
    assert list_tree(".") == ["in.mkv"]


@pytest.mark.parametrize("options", ["", "--matte", "--invert", "--background red"])
def test_layers_add_each_matte_to_the_usual_channels(vabcut, options):
    names = ("Dr. Zoë", "左")
    write_two_object_clip(names=names)
    vabcut(f"{HINTED} -o layers.#.exr --frames 7 --layers {options}")
    vabcut(f"{HINTED} -o plain.#.exr --frames 7 {options}")
    channels, expected = read_exr_channels("layers.7.exr"), read_exr_channels("plain.7.exr")
    for name, mask in zip(names, MASKS[:, 7] / 255, strict=True):
        expected[f"{name}.A"] = 1 - mask if options == "--invert" else mask
    np.testing.assert_equal(channels, expected)
    np.testing.assert_equal(
        *(
            next(open_source(find_footage(Path(name))).read_frames(range(1)))
            for name in ("layers.7.exr", "plain.7.exr")
        )
    )


def test_every_frame_has_the_layer_of_an_object_that_appears_late(vabcut):
    write_late_object_clip()
    vabcut("in.mkv -o out.##.exr --layers")
    frames = [read_exr_channels(f"out.{number:02}.exr") for number in range(16)]
    (layer,) = frames[-1].keys() - set("RGBA")
    assert [frame[layer].any() for frame in frames] == [False] * 8 + [True] * 8
    assert all(np.array_equal(frame[layer], frame["A"]) for frame in frames)


def test_layers_cover_the_overscan_of_an_exr(vabcut):
    pixels = np.pad(FRAMES[0] / np.float32(255), ((2, 2), (3, 3), (0, 0)), "edge")
    corners = np.array([[0, 0], [WIDTH - 1, HEIGHT - 1], [-3, -2], [WIDTH + 2, HEIGHT + 1]], "i4")
    header = {"displayWindow": tuple(corners[:2]), "dataWindow": tuple(corners[2:])}
    OpenEXR.File(header, {"RGB": pixels}).write("in.exr")
    Image.fromarray(MASKS[0, 0]).save("m.png")
    vabcut("in.exr -o out.exr --layers --mask left@0:m.png")
    expected = np.pad(MASKS[0, 0] / 255, ((2, 2), (3, 3)))
    assert np.array_equal(read_exr_channels("out.exr")["left.A"], expected)

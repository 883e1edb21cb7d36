"""EXR output: pixels, windows, attributes and timecode."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import OpenEXR
import pytest

from tests.ffmpeg_bridge.media import (
    H264,
    compute_iou,
    decode_frames,
    encode_frames,
    generate_scene,
    read_frame_times,
)
from tests.ffmpeg_bridge.media.images import (
    OPAQUE,
    load_exr,
    save_exr,
)


def generate_linear_scene(dtype):
    frames, ground_truth = generate_scene()
    return ((frames / 255) ** 2.2 * 1.8).astype(dtype), ground_truth


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_linear_values_are_unchanged_and_premultiplied(vabcut, dtype):
    frames, ground_truth = generate_linear_scene(dtype)
    frames[:, 0, 0] = [np.inf, np.nan, -1]
    for number, frame in enumerate(frames, 1001):
        save_exr(f"in.{number}.exr", frame, owner="studio")
    vabcut("in.####.exr -o out/o.####.exr --keep-colour")
    header, _ = load_exr("out/o.1001.exr")
    result = np.stack([load_exr(f"out/o.{number}.exr")[1] for number in range(1001, 1009)])
    alpha = result[..., 3]
    assert (result.dtype, header["owner"]) == (dtype, "studio")
    assert compute_iou(alpha > 0.5, ground_truth) > 0.5
    assert frames[alpha == 1].max() > 1
    visible = alpha > 0
    assert np.allclose(
        result[visible][:, :3], frames[visible] * alpha[visible][:, None], 2e-3, 1e-6
    )
    assert np.array_equal(result[alpha == 1][:, :3], frames[alpha == 1])
    assert not result[alpha == 0][:, :3].any()


@pytest.mark.parametrize(("minimum", "maximum"), [((10, 6), (79, 49)), ((-8, -4), (103, 67))])
def test_data_window_is_kept(vabcut, minimum, maximum):
    width, height = np.subtract(maximum, minimum) + 1
    pixels = np.random.default_rng(4).uniform(0.1, 4, (height, width, 3)).astype(np.float16)
    windows = {"dataWindow": (minimum, maximum), "displayWindow": ((0, 0), (95, 63))}
    save_exr("in.exr", pixels, **{name: tuple(np.int32(w)) for name, w in windows.items()})
    vabcut(f"in.exr -o out.exr {OPAQUE}")
    header, result = load_exr("out.exr")
    assert all(np.array_equal(header[name], window) for name, window in windows.items())
    assert np.array_equal(result, np.dstack([pixels, np.ones((height, width))]))
    vabcut("in.exr -o out.png")
    assert decode_frames("out.png").shape == (1, 64, 96, 4)


def test_alpha_is_premultiplied_once(vabcut):
    pixels = np.full((64, 96, 4), [0.3, 0.2, 0.1, 0.5], np.float16)
    save_exr("in.exr", pixels)
    vabcut(f"in.exr -o out.exr {OPAQUE} --premultiply --keep-colour")
    assert np.array_equal(load_exr("out.exr")[1], pixels)


def test_output_holds_no_copy_of_the_removed_background(vabcut):
    pixels = np.full((72, 112, 3), 0.5, np.float16)
    pixels[0, 0] = np.inf
    header = {
        "dataWindow": tuple(np.int32([(-8, -4), (103, 67)])),
        "displayWindow": tuple(np.int32([(0, 0), (95, 63)])),
        "preview": OpenEXR.PreviewImage(4, 4),
        "xmpGImg:image": "base64 thumbnail",
    }
    save_exr("in.exr", pixels, **header)
    vabcut("in.exr -o out.exr")
    header, result = load_exr("out.exr")
    assert result.shape == (72, 112, 4)
    assert not result.any()
    assert header.keys().isdisjoint({"preview", "xmpGImg:image"})


def test_matte_is_tagged_as_data(vabcut):
    save_exr("in.exr", np.ones((64, 96, 3), np.float16), colorInteropID="lin_ap1_scene", owner="x")
    vabcut(f"in.exr -o out.exr --matte {OPAQUE}")
    header, result = load_exr("out.exr")
    assert (header["colorInteropID"], header["owner"]) == ("data", "x")
    assert (result == 1).all()


def test_latin_1_attribute_is_kept(vabcut):
    save_exr("in.exr", np.ones((64, 96, 3), np.float16), owner="Zo?")
    Path("in.exr").write_bytes(Path("in.exr").read_bytes().replace(b"Zo?", b"Zo\xeb"))
    vabcut("in.exr -o out.exr")
    assert load_exr("out.exr")[0]["owner"] == "Zoë"


@pytest.mark.parametrize(
    ("rate", "start", "expected", "fields"),
    [
        ("25", "10:59:59:23", "11:00:00:01", (11, 0, 1, False)),
        ("30000/1001", "01:00:59;28", "01:01:00;03", (1, 1, 3, True)),
        ("50", "01:00:00:44", "01:00:00:47", (1, 0, 23, False)),
    ],
)
def test_timecode_and_rate_round_trip(vabcut, rate, start, expected, fields):
    encode_frames("in.mov", f"{H264} -timecode {start}", generate_scene(5)[0], rate)
    vabcut("in.mov -o out.#.exr --frames 3-4")
    header, _ = load_exr("out.3.exr")
    timecode = header["timeCode"]
    assert (timecode.hours, timecode.minutes, timecode.frame, timecode.dropFrame) == fields
    assert header["framesPerSecond"] == Fraction(rate)
    vabcut("out.#.exr -o back.mov")
    with av.open("back.mov") as movie:
        assert movie.streams.video[0].metadata["timecode"] == expected
    assert read_frame_times("back.mov")[1] == 1 / Fraction(rate)

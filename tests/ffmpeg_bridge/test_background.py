"""`--background`: the subject over a colour, an image or a movie."""

import numpy as np
import pytest
from PIL import Image

from tests.ffmpeg_bridge.media import LOSSLESS, decode_frames, encode_frames, generate_scene
from tests.ffmpeg_bridge.media.images import (
    ADOBE_RGB,
    DISPLAY_P3,
    convert_to_srgb,
    create_icc_profile,
    encode_flat_hdr,
    read_centre_pixel,
    save_exr,
)


@pytest.mark.parametrize(
    ("name", "rgb"),
    [
        ("white", (255, 255, 255)),
        ("#00B140", (0, 177, 64)),
        ("#f80", (255, 136, 0)),
        ("Grey", (128, 128, 128)),
    ],
)
def test_colour_is_blended_by_the_matte(vabcut, name, rgb):
    encode_frames("in.mkv", LOSSLESS)
    vabcut("in.mkv -o cutout.mkv --feather 2")
    vabcut(f"in.mkv -o out.mkv --feather 2 --premultiply --background {name}")
    cutout = decode_frames("cutout.mkv")
    alpha = cutout[..., 3:] / 255
    expected = cutout[..., :3] * alpha + np.array(rgb) * (1 - alpha)
    assert abs(decode_frames("out.mkv", "rgb24") - expected).max() <= 0.51


def test_image_fills_the_frame_without_distortion(vabcut):
    wide = np.zeros((32, 144, 3), np.uint8)
    wide[:, 48:96] = 200, 100, 50
    Image.fromarray(wide).save("background.png")
    encode_frames("in.png", "-update 1", generate_scene(1)[0].astype(np.uint16) * 257)
    vabcut("in.png -o out.jpg --background background.png")
    assert abs(decode_frames("out.jpg", "rgb24") - np.array([200, 100, 50])).max() <= 2


@pytest.mark.parametrize(
    ("frames", "expected_indices"), [("0-7", [0, 0, 1, 1, 2, 2, 0, 0]), ("3-6", [1, 2, 2, 0])]
)
def test_movie_plays_at_its_own_rate_and_loops(vabcut, frames, expected_indices):
    levels = np.uint8([40, 120, 200])
    encode_frames(
        "background.mkv", LOSSLESS, np.tile(levels[:, None, None, None], (1, 32, 32, 3)), "15"
    )
    encode_frames("in.mkv", LOSSLESS, rate="30")
    vabcut(f"in.mkv -o out.mkv --background background.mkv --frames {frames}")
    assert (
        decode_frames("out.mkv", "rgb24")[:, -1, -1, 0].tolist()
        == levels[expected_indices].tolist()
    )


@pytest.mark.parametrize("background", ["white", "white.png", "white.mkv", "white.exr"])
@pytest.mark.parametrize(("transfer", "expected"), [("smpte2084", 0.5807), ("arib-std-b67", 0.75)])
def test_sdr_white_is_hdr_reference_white(vabcut, transfer, expected, background):
    encode_flat_hdr("in.mkv", transfer, 0.3)
    if background == "white.exr":
        save_exr(background, np.ones((8, 8, 3), np.float16))
    elif background != "white":
        encode_frames(background, "-c:v png", np.full((1, 8, 8, 3), 255, np.uint8))
    vabcut(f"in.mkv -o out.png --background {background}")
    assert read_centre_pixel("out.png") / 255 == pytest.approx([expected] * 3, abs=0.001)


@pytest.mark.parametrize(
    ("transfer", "signal", "expected"),
    [("smpte2084", 0.38, 101), ("arib-std-b67", 0.38, 101), ("smpte2084", 0.5807, 243)],
)
def test_hdr_background_is_tone_mapped_to_sdr(vabcut, transfer, signal, expected):
    encode_flat_hdr("background.mkv", transfer, signal)
    Image.new("RGB", (96, 64)).save("in.png")
    vabcut("in.png -o out.png --background background.mkv")
    assert read_centre_pixel("out.png") == pytest.approx([expected] * 3, abs=1)


def test_pq_background_keeps_its_luminance_in_hlg(vabcut):
    encode_flat_hdr("background.mkv", "smpte2084", 0.5807)
    encode_flat_hdr("in.mkv", "arib-std-b67", 0.3)
    vabcut("in.mkv -o out.png --background background.mkv")
    assert read_centre_pixel("out.png") / 255 == pytest.approx([0.75] * 3, abs=0.001)


@pytest.mark.parametrize("profile", [ADOBE_RGB, DISPLAY_P3])
def test_colour_is_converted_to_the_clips_profile(vabcut, profile):
    Image.new("RGB", (96, 64)).save("in.png", icc_profile=create_icc_profile(*profile))
    vabcut("in.png -o out.png --background #b3612a")
    with Image.open("out.png") as result:
        assert convert_to_srgb(result)[0, 0] == pytest.approx([179, 97, 42], abs=2)

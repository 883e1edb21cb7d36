"""Colour is tagged where the output format can describe it, and converted where it cannot."""

import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image

from tests.ffmpeg_bridge.media import (
    decode_frames,
    encode_frames,
)
from tests.ffmpeg_bridge.media.images import (
    ADOBE_RGB,
    DISPLAY_P3,
    OPAQUE,
    convert_to_srgb,
    create_icc_profile,
    decode_first_frame,
    encode_flat_hdr,
    generate_gradient,
    load_exr,
    read_centre_pixel,
    save_exr,
)

ORANGE = (179, 97, 42)
AP1 = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767)
AP0 = (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, 0.32168, 0.33767)
BT2020 = (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329)


def convert_with_ocio(rgb, source, target):
    pixels = oiio.ImageBuf(np.full((64, 96, 3), rgb, np.float32))
    config = "ocio://default"
    return oiio.ImageBufAlgo.colorconvert(pixels, source, target, colorconfig=config).get_pixels()


def save_dpx(rgb, transfer_code):
    path = encode_frames("in.dpx", "-update 1", np.full((1, 64, 96, 3), rgb, np.uint16))
    data = bytearray(path.read_bytes())
    data[801] = transfer_code
    path.write_bytes(data)


def test_premultiplication_follows_the_transfer_function(vabcut):
    save_exr("in.exr", np.full((64, 96, 4), [0.5, 0.09, 0, 0.5], np.float32))
    vabcut(f"in.exr -o out.png {OPAQUE} --premultiply --keep-colour")
    assert decode_frames("out.png", "rgba64le")[0, 0, 0] / 257 == pytest.approx(
        [127.5, 59, 0, 127.5], abs=0.3
    )


def test_srgb_and_linear_light_round_trip(vabcut):
    pixels = (generate_gradient() >> 8).astype(np.uint8)
    pixels[0, 0, 0] = 118
    encode_frames("in.png", "-update 1", pixels)
    vabcut(f"in.png -o out.exr {OPAQUE}")
    assert load_exr("out.exr")[1][0, 0, 0] == pytest.approx(0.18, abs=0.002)
    vabcut(f"out.exr -o back.png {OPAQUE}")
    assert np.array_equal((decode_frames("back.png", "rgb48le") / 257).round(), pixels)


@pytest.mark.parametrize("output", ["out.png", "out.mov"])
@pytest.mark.parametrize("transfer_code", [0, 1, 2, 3, 6])
def test_dpx_code_values_are_kept(vabcut, transfer_code, output):
    save_dpx(np.multiply(ORANGE, 257), transfer_code)
    vabcut(f"in.dpx -o {output} {OPAQUE}")
    assert read_centre_pixel(output) == pytest.approx(ORANGE, abs=0.6)
    assert decode_first_frame(output).color_trc in (1, 2)


def test_log_dpx_is_linearised_with_the_cineon_curve(vabcut):
    save_dpx(np.multiply([95, 470, 685], 65535 / 1023).round(), 1)
    vabcut(f"in.dpx -o out.exr {OPAQUE}")
    assert load_exr("out.exr")[1][0, 0, :3] == pytest.approx([0, 0.183, 1], abs=0.002)
    vabcut("in.dpx -o white.png --background white")
    assert read_centre_pixel("white.png") * 1023 / 255 == pytest.approx([685] * 3, abs=0.5)


@pytest.mark.parametrize("output", ["out.png", "out.tif", "out.mkv", "out.mov"])
def test_linear_integer_code_values_are_kept_and_tagged(vabcut, output):
    frames = np.full((1, 64, 96, 3), ORANGE, np.uint16) * 257
    encode_frames("in.png", "-vf setparams=color_primaries=bt709:color_trc=linear", frames)
    vabcut(f"in.png -o {output} {OPAQUE}")
    assert read_centre_pixel(output) == pytest.approx(ORANGE, abs=0.6)
    vabcut(f"{output} -o back.exr {OPAQUE}")
    assert load_exr("back.exr")[1][0, 0, :3] * 255 == pytest.approx(ORANGE, abs=0.6)


@pytest.mark.parametrize("output", ["out.png", "out.mov"])
@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("ACEScg", {"chromaticities": AP1}),
        ("ACES2065-1", {"chromaticities": AP0}),
        ("ACES2065-1", {"acesImageContainerFlag": 1}),
        ("ACEScg", {"colorInteropID": "lin_ap1_scene"}),
        ("ACEScg", {"arnold/color_space": "ACES - ACEScg"}),
        ("ACEScct", {"colorInteropID": "ocio:acescct_ap1_scene"}),
        ("lin_rec2020_scene", {"chromaticities": BT2020}),
        ("srgb_rec709_scene", {"colorInteropID": "srgb_rec709_scene"}),
        ("lin_rec709_scene", {"chromaticities": (0.0,) * 8}),
    ],
)
def test_exr_colour_space_is_converted_to_srgb(vabcut, name, header, output):
    pixels = convert_with_ocio(np.divide(ORANGE, 255), "srgb_rec709_scene", name)
    save_exr("in.exr", pixels, **header)
    vabcut(f"in.exr -o {output} {OPAQUE}")
    assert read_centre_pixel(output) == pytest.approx(ORANGE, abs=0.6)
    assert decode_first_frame(output).color_primaries in (1, 2)
    vabcut(f"in.exr -o out.exr {OPAQUE}")
    attributes, result = load_exr("out.exr")
    assert np.array_equal(result[..., :3], pixels)
    assert all(attributes[key] == pytest.approx(value) for key, value in header.items())


@pytest.mark.parametrize(
    ("transfer", "signal", "nits"),
    [
        ("smpte2084", 0.5807, 203),
        ("smpte2084", 0.7518, 1000),
        ("arib-std-b67", 0.75, 203),
        ("arib-std-b67", 1, 1000),
        ("arib-std-b67", 0.38, 26.2),
    ],
)
def test_hdr_is_linearised_and_tagged_in_exr(vabcut, transfer, signal, nits):
    encode_flat_hdr("in.mkv", transfer, signal)
    vabcut(f"in.mkv -o out.exr {OPAQUE}")
    header, pixels = load_exr("out.exr")
    assert header["chromaticities"] == pytest.approx(BT2020)
    assert header["whiteLuminance"] == 203
    assert pixels[0, 0, :3] * 203 == pytest.approx([nits] * 3, rel=0.005)


@pytest.mark.parametrize("output", ["out.tif", "out.jpg --background white"])
def test_hdr_code_values_are_kept_with_a_profile(vabcut, output):
    signal = convert_with_ocio(np.divide(ORANGE, 255), "srgb_rec709_scene", "lin_rec2020_scene")
    power = (signal[0, 0] * 0.0203) ** 0.1593017578125
    signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    encode_flat_hdr("in.mkv", "smpte2084", signal)
    vabcut(f"in.mkv -o {output} {OPAQUE}")
    with Image.open(output.split()[0]) as result:
        assert result.getpixel((0, 0))[:3] == pytest.approx(signal * 255, abs=1.5)
        assert b"cicp\0\0\0\0\x09\x10\0\1" in result.info["icc_profile"]
        assert convert_to_srgb(result)[0, 0] == pytest.approx(ORANGE, abs=6)
    vabcut(f"{output.split()[0]} -o back.mov {OPAQUE}")
    frame = decode_first_frame("back.mov")
    assert (frame.color_primaries, frame.color_trc) == (9, 16)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
@pytest.mark.parametrize("profile", [ADOBE_RGB, (DISPLAY_P3[0], 1.8)])
def test_profile_without_movie_tags_is_converted(vabcut, profile, suffix):
    name = f"in.{suffix}"
    image = Image.new("RGB", (96, 64), (160, 110, 70))
    image.save(name, icc_profile=create_icc_profile(*profile), quality=100, lossless=True)
    with Image.open(name) as saved:
        expected = convert_to_srgb(saved)[0, 0]
    assert abs(expected - (160, 110, 70)).max() > 10
    vabcut(f"{name} -o out.mov {OPAQUE}")
    assert read_centre_pixel("out.mov") == pytest.approx(expected, abs=2)
    vabcut(f"{name} -o out.exr {OPAQUE}")
    vabcut(f"out.exr -o back.png {OPAQUE}")
    assert read_centre_pixel("back.png") == pytest.approx(expected, abs=2)


def test_display_p3_profile_becomes_a_movie_tag(vabcut):
    Image.new("RGB", (96, 64), ORANGE).save("in.png", icc_profile=create_icc_profile(*DISPLAY_P3))
    vabcut(f"in.png -o out.mov {OPAQUE}")
    assert decode_first_frame("out.mov").color_primaries == 12
    assert read_centre_pixel("out.mov") == pytest.approx(ORANGE, abs=1)


def test_later_frame_is_converted_to_the_first_frames_profile(vabcut):
    image = Image.new("RGB", (96, 64), (160, 110, 70))
    image.save("in.1.png")
    image.save("in.2.png", icc_profile=create_icc_profile(*ADOBE_RGB))
    vabcut(f"in.#.png -o out.#.png {OPAQUE}")
    with Image.open("in.2.png") as saved:
        assert read_centre_pixel("out.2.png") == pytest.approx(convert_to_srgb(saved)[0, 0], abs=1)


def test_malformed_profile_is_ignored(vabcut):
    profile = create_icc_profile(*ADOBE_RGB)[:200]
    Image.new("RGB", (96, 64), ORANGE).save("in.tif", icc_profile=profile)
    vabcut(f"in.tif -o out.mkv {OPAQUE}")
    assert read_centre_pixel("out.mkv").tolist() == list(ORANGE)
    vabcut(f"in.tif -o out.tif {OPAQUE}")
    assert read_centre_pixel("out.tif").tolist() == list(ORANGE)

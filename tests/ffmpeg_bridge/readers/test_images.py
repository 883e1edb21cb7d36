"""Decoding image files: pixel layouts, orientation, animation, damage and size limits."""

import re
import struct
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image, ImageOps

from ffmpeg_bridge.readers.images import read_image, read_image_size
from tests.ffmpeg_bridge.media import (
    LOSSLESS,
    TEMPORAL,
    VABCUT,
    compute_iou,
    decode_frames,
    encode_frames,
    generate_scene,
    read_frame_times,
)
from tests.ffmpeg_bridge.media.images import (
    OPAQUE,
    generate_gradient,
    load_exr,
    save_with_openimageio,
)
from vabcore import VabError

IMAGE_SUFFIXES = ["png", "jpg", "tif", "exr", "dpx", "tga", "bmp", "webp", "sgi", "ppm", "jp2"]


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [(mode, "png") for mode in ("1", "L", "LA", "P", "RGBA", "I;16")]
    + [("CMYK", "jpg"), ("CMYK", "tif"), ("L", "jpg"), ("RGB", "JPEG"), ("RGBA", "tif")]
    + [("RGB", "bmp"), ("RGBA", "tga"), ("RGBA", "webp"), ("P", "gif")],
)
def test_image_modes_are_decoded(vabcut, mode, suffix):
    pixels = (generate_gradient()[0] >> 8).astype(np.uint8)
    image = Image.fromarray(np.dstack([pixels, pixels[::-1, :, 0]]))
    if mode == "I;16":
        image, expected = Image.fromarray(generate_gradient()[0, ..., 0]), pixels[..., [0, 0, 0]]
    else:
        image = image.convert(mode if "A" in mode else "RGB").convert(mode)
    image.save(f"in.{suffix}", quality=95)
    with Image.open(f"in.{suffix}") as saved:
        expected = expected if mode == "I;16" else np.array(saved.convert("RGBA"))
    vabcut(f"in.{suffix} -o out.png {OPAQUE} --keep-colour")
    result = decode_frames("out.png")[0, ..., : expected.shape[2]]
    assert abs(result.astype(int) - expected).mean() < 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(vabcut, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray((generate_gradient()[0] >> 8).astype(np.uint8)).save(
        "in.jpg", exif=exif, quality=95
    )
    vabcut(f"in.jpg -o out.png {OPAQUE}")
    with Image.open("in.jpg") as photo, Image.open("out.png") as result:
        expected = np.array(ImageOps.exif_transpose(photo), int)
        assert abs(np.array(ImageOps.exif_transpose(result))[..., :3] - expected).mean() < 1


def test_still_image_is_segmented_by_ncut(vabcut):
    frames, ground_truth = generate_scene(12)
    Image.fromarray(frames[11]).save("photo.jpg", quality=95)
    vabcut("photo.jpg -o cutout.png --method ncut")
    assert compute_iou(decode_frames("cutout.png")[0, ..., 3] > 127, ground_truth[11]) > 0.5


@pytest.mark.parametrize(("suffix", "pixel_format"), [("dpx", "gbrp10le"), ("tif", "rgb48le")])
def test_high_bit_depth_sequence_is_bit_exact(vabcut, suffix, pixel_format):
    encode_frames(f"in.%04d.{suffix}", f"-pix_fmt {pixel_format}", generate_gradient())
    vabcut(f"in.####.{suffix} -o out.png {OPAQUE}")
    assert np.array_equal(
        decode_frames("out.png", "rgb48le"), decode_frames(f"in.0001.{suffix}", "rgb48le")
    )


def test_jpeg_compressed_tiff_is_decoded(vabcut):
    pixels = (generate_gradient()[0] >> 8).astype(np.uint8)
    Image.fromarray(pixels).save("in.tif", compression="jpeg", quality=95)
    vabcut(f"in.tif -o out.png {OPAQUE}")
    assert abs(decode_frames("out.png", "rgb24")[0].astype(int) - pixels).mean() < 1


def test_premultiplied_tiff_is_unpremultiplied(vabcut):
    Image.new("RGBA", (96, 64), (40, 20, 10, 51)).save("in.tif")
    straight, premultiplied = (struct.pack("<HHIH", 338, 3, 1, kind) for kind in (2, 1))
    Path("in.tif").write_bytes(Path("in.tif").read_bytes().replace(straight, premultiplied))
    vabcut(f"in.tif -o out.png {OPAQUE} --keep-colour")
    assert decode_frames("out.png")[0, 0, 0].tolist() == [200, 100, 50, 51]


def test_float_tiff_keeps_values_over_one(vabcut):
    pixels = np.random.default_rng(4).uniform(0, 4, (64, 96, 3)).astype(np.float32)
    cv2.imwrite("in.tif", pixels[..., ::-1], [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    vabcut(f"in.tif -o out.exr {OPAQUE}")
    assert np.array_equal(load_exr("out.exr")[1][..., :3], pixels)


def save_animation(path, **options):
    frames = [Image.new("RGB", (96, 64), (level, level, level)) for level in (40, 120, 200)]
    frames[0].save(path, save_all=True, append_images=frames[1:], **options)


@pytest.mark.parametrize("suffix", IMAGE_SUFFIXES)
def test_truncated_image_is_refused(suffix, capfd):
    path = encode_frames(f"in.{suffix}", "-update 1", generate_scene(1)[0])
    data = path.read_bytes()
    assert read_image(path).pixels.shape[:2] == (64, 96)
    for fraction in (0, 0.002, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98):
        path.write_bytes(data[: int(fraction * len(data))])
        with pytest.raises(VabError, match=f"^in.{suffix} is damaged"):
            read_image(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.jpg", {"progressive": True}),
        ("in.jpg", {"restart_marker_rows": 1}),
        ("in.webp", {"lossless": True}),
        ("in.tga", {"rle": False}),
        ("in.tif", {"compression": "raw"}),
    ],
)
def test_truncated_encoding_variant_is_refused(name, options):
    Image.fromarray(generate_scene(1)[0][0]).save(name, **options)
    data = Path(name).read_bytes()
    # Includes every cut at a JPEG marker, where the data before it is a valid scan.
    markers = [index for index in range(len(data) - 40) if data[index] == 0xFF]
    for size in [*markers[:60], *range(0, len(data) - 40, len(data) // 20)]:
        Path(name).write_bytes(data[:size])
        with pytest.raises(VabError, match="is damaged"):
            read_image(Path(name))


@pytest.mark.parametrize("suffix", IMAGE_SUFFIXES)
def test_size_limit_is_checked_before_decoding(suffix):
    path = Path(f"in.{suffix}")
    save_with_openimageio(path, np.random.default_rng(0).integers(0, 255, (32, 8200, 3), np.uint8))
    if suffix not in ("tif", "tga", "webp", "sgi"):  # whose headers are invalid without the pixels
        path.write_bytes(path.read_bytes()[:20_000])
    for read in (read_image, read_image_size):
        with pytest.raises(VabError, match=f"^in.{suffix}: 8200x32 is past the limit"):
            read(path)


@pytest.mark.parametrize(
    "arguments", ["in.1.png --background in.2.png", "in.1.png --mask 0:in.2.png", "in.#.png"]
)
def test_size_limit_applies_to_every_image_role(vabcut, arguments):
    Image.new("RGB", (96, 64)).save("in.1.png")
    Image.new("1", (8200, 64)).save("in.2.png")
    assert "in.2.png: 8200x64 is past the limit" in vabcut.expect_error(f"{arguments} -o out.mov")


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_animation_keeps_its_frames_and_timing(vabcut, suffix):
    save_animation(f"in.{suffix}", duration=[40, 120, 80], lossless=True)
    vabcut(f"in.{suffix} -o out.mkv --keep-colour")
    assert decode_frames("out.mkv")[:, 0, 0, 0].tolist() == [40, 120, 200]
    assert read_frame_times("out.mkv") == [0, Fraction(40, 1000), Fraction(160, 1000)]

    encode_frames("clip.mkv", LOSSLESS)
    vabcut(f"clip.mkv -o composite.mkv --background in.{suffix}")
    levels = decode_frames("composite.mkv")[:, -1, -1, 0]
    assert levels.tolist() == [40, 120, 120, 120, 200, 200, 40, 120]


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_truncated_animation_is_refused(vabcut, suffix):
    frames = [Image.fromarray(frame) for frame in generate_scene(4)[0]]
    frames[0].save(f"in.{suffix}", save_all=True, append_images=frames[1:], duration=40)
    data = Path(f"in.{suffix}").read_bytes()
    last_frame_offset = data.rindex(b"fcTL") - 4 if suffix == "png" else data.rindex(b"ANMF")
    for size in (last_frame_offset, len(data) - 50):
        Path(f"in.{suffix}").write_bytes(data[:size])
        assert "damaged" in vabcut.expect_error(f"in.{suffix} -o out.mkv")


@pytest.mark.parametrize(
    ("suffix", "cause"), [("png", "is animated"), ("webp", "is animated"), ("tif", "has 3 pages")]
)
def test_animation_is_refused_as_a_hint_or_a_frame(vabcut, suffix, cause):
    Image.new("RGB", (96, 64)).save(f"in.1.{suffix}")
    save_animation(f"in.2.{suffix}")
    for arguments in (f"in.#.{suffix}", f"in.1.{suffix} --mask 0:in.2.{suffix}"):
        assert f"in.2.{suffix} {cause}" in vabcut.expect_error(f"{arguments} -o out.mov")


@pytest.mark.parametrize(
    "pages",
    [
        [((96, 64), 0), ((48, 32), 0), ((24, 16), 0)],
        [((96, 64), 0), ((20, 20), 1)],
        [((20, 20), 1), ((96, 64), 0)],
    ],
)
def test_reduced_tiff_pages_are_not_frames(pages):
    output = oiio.ImageOutput.create("in.tif")
    for index, ((width, height), subfile_type) in enumerate(pages):
        spec = oiio.ImageSpec(width, height, 3, "uint8")
        spec["tiff:SubFileType"] = subfile_type
        assert output.open("in.tif", spec, "AppendSubimage" if index else "Create")
        assert output.write_image(np.zeros((height, width, 3), np.uint8))
    output.close()
    assert read_image(Path("in.tif")).pixels.shape == (64, 96, 3)


def test_mpo_preview_is_not_a_frame():
    save_animation("in.jpg", format="MPO")
    assert read_image(Path("in.jpg")).pixels[0, 0].tolist() == [40, 40, 40]


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_orientation_is_applied_in_other_formats(suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    image = Image.fromarray(generate_scene(1)[0][0])
    image.save(f"in.{suffix}", exif=exif, lossless=True)
    image.info["exif"] = exif.tobytes()
    expected = np.array(ImageOps.exif_transpose(image))
    assert np.array_equal(read_image(Path(f"in.{suffix}")).pixels[..., :3], expected)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "I;16"])
def test_tiff_modes_are_decoded(mode):
    image = Image.fromarray(generate_scene(1)[0][0]).convert(mode)
    image.save("in.tif", compression="tiff_lzw")
    expected = np.dstack([image] * 3) if mode == "I;16" else np.array(image.convert("RGBA"))
    pixels = read_image(Path("in.tif")).pixels
    assert np.array_equal(pixels, expected[..., : 4 if mode == "LA" else 3])


def test_misnamed_image_is_decoded_by_content():
    Image.new("RGB", (96, 64), (10, 20, 30)).save("in.jpg", "TIFF")
    assert read_image(Path("in.jpg")).pixels[0, 0].tolist() == [10, 20, 30]


@pytest.mark.parametrize("suffix", ["png", "tif", "exr", "jpg"])
@pytest.mark.parametrize(
    "stem",
    [
        "a?b=1&<UDIM> 'é'",
        pytest.param(
            "caf\udce9", marks=pytest.mark.skipif(sys.platform != "linux", reason="not UTF-8")
        ),
    ],
)
def test_unusual_file_names_are_read_and_written(vabcut, stem, suffix):
    encode_frames(f"in.{suffix}", "-update 1", generate_scene(1)[0]).rename(f"{stem}.{suffix}")
    output = Path(stem, f"{stem}.{suffix}")
    vabcut([f"{stem}.{suffix}", "-o", output, "--background", "white"])
    assert list(output.parent.iterdir()) == [output]
    assert decode_frames(output.rename(f"out.{suffix}")).min() >= 254


def test_sequence_may_mix_rgb_and_opaque_rgba(vabcut):
    for number, mode in enumerate(["RGB", "RGBA", "P"]):
        Image.new("RGB", (96, 64), (51, 102, 153)).convert(mode).save(f"in.{number}.png")
    vabcut(f"in.#.png -o out.mkv {OPAQUE}")
    assert decode_frames("out.mkv")[:, 0, 0].tolist() == [[51, 102, 153, 255]] * 3
    Image.new("RGBA", (96, 64)).save("in.3.png")
    assert "in.3.png has transparency" in vabcut.expect_error("in.#.png -o other.mkv")


def test_dpx_rate_and_timecode_reach_a_movie(vabcut):
    header = {"dpx:FrameRate": 29.97, "smpte:TimeCode": (oiio.TypeTimeCode, (0x01020304, 0))}
    for number in (1, 2):
        save_with_openimageio(f"in.{number}.dpx", generate_gradient()[0], header)
    vabcut("in.#.dpx -o out.mov")
    with av.open("out.mov") as movie:
        assert movie.streams.video[0].metadata["timecode"] == "01:02:03:04"
    assert read_frame_times("out.mov")[1] == Fraction(1001, 30000)


def test_dpx_pixels_are_not_read_as_a_header():
    frames = np.full((1, 64, 96, 3), 0x42, np.uint8)  # as a float, these bytes are 48.56
    metadata = read_image(encode_frames("in.dpx", "-update 1", frames)).metadata
    assert (metadata.rate, metadata.packed_timecode) == (None, None)


def create_cmyk_profile():
    """A press whose inks are all neutral: L* is 100 without ink, 60 at full cyan, 0 at black."""
    grid = [
        (0 if black else 153 if cyan else 255, 128, 128)
        for cyan, _, _, black in np.ndindex(2, 2, 2, 2)
    ]
    identity = bytes(range(256))
    matrix = (np.eye(3) * 65536).astype(">i4").tobytes()
    tag = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + matrix
    tag += identity * 4 + np.uint8(grid).tobytes() + identity * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(tag), 0x02100000, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(tag)) + tag


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_is_converted_through_its_profile(suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    image = Image.new("CMYK", (96, 64), (255, 0, 0, 0))
    image.save(f"in.{suffix}", icc_profile=create_cmyk_profile(), exif=exif)
    pixels = read_image(Path(f"in.{suffix}")).pixels
    assert pixels.shape == (96, 64, 3)
    assert pixels[0, 0] == pytest.approx([145] * 3, abs=2)  # L* of 60


def test_movie_to_movie_run_imports_no_image_library():
    encode_frames("in.mkv", LOSSLESS, generate_scene(1)[0])
    command = [sys.executable, "-X", "importtime", VABCUT, *TEMPORAL, "in.mkv", "-o", "out.mkv"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "ffmpeg_bridge.render" in imports
    assert not re.search(r"\b(OpenImageIO|OpenEXR|PIL)\b", imports)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_tiff_alpha_is_straight_without_an_extra_samples_tag(dtype):
    pixels = np.full((8, 8, 4), [40, 20, 10, 51], np.uint8)
    pixels = pixels if dtype == np.uint8 else pixels / np.float32(255)
    save_with_openimageio("in.tif", pixels)
    data = Path("in.tif").read_bytes()
    extra_samples, private_tag = (struct.pack("<HHI", tag, 3, 1) for tag in (338, 65000))
    assert extra_samples in data
    Path("in.tif").write_bytes(data.replace(extra_samples, private_tag))
    assert np.array_equal(read_image(Path("in.tif")).pixels, pixels)


def test_gain_map_jpeg_is_read_as_its_sdr_image(vabcut):
    pixels = np.full((64, 96, 3), [0.4, 0.2, 0.1], np.float32)
    attributes = {"jpeg:ultrahdr": 1, "oiio:ColorSpace": "lin_rec709_scene"}
    save_with_openimageio("in.jpg", pixels, attributes)
    assert oiio.ImageBuf("in.jpg").nativespec().format == oiio.HALF
    vabcut(f"in.jpg -o out.png {OPAQUE}")
    with Image.open("in.jpg") as original, Image.open("out.png") as result:
        assert result.getpixel((0, 0))[:3] == pytest.approx(original.getpixel((0, 0)), abs=2)
    assert not read_image(Path("in.jpg")).colour.linear


def test_32_bit_integer_tiff_is_refused():
    Image.new("I", (8, 8), 1).save("in.tif")
    with pytest.raises(VabError, match="has 32-bit integer samples"):
        read_image(Path("in.tif"))


def test_palette_tiff_with_alpha_is_refused():
    Image.new("PA", (8, 8)).save("in.tif")
    with pytest.raises(VabError, match="has both a palette and alpha"):
        read_image(Path("in.tif"))

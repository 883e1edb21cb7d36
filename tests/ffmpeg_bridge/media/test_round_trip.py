"""YUV and RGB movies keep their code values, bit depth and tags."""

import numpy as np
import pytest

from tests.ffmpeg_bridge.media import (
    LOSSLESS,
    compute_iou,
    decode_frames,
    encode_frames,
    generate_scene,
    run_ffmpeg,
)
from tests.ffmpeg_bridge.media.images import (
    OPAQUE,
    decode_first_frame,
    generate_gradient,
)


def decode_yuv_planes(path):
    """The stored Y, Cb and Cr on a limited 8-bit scale, with no matrix applied."""
    raw = "-vf scale=in_chroma_loc=left:out_range=tv -f rawvideo -pix_fmt yuv444p16le -"
    return np.frombuffer(run_ffmpeg("-i", path, raw), np.uint16).reshape(3, -1) / 256


@pytest.mark.parametrize("output", ["out.mov", "out.webm", "out.mp4 --background red"])
@pytest.mark.parametrize(
    ("pixel_format", "matrix", "primaries", "transfer", "colour_range"),
    [
        ("yuv420p", "smpte170m", "smpte170m", "smpte170m", "tv"),
        ("yuv420p", "bt709", "bt709", "bt709", "tv"),
        ("yuv422p", "bt709", "bt709", "iec61966-2-1", "pc"),
        ("yuv420p10le", "bt2020nc", "bt2020", "arib-std-b67", "tv"),
        ("yuv444p12le", "bt2020nc", "bt2020", "smpte2084", "tv"),
    ],
)
def test_tagged_yuv_has_no_shift_and_keeps_its_tags(
    vabcut, pixel_format, matrix, primaries, transfer, colour_range, output
):
    tags = f"setparams=colorspace={matrix}:color_primaries={primaries}:color_trc={transfer}"
    filters = f"scale=out_color_matrix={matrix}:out_range={colour_range}:out_chroma_loc=left"
    filters += f",format={pixel_format}"
    encode_frames("in.mkv", f"-vf {filters},{tags} -c:v ffv1", generate_gradient())
    vabcut(f"in.mkv -o {output} {OPAQUE}")
    name = output.split()[0]
    error = decode_yuv_planes(name) - decode_yuv_planes("in.mkv")
    assert abs(error.mean(axis=1)).max() < (0.15 if name == "out.mov" else 1)
    assert abs(error).mean() < (0.5 if name == "out.mov" else 1.5)
    before, after = decode_first_frame("in.mkv"), decode_first_frame(name)
    assert (after.colorspace, after.color_primaries) == (before.colorspace, before.color_primaries)
    is_sdr_prores = name == "out.mov" and matrix != "bt2020nc"
    assert after.color_trc == (1 if is_sdr_prores else before.color_trc) != 2
    assert after.color_range == 1


@pytest.mark.parametrize(
    ("size", "matrix", "tag"), [((1280, 720), "bt709", 1), ((96, 64), "bt601", 6)]
)
def test_untagged_yuv_matrix_follows_frame_size(vabcut, size, matrix, tag):
    image = (generate_gradient(*size) >> 8).astype(np.uint8)
    filters = f"scale=out_color_matrix={matrix},format=yuv444p,setparams=colorspace=unknown"
    encode_frames("in.y4m", f"-vf {filters}", image)
    vabcut(f"in.y4m -o out.png {OPAQUE}")
    assert abs(decode_frames("out.png", "rgb24", size) - image.astype(int)).mean() < 0.7
    vabcut(f"in.y4m -o out.mov {OPAQUE}")
    assert decode_first_frame("out.mov").colorspace == tag


@pytest.mark.parametrize("output", ["out.mkv", "out.%04d.png", "out.%04d.tif"])
@pytest.mark.parametrize("is_16_bit", [False, True])
def test_opaque_rgb_pixels_are_bit_exact(vabcut, output, is_16_bit):
    frames, ground_truth = generate_scene()
    if is_16_bit:
        frames = frames * np.uint16(256) + np.random.default_rng(4).integers(
            0, 256, frames.shape[1:], np.uint16
        )
    encode_frames("in.mkv", "-c:v ffv1 -pix_fmt gbrp16le" if is_16_bit else LOSSLESS, frames)
    vabcut(f"in.mkv -o {output}")
    result = decode_frames(output, "rgba64le" if is_16_bit else "rgba")
    opaque = result[..., 3] == np.iinfo(frames.dtype).max
    assert opaque.sum() > ground_truth.sum() / 4
    assert np.array_equal(result[opaque][:, :3], frames[opaque])


@pytest.mark.parametrize("output", ["out.mov", "out.webm", "out.mkv", "out.%04d.png", "o.%d.tif"])
def test_every_format_stores_alpha_and_matte(vabcut, output):
    frames, ground_truth = generate_scene()
    encode_frames("in.mkv", LOSSLESS, frames)
    vabcut("in.mkv -o reference.mkv --matte")
    reference = decode_frames("reference.mkv", "gray")
    assert compute_iou(reference > 127, ground_truth) > 0.5
    vabcut(f"in.mkv -o {output}")
    vabcut(f"in.mkv -o matte-{output} --matte")
    lossy = output in ("out.mov", "out.webm")
    for matte in (decode_frames(output)[..., 3], decode_frames(f"matte-{output}", "gray")):
        assert abs(matte.astype(int) - reference).mean() <= (1.5 if lossy else 0)
        assert (matte.min(), matte.max()) == (0, 255)


@pytest.mark.parametrize("pixel_format", ["yuv422p10le", "yuv444p12le", "gbrp10le", "gray10le"])
def test_high_bit_depth_video_keeps_precision_and_range(vabcut, pixel_format):
    ramp = np.linspace(0, 65535, 512).round().astype(np.uint16)
    frames = np.broadcast_to(ramp[:, None], (1, 8, 512, 3))
    exact = "-vf format=gbrp16le,zscale=m=709:r=tv" if pixel_format.startswith("yuv") else ""
    encode_frames("in.mkv", f"{exact} -c:v ffv1 -pix_fmt {pixel_format}", frames)
    vabcut(f"in.mkv -o out.png {OPAQUE}")
    row = decode_frames("out.png", "rgba64le", (512, 8))[0, 4]
    assert len(np.unique(row[:, 1])) > 500
    assert row[0].tolist() == [0, 0, 0, 65535]
    assert row[-1].tolist() == [65535] * 4


def test_sixteen_bit_white_is_video_white_in_prores(vabcut):
    encode_frames("in.png", "-update 1", np.full((1, 64, 96, 3), 65535, np.uint16))
    vabcut(f"in.png -o out.mov {OPAQUE}")
    assert decode_yuv_planes("out.mov").mean(axis=1) == pytest.approx([235, 128, 128], abs=0.1)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("in.mov", "-c:v prores_ks -pix_fmt yuva444p10le"),
        ("in.webm", "-pix_fmt yuva420p -lossless 1"),
    ],
)
def test_source_alpha_multiplies_the_matte(vabcut, name, codec):
    frames, ground_truth = generate_scene()
    encode_frames(name, codec, np.concatenate([frames, np.full_like(frames[..., :1], 128)], axis=3))
    vabcut(f"{name} -o out.mkv")
    alpha = decode_frames("out.mkv")[..., 3]
    assert alpha.max() == pytest.approx(128.0, abs=1.5)
    assert compute_iou(alpha > 64, ground_truth) > 0.5

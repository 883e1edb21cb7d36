"""Every movie codec at extreme frame sizes and sample values."""

import av
import numpy as np
import pytest

from tests.ffmpeg_bridge.media import LOSSLESS, encode_frames, generate_scene
from tests.ffmpeg_bridge.media.images import decode_first_frame
from tests.ffmpeg_bridge.writers.helpers import rewrite_movie

OUTPUTS = ["out.mov", "out.mkv", "out.webm", "out.mp4"]


def write_frame(name, frame, source_options=LOSSLESS):
    rewrite_movie(encode_frames("in.mkv", source_options, generate_scene(1)[0]), name, [frame])


def decode_plane(name, plane_index):
    """Decode one plane of the first frame, without conversion, and return its bit depth too."""
    with av.open(name) as movie:
        video = movie.streams.video[0]
        is_vp9_alpha = name.endswith(".webm") and plane_index == 3
        decoder = av.CodecContext.create("libvpx-vp9", "r") if is_vp9_alpha else video.cctx
        frame = next(frame for packet in movie.demux(video) for frame in decoder.decode(packet))
    bit_depth, plane = frame.format.components[0].bits, frame.planes[plane_index]
    samples = np.frombuffer(plane, np.uint8 if bit_depth == 8 else np.uint16)
    return samples.reshape(plane.height, -1)[:, : plane.width], bit_depth


def generate_half_white(dtype):
    matte = np.zeros((128, 256), dtype)
    matte[:, 128:] = np.iinfo(dtype).max
    return matte


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("name", ["out.mov", "out.webm"])
def test_opaque_and_transparent_alpha_are_exact(name, dtype):
    write_frame(name, np.dstack([generate_half_white(dtype)] * 4))
    alpha, bit_depth = decode_plane(name, 3)
    assert np.unique(alpha[:, :64]).tolist() == [0]
    assert np.unique(alpha[:, 192:]).tolist() == [(1 << bit_depth) - 1]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("name", OUTPUTS)
def test_a_matte_has_exact_black_and_white(name, dtype):
    write_frame(name, generate_half_white(dtype))
    luma, bit_depth = decode_plane(name, 0)
    black, white = 16 << bit_depth - 8, 235 << bit_depth - 8
    if name == "out.mkv":
        black, white = 0, (1 << bit_depth) - 1
    tolerance = 1 if (name, bit_depth) == ("out.webm", 10) else 0  # VP9's quantisation noise
    assert abs(luma[:, :64].astype(int) - black).max() <= tolerance
    assert abs(luma[:, 192:].astype(int) - white).max() <= tolerance


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize(
    ("width", "height", "field_order"),
    [
        (1, 1, "prog"),
        (1, 2, "prog"),
        (8192, 2, "prog"),
        (2, 1, "tff"),
        (17, 9, "tff"),
        (32, 6, "bff"),
    ],
)
def test_tiny_and_odd_sizes(name, width, height, field_order):
    frame = np.full((height, width, 3 if name == "out.mp4" else 4), 200, np.uint8)
    write_frame(name, frame, f"-vf setfield={field_order} {LOSSLESS}")
    decoded = decode_first_frame(name).to_ndarray(format="rgb24")
    assert decoded.shape == (height, width, 3)
    assert abs(decoded.astype(int) - 200).max() <= 3


def test_prores_with_alpha_at_6k():
    write_frame("out.mov", np.full((3132, 5568, 4), 255, np.uint8))
    alpha, _ = decode_plane("out.mov", 3)
    assert (alpha.shape, alpha.min()) == ((3132, 5568), 4095)


def test_prores_keeps_noise_within_two_levels():
    frame = np.random.default_rng(0).integers(0, 256, (64, 96, 4), np.uint8)
    write_frame("out.mov", frame)
    luma, _ = decode_plane("out.mov", 0)
    expected = frame[..., :3] @ [0.2126, 0.7152, 0.0722]
    assert abs((luma / 16 - 16) * 255 / 219 - expected).max() < 2

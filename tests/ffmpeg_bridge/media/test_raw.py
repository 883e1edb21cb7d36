"""Headerless frames in every pixel format."""

import numpy as np
import pytest

from ffmpeg_bridge.media.pixel_formats import get_pixel_format, pack_pixels
from ffmpeg_bridge.media.raw import create_raw_format, read_raw_frames
from tests.ffmpeg_bridge.media import (
    encode_frames,
    generate_scene,
)


@pytest.mark.parametrize(
    ("pixel_format", "expected_format"),
    [(name, "rgb24") for name in ("bgr24", "rgb0", "gbrp", "gray", "yuv420p", "nv12", "uyvy422")]
    + [(name, "rgba") for name in ("rgba", "bgra", "argb", "yuva420p")]
    + [(name, "rgb48le") for name in ("rgb48be", "gbrp12le", "yuv422p10le", "p010le", "gray16le")]
    + [("yuvj420p", "rgb24"), ("yuva444p10le", "rgba64le"), ("gbrapf32le", "gbrapf32le")],
)
def test_raw_pixel_formats(pixel_format, expected_format):
    frames = generate_scene(2, 97, 63)[0]
    frames = frames[..., [1, 1, 1]] if "gray" in pixel_format else frames
    with encode_frames("in.raw", f"-f rawvideo -pix_fmt {pixel_format}", frames).open(
        "rb", 0
    ) as stream:
        read = np.stack([*read_raw_frames(stream, create_raw_format(97, 63, pixel_format))])
    assert get_pixel_format(read[0]) == expected_format
    assert pack_pixels(read[0]).size == read[0].size
    white = 1 if read.dtype == np.float32 else np.iinfo(read.dtype).max
    assert abs(read[..., :3] * (255 / white) - frames).mean() < 2

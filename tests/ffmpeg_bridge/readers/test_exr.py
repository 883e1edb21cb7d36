"""Selecting the colour layer of an EXR file."""

from pathlib import Path

import numpy as np
import OpenEXR
import pytest

from ffmpeg_bridge.readers.images import read_image
from tests.ffmpeg_bridge.media.images import (
    OPAQUE,
    load_exr,
)
from vabcore import VabError


def test_combined_layer_is_selected(vabcut):
    layers = {"View.Combined": 0.5, "View.Emit": 0.1}
    plane = np.ones((64, 96), np.float16)
    channels = {f"{name}.{c}": plane * value for name, value in layers.items() for c in "RGB"}
    OpenEXR.File({}, channels).write("in.exr")
    vabcut(f"in.exr -o out.exr {OPAQUE}")
    assert load_exr("out.exr")[1][0, 0].tolist() == [0.5, 0.5, 0.5, 1]


def save_parts(parts, **header):
    """`parts` maps each part's name to its channel names and their constant value."""
    files = []
    for name, (channel_names, value) in parts.items():
        channels = {key: np.full((8, 8), value, np.float16) for key in channel_names.split()}
        files.append(OpenEXR.Part({"type": OpenEXR.scanlineimage, **header}, channels, name))
    OpenEXR.File(files).write("in.exr")
    return Path("in.exr")


@pytest.mark.parametrize(
    "parts",
    [
        {
            "View.AO": ("View.AO.R View.AO.G View.AO.B", 0),
            "View.Combined": ("View.Combined.R View.Combined.G View.Combined.B", 0.5),
        },
        {"depth": ("Z", 0), "shot": ("R G B", 0.5)},
        {"albedo": ("R G B", 0), "C": ("R G B", 0.5)},
        {"diffuse": ("diffuse.R diffuse.G diffuse.B", 0), "rgba": ("R G B", 0.5)},
        {"N": ("R G B", 0), "plate": ("plate.red plate.green plate.blue", 0.5)},
        {"depth": ("Z", 0), "luminance": ("Y", 0.5)},
        {"mask": ("A", 0.5)},
    ],
)
def test_colour_part_is_selected(parts):
    assert read_image(save_parts(parts)).pixels[0, 0].tolist() == [0.5] * 3


@pytest.mark.parametrize(
    ("parts", "header", "cause"),
    [
        ({"key": ("R G B", 1), "fill": ("R G B", 1)}, {}, r"several layers .*\(key, fill\)"),
        ({"depth": ("Z", 1), "normal": ("R G B", 1)}, {}, "no colour layer .* only depth, normal"),
        ({"": ("Z", 1)}, {}, "no colour layer .* only Z"),
        (
            {"": ("R G B right.R right.G right.B", 1)},
            {"multiView": ["left", "right"]},
            r"several views \(left, right\)",
        ),
    ],
)
def test_ambiguous_or_data_only_file_is_refused(parts, header, cause):
    with pytest.raises(VabError, match=cause):
        read_image(save_parts(parts, **header))


def test_deep_file_is_refused():
    samples = np.empty((2, 2), object)
    samples.fill(np.ones(2, np.float32))
    header = {"type": OpenEXR.deepscanline, "compression": OpenEXR.ZIPS_COMPRESSION}
    OpenEXR.File(header, dict.fromkeys("RGBAZ", samples)).write("in.exr")
    with pytest.raises(VabError, match="is a deep EXR"):
        read_image(Path("in.exr"))


def test_only_the_selected_part_is_written(vabcut):
    save_parts({"albedo": ("R G B", 1), "beauty": ("R G B Z", 0.5)})
    vabcut(f"in.exr -o out.exr {OPAQUE}")
    (part,) = OpenEXR.File("out.exr").parts
    assert list(part.channels) == ["RGBA"]
    assert part.channels["RGBA"].pixels[0, 0].tolist() == [0.5, 0.5, 0.5, 1]

"""No cut-out file contains the background that was removed."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.readers import open_source
from tests.ffmpeg_bridge.media import LOSSLESS, encode_frames, generate_scene
from vabcore.imaging.dtypes import convert_to_display

STRAIGHT_ALPHA_OUTPUTS = ["o.mov", "o.webm", "o.mkv", "o.#.png", "o.#.tif"]


def read_transparent_colours(name):
    """The 8-bit colours of the first frame's pixels that are over 8 pixels from any visible one."""
    source = open_source(find_footage(Path(name)))
    (pixels,) = source.read_frames(source.frame_range[:1])
    rgba = convert_to_display(pixels)
    is_far = cv2.dilate((rgba[..., 3] > 8).view(np.uint8), None, iterations=8) == 0
    assert is_far.any()
    return rgba[is_far, :3]


@pytest.fixture(autouse=True)
def input_clip(use_temporary_directory):
    frames, masks = generate_scene()
    encode_frames("in.mkv", LOSSLESS, frames)
    cv2.imwrite("mask.png", masks[0] * np.uint8(255))


@pytest.mark.parametrize("options", ["", "--invert"])
@pytest.mark.parametrize("name", [*STRAIGHT_ALPHA_OUTPUTS, "o.#.exr"])
def test_transparent_pixels_are_black(vabcut, name, options):
    vabcut(f"in.mkv -o {name} --mask 0:mask.png {options}")
    assert read_transparent_colours(name).mean() < 3


@pytest.mark.parametrize("name", STRAIGHT_ALPHA_OUTPUTS)
def test_keep_colour_keeps_the_background(vabcut, name):
    vabcut(f"in.mkv -o {name} --keep-colour")
    assert read_transparent_colours(name).mean() > 40


def test_a_batch_clears_transparent_pixels(vabcut):
    vabcut("in.mkv -o out/ --format mkv")
    assert not read_transparent_colours("out/in.mkv").any()

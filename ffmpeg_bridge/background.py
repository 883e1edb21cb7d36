"""What `--background` composites the subject over: a colour, an image, or a looping clip."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from fractions import Fraction
from itertools import repeat
from pathlib import Path

import av
import cv2
import numpy as np

from ffmpeg_bridge.media.colour import ColourSpace
from ffmpeg_bridge.media.conversion import convert_pixels
from ffmpeg_bridge.media.footage import Footage, find_footage
from ffmpeg_bridge.readers import open_source
from ffmpeg_bridge.readers.source import Source
from vabcore import VabError
from vabcore.imaging.compositing import premultiply_alpha
from vabcore.imaging.dtypes import WHITE_LEVELS
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.types import Image

type Background = tuple[int, ...] | Footage  # a colour is 8-bit sRGB

DTYPES = {8: "uint8", 16: "uint16", 32: "float32"}  # by bit depth
TIMESTAMP_TOLERANCE = Fraction(1, 1000)  # seconds; some containers round timestamps to this


def parse_background(text: str) -> Background:
    """An existing file takes precedence over a colour of the same name."""
    if Path(text).exists() or not re.fullmatch(r"#?[0-9A-Za-z]+", text):
        return find_footage(Path(text))
    short_hex = re.fullmatch(r"#([0-9A-Fa-f]{3})", text)
    name = "#" + "".join(digit * 2 for digit in short_hex[1]) if short_hex else text
    try:
        frame = av.VideoFrame.solid(2, 2, name.lower().replace("grey", "gray"), "rgb24")
    except ValueError, av.FFmpegError:
        raise VabError(
            f"--background {text} is neither a file nor a colour, such as white or '#00b140'."
        ) from None
    return tuple(frame.to_ndarray()[0, 0].tolist())


def generate_backgrounds(
    background: Background, source: Source, frame_range: range
) -> Iterator[Image]:
    """Yield an image for each frame, with the size, bit depth and colour space of `source`."""
    if not isinstance(background, Footage):
        pixel = _convert_to_source(np.array([[background]], np.uint8), ColourSpace(), source)
        return repeat(np.tile(pixel, (source.height, source.width, 1)))
    clip = open_source(background, source.timeline.rate)
    clip.resolve_output_range(None)
    return _loop_clip(clip, source, frame_range)


def composite_over(cutout: Image, background: Image) -> Image:
    """Composite `cutout`, which has straight alpha, over the RGB image `background`."""
    alpha, white = cv2.extractChannel(cutout, 3), int(WHITE_LEVELS[cutout.dtype])
    result = background.copy()
    roi = Roi.from_mask(alpha > 0, 0, get_size(alpha))
    if roi is None:
        return result
    alpha, cropped = roi.crop(alpha), roi.crop(result)
    foreground = cv2.cvtColor(roi.crop(cutout), cv2.COLOR_RGBA2RGB)
    cv2.copyTo(foreground, (alpha >= white).view(np.uint8), cropped)
    edge = np.unravel_index(np.flatnonzero((alpha > 0) & (alpha < white)), alpha.shape)
    weight = alpha[edge][:, None] / np.float32(white)
    blended = foreground[edge] * weight + cropped[edge] * (1 - weight)
    cropped[edge] = blended if cutout.dtype == np.float32 else blended + 0.5
    return result


def _loop_clip(clip: Source, source: Source, frame_range: range) -> Iterator[Image]:
    """Yield the frame of `clip` that is displayed at the time of each frame of `source`."""
    boundaries, current_number = clip.timeline.boundaries, None
    loop_duration = boundaries[-1] - boundaries[0]
    start_time = source.get_start_time(source.frame_range.start)
    frames: Iterator[Image] = iter(())
    for source_number in frame_range:
        elapsed = source.get_start_time(source_number) - start_time + TIMESTAMP_TOLERANCE
        timestamp = boundaries[0] + elapsed * clip.timeline.timescale % loop_duration
        number = clip.frame_range[bisect_right(boundaries, timestamp) - 1]
        if current_number is None or number < current_number:
            frames = clip.read_frames(range(number, clip.frame_range.stop))
            current_number = number - 1
        if number > current_number:
            for _ in range(number - current_number):
                pixels = next(frames)
            current_number = number
            image = _convert_to_source(_resize_to_fill(pixels, clip, source), clip.colour, source)
        yield image


def _resize_to_fill(pixels: Image, clip: Source, source: Source) -> Image:
    """Crop a frame of `clip` to the aspect ratio of `source`, flatten it on black and resize."""
    aspect = source.width * source.pixel_aspect / source.height / clip.pixel_aspect
    width = max(min(clip.width, round(clip.height * aspect)), 1)
    height = max(min(clip.height, round(clip.width / aspect)), 1)
    left, top = (clip.width - width) // 2, (clip.height - height) // 2
    pixels = pixels[top : top + height, left : left + width]
    if pixels.shape[2] == 4:
        pixels = premultiply_alpha(pixels)[..., :3]
    interpolation = cv2.INTER_AREA if width > source.width else cv2.INTER_LINEAR
    return cv2.resize(pixels, (source.width, source.height), interpolation=interpolation)


def _convert_to_source(pixels: Image, colour: ColourSpace, source: Source) -> Image:
    return convert_pixels(pixels, np.dtype(DTYPES[source.bit_depth]), colour, source.colour)

"""Conforming every frame of a stream to the format of its first frame, where that is safe."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import av
import cv2
import numpy as np

from ffmpeg_bridge.media.colour import HLG, PQ
from ffmpeg_bridge.media.pixel_formats import (
    FrameConverter,
    apply_orientation,
    get_array_dtype,
    has_alpha_channel,
    is_transposed,
)
from ffmpeg_bridge.media.timing import convert_to_fraction
from vabcore.imaging.dtypes import WHITE_LEVELS
from vabcore.types import Image

ASPECT_TOLERANCE = 0.01  # relative; encoders round dimensions, as in 854x480 for 16:9
HDR_TRANSFER_NAMES = {PQ: "PQ", HLG: "HLG"}


class FormatChangeError(Exception):
    """A frame cannot be conformed. The message is a predicate, such as "changes from A to B"."""


@dataclass(frozen=True)
class FrameFormat:
    """A frame's properties after `apply_orientation`."""

    width: int
    height: int
    pixel_aspect: Fraction  # the bitstream's, which a container may override
    dtype: np.dtype
    has_alpha: bool
    dynamic_range: str

    @classmethod
    def from_frame(cls, frame: av.VideoFrame, coded_aspect: Fraction, transfer: int) -> Self:
        geometry = frame.width, frame.height, coded_aspect
        if is_transposed(frame):
            geometry = frame.height, frame.width, 1 / coded_aspect
        dynamic_range = HDR_TRANSFER_NAMES.get(transfer, "SDR")
        dtype, has_alpha = get_array_dtype(frame.format), has_alpha_channel(frame.format)
        return cls(*geometry, dtype, has_alpha, dynamic_range)

    @property
    def display_aspect(self) -> Fraction:
        return self.width * self.pixel_aspect / self.height

    def describe_geometry(self) -> str:
        numerator, denominator = self.pixel_aspect.as_integer_ratio()
        aspect = f" (pixel aspect {numerator}:{denominator})" if numerator != denominator else ""
        return f"{self.width}x{self.height}{aspect}"


@dataclass(frozen=True)
class DecodedFrame:
    frame: av.VideoFrame
    format: FrameFormat


class FormatTracker:
    """Pairs the frames of one decoder with their formats."""

    def __init__(self, decoder: av.VideoCodecContext) -> None:
        self._decoder = decoder
        self._sequence_parameters: tuple[Fraction, int] | None = None

    def describe_frame(self, frame: av.VideoFrame) -> DecodedFrame:
        # These come from the decoder's state, which is ahead of reordered frames. They change
        # only with a key frame, so their values at the last key frame apply.
        if frame.key_frame or self._sequence_parameters is None:
            aspect = convert_to_fraction(self._decoder.sample_aspect_ratio or 1)
            self._sequence_parameters = aspect, frame.color_trc
        return DecodedFrame(frame, FrameFormat.from_frame(frame, *self._sequence_parameters))


class FrameConformer:
    """Converts frames to arrays of one format, or raises `FormatChangeError`."""

    def __init__(self, expected: FrameFormat) -> None:
        self._expected, self._convert = expected, FrameConverter()

    def conform_frame(self, decoded: DecodedFrame) -> Image:
        expected, actual = self._expected, decoded.format
        _check_conformable(expected, actual)
        pixels = apply_orientation(self._convert(decoded.frame), decoded.frame)
        if actual.dtype != expected.dtype:
            pixels = pixels * np.uint16(257)  # from 8 to 16 bits
        if expected.has_alpha and not actual.has_alpha:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
        elif actual.has_alpha and not expected.has_alpha:
            if pixels[..., 3].min() < WHITE_LEVELS[pixels.dtype]:
                raise FormatChangeError("changes from opaque to transparent pixels")
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
        if (actual.width, actual.height) != (expected.width, expected.height):
            # Adaptive streams and video calls change resolution; the shape is checked above.
            interpolation = cv2.INTER_AREA if actual.width > expected.width else cv2.INTER_LINEAR
            size = expected.width, expected.height
            pixels = cv2.resize(pixels, size, interpolation=interpolation)
        return pixels


def _check_conformable(expected: FrameFormat, actual: FrameFormat) -> None:
    if abs(actual.display_aspect / expected.display_aspect - 1) > ASPECT_TOLERANCE:
        change = f"shape from {expected.describe_geometry()} to {actual.describe_geometry()}"
    elif actual.dtype != expected.dtype and (actual.dtype, expected.dtype) != (np.uint8, np.uint16):
        change = f"bit depth from {expected.dtype} to {actual.dtype} samples"
    elif actual.dynamic_range != expected.dynamic_range:
        change = f"transfer function from {expected.dynamic_range} to {actual.dynamic_range}"
    else:
        return
    raise FormatChangeError(f"changes {change}")

"""An image sequence or a still image as a source."""

from collections.abc import Generator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import cv2

from ffmpeg_bridge.media.colour import UNSPECIFIED
from ffmpeg_bridge.media.conversion import convert_pixels
from ffmpeg_bridge.media.footage import Footage
from ffmpeg_bridge.media.patterns import check_no_gaps
from ffmpeg_bridge.media.smpte_timecode import unpack_timecode
from ffmpeg_bridge.media.timing import DEFAULT_RATE, build_constant_timeline
from ffmpeg_bridge.readers.image_header import read_image_header
from ffmpeg_bridge.readers.image_metadata import ImageMetadata
from ffmpeg_bridge.readers.images import read_image
from ffmpeg_bridge.readers.source import Source
from vabcore import VabError
from vabcore.concurrency import map_in_order
from vabcore.imaging.dtypes import WHITE_LEVELS
from vabcore.types import Image


@dataclass(frozen=True, kw_only=True)
class ImageSource(Source):
    """The first frame defines the size, bit depth, channel count and colour space."""

    channel_count: int
    format_name: str  # OpenImageIO's
    has_default_rate: bool  # neither --fps nor the file gave a rate

    def resolve_output_range(self, output_range: range | None) -> range:
        output_range = super().resolve_output_range(output_range)
        if self.footage.pattern:
            check_no_gaps(self.footage.pattern, output_range, self.footage.images)
        return output_range

    def clamp_read_range(self, read_range: range, output_range: range) -> range:
        start, stop = output_range.start, output_range.stop
        while start > read_range.start and start - 1 in self.footage.images:
            start -= 1
        while stop < read_range.stop and stop in self.footage.images:
            stop += 1
        return range(start, stop)

    def decode_frames(self, frame_range: range) -> Generator[Image]:
        paths = (self.footage.images[number] for number in frame_range)
        yield from map_in_order(self._read_frame, paths)

    def read_metadata(self, frame_number: int) -> ImageMetadata:
        return read_image_header(self.footage.images[frame_number]).metadata

    def _read_frame(self, path: Path) -> Image:
        image = read_image(path)
        pixels, colour = image.pixels, image.colour
        actual = f"{pixels.shape[1]}x{pixels.shape[0]} in {8 * pixels.itemsize} bits"
        expected = f"{self.width}x{self.height} in {self.bit_depth} bits"
        if actual != expected:
            raise VabError(
                f"{path} is {actual}, but its sequence starts as {expected}; replace it."
            )
        if colour.primaries != UNSPECIFIED or colour.custom_chromaticities:
            pixels = convert_pixels(pixels, pixels.dtype, colour, self.colour)
        return self._match_channel_count(pixels, path)

    def _match_channel_count(self, pixels: Image, path: Path) -> Image:
        """PNG optimisers remove the alpha channel of opaque frames, or give them a palette."""
        if pixels.shape[2] == self.channel_count:
            return pixels
        if self.channel_count == 4:
            return cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
        if pixels[..., 3].min() < WHITE_LEVELS[pixels.dtype]:
            raise VabError(
                f"{path} has transparency, but its sequence starts without an alpha channel; "
                "export every frame with one."
            )
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)


def open_images(footage: Footage, rate: Fraction | None) -> ImageSource:
    """`rate` overrides the frame rate in the first file's header."""
    frame_range = range(min(footage.images), max(footage.images) + 1)
    first = read_image(footage.images[frame_range.start])
    height, width, channel_count = first.pixels.shape
    metadata = first.metadata
    timeline = build_constant_timeline(rate or metadata.rate or DEFAULT_RATE, len(frame_range))
    packed_timecode = metadata.packed_timecode
    return ImageSource(
        footage=footage,
        width=width,
        height=height,
        bit_depth=8 * first.pixels.itemsize,
        frame_range=frame_range,
        timeline=timeline,
        colour=first.colour,
        pixel_aspect=metadata.pixel_aspect,
        timecode=unpack_timecode(packed_timecode, timeline.rate) if packed_timecode else None,
        reel_name=metadata.reel_name,
        channel_count=channel_count,
        format_name=first.format_name,
        has_default_rate=not (rate or metadata.rate),
    )

"""Headerless frames on a pipe, as `ffmpeg -f rawvideo` writes and reads them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import RawIOBase
from itertools import count

import numpy as np
from numpy import ndarray
lazy import av

from ffmpeg_bridge.pipes import read_into_array, write_array
from vabcore import VabError
from vabcore.types import Image
lazy from ffmpeg_bridge.media.pixel_formats import FrameConverter, create_video_codec, pack_pixels

NUT_SIGNATURE = b"nut/multimedia container"
# Formats with the memory layout of the engine's arrays, which need neither a copy nor PyAV.
NATIVE_FORMATS = {
    "rgb24": (3, "u1"),
    "rgba": (4, "u1"),
    "rgb48le": (3, "u2"),
    "rgba64le": (4, "u2"),
}


@dataclass(frozen=True)
class RawFormat:
    description: str
    shape: tuple[int, ...]
    dtype: str
    unpack: Callable[[ndarray], Image] = lambda frame: frame


def create_raw_format(width: int, height: int, pix_fmt: str) -> RawFormat:
    description = f"{width}x{height} {pix_fmt}"
    if pix_fmt in NATIVE_FORMATS:
        channel_count, dtype = NATIVE_FORMATS[pix_fmt]
        return RawFormat(description, (height, width, channel_count), dtype)

    convert = FrameConverter()
    encoder, decoder = create_video_codec("rawvideo", "w"), create_video_codec("rawvideo", "r")
    try:
        for codec in (encoder, decoder):
            codec.width, codec.height, codec.pix_fmt = width, height, pix_fmt
        blank = av.VideoFrame(width, height, pix_fmt)
        convert(blank)
        size = encoder.encode(blank)[0].size
    except ValueError, IndexError, av.FFmpegError:
        raise VabError(
            f"--pix-fmt {pix_fmt} is not a pixel format that can be read; "
            "use one of ffmpeg's, such as rgb24, rgba, rgb48le, yuv420p or gbrpf32le."
        ) from None
    return RawFormat(
        description, (size,), "u1", lambda data: convert(decoder.decode(av.Packet(data.data))[0])
    )


def read_raw_frames(stream: RawIOBase, raw_format: RawFormat) -> Iterator[Image]:
    for frame_number in count():
        frame = np.empty(raw_format.shape, raw_format.dtype)
        bytes_read = read_into_array(frame, stream)
        if (
            frame_number == 0
            and frame.data.cast("B")[: len(NUT_SIGNATURE)][:bytes_read] == NUT_SIGNATURE
        ):
            raise VabError("The input is NUT, which carries its own size; leave out --size.")
        if bytes_read == 0:
            return
        if bytes_read < frame.nbytes:
            total_bytes = frame_number * frame.nbytes + bytes_read
            raise VabError(
                f"The input ends inside frame {frame_number}: its {total_bytes:,} bytes are "
                f"{frame_number} frames of {frame.nbytes:,} ({raw_format.description}) and "
                f"{bytes_read:,} more. It is truncated, or --size or --pix-fmt is wrong."
            )
        yield raw_format.unpack(frame)


def write_raw_frames(stream: RawIOBase, frames: Iterable[Image]) -> Iterator[None]:
    """Write `frames`, yielding after each one."""
    for frame in frames:
        if frame.dtype == np.float32:
            frame = pack_pixels(frame)
        write_array(frame, stream)
        yield

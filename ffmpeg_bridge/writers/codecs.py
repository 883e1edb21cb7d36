"""Video encoder settings: for each codec, the fastest that is visually lossless."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from numpy import ndarray
lazy from ffmpeg.nodes import FilterableStream

from ffmpeg_bridge.media.colour import (
    BT470BG,
    BT709,
    BT2020,
    HLG,
    LINEAR,
    P3,
    PQ,
    SMPTE170M,
    UNSPECIFIED,
    ColourSpace,
)
from ffmpeg_bridge.media.formats import Codec
from ffmpeg_bridge.media.pixel_formats import (
    get_channel_count,
    get_pixel_format,
    pack_grey_as_yuv10,
    pack_pixels,
    pack_yuv10_planes,
)
from ffmpeg_bridge.readers.source import Source
from vabcore.concurrency import get_cpu_count
from vabcore.types import Image

type Options = dict[str, str | int | None]  # ffmpeg's, without the dash; None is a flag

FFV1_PIXEL_FORMATS = {  # by bytes per sample, then by channel count
    1: {1: "gray", 3: "bgr0", 4: "bgra"},
    2: {1: "gray16le", 3: "gbrp16le", 4: "gbrap16le"},
}
PRORES_PRIMARIES = (BT709, BT470BG, SMPTE170M, BT2020, *P3)
ENCODER_MEMORY_BUDGET, MAX_THREADS = 200 << 20, 12
# prores_aw stores opaque alpha as 4092 of 4095, and fails above about 17 megapixels. A fixed
# quantiser skips prores_ks's slow rate control; 2 is about 60 dB, near the nominal bit rate.
PRORES_OPTIONS: Options = {"c:v": "prores_ks", "qscale:v": 2, "vendor": "apl0"}
FFV1_OPTIONS: Options = {"c:v": "ffv1", "g": 1}
VP9_OPTIONS: Options = {
    "c:v": "libvpx-vp9",
    "crf": 18,
    "b:v": 0,
    "deadline": "realtime",
    "cpu-used": 6,
    "row-mt": 1,
    "lag-in-frames": 0,
}
# Without B-frames, chunks can be concatenated and variable frame durations are preserved.
H264_OPTIONS: Options = {"c:v": "libx264", "preset": "veryfast", "crf": 16, "bf": 0}


@dataclass(frozen=True)
class VideoEncoding:
    stream: FilterableStream  # the input stream, converted and tagged for the encoder
    options: Options
    pipe_pixel_format: str
    pack: Callable[[Image], ndarray]  # converts a frame to `pipe_pixel_format`


def plan_video_encoding(
    stream: FilterableStream, codec: Codec, first_frame: Image, colour: ColourSpace, source: Source
) -> VideoEncoding:
    is_interlaced = source.field_order is not None and len(first_frame) > 1
    options, encoded_format = _select_encoder(codec, first_frame, is_interlaced)
    colour = _fill_unspecified_tags(colour)
    if codec is Codec.PRORES:
        colour = _restrict_to_prores_tags(colour)
    tags: Options = {
        "color_primaries": colour.primaries,
        "color_trc": colour.transfer,
        "field_mode": source.field_order if is_interlaced else "prog",
        "range": "pc",
    }
    is_yuv, pipe_format = encoded_format.startswith("yuv"), get_pixel_format(first_frame)
    pack: Callable[[Image], ndarray] = pack_pixels
    # swscale misplaces white by 3 codes when it converts grey or 16-bit RGB to 10-bit YUV.
    if is_yuv and encoded_format.endswith("10le") and first_frame.ndim == 2:
        pipe_format, pack = encoded_format, partial(pack_grey_as_yuv10, pixel_format=encoded_format)
    elif is_yuv and first_frame.itemsize > 1:
        pipe_format = "yuva444p10le" if first_frame.shape[2] == 4 else "yuv444p10le"
        pack = partial(pack_yuv10_planes, matrix=colour.matrix)
    if pipe_format.startswith("yuv"):
        tags |= {"range": "tv", "colorspace": colour.matrix}
    stream = stream.filter("setparams", **tags)
    if is_yuv:
        stream = stream.filter(
            "scale",
            out_color_matrix=colour.matrix,
            out_range="tv",
            flags="bicubic+accurate_rnd",
            interl=int(is_interlaced),
        )
    stream = stream.filter("format", encoded_format)
    stream = stream.filter("setsar", source.pixel_aspect, max=65535)
    # Each thread holds a frame, so large frames get fewer threads.
    frames_in_budget = max(ENCODER_MEMORY_BUDGET // first_frame.nbytes, 2)
    thread_count = min(frames_in_budget, get_cpu_count(), MAX_THREADS)
    return VideoEncoding(stream, options | {"threads:v": thread_count}, pipe_format, pack)


def _select_encoder(codec: Codec, frame: Image, is_interlaced: bool) -> tuple[Options, str]:
    """Select the encoder's options and its pixel format."""
    channel_count = get_channel_count(frame)
    height, width = frame.shape[:2]
    field_options: Options = {"flags:v": "+ildct"} if is_interlaced else {}
    if codec is Codec.FFV1:
        # Version 3 splits a frame into at least 2 x 2 slices, each with a CRC.
        version: Options = (
            {"level:v": 3, "slicecrc": 1} if min(width, height) > 1 else {"level:v": 1}
        )
        return FFV1_OPTIONS | version, FFV1_PIXEL_FORMATS[frame.itemsize][channel_count]
    if codec is Codec.PRORES:
        options = PRORES_OPTIONS | field_options
        if channel_count == 1 and width % 2 == 0:
            return options | {"profile:v": "hq"}, "yuv422p10le"
        pixel_format = "yuva444p10le" if channel_count == 4 else "yuv444p10le"
        return options | {"profile:v": "4444"}, pixel_format
    depth_suffix = "10le" if frame.itemsize > 1 else ""
    if codec is Codec.VP9:  # browsers decode its alpha only at 8 bits
        return VP9_OPTIONS, "yuva420p" if channel_count == 4 else f"yuv420p{depth_suffix}"
    # H.264 needs an even height to code fields, and even fields or frames to subsample chroma.
    if width % 2 == 0 and height % (4 if is_interlaced else 2) == 0:
        return H264_OPTIONS | field_options, f"yuv420p{depth_suffix}"
    return H264_OPTIONS | ({} if height % 2 else field_options), f"yuv444p{depth_suffix}"


def _fill_unspecified_tags(colour: ColourSpace) -> ColourSpace:
    """Replace unspecified tags with the values that a player assumes."""
    matrix = colour.matrix if colour.matrix in (BT470BG, SMPTE170M, BT2020) else BT709
    primaries = BT2020 if matrix == BT2020 else BT709
    return replace(
        colour,
        matrix=matrix,
        primaries=primaries if colour.primaries == UNSPECIFIED else colour.primaries,
        transfer=BT709 if colour.transfer == UNSPECIFIED else colour.transfer,
    )


def _restrict_to_prores_tags(colour: ColourSpace) -> ColourSpace:
    """ProRes has one transfer tag for all SDR video; other tags would be written as invalid."""
    return replace(
        colour,
        matrix=SMPTE170M if colour.matrix == BT470BG else colour.matrix,  # same coefficients
        primaries=colour.primaries if colour.primaries in PRORES_PRIMARIES else BT709,
        transfer=colour.transfer if colour.transfer in (PQ, HLG, LINEAR) else BT709,
    )

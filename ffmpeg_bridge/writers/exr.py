"""Writing a frame as an EXR file.

This uses OpenEXR's own module: OpenImageIO's writer is slower, and misses a failed final write.
"""

import re
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR

from ffmpeg_bridge.media.colour import BT2020, DISPLAY_P3, ColourSpace
from ffmpeg_bridge.media.pixel_formats import get_channel_count
from ffmpeg_bridge.media.smpte_timecode import split_timecode
from ffmpeg_bridge.media.timing import advance_timecode
from ffmpeg_bridge.media.transfer import REFERENCE_WHITE_NITS
from ffmpeg_bridge.media.windows import Window
from ffmpeg_bridge.readers.exr import is_colour_space_attribute, read_exr_colour_space
from ffmpeg_bridge.readers.image_header import (
    EXR_FORMAT,
    ImageHeader,
    read_data_window,
    read_image_header,
)
from ffmpeg_bridge.readers.image_metadata import ImageMetadata
from ffmpeg_bridge.readers.sequence import ImageSource
from ffmpeg_bridge.readers.source import Source
from vabcore.imaging.dtypes import convert_to_float
from vabcore.types import Alpha, Image

# These describe the original file's storage or other layers, or hold a copy of its whole frame.
DROPPED_ATTRIBUTES = re.compile(
    r"channels|chunkCount|compression|dataWindow|displayWindow|lineOrder|name|tiles|type"
    r"|idManifest|cryptomatte/.*|BlenderMultiChannel|oiio:(AverageColor|ConstantColor|SHA-1)"
    r"|(?i:.*(preview|thumbnail).*)|(xmpGImg|GImage|GDepth):.*"
)
COLOUR_ATTRIBUTES = ("acesImageContainerFlag", "adoptedNeutral", "chromaticities", "colorInteropID")
ATTRIBUTE_NAMES = {"Copyright": "owner", "DateTime": "capDate", "ImageDescription": "comments"}
MAX_RATE_DENOMINATOR = 1001
INTEROP_IDS = {BT2020: "lin_rec2020_scene", DISPLAY_P3: "lin_p3d65_scene"}


def write_exr(
    path: Path,
    pixels: Image,
    colour: ColourSpace,
    source: Source,
    frame_number: int,
    layers: Mapping[str, Alpha] = frozendict(),
) -> None:
    """Write a matte, RGB or premultiplied RGBA, with the depth and windows of an EXR source.

    Each matte in `layers` becomes the channel `NAME.A`.
    """
    attributes = _describe_timing(source, frame_number)
    attributes["pixelAspectRatio"] = float(source.pixel_aspect)
    if pixels.ndim == 2:
        attributes["colorInteropID"] = "data"
    else:
        attributes |= _describe_colour(colour, source)
    dtype = np.dtype(np.float16 if source.bit_depth == 8 else np.float32)

    if isinstance(source, ImageSource) and source.format_name == EXR_FORMAT:
        original_path = source.footage.images[frame_number]
        header = read_image_header(original_path)
        window = header.display_window
        if get_channel_count(pixels) == 4 and header.data_window != window:
            original = read_data_window(original_path, header)
            pixels, window = _fit_to_data_window(pixels, original, header), header.data_window
            layers = {name: _extend_matte(matte, header) for name, matte in layers.items()}
        dtype = header.stored_dtype
        keeps_colour = pixels.ndim == 3 and read_exr_colour_space(header.spec) == colour
        attributes |= _read_original_attributes(original_path, header, keeps_colour)
        attributes["dataWindow"] = _convert_to_box(window)
        attributes["displayWindow"] = _convert_to_box(header.display_window)
    elif isinstance(source, ImageSource):
        attributes |= _convert_metadata(source.read_metadata(frame_number))

    # A matte fills all four channels, so that it works whichever one a compositor reads.
    pixels = np.dstack([pixels] * 4) if pixels.ndim == 2 else pixels
    channels = {"RGBA"[: pixels.shape[2]]: np.ascontiguousarray(pixels, dtype)}
    for name, matte in layers.items():
        channels[f"{name}.A"] = np.ascontiguousarray(convert_to_float(matte), dtype)
    if layers:  # a layer such as `left` would be read as a stereo view
        attributes.pop("multiView", None)
    attributes |= {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    encoded = BytesIO()
    OpenEXR.File(attributes, channels).write(encoded)
    path.write_bytes(encoded.getvalue())


def _describe_timing(source: Source, frame_number: int) -> dict[str, Any]:
    attributes: dict[str, Any] = {"reelName": source.reel_name} if source.reel_name else {}
    rate, offset = source.timeline.rate, frame_number - source.frame_range.start
    if not (isinstance(source, ImageSource) and source.has_default_rate):
        attributes["framesPerSecond"] = rate.limit_denominator(MAX_RATE_DENOMINATOR)
    timecode = source.timecode and advance_timecode(source.timecode, offset, rate)
    if timecode and (fields := split_timecode(timecode, rate)):
        attributes["timeCode"] = OpenEXR.TimeCode()
        for name, value in fields.items():
            setattr(attributes["timeCode"], name, value)
    return attributes


def _describe_colour(colour: ColourSpace, source: Source) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    if colour.is_wide_gamut:
        attributes["chromaticities"] = colour.chromaticities
    if colour.linear and colour.primaries in INTEROP_IDS:
        attributes["colorInteropID"] = INTEROP_IDS[colour.primaries]
    if colour.linear and source.colour.is_hdr:
        attributes["whiteLuminance"] = float(REFERENCE_WHITE_NITS)
    return attributes


def _convert_metadata(metadata: ImageMetadata) -> dict[str, Any]:
    attributes = {
        ATTRIBUTE_NAMES.get(name, name): value for name, value in metadata.attributes.items()
    }
    return attributes | ({"xDensity": metadata.dpi} if metadata.dpi else {})


def _read_original_attributes(
    path: Path, header: ImageHeader, keeps_colour: bool
) -> dict[str, Any]:
    """Read the attributes of the selected part, over those of the first part."""
    try:
        parts = OpenEXR.File(BytesIO(path.read_bytes()), header_only=True).parts
        attributes = {**parts[0].header, **parts[header.subimage].header}
    except RuntimeError, ValueError:  # an attribute that the module cannot convert
        return _convert_metadata(header.metadata)
    return {
        name: value
        for name, value in attributes.items()
        if not DROPPED_ATTRIBUTES.fullmatch(name)
        and (keeps_colour or not (name in COLOUR_ATTRIBUTES or is_colour_space_attribute(name)))
    }


def _convert_to_box(window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Return the minimum and maximum corners, both inclusive."""
    minimum = np.array([window.x, window.y], np.int32)
    return minimum, minimum + np.array([window.width - 1, window.height - 1], np.int32)


def _extend_matte(matte: Alpha, header: ImageHeader) -> Alpha:
    """Give each pixel of the data window the value of the nearest displayed pixel."""
    data, display = header.data_window, header.display_window
    rows = np.arange(data.height) + data.y - display.y
    columns = np.arange(data.width) + data.x - display.x
    return matte.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


def _fit_to_data_window(cutout: Image, original: Image, header: ImageHeader) -> Image:
    """Overscan keeps its `original` colour, with the matte of the nearest displayed pixel."""
    data, display = header.data_window, header.display_window
    matte = _extend_matte(cutout[..., 3:], header)
    if original.shape[2] == 3:
        original = np.dstack([original, np.ones_like(matte)])
    # Transparent pixels are skipped, because infinity times 0 is NaN.
    result = np.multiply(original, matte, out=np.zeros_like(original), where=matte > 0)
    result[data.get_overlap(display)] = cutout[display.get_overlap(data)]
    return result

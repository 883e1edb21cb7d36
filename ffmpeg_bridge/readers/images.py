"""Decoding one image file."""

from dataclasses import dataclass, replace
from pathlib import Path

import av
import cv2
lazy import OpenImageIO as oiio
lazy from PIL import TiffImagePlugin

from ffmpeg_bridge.media.colour import ColourSpace, get_colour_space
from ffmpeg_bridge.media.icc import get_colour_model
from ffmpeg_bridge.media.image_probe import is_truncated_progressive_jpeg
from ffmpeg_bridge.media.pixel_formats import FrameConverter, create_video_codec
from ffmpeg_bridge.media.timing import convert_to_fraction
from ffmpeg_bridge.media.windows import copy_to_window
from ffmpeg_bridge.readers.decoding import get_error_detection_options
from ffmpeg_bridge.readers.image_colour import read_colour_space
from ffmpeg_bridge.readers.image_header import (
    EXR_FORMAT,
    TRANSPOSING_ORIENTATIONS,
    ImageHeader,
    read_data_window,
    read_image_header,
    translate_read_errors,
)
from ffmpeg_bridge.readers.image_metadata import ImageMetadata
from vabcore.imaging.compositing import unpremultiply_alpha
from vabcore.types import Image, Size
lazy from ffmpeg_bridge.readers.cmyk import decode_cmyk_to_srgb

# By OpenImageIO's format name. FFmpeg decodes most of these faster, and prints no warnings.
FFMPEG_DECODERS = {
    "bmp": "bmp",
    "dpx": "dpx",
    "jpeg": "mjpeg",
    "jpeg2000": "jpeg2000",
    "png": "png",
    "pnm": "ppm",
    "sgi": "sgi",
    "targa": "targa",
    "webp": "webp",
}
BIG_TIFF_VERSION, TIFF_ASSOCIATED_ALPHA = 43, 1
# The flip code of `cv2.flip` for each Exif orientation, applied after any transposition.
ORIENTATION_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}


@dataclass(frozen=True)
class DecodedImage:
    pixels: Image  # upright RGB or RGBA, with straight alpha
    colour: ColourSpace
    metadata: ImageMetadata
    format_name: str  # OpenImageIO's


def read_image(path: Path) -> DecodedImage:
    """Decode `path`. The message of any `VabError` starts with `path`."""
    header = read_image_header(path)
    with translate_read_errors(path):
        is_float_dpx = header.format_name == "dpx" and header.stored_dtype.kind == "f"
        if header.format_name in FFMPEG_DECODERS and not is_float_dpx:
            image = _decode_with_ffmpeg(path, header)
        else:
            image = _decode_with_openimageio(path, header)
        colour = read_colour_space(path, header, image.colour, image.pixels.dtype.kind == "f")
    profile = oiio.get_colorspace_icc_profile(header.spec) or b""
    if get_colour_model(profile) == b"CMYK":
        srgb_pixels = decode_cmyk_to_srgb(path, profile)
        if srgb_pixels is not None:
            return replace(image, pixels=srgb_pixels, colour=colour)
    return replace(image, pixels=_orient_pixels(image.pixels, header.orientation), colour=colour)


def read_image_size(path: Path) -> Size:
    """Return the stored width and height, before any rotation, without decoding the pixels."""
    window = read_image_header(path).display_window
    return window.width, window.height


def _decode_with_ffmpeg(path: Path, header: ImageHeader) -> DecodedImage:
    decoder = create_video_codec(FFMPEG_DECODERS[header.format_name], "r")
    decoder.thread_count, decoder.options = 1, get_error_detection_options(decoder.name)
    data = path.read_bytes()
    if is_truncated_progressive_jpeg(data):
        raise ValueError("The JPEG has no end-of-image marker.")
    frame = decoder.decode(av.Packet(data))[0]
    # The libraries read PNG's pixel aspect in opposite senses. Outputs are written in FFmpeg's.
    aspect = convert_to_fraction(decoder.sample_aspect_ratio or 1)
    aspect = 1 / aspect if header.orientation in TRANSPOSING_ORIENTATIONS else aspect
    metadata = replace(header.metadata, pixel_aspect=aspect)
    return DecodedImage(
        FrameConverter()(frame), get_colour_space(frame), metadata, header.format_name
    )


def _decode_with_openimageio(path: Path, header: ImageHeader) -> DecodedImage:
    pixels = read_data_window(path, header)
    pixels = copy_to_window(pixels, header.data_window, header.display_window)
    if pixels.shape[2] == 4 and _is_premultiplied(path, header):
        pixels = unpremultiply_alpha(pixels)
    return DecodedImage(pixels, ColourSpace(), header.metadata, header.format_name)


def _is_premultiplied(path: Path, header: ImageHeader) -> bool:
    if header.format_name != "tiff":
        return header.format_name == EXR_FORMAT
    if header.spec.get_string_attribute("compression") == "jpeg":
        return True  # libtiff premultiplies it as it decodes
    if header.spec.get_int_attribute("oiio:UnassociatedAlpha"):
        return False
    # OpenImageIO does not distinguish associated alpha from a missing ExtraSamples tag.
    with path.open("rb") as file:
        file_header = file.read(16)
        is_big_tiff = BIG_TIFF_VERSION in file_header[2:4]
        tags = TiffImagePlugin.ImageFileDirectory_v2(file_header[: 16 if is_big_tiff else 8])
        file.seek(tags.next)
        tags.load(file)
    return TIFF_ASSOCIATED_ALPHA in tags.get(TiffImagePlugin.EXTRASAMPLES, ())


def _orient_pixels(pixels: Image, orientation: int) -> Image:
    if orientation in TRANSPOSING_ORIENTATIONS:
        pixels = cv2.transpose(pixels)
    if orientation in ORIENTATION_FLIPS:
        pixels = cv2.flip(pixels, ORIENTATION_FLIPS[orientation])
    return pixels

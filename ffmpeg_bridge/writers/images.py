"""Writing frames as PNG, TIFF, JPEG or EXR files."""

import struct
import zlib
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from io import BytesIO
from pathlib import Path
from typing import Any

import av
import numpy as np

from ffmpeg_bridge.media import png
from ffmpeg_bridge.media.colour import ColourSpace
from ffmpeg_bridge.media.conversion import get_code_points, get_icc_profile, needs_image_tag
from ffmpeg_bridge.media.formats import Codec, Target
from ffmpeg_bridge.media.pixel_formats import create_video_codec, get_pixel_format
from ffmpeg_bridge.readers.image_metadata import ImageMetadata
from ffmpeg_bridge.readers.sequence import ImageSource
from ffmpeg_bridge.readers.source import Source
from vabcore.concurrency import map_in_order
from vabcore.types import Image
lazy from ffmpeg_bridge.media.openimageio import write_image_file
lazy from ffmpeg_bridge.writers.exr import write_exr

JPEG_QUALITY = 95
PNG_OPTIONS = {"compression_level": "1", "pred": "up"}
METRES_PER_INCH = 0.0254
RUN_SAMPLING_STRIDE, MIN_RUN_FRACTION = 16, 0.2


def write_images(
    frames: Iterator[Image],
    frame_range: range,
    source: Source,
    colour: ColourSpace,
    target: Target,
    directory: Path,
) -> None:
    """Write `frames`, whose colour space is `colour`, into `directory` under `target`'s names."""
    codec = target.format.codec

    def write_frame(item: tuple[Image, int]) -> None:
        pixels, frame_number = item
        path = directory / target.get_file_name(frame_number)
        if codec is Codec.EXR:
            write_exr(path, pixels, colour, source, frame_number)
            return
        metadata = source.read_metadata(frame_number) if isinstance(source, ImageSource) else None
        if codec is Codec.PNG:
            _write_png(path, pixels, colour, source.pixel_aspect, metadata)
            return
        attributes = _build_attributes(colour, source.pixel_aspect, metadata)
        if codec is Codec.JPEG:
            attributes["compression"] = f"jpeg:{JPEG_QUALITY}"
            write_image_file(path, "jpeg", pixels, attributes)
        else:
            _write_tiff(path, pixels, attributes)

    deque(map_in_order(write_frame, zip(frames, frame_range, strict=True)), maxlen=0)


def _build_attributes(
    colour: ColourSpace, pixel_aspect: Fraction, metadata: ImageMetadata | None
) -> dict[str, Any]:
    attributes: dict[str, Any] = {"PixelAspectRatio": float(pixel_aspect)}
    if metadata:
        attributes |= metadata.attributes
    if metadata and metadata.dpi:
        dpi = metadata.dpi
        attributes |= {"XResolution": dpi, "YResolution": dpi, "ResolutionUnit": "in"}
    if profile := get_icc_profile(colour):
        attributes["ICCProfile"] = profile
    return attributes


def _write_tiff(path: Path, pixels: Image, attributes: dict[str, Any]) -> None:
    has_exif = any(name.startswith("Exif:") for name in attributes)
    defaults = {
        "compression": "packbits" if _has_byte_runs(pixels) else "none",
        "DateTime": "",  # not the time of writing, so that the output is reproducible
        "Exif:ExifVersion": "0230",  # libtiff fails on an empty Exif directory
        "tiff:write_exif": int(has_exif),
        "tiff:write_iptc": 1,
    }
    write_image_file(path, "tiff", pixels, defaults | attributes)


def _has_byte_runs(pixels: Image) -> bool:
    """Estimate whether PackBits would shrink `pixels`. It is slow on data that it cannot shrink."""
    sample = pixels[::RUN_SAMPLING_STRIDE].ravel().view(np.uint8)
    return bool(np.count_nonzero(sample[1:] == sample[:-1]) > MIN_RUN_FRACTION * sample.size)


def _write_png(
    path: Path,
    pixels: Image,
    colour: ColourSpace,
    pixel_aspect: Fraction,
    metadata: ImageMetadata | None,
) -> None:
    """FFmpeg encodes the pixels, because it is faster than OpenImageIO's libpng."""
    encoded = BytesIO(_encode_png(pixels, pixel_aspect))
    chunks = dict(png.read_header_chunks(encoded))
    if metadata and metadata.dpi:
        density = metadata.dpi / METRES_PER_INCH
        chunks[b"pHYs"] = struct.pack(">IIB", round(density), round(density / pixel_aspect), 1)
    if profile := get_icc_profile(colour):
        chunks[b"iCCP"] = b"profile\0\0" + zlib.compress(profile)
    is_described = colour.png_chunks or (colour.icc_profile and not colour.is_hdr)
    if needs_image_tag(colour) and not is_described and (code_points := get_code_points(colour)):
        chunks[b"cICP"] = bytes([*code_points, 0, 1])  # RGB, full range
    header = [png.pack_chunk(*chunk) for chunk in chunks.items()]
    if metadata and metadata.attributes:
        header += _build_png_metadata_chunks(path, metadata)
    with path.open("wb") as file:
        file.writelines([png.SIGNATURE, *header, colour.png_chunks, encoded.read()])


def _encode_png(pixels: Image, pixel_aspect: Fraction) -> bytes:
    pixel_format = get_pixel_format(pixels)
    if pixels.itemsize == 2:
        pixels, pixel_format = pixels.byteswap(), pixel_format.replace("le", "be")
    encoder = create_video_codec("png", "w")
    encoder.height, encoder.width = pixels.shape[:2]
    encoder.pix_fmt, encoder.options, encoder.thread_count = pixel_format, {**PNG_OPTIONS}, 1
    encoder.sample_aspect_ratio = pixel_aspect
    frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), pixel_format)
    return bytes([*encoder.encode(frame), *encoder.encode(None)][0])


def _build_png_metadata_chunks(scratch_path: Path, metadata: ImageMetadata) -> Iterator[bytes]:
    """Have OpenImageIO serialise the attributes into a one-pixel PNG, and extract its chunks."""
    write_image_file(scratch_path, "png", np.zeros((1, 1), np.uint8), metadata.attributes)
    for chunk_type, payload in png.read_header_chunks(BytesIO(scratch_path.read_bytes())):
        if chunk_type == b"eXIf":
            yield png.pack_chunk(chunk_type, payload)
        elif chunk_type == b"tEXt":  # which is defined as Latin-1, but was written as UTF-8
            keyword, _, text = payload.partition(b"\0")
            yield png.pack_chunk(b"iTXt", keyword + bytes(5) + text)

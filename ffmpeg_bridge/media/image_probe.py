"""Properties of an image file that its container structure gives, without an image library."""

import struct
from collections import deque
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from ffmpeg_bridge.media import png

WEBP_HEADER_SIZE, WEBP_ANIMATION_FLAG = 21, 0x02
JP2_SIGNATURE = b"\0\0\0\x0cjP  \r\n\x87\n"
J2K_SIGNATURE = b"\xff\x4f\xff\x51"  # the SOC and SIZ markers of a bare codestream
JP2_SEARCH_SIZE = 4096
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
JPEG_PROGRESSIVE_FRAME, JPEG_SCAN = 0xC2, 0xDA
JPEG_FRAME_MARKERS = {0xC0, 0xC1, JPEG_PROGRESSIVE_FRAME, 0xC3}


def is_animated_image(path: Path) -> bool:
    """Whether `path` is an animated PNG or WebP. An unreadable file is left to its reader."""
    try:
        with path.open("rb") as file:
            header = file.read(WEBP_HEADER_SIZE)
            if header.startswith(png.SIGNATURE):
                animation_control = dict(png.read_header_chunks(file)).get(b"acTL", b"")
                return int.from_bytes(animation_control[:4]) > 1
    except OSError:
        return False
    is_extended_webp = header[8:16] == b"WEBPVP8X" and len(header) == WEBP_HEADER_SIZE
    return is_extended_webp and bool(header[20] & WEBP_ANIMATION_FLAG)


def has_truncated_png_header(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(len(png.SIGNATURE)) != png.SIGNATURE:
            return False
        deque(png.read_header_chunks(file), maxlen=0)
        return not file.read(png.CHUNK_HEADER.size).endswith(b"IDAT")


def is_truncated_progressive_jpeg(data: bytes) -> bool:
    """A progressive JPEG that ends between two scans decodes without an error, but blurred."""
    file = BytesIO(data)
    is_progressive = JPEG_PROGRESSIVE_FRAME in _read_jpeg_segments(file)
    return is_progressive and data.find(JPEG_END, file.tell()) < 0


def probe_jpeg_size(path: Path) -> tuple[int, int] | None:
    """Return the width and height, or None if `path` is not JPEG.

    OpenImageIO decodes a JPEG that has a gain map, as phones write, as it opens the file.
    """
    with path.open("rb") as file:
        segments = _read_jpeg_segments(file)
    for marker in segments.keys() & JPEG_FRAME_MARKERS:
        height, width = struct.unpack_from(">HH", segments[marker], 1)
        return width, height
    return None


def probe_jpeg2000_size(path: Path) -> tuple[int, int] | None:
    """Return the width and height, or None if `path` is not JPEG 2000.

    OpenImageIO is not used for that format, because it decodes the pixels as it opens the file.
    """
    with path.open("rb") as file:
        header = file.read(JP2_SEARCH_SIZE)
    if header.startswith(JP2_SIGNATURE):
        height, width = struct.unpack_from(">II", header, header.index(b"ihdr") + 4)
        return width, height
    if header.startswith(J2K_SIGNATURE):
        right, bottom, left, top = struct.unpack_from(">4I", header, 8)
        return right - left, bottom - top
    return None


def _read_jpeg_segments(file: BinaryIO) -> dict[int, bytes]:
    """Return the payloads before the first scan, by marker. A file that is not JPEG has none."""
    segments: dict[int, bytes] = {}
    if file.read(len(JPEG_START)) == JPEG_START:
        while len(header := file.read(4)) == 4 and header[0] == 0xFF and header[1] != JPEG_SCAN:
            segments[header[1]] = file.read(max(int.from_bytes(header[2:]) - 2, 0))
    return segments

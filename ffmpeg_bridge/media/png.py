"""PNG chunks, for the metadata that neither FFmpeg nor OpenImageIO exposes."""

import os
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHUNK_HEADER = struct.Struct(">I4s")  # the payload's size and the chunk's type
CRC_SIZE = 4


def read_header_chunks(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """Yield each type and payload before the image data, and leave `file` at the image data."""
    file_size = file.seek(0, os.SEEK_END)
    file.seek(len(SIGNATURE))
    while len(header := file.read(CHUNK_HEADER.size)) == CHUNK_HEADER.size:
        size, chunk_type = CHUNK_HEADER.unpack(header)
        if chunk_type == b"IDAT" or size > file_size:
            file.seek(-CHUNK_HEADER.size, os.SEEK_CUR)
            return
        yield chunk_type, file.read(size + CRC_SIZE)[:size]


def pack_chunk(chunk_type: bytes, payload: bytes) -> bytes:
    checksum = zlib.crc32(chunk_type + payload).to_bytes(CRC_SIZE)
    return CHUNK_HEADER.pack(len(payload), chunk_type) + payload + checksum

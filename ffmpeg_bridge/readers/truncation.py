"""Detecting a truncated movie from the sizes and end markers in its container's structure.

Demuxers treat most truncations as a normal end of file. Each check here returns True only on
evidence of missing media data: unknown structure, trailing bytes or a lost index is not evidence.
"""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, Literal

import av

HEADER_SEARCH_SIZE = 1 << 16
TAIL_SEARCH_SIZE = 1 << 17  # larger than any MPEG program stream packet
EBML_SEGMENT, EBML_CLUSTER = 0x18538067, 0x1F43B675
EBML_MEDIA_IDS = {EBML_CLUSTER, 0xA0, 0xA3, 0xE7}  # BlockGroup, SimpleBlock, Timestamp
MXF_KEY_PREFIX = bytes.fromhex("060e2b34")
MXF_PARTITION_KEY = MXF_KEY_PREFIX + bytes.fromhex("020501010d01020101")
MXF_HEADER_KEY, MXF_FOOTER_KEY = MXF_PARTITION_KEY + b"\x02", MXF_PARTITION_KEY + b"\x04"
MXF_OPEN_STATUSES = (1, 3)
ASF_FILE_PROPERTIES_GUID = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
ASF_DATA_HEADER_SIZE, ASF_PACKET_PREFIX = 50, b"\x82\0\0"
NUT_INDEX_STARTCODE = bytes.fromhex("4e58dd672f23e64e")
NUT_BLOCK_SIZE = 1 << 16
NUT_MAX_ELIDED_BYTES = 4  # a packet's size includes a codec header that is not stored
RIFF_UNKNOWN_SIZES = (0, 0xFFFFFFFF)
OGG_END_OF_STREAM = 4
TS_PACKET_SIZE, TS_SYNC_BYTE = 188, b"G"
# The stride between packets, and the bytes that follow each: plain, M2TS, and Reed-Solomon.
TS_LAYOUTS = ((188, 0), (192, 0), (204, 16))


class _ByteReader:
    """Random access to a file. A read outside the file returns fewer bytes, or none."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.size = file, file.seek(0, 2)

    def read_bytes(self, offset: int, count: int) -> bytes:
        if not 0 <= offset < self.size:
            return b""
        self._file.seek(offset)
        return self._file.read(count)

    def read_tail(self, count: int) -> bytes:
        return self.read_bytes(max(self.size - count, 0), count)

    def iterate_blocks(self, block_size: int) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(partial(self._file.read, block_size), b"")

    def read_int(self, offset: int, count: int, order: Literal["big", "little"] = "big") -> int:
        return int.from_bytes(self.read_bytes(offset, count), order)


def is_container_truncated(path: Path, demuxer: str) -> bool:
    check = CHECKS.get(demuxer)
    with path.open("rb") as file:
        return check is not None and check(_ByteReader(file))


def _check_iso_fragments(file: _ByteReader) -> bool:
    """Find a movie fragment without its samples. The index reveals any other truncation."""
    offset, is_fragmented, expects_samples = 0, False, False
    while offset + 8 <= file.size:
        size, box_type = struct.unpack(">I4s", file.read_bytes(offset, 8))
        size = file.read_int(offset + 8, 8) if size == 1 else size
        is_fragmented |= box_type == b"moof"
        expects_samples = box_type == b"moof" or (expects_samples and box_type != b"mdat")
        if size < 8:  # 0 extends to the end of the file
            return expects_samples
        offset += size
    return expects_samples or (is_fragmented and offset < file.size)


def _check_matroska(file: _ByteReader) -> bool:
    offset, segment_end = 0, 0
    while header := file.read_bytes(offset, 12):
        id_length = 9 - header[0].bit_length()
        if id_length > 4:
            return False
        element_id = int.from_bytes(header[:id_length])
        size_length = 9 - header[id_length].bit_length() if id_length < len(header) else 1
        if id_length + size_length > len(header):
            return element_id in EBML_MEDIA_IDS or header[0] == EBML_CLUSTER >> 24
        unknown_size = (1 << 7 * size_length) - 1
        size = int.from_bytes(header[id_length : id_length + size_length]) & unknown_size
        offset += id_length + size_length
        if size == unknown_size:  # a live recording: continue with the element's children
            continue
        if element_id == EBML_SEGMENT:
            segment_end = offset + size
            continue
        offset += size
        if offset > file.size:
            return element_id in EBML_MEDIA_IDS
        if offset == segment_end:
            return False
    return segment_end > file.size


def _check_avi(file: _ByteReader) -> bool:
    offset = 0
    while offset + 8 <= file.size:
        chunk_id, size = struct.unpack("<4sI", file.read_bytes(offset, 8))
        if chunk_id == b"RIFF" or (chunk_id == b"LIST" and size in RIFF_UNKNOWN_SIZES):
            offset += 12
        elif not re.fullmatch(rb"LIST|JUNK|idx1|ix\d\d|\d\d[a-z]{2}", chunk_id):
            return False
        elif offset + 8 + size > file.size:
            return chunk_id == b"LIST" or chunk_id[:2].isdigit()
        else:
            offset += 8 + size + size % 2
    return file.read_bytes(offset, 1).isdigit()


def _check_asf(file: _ByteReader) -> bool:
    properties = file.read_bytes(0, HEADER_SEARCH_SIZE).find(ASF_FILE_PROPERTIES_GUID)
    data_offset = file.read_int(16, 8, "little")
    data_size = file.read_int(data_offset + 16, 8, "little")
    is_broadcast = properties >= 0 and file.read_int(properties + 88, 4, "little") & 1
    if not is_broadcast:
        return data_offset + data_size > file.size
    # A broadcast declares no size, but its packets have a fixed one.
    packet_size = file.read_int(properties + 92, 4, "little") or 1
    remainder = (file.size - data_offset - ASF_DATA_HEADER_SIZE) % packet_size
    return file.read_bytes(file.size - remainder, 3) == ASF_PACKET_PREFIX


def _check_flv(file: _ByteReader) -> bool:
    offset = file.read_int(5, 4) + 4
    metadata = file.read_bytes(offset, HEADER_SEARCH_SIZE)
    declared_size = re.search(rb"\0\x08filesize\0(.{8})", metadata, re.DOTALL)
    if declared_size and struct.unpack(">d", declared_size[1])[0] > file.size:
        return True
    while file.read_int(offset, 1) in (8, 9, 18):  # an audio, video or script tag
        offset += 11 + file.read_int(offset + 1, 3)
        if offset > file.size:
            return True
        offset += 4
    return False


def _check_mxf(file: _ByteReader) -> bool:
    header_offset = file.read_bytes(0, HEADER_SEARCH_SIZE).find(MXF_HEADER_KEY)
    if header_offset < 0:
        return False
    footer_offset = file.read_int(_read_klv_extent(file, header_offset)[0] + 24, 8)
    if file.read_bytes(header_offset + footer_offset, 16).startswith(MXF_FOOTER_KEY):
        return False
    offset = header_offset
    while (key := file.read_bytes(offset, 16)).startswith(MXF_KEY_PREFIX):
        if key.startswith(MXF_FOOTER_KEY):
            return False
        offset = sum(_read_klv_extent(file, offset))
    # The footer partition is optional only if the header is closed and does not point to one.
    is_open = file.read_int(header_offset + 14, 1) in MXF_OPEN_STATUSES
    return offset > file.size or footer_offset > 0 or is_open


def _read_klv_extent(file: _ByteReader, key_offset: int) -> tuple[int, int]:
    """Read the offset and the BER-encoded length of a key's value."""
    length = file.read_int(key_offset + 16, 1)
    if length < 0x80:
        return key_offset + 17, length
    return key_offset + 17 + length - 0x80, file.read_int(key_offset + 17, length - 0x80)


def _check_nut(file: _ByteReader) -> bool:
    """The demuxer silently shortens a partial packet, which padding makes end past the file."""
    if file.read_bytes(file.size - file.read_int(file.size - 12, 8), 8) == NUT_INDEX_STARTCODE:
        return False
    # The iterator is C code, since PyAV's callbacks would discard a signal's `SystemExit`.
    blocks = chain(file.iterate_blocks(NUT_BLOCK_SIZE), [bytes(NUT_BLOCK_SIZE)], repeat(b""))
    padded_file: Any = SimpleNamespace(read=partial(next, blocks))
    with (
        suppress(av.FFmpegError),  # the padding is not a valid packet
        av.open(padded_file, "r", "nut", buffer_size=NUT_BLOCK_SIZE) as container,
    ):
        max_end = file.size + NUT_MAX_ELIDED_BYTES
        return any((packet.pos or 0) + packet.size > max_end for packet in container.demux())
    return False


def _check_realmedia(file: _ByteReader) -> bool:
    offset = 0
    while (chunk_id := file.read_bytes(offset, 4)) in (b".RMF", b"PROP", b"CONT", b"MDPR"):
        offset += max(file.read_int(offset + 4, 4), 8)
    # Muxers disagree about whether the data chunk's size includes its header.
    return chunk_id == b"DATA" and offset + file.read_int(offset + 4, 4) - 18 > file.size


def _check_ogg(file: _ByteReader) -> bool:
    offset, open_streams = 0, set()
    while len(header := file.read_bytes(offset, 27)) == 27 and header.startswith(b"OggS"):
        flags, serial_number, segment_count = header[5], header[14:18], header[26]
        offset += 27 + segment_count + sum(file.read_bytes(offset + 27, segment_count))
        open_streams.add(serial_number)
        if flags & OGG_END_OF_STREAM:
            open_streams.remove(serial_number)
    return offset > file.size or bool(open_streams)


def _check_transport_stream(file: _ByteReader) -> bool:
    """Find sync bytes that place the end of the file inside a packet."""
    tail = file.read_tail(2048)
    for stride, suffix_size in TS_LAYOUTS:
        phases = [
            distance
            for distance in range(1, stride + 1)
            if len(tail) >= 5 * stride and tail[-distance::-stride][:5] == TS_SYNC_BYTE * 5
        ]
        if phases:
            return TS_PACKET_SIZE + suffix_size not in phases
    return False


def _check_program_stream(file: _ByteReader) -> bool:
    tail = file.read_tail(TAIL_SEARCH_SIZE)
    offset = tail.rfind(b"\0\0\1\xba")
    if offset < 0:
        return False
    pack_header = tail[offset : offset + 14].ljust(14, b"\0")
    offset += 14 + (pack_header[13] & 7) if pack_header[4] >> 6 == 1 else 12  # MPEG-2 or MPEG-1
    while tail[offset : offset + 3] == b"\0\0\1" and tail[offset + 3 : offset + 4] > b"\xba":
        offset += 6 + int.from_bytes(tail[offset + 4 : offset + 6])
    return offset > len(tail)


def _check_gif(file: _ByteReader) -> bool:
    """Find the end of the file before the trailer."""

    def get_palette_size(flags_offset: int) -> int:
        flags = file.read_int(flags_offset, 1)
        return 6 << (flags & 7) if flags & 0x80 else 0

    offset = 13 + get_palette_size(10)
    while (introducer := file.read_bytes(offset, 1)) in (b"!", b","):  # an extension or an image
        offset += 2 if introducer == b"!" else 11 + get_palette_size(offset + 9)
        while block_size := file.read_int(offset, 1):
            offset += 1 + block_size
        offset += 1
    return offset >= file.size


def _check_apng(file: _ByteReader) -> bool:
    offset = 8
    while offset < file.size and file.read_bytes(offset + 4, 4) != b"IEND":
        offset += 12 + file.read_int(offset, 4)
    return offset >= file.size


def _check_swf(file: _ByteReader) -> bool:
    """The header declares the uncompressed size; FFmpeg writes 100 MiB when it is unknown."""
    declared_size = file.read_int(4, 4, "little")
    return file.read_bytes(0, 1) == b"F" and file.size < declared_size != 100 << 20


def _check_webp(file: _ByteReader) -> bool:
    return 8 + file.read_int(4, 4, "little") > file.size


CHECKS: dict[str, Callable[[_ByteReader], bool]] = {
    "apng": _check_apng,
    "asf": _check_asf,
    "avi": _check_avi,
    "flv": _check_flv,
    "gif": _check_gif,
    "matroska": _check_matroska,
    "mov": _check_iso_fragments,
    "mpeg": _check_program_stream,
    "mpegts": _check_transport_stream,
    "mxf": _check_mxf,
    "nut": _check_nut,
    "ogg": _check_ogg,
    "rm": _check_realmedia,
    "swf": _check_swf,
    "webp_anim": _check_webp,
}

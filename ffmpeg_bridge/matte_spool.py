"""A temporary file of objects' mattes, which holds them until every object's name is known."""

import struct
from collections.abc import Collection, Iterator, Mapping
from compression import zstd
from io import SEEK_CUR
from typing import IO

import numpy as np

from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.types import Alpha, Size

# A frame starts with its matte count. A matte is its header, its name and its compressed crop.
FRAME_HEADER = struct.Struct("<H")
MATTE_HEADER = struct.Struct("<4HcHI")  # x, y, width, height, dtype, name length, data length
COMPRESSION_LEVEL = 1


def append_frame(spool: IO[bytes], mattes: Mapping[str, Alpha]) -> None:
    """Empty mattes are left out."""
    rois = {name: Roi.from_mask(each != 0, 0, get_size(each)) for name, each in mattes.items()}
    spool.write(FRAME_HEADER.pack(sum(map(bool, rois.values()))))
    for name, roi in rois.items():
        if roi:
            crop, encoded_name = roi.crop(mattes[name]), name.encode()
            data = zstd.compress(crop.tobytes(), COMPRESSION_LEVEL)
            header = roi.x, roi.y, *roi.size, crop.dtype.char.encode(), len(encoded_name), len(data)
            spool.writelines([MATTE_HEADER.pack(*header), encoded_name, data])


def read_frames(spool: IO[bytes], names: Collection[str], size: Size) -> Iterator[dict[str, Alpha]]:
    """From the start of `spool`, yield each frame's non-empty mattes of `names`."""
    spool.seek(0)
    while frame_header := spool.read(FRAME_HEADER.size):
        mattes = {}
        for _ in range(FRAME_HEADER.unpack(frame_header)[0]):
            header = MATTE_HEADER.unpack(spool.read(MATTE_HEADER.size))
            x, y, width, height, dtype, name_length, data_length = header
            name = spool.read(name_length).decode()
            if name not in names:
                spool.seek(data_length, SEEK_CUR)
                continue
            crop = np.frombuffer(zstd.decompress(spool.read(data_length)), dtype.decode())
            mattes[name] = Roi(x, y, width, height, size).uncrop(crop.reshape(height, width))
        yield mattes

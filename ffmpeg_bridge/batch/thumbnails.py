"""Thumbnails of each rendered frame, from which a clip's review is computed."""

from collections import deque
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from ffmpeg_bridge.readers.source import Source
from vabcore import QualityFlag
from vabcore.imaging.dtypes import convert_to_display
from vabcore.imaging.resizing import downscale_image
from vabcore.types import Alpha, Image

LONG_SIDE = 320
JPEG_QUALITY = 70
SQUARE_SIZE = 8  # JPEG's block size, so that the checkerboard compresses well
CHECKERBOARD_LEVELS = np.array([112, 144], np.uint8)


class Thumbnails:
    def __init__(self, source: Source, on_frame: Callable[[], None]) -> None:
        display_size = float(source.width * source.pixel_aspect), source.height
        width, height = (
            max(round(side * LONG_SIDE / max(display_size)), 2) for side in display_size
        )
        self._size = width, height
        squares = (np.indices((height, width)) // SQUARE_SIZE).sum(axis=0) % 2
        self._checkerboard = np.dstack([CHECKERBOARD_LEVELS[squares]] * 3)
        self._is_linear, self._on_frame = source.colour.linear, on_frame
        self._mattes: list[Alpha] = []
        self._jpegs: list[NDArray[np.uint8]] = []
        self._notices: list[str] = []
        self._flags: deque[tuple[int, QualityFlag]] = deque()

    def add_notice(self, message: str) -> None:
        self._notices.append(message)

    def add_flag(self, frame_number: int, flag: QualityFlag) -> None:
        """Called in frame order on the engine's thread, which runs ahead of `add_frame`."""
        self._flags.append((frame_number, flag))

    def add_frame(self, cutout: Image) -> None:
        thumbnail = downscale_image(cutout, self._size)
        alpha = convert_to_display(cv2.extractChannel(thumbnail, 3))
        colour = convert_to_display(cv2.cvtColor(thumbnail, cv2.COLOR_RGBA2BGR), self._is_linear)
        weight = np.multiply(alpha, 1 / 255, dtype=np.float32)
        composite = cv2.blendLinear(colour, self._checkerboard, weight, 1 - weight)
        encoded = cv2.imencode(".jpg", composite, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
        self._jpegs.append(encoded.ravel())
        self._mattes.append(cv2.resize(alpha, (self._size[0] // 2, self._size[1] // 2)))
        self._on_frame()

    def flush(self, chunk: range) -> bytes:
        """Return the contents of an `.npz` file for `chunk`, the frames since the last call."""
        flags = []
        while self._flags and self._flags[0][0] < chunk.stop:
            flags.append(self._flags.popleft())
        notices = [self._notices.pop(0) for _ in range(len(self._notices))]
        buffer = BytesIO()
        np.savez(
            buffer,
            mattes=cv2.imencode(".png", np.reshape(self._mattes, (len(self._mattes), -1)))[1],
            jpegs=np.concatenate(self._jpegs),
            ends=np.cumsum([len(jpeg) for jpeg in self._jpegs]),
            notices=np.array(notices, str),
            flag_frames=np.array([number for number, _ in flags], np.int64),
            flag_kinds=np.array([flag.name.lower() for _, flag in flags], str),
        )
        self._mattes, self._jpegs = [], []
        return buffer.getvalue()


def load_mattes(path: Path) -> Alpha:
    """Return one flattened matte in each row."""
    with np.load(path) as archive:
        return np.asarray(cv2.imdecode(archive["mattes"], cv2.IMREAD_GRAYSCALE))


def load_jpegs(path: Path) -> list[NDArray[np.uint8]]:
    with np.load(path) as archive:
        return np.split(archive["jpegs"], archive["ends"][:-1])


def load_flags(path: Path) -> list[tuple[int, str]]:
    """Return the frame number and the kind of each flag that the engine raised."""
    with np.load(path) as archive:
        frame_numbers, kinds = archive["flag_frames"].tolist(), archive["flag_kinds"].tolist()
    return list(zip(frame_numbers, kinds, strict=True))


def load_notices(path: Path) -> list[str]:
    with np.load(path) as archive:
        return list(map(str, archive["notices"]))

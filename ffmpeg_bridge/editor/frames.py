"""Random access to a source's frames, whose decoder is quick only in sequence."""

import threading
from collections import OrderedDict
from collections.abc import Generator, Sequence
from typing import Any

from ffmpeg_bridge.readers.source import Source
from vabcore.concurrency import run_checkpoint
from vabcore.types import Image

MAX_SKIP = 32  # frames that are decoded in order to avoid a seek


class RandomAccessReader:
    """Keeps up to `decoder_count` decoders open, and `budget` bytes of the latest frames."""

    def __init__(self, source: Source, decoder_count: int, budget: int) -> None:
        self._source, self._decoder_count = source, decoder_count
        frame_bytes = source.width * source.height * 3 * source.bit_depth // 8
        self._capacity = max(budget // frame_bytes, 1)
        self._lock = threading.Lock()
        self._frames: OrderedDict[int, Image] = OrderedDict()
        self._decoders: dict[int, Generator[Image]] = {}  # by next frame number, latest used last

    def read_frame(self, number: int) -> Image:
        run_checkpoint()
        with self._lock:
            if number not in self._frames:
                self._decode_up_to(number)
            self._frames.move_to_end(number)
            return self._frames[number]

    def close(self) -> None:
        with self._lock:
            self._frames.clear()
            while self._decoders:
                self._decoders.popitem()[1].close()

    def _decode_up_to(self, number: int) -> None:
        start = max((each for each in self._decoders if 0 <= number - each <= MAX_SKIP), default=-1)
        decoder = self._decoders.pop(start, None)
        if decoder is None:
            if len(self._decoders) == self._decoder_count:
                self._decoders.pop(next(iter(self._decoders))).close()
            source, start = self._source, number
            if number + 1 in self._frames and not source.footage.images:  # reading backwards
                start = max(number - self._capacity // 2, source.frame_range.start)
            decoder = source.read_frames(range(start, source.frame_range.stop))
        for each in range(start, number + 1):
            self._frames[each] = next(decoder)
            self._frames.move_to_end(each)
            if len(self._frames) > self._capacity:
                self._frames.popitem(last=False)
        if duplicate := self._decoders.pop(number + 1, None):
            duplicate.close()
        self._decoders[number + 1] = decoder


class FrameSequence(Sequence[Image]):
    """The frames `frame_range` of a reader, indexed from 0."""

    def __init__(self, reader: RandomAccessReader, frame_range: range) -> None:
        self._reader, self._range = reader, frame_range

    def __len__(self) -> int:
        return len(self._range)

    def __getitem__(self, index: Any) -> Any:
        return self._reader.read_frame(self._range[index])

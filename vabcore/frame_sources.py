"""The pixels that hints need again after their frames have been analysed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Protocol

from vabcore.errors import VabError
from vabcore.imaging.resizing import fit_size_to_area, get_size
from vabcore.motion.preprocessing import (
    OWNING_CONTAINERS,
    Frame,
    FrameReader,
    check_frame,
    create_proxy,
)
from vabcore.prompts import Hint
from vabcore.propagation.frame_cache import CachePool, FrameCache
from vabcore.propagation.shot_cache import FrameSource
from vabcore.settings import Clip
from vabcore.types import Image, Size


class StreamSource(FrameSource, Protocol):
    arrays: Iterable[Image]  # the frames to analyse
    frame_size: Size  # known once one of them has been read
    has_failed: bool  # the reader's `error` then has the cause

    def tap_frames(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Pass on the preprocessed `arrays`, and keep what is needed of them."""
        ...

    def read_output_pixels(self, number: int) -> Image | None:
        """Called once for each frame, in order. None if it cannot be read."""
        ...

    def release_frame(self, number: int) -> None: ...

    def finish(self) -> None:
        """Called after the last frame."""
        ...


class PipeSource:
    """Holds the few frames between the analysis and the output."""

    has_failed = False

    def __init__(self, reader: FrameReader, clip: Clip, get_area: Callable[[Size], int]) -> None:
        self.arrays: Iterable[Image] = reader
        self.frame_size = self._image_size = (0, 0)
        self._linear, self._get_area = clip.linear, get_area
        self._pixels: dict[int, Image] = {}
        self._images: dict[int, Image] = {}

    def tap_frames(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self._set_frame_size(get_size(frame.pixels))
            self._pixels[frame.number] = frame.pixels
            yield frame

    def get_pixels(self, number: int) -> Image:
        return self._pixels[number]

    def get_image(self, number: int) -> Image:
        if number not in self._images:
            self._images[number] = self._create_image(self._pixels[number])
        return self._images[number]

    def read_output_pixels(self, number: int) -> Image | None:
        return self._pixels[number]

    def release_frame(self, number: int) -> None:
        self._pixels.pop(number, None)
        self._images.pop(number, None)

    def finish(self) -> None:
        pass

    def _set_frame_size(self, size: Size) -> None:
        if size != self.frame_size:
            self.frame_size, self._image_size = size, fit_size_to_area(size, self._get_area(size))

    def _create_image(self, pixels: Image) -> Image:
        return create_proxy(pixels, self._image_size, self._linear)


class ReplaySource(PipeSource):
    """A hint can hold back a whole shot, which would not fit in memory at full size.

    So one replay is analysed, and leaves only small images. The caller's own frames give each
    result its pixels, and a second replay, opened on demand, gives a model its own.
    """

    def __init__(
        self,
        reader: FrameReader,
        hints: tuple[Hint, ...],
        clip: Clip,
        get_area: Callable[[Size], int],
        pool: CachePool,
    ) -> None:
        assert clip.replay
        self._reader, self._replay = reader, FrameReader(clip.replay(), hints, clip)
        super().__init__(self._replay, clip, get_area)
        self._clip, self._cache = clip, FrameCache[Image](pool)
        self._model_replay: FrameReader | None = None
        self._model_number = clip.first_frame

    def tap_frames(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self._set_frame_size(get_size(frame.pixels))
            self._cache[frame.number] = self._create_image(frame.pixels)
            yield replace(frame, pixels=frame.proxy)

    def get_pixels(self, number: int) -> Image:
        assert self._clip.replay
        replay = self._model_replay or FrameReader(self._clip.replay(), (), self._clip)
        pixels = next(islice(replay, number - self._model_number, None), None)
        if pixels is None:
            raise replay.error or VabError("Clip.replay gave fewer frames than before.")
        self._model_replay, self._model_number = replay, number + 1
        return pixels

    def get_image(self, number: int) -> Image:
        return self._cache[number]

    def read_output_pixels(self, number: int) -> Image | None:
        pixels = next(self._reader, None)
        if pixels is None:
            mismatch = VabError("Clip.replay gave more frames than the clip has.")
            self._reader.error, self.has_failed = self._reader.error or mismatch, True
        return pixels

    def release_frame(self, number: int) -> None:
        self._cache.discard(number)

    def finish(self) -> None:
        self._reader.error = self._replay.error
        if not self._reader.error and next(self._reader, None) is not None:
            self._reader.error = VabError("Clip.replay gave fewer frames than the clip has.")


class SequenceSource:
    """Reads any frame on demand, and caches its image within `memory_budget` bytes."""

    def __init__(self, frames: Sequence[Image], clip: Clip, memory_budget: int) -> None:
        if not (hasattr(frames, "__getitem__") and hasattr(frames, "__len__") and len(frames)):
            raise VabError("A session needs a sequence of at least one frame, such as a list.")
        self._frames, self._clip, self._budget = frames, clip, memory_budget
        self.frame_range = range(clip.first_frame, clip.first_frame + len(frames))
        self._layout = check_frame(frames[0], clip.first_frame)
        self.frame_size = self._image_size = get_size(frames[0])
        self._images = CachePool(memory_budget)

    def __iter__(self) -> Iterator[Image]:
        return map(self.get_pixels, self.frame_range)

    def set_image_area(self, area: int) -> None:
        self._image_size = fit_size_to_area(self.frame_size, area)
        self._images = CachePool(self._budget)

    def get_pixels(self, number: int) -> Image:
        pixels = self._frames[number - self.frame_range.start]
        check_frame(pixels, number, self._layout)
        must_copy = self._clip.copy_frames and not isinstance(self._frames, OWNING_CONTAINERS)
        return pixels.copy() if must_copy else pixels

    def get_image(self, number: int) -> Image:
        return self._images.get_or_compute(
            number,
            lambda: create_proxy(self.get_pixels(number), self._image_size, self._clip.linear),
        )

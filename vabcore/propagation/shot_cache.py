"""Random access to everything about a shot that does not depend on hints."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, takewhile
from typing import NamedTuple, Protocol

from vabcore.propagation.frame_cache import CachePool, FrameCache
from vabcore.propagation.propagator import TrackingFrame
from vabcore.propagation.segmentation import ModelCrop, Objects, Segmentation
from vabcore.settings import QualityFlag
from vabcore.types import Image, Size

type ShotStage = Callable[[Iterator[Segmentation]], Iterator[Segmentation]]


class FrameObjects(NamedTuple):
    objects: Objects
    size: Size  # of their masks
    flags: frozenset[QualityFlag] = frozenset()
    crops: tuple[ModelCrop, ...] = ()
    is_selected: bool = False  # by boxes and masks, in place of the automatic objects
    is_corrected: bool = False


class FrameSource(Protocol):
    def get_pixels(self, number: int) -> Image:
        """The frame at full size. The numbers asked for within a shot increase."""
        ...

    def get_image(self, number: int) -> Image:
        """The frame's `TrackingFrame.image`, in any order."""
        ...


class ShotCache:
    """Runs the segmenter and `find_objects` only as far as they are needed."""

    def __init__(
        self,
        motion: Iterator[Segmentation],
        find_objects: ShotStage,
        source: FrameSource,
        pool: CachePool,
        check_cancelled: Callable[[], None] = lambda: None,
    ) -> None:
        """`check_cancelled` may raise. It is called only where the work can be resumed."""
        self.pool, self.check_cancelled, self._source = pool, check_cancelled, source
        self._motion, self._motion_cache = motion, FrameCache[Segmentation](pool)
        first = next(motion)
        self.start = self.stop = self._automatic_stop = first.analysis.number
        self.is_complete = False  # until then, `stop` is only the end of the frames read so far
        self._store_motion(first)
        self._automatic = find_objects(self._generate_full_frames())
        self._automatic_cache = FrameCache[FrameObjects](pool)

    def has_frame(self, number: int) -> bool:
        while self.stop <= number and not self.is_complete:
            self.check_cancelled()
            self._read_motion()
        return self.start <= number < self.stop

    def get_motion(self, number: int) -> Segmentation:
        return self._motion_cache[number]

    def get_frame(self, number: int, size: Size) -> TrackingFrame:
        return TrackingFrame(self.get_motion(number), self._source.get_image(number), size)

    def get_automatic(self, number: int) -> FrameObjects:
        while self._automatic_stop <= number:
            self.check_cancelled()
            result = next(self._automatic)
            self._automatic_cache[self._automatic_stop] = FrameObjects(
                dict(result.objects), result.analysis.proxy_size, result.flags, result.crops
            )
            self._automatic_stop += 1
        return self._automatic_cache[number]

    def release_frame(self, number: int) -> None:
        self._motion_cache.discard(number)
        self._automatic_cache.discard(number)

    def _read_motion(self) -> bool:
        if motion := next(self._motion, None):
            self._store_motion(motion)
        self.is_complete = motion is None
        return not self.is_complete

    def _store_motion(self, motion: Segmentation) -> None:
        compact = replace(motion.compact(), objects=dict(motion.objects))
        self._motion_cache[self.stop] = compact.replace_pixels(motion.analysis.frame.proxy)
        self.stop += 1

    def _generate_full_frames(self) -> Iterator[Segmentation]:
        for number in takewhile(lambda n: n < self.stop or self._read_motion(), count(self.start)):
            yield self.get_motion(number).replace_pixels(self._source.get_pixels(number))

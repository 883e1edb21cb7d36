"""`Track`: masks propagated both ways from an anchor frame, as far as they are asked for."""

from collections.abc import Callable, Mapping
from itertools import takewhile

from vabcore.imaging.masks import has_foreground
from vabcore.propagation.context import HintGroup
from vabcore.propagation.frame_cache import FrameCache
from vabcore.propagation.propagator import Propagator, TrackedMask, Tracker, TrackingFrame
from vabcore.propagation.segmentation import ObjectId
from vabcore.propagation.shot_cache import ShotCache
from vabcore.types import SoftMask


class Track:
    def __init__(
        self,
        shot: ShotCache,
        propagator: Propagator,
        group: HintGroup,
        masks: Mapping[ObjectId, SoftMask],
        get_frame: Callable[[int], TrackingFrame],
    ) -> None:
        """It reads no frame before `group.first`. No result depends on the order of requests."""
        self._shot, self._propagator = shot, propagator
        self._anchor, self._first, self._get_frame = group.frame, group.first, get_frame
        self._masks = {key: mask for key, mask in masks.items() if has_foreground(mask)}
        self._positions = dict.fromkeys((-1, 1), self._anchor)  # the latest frame, by direction
        self._trackers: dict[int, Tracker] = {}
        self._results = FrameCache[dict[ObjectId, TrackedMask]](shot.pool)

    def get_masks(self, number: int) -> dict[ObjectId, TrackedMask]:
        """An object that is out of view may be missing."""
        if number == self._anchor or not self._masks:
            return {key: TrackedMask(mask) for key, mask in self._masks.items()}
        direction = 1 if number > self._anchor else -1
        while direction * (number - self._positions[direction]) > 0:
            self._shot.check_cancelled()
            self._advance(direction)
        return self._results[number]

    def stop_tracker(self, direction: int) -> None:
        """Free its state, once no frame farther in `direction` will be asked for."""
        self._trackers.pop(direction, None)

    def release_frame(self, number: int) -> None:
        self._results.discard(number)

    def _advance(self, direction: int) -> None:
        position = self._positions[direction]
        step_count = self._propagator.stride - direction * position % self._propagator.stride
        numbers = takewhile(
            lambda number: number >= self._first and self._shot.has_frame(number),
            range(position, position + direction * (step_count + 1), direction),
        )
        frames = list(map(self._get_frame, numbers))
        if position == self._anchor:
            self._trackers[direction] = self._propagator.start_tracker(frames[0], self._masks)
        for frame, masks in zip(frames[1:], self._trackers[direction].advance(frames), strict=True):
            self._results[frame.number] = masks
        position = self._positions[direction] = frames[-1].number
        if position == self._first:
            self.stop_tracker(direction)

"""Tracks hinted objects with the model's memory on keyframes, and with the flow between them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from vabcore.imaging.masks import binarize_mask
from vabcore.methods.sam2.bisection import insert_keyframes
from vabcore.methods.sam2.composition import compose_objects, interpolate_objects
from vabcore.methods.sam2.config import Sam2Config
from vabcore.methods.sam2.quality_flags import collect_flags
from vabcore.methods.sam2.segments import is_still
from vabcore.methods.sam2.track_manager import TRACKING_DELAY
from vabcore.models.sam2_predictor import Sam2Predictor
from vabcore.motion.preprocessing import Frame
from vabcore.propagation.keyframes import Keyframe, Role, embed_regions, warp_mask
from vabcore.propagation.object_tracks import (
    ObjectTrack,
    find_distractor,
    propagate_tracks,
    revise_crossings,
)
from vabcore.propagation.propagator import TrackedMask, TrackingFrame
from vabcore.propagation.segmentation import ObjectId, Segmentation
from vabcore.types import SoftMask


class MemoryTracker:
    def __init__(
        self,
        predictor: Sam2Predictor,
        config: Sam2Config,
        anchor: TrackingFrame,
        masks: Mapping[ObjectId, SoftMask],
        is_reduced: bool,
    ) -> None:
        """If `is_reduced`, keyframes are sparser, and the flow alone bridges a still interval."""
        self._config, self._anchor_number, self._is_reduced = config, anchor.number, is_reduced
        self._stride = config.keyframe_stride if is_reduced else config.hinted_stride
        self._frames = {anchor.number: anchor}  # those of the current call
        self._last = create_keyframe(predictor, anchor, self._frames)
        self._distractor: ObjectTrack | None = None
        embed_regions({self._last: [binarize_mask(mask) for mask in masks.values()]})
        self._tracks = [
            ObjectTrack(Role.KEPT, self._last, mask, object_id=key) for key, mask in masks.items()
        ]

    def advance(self, frames: Sequence[TrackingFrame]) -> list[dict[ObjectId, TrackedMask]]:
        self._frames.clear()
        self._frames.update({frame.number: frame for frame in frames})
        direction, regular, start = frames[1].number - frames[0].number, [self._last], 0
        for index, frame in enumerate(frames[1:], 1):
            if frame.number % self._stride == 0 or frame is frames[-1]:
                path = [each.motion for each in frames[start : index + 1]]
                regular.append(self._track_path(regular[-1], path, direction))
                start = index
        revise_crossings(regular)
        inserted = insert_keyframes(
            regular[::direction], lambda _: self._config.max_interpolation_error
        )
        results = {
            number: masks
            for left, right in pairwise(inserted)
            for number, masks in self._complete_interval(left, right, direction)
        }
        self._last = regular[-1]
        self._last.interval = [frames[-1].motion]
        return [results[frame.number] for frame in frames[1:]]

    def _track_path(self, source: Keyframe, path: list[Segmentation], direction: int) -> Keyframe:
        """Returns the keyframe at the end of `path`."""
        target = source.create_keyframe(path[-1:])
        (target if direction > 0 else source).interval = path[::direction]
        if self._is_reduced and target.number % TRACKING_DELAY and is_still(path, source):
            target.masks = {each: warp_mask(mask, path) for each, mask in source.masks.items()}
            target.memories = dict(source.memories)
            return target
        distractor = self._distractor or find_distractor(self._tracks, source, path)
        propagate_tracks([*self._tracks, *filter(None, [distractor])], source, target)
        self._distractor = (
            distractor if any(distractor in each for each in target.contacts) else None
        )
        return target

    def _complete_interval(
        self, left: Keyframe, right: Keyframe, direction: int
    ) -> Iterator[tuple[int, dict[ObjectId, TrackedMask]]]:
        numbers = range(left.number, right.number + 1)
        ends = compose_objects(left), compose_objects(right)
        images = [self._frames[number].proxy for number in numbers]
        between = interpolate_objects(images, right.interval, ends, self._config.interpolation)
        flags = collect_flags(*(left, right)[::direction])
        crops = {each.number: tuple(each.crops) for each in (left, right)}
        for number, objects in zip(numbers, [ends[0], *between, ends[1]], strict=True):
            details = abs(number - self._anchor_number), flags, crops.get(number, ())
            yield number, {key: TrackedMask(mask, *details) for key, mask in objects.items()}


def create_keyframe(
    predictor: Sam2Predictor,
    frame: TrackingFrame,
    frames: Mapping[int, TrackingFrame] | None = None,
) -> Keyframe:
    """The keyframes that it creates in turn take their images from `frames`."""
    frames = frames or {frame.number: frame}

    def create_frame(motion: Segmentation) -> Frame:
        source = frames[motion.number]
        return Frame(source.number, source.image, source.proxy)

    return Keyframe(
        predictor, create_frame, [frame.motion], False, lambda number: frames[number].crops
    )

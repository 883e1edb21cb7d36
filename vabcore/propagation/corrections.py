"""`Correction`: the effects of some hints on one frame, propagated frame by frame both ways."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace

from numpy import ndarray

from vabcore.motion.preprocessing import scale_hint
from vabcore.prompts import Hint, Keep, Mask, Point, Remove
from vabcore.propagation.context import HintGroup, PromptContext
from vabcore.propagation.effects import Effect
from vabcore.propagation.frame_cache import FrameCache
from vabcore.propagation.frame_editing import FrameEditor
from vabcore.propagation.objects import create_object_name, get_binary_matte, resize_objects
from vabcore.propagation.propagator import TrackingFrame
from vabcore.propagation.reidentification import compute_appearance, find_similar_object
from vabcore.propagation.segmentation import ObjectId
from vabcore.propagation.shot_cache import FrameObjects
from vabcore.propagation.tracks import Track
from vabcore.types import Size, SoftMask

NAME_SEARCH_OFFSETS = (-4, 4, -12, 12, -24, 24, -48, 48)  # frames


@dataclass
class _Pass:
    """The propagation in one direction."""

    position: int  # the last frame that is corrected
    effects: list[Effect]  # those that have not ended


class Correction:
    def __init__(
        self,
        context: PromptContext,
        group: HintGroup,
        earlier_hints: Sequence[Hint],
        get_input: Callable[[int], FrameObjects],
        get_base: Callable[[int], FrameObjects],
    ) -> None:
        """`get_input` gives a frame's result after `earlier_hints`; `get_base`, uncorrected."""
        self.group, self._context, self._get_input = group, context, get_input
        self._earlier_hints, self._get_base = earlier_hints, get_base
        # A mask without a name is final on its frame, and no other hint acts past it.
        masks = [h.frame for h in earlier_hints if isinstance(h, Mask) and h.object is None]
        self._first = max([group.first, *(each + 1 for each in masks if each < group.frame)])
        self._last = min((each - 1 for each in masks if each > group.frame), default=math.inf)
        self._results = FrameCache[FrameObjects](context.shot.pool)  # only where it changes any
        self._track: Track | None = None
        self._size: Size = (0, 0)
        self._passes: dict[int, _Pass] = {}
        self._limits: dict[int, float] = {}  # by direction, the farthest distance that it reaches

    def correct_frame(self, number: int, result: FrameObjects) -> FrameObjects:
        """`result` is the input on frame `number`."""
        offset = number - self.group.frame
        direction = 1 if offset > 0 else -1
        if not self._reaches_frame(number):
            return result
        if not self._track:
            self._apply_hints()
        if offset and abs(offset) > self._get_limit(direction):
            return result
        self._extend_pass(direction, number)
        return self._results[number] if number in self._results else result

    def release_frame(self, number: int) -> None:
        self._results.discard(number)
        if self._track:
            self._track.release_frame(number)

    def _reaches_frame(self, number: int) -> bool:
        is_in_range = self._first <= number <= self._last
        return is_in_range and self._context.shot.has_frame(self.group.frame)

    def _is_readable(self, number: int) -> bool:
        """Whether it may read frame `number` before any result is due."""
        is_in_range = self._first <= number <= min(self._last, self.group.horizon)
        return is_in_range and self._context.shot.has_frame(number)

    def _apply_hints(self) -> None:
        context, number = self._context, self.group.frame
        prior = self._get_input(number)
        editor = FrameEditor(
            context.propagator,
            context.shot.get_frame(number, prior.size),
            prior.objects,
            lambda mask, objects: self._choose_name(mask, {*prior.objects, *objects}, prior.size),
            prior.is_selected,
        )
        editor.apply_hints(
            [scale_hint(h, context.frame_size, prior.size) for h in self.group.hints]
        )
        if editor.objects is not prior.objects:
            self._results[number] = prior._replace(objects=editor.objects, is_corrected=True)
        self._size = prior.size
        self._passes = {side: _Pass(number, [*map(copy, editor.effects)]) for side in (-1, 1)}
        masks = {each.track_id: each.get_anchor_mask(editor.objects) for each in editor.effects}
        propagator = context.propagator.reduce_effort()
        self._track = Track(context.shot, propagator, self.group, masks, self._get_frame)

    def _get_frame(self, number: int) -> TrackingFrame:
        base = self._get_base(number)
        frame = self._context.shot.get_frame(number, self._size)
        return replace(frame, crops=base.crops) if base.size == self._size else frame

    def _choose_name(self, mask: SoftMask, present: set[ObjectId], size: Size) -> ObjectId:
        """The name of a similar object that nearby frames have and this one lacks, or a new one."""
        shot, group = self._context.shot, self.group
        appearances: dict[ObjectId, ndarray] = {}
        used_names = present | {hint.object for hint in self._earlier_hints if hint.object}
        for number in (group.frame + offset for offset in NAME_SEARCH_OFFSETS):
            if self._is_readable(number):
                nearby = self._get_input(number)
                for name in sorted(nearby.objects.keys() - present - appearances.keys()):
                    proxy = shot.get_frame(number, nearby.size).proxy
                    appearances[name] = compute_appearance(proxy, nearby.objects[name])
        appearance = compute_appearance(shot.get_frame(group.frame, size).proxy, mask)
        return find_similar_object(appearance, appearances) or create_object_name(
            None, used_names | appearances.keys()
        )

    def _get_limit(self, direction: int) -> float:
        """Hints that contradict each other divide the frames between them at the midpoint."""
        if direction not in self._limits:
            frame = self.group.frame
            numbers = {hint.frame for hint in self._earlier_hints}
            for number in sorted(numbers, key=lambda each: direction * each):
                if direction * (number - frame) > 0 and self._is_readable(number):
                    self._extend_pass(direction, number)
                    if direction in self._limits:
                        return self._limits[direction]
            self._limits[direction] = math.inf
        return self._limits[direction]

    def _extend_pass(self, direction: int, last: int) -> None:
        assert self._track
        state = self._passes[direction]
        while state.effects and direction * (last - state.position) > 0:
            self._context.shot.check_cancelled()
            number = state.position + direction
            prior, tracked = self._get_input(number), self._track.get_masks(number)
            frame = self._context.shot.get_frame(number, self._size)
            flow = frame.motion.analysis.get_flow(-direction)
            objects = unchanged = resize_objects(prior.objects, self._size)
            for effect in state.effects:
                mask = tracked[effect.track_id].mask if effect.track_id in tracked else None
                objects = effect.apply_to_frame(objects, mask, frame, flow)
            state.position = number
            state.effects = [effect for effect in state.effects if effect.is_active]
            if objects is not unchanged:
                result = prior._replace(objects=objects, size=self._size, is_corrected=True)
                if self._contradicts_hint(number, prior, result):
                    state.effects = []
                    self._limits.setdefault(direction, abs(number - self.group.frame) // 2)
                else:
                    self._results[number] = result
        if not state.effects:
            self._track.stop_tracker(direction)

    def _contradicts_hint(self, number: int, before: FrameObjects, after: FrameObjects) -> bool:
        for hint in (each for each in self._earlier_hints if each.frame == number):
            if isinstance(hint, Mask) and hint.object in before.objects:
                return after.objects.get(hint.object) is not before.objects[hint.object]
            if isinstance(hint, Point):
                is_kept = isinstance(hint, Keep)
                if self._covers_point(before, hint) == is_kept != self._covers_point(after, hint):
                    return True
        return False

    def _covers_point(self, result: FrameObjects, point: Point) -> bool:
        scaled = point.scale(self._context.frame_size, result.size)
        return bool(get_binary_matte(result.objects, result.size)[scaled.y, scaled.x])


class Removal(Correction):
    """A `Remove`, which needs no track: the object has its name throughout the shot."""

    def correct_frame(self, number: int, result: FrameObjects) -> FrameObjects:
        name = self.group.hints[0].object
        if name not in result.objects or not self._reaches_frame(number):
            return result
        objects = {k: v for k, v in result.objects.items() if k != name}
        return result._replace(objects=objects, is_corrected=True)


def select_correction_type(group: HintGroup) -> type[Correction]:
    return Removal if isinstance(group.hints[0], Remove) else Correction

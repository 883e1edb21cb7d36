"""The objects that boxes and masks select, in place of the automatic ones."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import cv2

from vabcore.imaging.logits import convert_logits_to_mask, convert_mask_to_logits
from vabcore.imaging.masks import binarize_mask, compute_coverage, compute_iou
from vabcore.motion.preprocessing import scale_hint
from vabcore.prompts import Box, Mask
from vabcore.propagation.context import HintGroup, PromptContext
from vabcore.propagation.objects import (
    add_to_object,
    create_empty_mask,
    create_object_name,
    separate_objects,
)
from vabcore.propagation.propagator import TrackedMask
from vabcore.propagation.segmentation import ObjectId, Objects, partition_mask
from vabcore.propagation.shot_cache import FrameObjects
from vabcore.propagation.tracks import Track
from vabcore.types import Size, SoftMask

MIN_SAME_OBJECT_IOU = 0.5
MIN_PART_COVERAGE = 0.9  # of a track that has shrunk to a part of its object


@dataclass(frozen=True, eq=False)
class Anchor:
    """The boxes and masks of one frame. The objects that they define are tracked together."""

    group: HintGroup
    names: Collection[ObjectId]
    track: Track


class SelectedObjects:
    """Each object follows its nearest anchor on either side, and is blended between two."""

    def __init__(
        self,
        context: PromptContext,
        size: Size,
        groups: Sequence[HintGroup],
        previous: SelectedObjects | None,
    ) -> None:
        """`groups` are in frame order. Up to the first difference, `previous` has their anchors."""
        self._context, self._size, self.groups = context, size, groups
        known = previous._anchors if previous else []
        # Of the first groups; the others are not yet needed.
        self._anchors: list[Anchor] = known[
            : HintGroup.count_common([each.group for each in known], groups)
        ]

    def get_objects(self, number: int) -> FrameObjects | None:
        """None if no selection reaches frame `number`."""
        count = 0
        for group in self.groups:
            if number < group.first or not self._context.shot.has_frame(group.frame):
                break
            if count == len(self._anchors):
                self._anchors.append(self._create_anchor(group))
            count += 1
            if group.frame >= number and group.has_whole_mask:
                break
        return self._blend_anchors(self._anchors[:count], number) if count else None

    def release_frame(self, number: int) -> None:
        for anchor in self._anchors:
            anchor.track.release_frame(number)
        current = self._find_anchors([each for each in self._anchors if each.group.frame <= number])
        for anchor in self._anchors:
            if anchor.group.frame <= number and anchor not in current.values():
                anchor.track.stop_tracker(1)

    def _blend_anchors(self, anchors: Sequence[Anchor], number: int) -> FrameObjects:
        earlier = self._find_anchors([each for each in anchors if each.group.frame <= number])
        later = self._find_anchors([each for each in anchors[::-1] if each.group.frame > number])
        results = {}
        for name in earlier | later:
            sides = [side[name] for side in (earlier, later) if name in side]
            if sides[0].group.frame == number:
                sides = sides[:1]
            results[name] = _fuse_masks([self._get_mask(side, name, number) for side in sides])
        objects = separate_objects({name: each.mask for name, each in results.items()}, self._size)
        flags = frozenset(flag for each in results.values() for flag in each.flags)
        crops = next((each.crops for each in results.values() if each.crops), ())
        return FrameObjects(objects, self._size, flags, crops, is_selected=True)

    def _get_mask(self, anchor: Anchor, name: ObjectId, number: int) -> TrackedMask:
        absent = TrackedMask(create_empty_mask(self._size), abs(number - anchor.group.frame))
        return anchor.track.get_masks(number).get(name, absent)

    @staticmethod
    def _find_anchors(anchors: Sequence[Anchor]) -> dict[ObjectId, Anchor]:
        """The last of `anchors` that defines each object."""
        return {name: anchor for anchor in anchors for name in anchor.names}

    def _create_anchor(self, group: HintGroup) -> Anchor:
        context, known = self._context, self._find_anchors(self._anchors)
        frame = context.shot.get_frame(group.frame, self._size)

        def get_prior() -> Objects:
            return {name: self._get_mask(known[name], name, group.frame).mask for name in known}

        defined: Objects = {}
        for hint in (scale_hint(each, context.frame_size, self._size) for each in group.hints):
            used_names = {*known, *defined}
            if isinstance(hint, Mask) and hint.object is None:
                estimates = dict.fromkeys(known, hint.pixels) if len(known) < 2 else get_prior()
                estimates = estimates | defined or {
                    create_object_name(None, used_names): hint.pixels
                }
                defined = dict.fromkeys(estimates, create_empty_mask(self._size))
                defined |= partition_mask(hint.pixels, estimates)
                continue
            assert isinstance(hint, Box | Mask)
            mask = (
                hint.pixels
                if isinstance(hint, Mask)
                else context.propagator.select_box(frame, hint)
            )
            name = hint.object or _match_object(mask, defined, get_prior)
            name = name or create_object_name(None, used_names)
            others = {key: each for key, each in defined.items() if key != name}
            if isinstance(hint, Mask):
                others = dict.fromkeys(others, create_empty_mask(self._size)) | add_to_object(
                    others, name, mask
                )
            defined = others | {name: mask}
        masks = separate_objects(defined, self._size)
        get_frame = partial(context.shot.get_frame, size=self._size)
        track = Track(context.shot, context.propagator, group, masks, get_frame)
        return Anchor(group, list(defined), track)


def _match_object(
    mask: SoftMask, defined: Objects, get_prior: Callable[[], Objects]
) -> ObjectId | None:
    """The object that a box without a name selects again, if any."""
    selected = binarize_mask(mask)
    for name, each in (get_prior() | defined).items():
        existing = binarize_mask(each)
        is_part = name not in defined and (compute_coverage(existing, selected) > MIN_PART_COVERAGE)
        if is_part or compute_iou(existing, selected) > MIN_SAME_OBJECT_IOU:
            return name
    return None


def _fuse_masks(sides: Sequence[TrackedMask]) -> TrackedMask:
    """Average the logits of two tracks, with more weight on the less uncertain one."""
    if len(sides) == 1:
        return sides[0]
    first, second = sides
    weight = first.uncertainty / max(first.uncertainty + second.uncertainty, 1e-6)
    logits = [convert_mask_to_logits(side.mask) for side in sides]
    mask = convert_logits_to_mask(cv2.addWeighted(logits[0], 1 - weight, logits[1], weight, 0))
    return (first if weight < 0.5 else second)._replace(mask=mask)

"""What a correction does to the frames around its own, given a track from that frame.

An effect changes a frame only where the track and the input disagree about what was pointed at.
It returns its input itself if it changes nothing, and rebinds its state rather than mutating it.
"""

from dataclasses import dataclass, field
from typing import Protocol

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.masks import (
    binarize_mask,
    compute_area,
    compute_coverage,
    convert_to_soft_mask,
    dilate_mask,
    find_connected_components,
    has_foreground,
    open_mask,
)
from vabcore.imaging.resizing import get_size
from vabcore.motion.flow import resize_flow, warp_backward
from vabcore.propagation.objects import (
    add_to_object,
    create_empty_mask,
    find_largest_overlap,
    get_binary_matte,
    subtract_from_objects,
)
from vabcore.propagation.propagator import TrackingFrame
from vabcore.propagation.reidentification import compute_appearance
from vabcore.propagation.segmentation import ObjectId, Objects
from vabcore.types import BinaryMask, Flow, SoftMask

EDGE_MARGIN = 2  # pixels around a change, so that no outline of a removed region remains
MIN_SAME_OBJECT_COVERAGE = 0.5
MIN_WHOLE_COVERAGE = 0.8  # of a track by the matte, for the matte to need nothing from it
MAX_REMAINDER = 0.3  # of a component outside a removed track, for all of it to be removed
MAX_TINY_FRACTION = 0.001  # of the frame
MAX_GROWTH = 5  # in an added object's area
MIN_SIMILARITY = 0.6  # in colour, to the object on the hinted frame
MAX_IDLE_FRAMES = 12  # without a change, after which the error that was corrected has ended
MIN_ACTIVE_AREA_RATIO = 0.15  # of a change to the one on the hinted frame
REGION_GROWTH = 0.12  # for each frame, relative to the square root of the region's area
MAX_AREA_RATIO = 2.5  # of a change to the one on the hinted frame


class Effect(Protocol):
    @property
    def track_id(self) -> ObjectId: ...

    @property
    def is_active(self) -> bool: ...

    def get_anchor_mask(self, objects: Objects) -> SoftMask:
        """What to track, given the corrected objects of the hinted frame."""
        ...

    def apply_to_frame(
        self, objects: Objects, tracked: SoftMask | None, frame: TrackingFrame, flow: Flow
    ) -> Objects:
        """Correct the next `frame`. `flow` leads from it to the frame before."""
        ...


@dataclass
class AddObject:
    """Keeps an object in the matte to the ends of the shot, and under one name."""

    name: ObjectId
    mask: SoftMask
    other_names: frozenset[ObjectId]  # the objects beside it on the hinted frame
    track_id: ObjectId
    appearance: ndarray
    is_active = True

    def __post_init__(self) -> None:
        self._previous = self.mask
        self._is_tiny = binarize_mask(self.mask).mean() < MAX_TINY_FRACTION

    def get_anchor_mask(self, objects: Objects) -> SoftMask:
        return cv2.min(self.mask, objects.get(self.name, np.zeros_like(self.mask)))

    def apply_to_frame(
        self, objects: Objects, tracked: SoftMask | None, frame: TrackingFrame, flow: Flow
    ) -> Objects:
        if self._is_tiny:
            # It has too little appearance to be recognised, so it ends where its path breaks.
            expected = _warp_mask(self._previous, flow)
            self.is_active = tracked is not None and has_foreground(
                cv2.min(tracked, cv2.dilate(expected, None, iterations=EDGE_MARGIN))
            )
        if tracked is None or not has_foreground(tracked) or not self.is_active:
            return objects
        self._previous = tracked
        track, size = binarize_mask(tracked), get_size(tracked)
        # A track of a small region can drift onto the background, which nothing else supports.
        support = get_binary_matte(objects, size) | binarize_mask(frame.motion_mask)
        if compute_coverage(track, support) < MIN_SAME_OBJECT_COVERAGE and (
            compute_area(track) > MAX_GROWTH * compute_area(binarize_mask(self.mask))
            or not _has_appearance(frame, tracked, self.appearance)
        ):
            return objects
        for name in sorted(objects.keys() - self.other_names - {self.name}):
            if compute_coverage(binarize_mask(objects[name]), track) > MIN_SAME_OBJECT_COVERAGE:
                objects = add_to_object(objects, self.name, objects[name])
                objects.pop(name, None)
        # A track of a detached part may grow over its object, and must not take it over.
        name = find_largest_overlap(objects, track) or self.name
        if (
            name != self.name
            and compute_coverage(binarize_mask(objects[name]), track) < MIN_SAME_OBJECT_COVERAGE
        ):
            name = self.name
        if (
            compute_coverage(track, binarize_mask(objects.get(name, create_empty_mask(size))))
            > MIN_WHOLE_COVERAGE
        ):
            return objects
        return add_to_object(objects, name, tracked)


@dataclass
class RemoveObject:
    """Keeps an object out of the matte to the ends of the shot."""

    mask: SoftMask
    other_names: frozenset[ObjectId]  # the objects beside it, which are never removed whole
    track_id: ObjectId
    appearance: ndarray
    is_active = True
    _removed: SoftMask | None = field(default=None, init=False)  # on the frame before

    def get_anchor_mask(self, objects: Objects) -> SoftMask:
        return self.mask

    def apply_to_frame(
        self, objects: Objects, tracked: SoftMask | None, frame: TrackingFrame, flow: Flow
    ) -> Objects:
        is_tracked = tracked is not None and has_foreground(tracked)
        if not is_tracked:  # the input's own components may still continue it
            tracked = None if self._removed is None else _warp_mask(self._removed, flow)
        self._removed = None
        if tracked is None:
            return objects
        track = binarize_mask(tracked)
        for name in list(objects):
            mask = binarize_mask(objects[name])
            removed = np.zeros_like(mask)
            for component in find_connected_components(mask, 1, 1) if (mask & track).any() else ():
                removed |= self._select_removed(component, track, is_tracked)
            is_protected = name in self.other_names and 2 * compute_area(removed) > mask.sum()
            soft = convert_to_soft_mask(removed)
            if removed.any() and not is_protected and _has_appearance(frame, soft, self.appearance):
                self._removed = soft
                objects = remove_region(objects, name, removed)
        return objects

    @staticmethod
    def _select_removed(component: BinaryMask, track: BinaryMask, is_tracked: bool) -> BinaryMask:
        """All of `component`, or the track's part if the two are merged, or none of it."""
        near = dilate_mask(track, EDGE_MARGIN)
        remainder = open_mask(component & ~near, EDGE_MARGIN)
        if compute_area(remainder) < MAX_REMAINDER * compute_area(component):
            return component & (component & track).any()
        is_merged = is_tracked and compute_coverage(track, component) > MIN_SAME_OBJECT_COVERAGE / 2
        return component & near & is_merged


@dataclass
class ChangePart:
    """Adds or removes a part of an object, until the input has it right by itself.

    The corrected object is tracked again. Of its differences from the input, only those at the
    part are applied; the part's region follows them, and the flow.
    """

    name: ObjectId
    region: BinaryMask
    is_added: bool
    appearance: ndarray

    def __post_init__(self) -> None:
        self._anchor_area, self._idle_count = compute_area(self.region), 0

    @property
    def track_id(self) -> ObjectId:
        return self.name

    @property
    def is_active(self) -> bool:
        return self._idle_count < MAX_IDLE_FRAMES

    def get_anchor_mask(self, objects: Objects) -> SoftMask:
        return objects.get(self.name, create_empty_mask(get_size(self.region)))

    def apply_to_frame(
        self, objects: Objects, tracked: SoftMask | None, frame: TrackingFrame, flow: Flow
    ) -> Objects:
        self.region = binarize_mask(_warp_mask(convert_to_soft_mask(self.region), flow))
        self._idle_count += 1
        if tracked is None:
            return objects
        track = binarize_mask(tracked)
        name = self.name if self.name in objects else find_largest_overlap(objects, track)
        name = name or self.name
        change = self._find_change(objects, name, track)
        if not self.is_added:
            change &= _has_appearance(frame, convert_to_soft_mask(change), self.appearance)
        area = compute_area(change)
        if area > MIN_ACTIVE_AREA_RATIO * self._anchor_area:
            self._idle_count = 0
        self.region = change if 2 * area > compute_area(self.region) else self.region | change
        if not area:
            return objects
        window = dilate_mask(change, EDGE_MARGIN)
        if self.is_added:
            return add_to_object(objects, name, tracked * window)
        return subtract_from_objects(objects, ~tracked * window, {name})

    def _find_change(self, objects: Objects, name: ObjectId, track: BinaryMask) -> BinaryMask:
        size = get_size(track)
        current = binarize_mask(objects.get(name, create_empty_mask(size)))
        radius = 1 + round(REGION_GROWTH * compute_area(self.region) ** 0.5)
        near = dilate_mask(self.region, radius)
        difference = track & ~get_binary_matte(objects, size) if self.is_added else current & ~track
        # Two tracks always differ slightly all along the outline.
        change = difference & (self.region | (near & open_mask(difference, 1)))
        for limit in (self.region, False):
            if compute_area(change) > MAX_AREA_RATIO * self._anchor_area:
                change &= limit
        rest = current & ~near
        is_reliable = compute_coverage(rest, track) > MIN_SAME_OBJECT_COVERAGE
        return change & (track.any() and (is_reliable or self.is_added))


def remove_region(objects: Objects, name: ObjectId, region: BinaryMask) -> Objects:
    """Remove `region` from an object, with its soft edge, but none of the rest."""
    rest = binarize_mask(objects[name]) & ~region
    removed = region | (dilate_mask(region, 2 * EDGE_MARGIN) & ~dilate_mask(rest, 1))
    return subtract_from_objects(objects, convert_to_soft_mask(removed), {name})


def _has_appearance(frame: TrackingFrame, mask: SoftMask, appearance: ndarray) -> bool:
    return bool(compute_appearance(frame.proxy, mask) @ appearance > MIN_SIMILARITY)


def _warp_mask(mask: SoftMask, flow: Flow) -> SoftMask:
    return warp_backward(mask, resize_flow(flow, get_size(mask)))

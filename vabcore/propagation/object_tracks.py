"""Tracks one object from keyframe to keyframe with SAM 2's memory."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from vabcore.imaging.masks import (
    binarize_mask,
    compute_area,
    compute_coverage,
    compute_iou,
    convert_to_soft_mask,
    dilate_mask,
    find_connected_components,
    open_mask,
)
from vabcore.propagation.crop_embedding import CropEmbedding, MaskPrediction
from vabcore.propagation.crossings import (
    MAX_OVERLAP,
    can_cross,
    count_steps,
    find_contacts,
    is_pair_separate,
    is_passing,
    mark_independent,
    measure_visibility,
    separate_pair,
)
from vabcore.propagation.expectations import NEIGHBOURHOOD_RADIUS, Expectation, compute_expectation
from vabcore.propagation.keyframes import Keyframe, Role, TrackedObject, embed_regions, warp_mask
from vabcore.propagation.reidentification import compute_appearance
from vabcore.propagation.segmentation import ObjectId, Segmentation
from vabcore.types import BinaryMask, SoftMask
lazy from vabcore.models.sam2_predictor import MemoryEntry

# Weights of a candidate's IoU with motion and with the warped previous mask, beside predicted IoU.
MOTION_WEIGHT, FLOW_WEIGHT = 0.5, 0.5
MAX_AREA_RATIO = 8  # to the largest area so far; a larger prediction is of an occluder
MIN_DUPLICATE_IOU, MIN_REMAINDER_RATIO = 0.6, 0.2
MIN_PARTED_VISIBILITY = 0.85
MIN_DISTRACTOR_RATIO = 0.25  # to a tracked object's area


class ObjectTrack(TrackedObject):
    """Writes its mask into `Keyframe.masks` of each keyframe that it is propagated to."""

    def __init__(
        self,
        role: Role,
        keyframe: Keyframe,
        mask: SoftMask,
        object_id: ObjectId | None = None,
        class_name: str | None = None,
    ) -> None:
        super().__init__(role, object_id, class_name)
        self.set_anchor(keyframe, mask)

    def set_anchor(self, keyframe: Keyframe, mask: SoftMask) -> None:
        """Define the object by `mask`, from now on."""
        binary_mask = binarize_mask(mask)
        self._encode_anchor = cache(partial(keyframe.embed_region(binary_mask).encode_memory, mask))
        self.appearance = compute_appearance(keyframe.frame.proxy, mask)
        self._max_area = self.whole_area = compute_area(binary_mask)
        self.motion_coverage = compute_coverage(binary_mask, keyframe.motion)
        keyframe.clear_mask(self)
        keyframe.masks[self] = mask

    def step(
        self, target: Keyframe, sources: Iterable[Keyframe], expected: Expectation
    ) -> list[MaskPrediction]:
        """Predict the mask on `target` from the memories of `sources`, the nearest first.

        Returns all the candidates, unless the object is absent.
        """
        recent = [source.memories[self]() for source in sources if self in source.memories]
        prediction, *_ = candidates = self._predict_masks(target, expected, recent)
        target.clear_mask(self)
        area = compute_area(prediction.binary_mask)
        is_occluder = self.is_automatic and area > MAX_AREA_RATIO * self._max_area
        if prediction.output.object_score < 0 or not area or is_occluder:
            return []
        target.store_prediction(self, prediction)
        self._max_area = max(self._max_area, area)
        motion_coverage = compute_coverage(prediction.binary_mask, target.motion)
        self.motion_coverage += (motion_coverage - self.motion_coverage) / 4
        return candidates

    def _predict_masks(
        self, keyframe: Keyframe, expected: Expectation, recent: Sequence[MemoryEntry]
    ) -> list[MaskPrediction]:
        """Predict in a crop around the expected position, and retry in a larger one if needed."""
        crop = larger = keyframe.embed_region(expected.region)
        prediction, *_ = candidates = self._predict_in_crop(keyframe, crop, expected.mask, recent)
        if prediction.output.object_score < 0:
            larger = keyframe.embed_region(np.zeros_like(expected.region))
        elif crop.truncates_mask(prediction.binary_mask):
            larger = keyframe.embed_region(prediction.binary_mask | expected.region)
        if larger is crop:
            return candidates
        return self._predict_in_crop(keyframe, larger, expected.mask, recent)

    def _predict_in_crop(
        self,
        keyframe: Keyframe,
        crop: CropEmbedding,
        warped: BinaryMask,
        recent: Sequence[MemoryEntry],
    ) -> list[MaskPrediction]:
        """The best first."""
        predictions = crop.predict_from_memory(self._encode_anchor(), recent)
        union = np.logical_or.reduce([each.binary_mask for each in predictions])
        motion = keyframe.motion & dilate_mask(union, NEIGHBOURHOOD_RADIUS)

        def score_prediction(prediction: MaskPrediction) -> float:
            mask = prediction.binary_mask
            flow_score = FLOW_WEIGHT * compute_iou(mask, warped)
            motion_score = MOTION_WEIGHT * self.motion_coverage * compute_iou(mask, motion)
            return prediction.output.predicted_iou + flow_score + motion_score

        return sorted(predictions, key=score_prediction, reverse=True)


def propagate_tracks(
    tracks: Sequence[ObjectTrack], source: Keyframe, target: Keyframe, stop: Keyframe | None = None
) -> None:
    """Propagate between adjacent keyframes, in either direction, and through any crossing.

    It ends early at the keyframe `stop`, which it leaves as it is.
    """
    direction = 1 if source.number < target.number else -1
    first, last = (source, target)[::direction]
    frames = last.interval
    mark_independent(source, tracks)
    if not last.inner and len(tracks) > 1:
        paths = {source: frames[::direction]}
        warped: dict[TrackedObject, BinaryMask] = {
            each: compute_expectation(each, paths, target).mask for each in tracks
        }
        count = count_steps(source, warped, len(frames) - 1)
        ends = [index * (len(frames) - 1) // count for index in range(count)]
        last.inner = [last.create_keyframe(frames[a : b + 1]) for a, b in pairwise(ends)]
    for start, end in pairwise([first, *last.inner, last][::direction]):
        if end is stop:
            return
        low, high = sorted(each.number - first.number for each in (start, end))
        paths = {start: frames[low : high + 1][::direction]}
        expectations = {each: compute_expectation(each, paths, end) for each in tracks}
        embed_regions({end: [each.region for each in expectations.values()]})
        _step_tracks(end, [start], expectations)


def revise_crossings(keyframes: Sequence[Keyframe]) -> None:
    """Track again, from where two look-alikes have parted back to where one was most hidden.

    Limbs that emerge are ambiguous, and those that disappear are not. `keyframes` are adjacent,
    and in the order in which they were tracked.
    """
    crossing: list[Keyframe] = []
    for source, target in pairwise(keyframes):
        if not max(source, target, key=lambda each: each.number).inner:
            crossing = []
            continue
        crossing = [*(crossing or [source]), target]
        tracks = [
            each
            for each in target.masks
            if isinstance(each, ObjectTrack) and all(each in other.masks for other in crossing)
        ]
        if not tracks or measure_visibility(target, tracks) < MIN_PARTED_VISIBILITY:
            continue
        inner = [each for end in sorted(crossing, key=lambda k: k.number)[1:] for each in end.inner]
        deepest = min([*crossing, *inner], key=lambda each: measure_visibility(each, tracks))
        for start, end in pairwise(reversed(crossing)):
            if (deepest.number - start.number) * (end.number - start.number) > 0:
                propagate_tracks(tracks, start, end, deepest)
        crossing = []


def _step_tracks(
    target: Keyframe, sources: Sequence[Keyframe], expectations: dict[ObjectTrack, Expectation]
) -> None:
    candidates: dict[TrackedObject, list[MaskPrediction]] = {
        track: track.step(target, sources, expected) for track, expected in expectations.items()
    }
    by_object = dict[TrackedObject, Expectation](expectations.items())
    source = sources[0]
    warped = {key: each.mask for key, each in by_object.items() if key in source.masks}
    for pair in find_contacts(source, warped):
        target.contacts.append({*pair})
        if can_cross(pair) and not is_pair_separate(
            target, pair, [by_object[each].mask for each in pair]
        ):
            remembered = [each for tracked in pair for each in candidates[tracked]]
            region = by_object[pair[0]].region | by_object[pair[1]].region
            separate_pair(source, target, pair, region, remembered)
    for first, second in combinations([each for each in expectations if each.is_automatic], 2):
        _resolve_duplicate(target, {each: expectations[each] for each in (first, second)})


def _resolve_duplicate(keyframe: Keyframe, pair: Mapping[ObjectTrack, Expectation]) -> None:
    """If two tracks take the same object, the less expected one is prompted with what is left."""
    masks = {track: binarize_mask(keyframe.masks[track]) for track in pair}
    if compute_iou(*masks.values()) < MIN_DUPLICATE_IOU:
        return
    loser, winner = sorted(pair, key=lambda each: compute_iou(masks[each], pair[each].mask))
    evidence = keyframe.motion if loser.motion_coverage > 0.5 else pair[loser].mask
    remainder = (
        (pair[loser].region | pair[winner].region) & evidence & ~dilate_mask(masks[winner], 2)
    )
    keyframe.clear_mask(loser)
    min_area = MIN_REMAINDER_RATIO * compute_area(masks[winner])
    for component in find_connected_components(remainder, 0, min_area)[:1]:
        keyframe.store_prediction(loser, keyframe.predict_from_mask(component, component))


class Insertion(NamedTuple):
    """A keyframe between two others, and the tracks to propagate to it."""

    left: Keyframe
    keyframe: Keyframe
    right: Keyframe
    tracks: Sequence[ObjectTrack]


def propagate_to_insertions(insertions: Sequence[Insertion]) -> None:
    """They are independent of each other, so their images are encoded in one batch."""
    expectations = {
        keyframe: {
            track: compute_expectation(
                track, {left: keyframe.interval, right: right.interval[::-1]}, keyframe
            )
            for track in tracks
        }
        for left, keyframe, right, tracks in insertions
    }
    embed_regions(
        {key: [each.region for each in group.values()] for key, group in expectations.items()}
    )
    for left, keyframe, right, _ in insertions:
        _step_tracks(keyframe, [left, right], expectations[keyframe])


def find_distractor(
    tracks: Sequence[ObjectTrack], source: Keyframe, path: Sequence[Segmentation]
) -> ObjectTrack | None:
    """A moving object on `source` that is apart from `tracks`, and is about to meet one."""
    previous = binarize_mask(source.merge_masks(lambda each: each in tracks))
    warped = _warp_binary(previous, path)
    extent = dilate_mask(previous | warped, NEIGHBOURHOOD_RADIUS)
    min_area = MIN_DISTRACTOR_RATIO * compute_area(previous) / len(tracks)
    others = open_mask(source.motion & ~dilate_mask(previous, 3), 2)
    for component in find_connected_components(others, 0, min_area) if min_area else ():
        moved = _warp_binary(component, path)
        if (moved & extent).any() and is_passing(
            (previous, component), (warped, moved), len(path) - 1
        ):
            prediction = source.predict_from_mask(component, component)
            mask = prediction.binary_mask
            if (
                compute_coverage(mask, previous) < MAX_OVERLAP
                and compute_iou(mask, component) > 0.5
            ):
                return ObjectTrack(Role.DISTRACTOR, source, prediction.mask)
    return None


def _warp_binary(mask: BinaryMask, path: Sequence[Segmentation]) -> BinaryMask:
    return binarize_mask(warp_mask(convert_to_soft_mask(mask), path))

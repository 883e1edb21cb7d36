"""Keeps two objects apart while one passes the other.

The model's memory merges two objects that touch, or swaps them. So their masks are chosen together,
by their colours. If they look alike, the crossing takes short steps, and the flow decides.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations
from operator import is_not

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.masks import (
    binarize_mask,
    compute_area,
    compute_coverage,
    compute_iou,
    convert_to_soft_mask,
    dilate_mask,
    has_foreground,
    open_mask,
)
from vabcore.imaging.resizing import downscale_to_area
from vabcore.imaging.roi import Roi
from vabcore.models.point_prompts import (
    NEGATIVE,
    PointPrompt,
    create_box_prompt,
    sample_positive_points,
)
from vabcore.motion.flow import compute_flow, compute_flow_magnitude, resize_flow, warp_backward
from vabcore.propagation.crop_embedding import CropEmbedding, MaskPrediction
from vabcore.propagation.expectations import NEIGHBOURHOOD_RADIUS
from vabcore.propagation.keyframes import Keyframe, TrackedObject
from vabcore.propagation.reidentification import compute_likelihood
from vabcore.types import BinaryMask

type Pair = tuple[TrackedObject, TrackedObject]

MIN_CROSSING_SPEED = 0.012  # from each other, for each frame, relative to the larger one's side
CROSSING_STRIDE = 2  # frames
MAX_DISTINCT_SIMILARITY = 0.7  # of two objects' colours, for those to tell them apart
MIN_LIKELIHOOD, MIN_LIKELIHOOD_RATIO = 0.05, 3
MIN_EXPECTED_IOU, MAX_OVERLAP = 0.8, 0.1
MIN_GAP_RATIO = 0.3  # to an object's side; a smaller gap may be an occluder between two parts
MIN_AREA_RATIO = 0.25  # of two objects, for the model to confuse them
MAX_HIDDEN_VISIBILITY = 0.6
SCORE_AREA = 96 * 96  # pixels on which candidates are compared
PREDICTED_IOU_WEIGHT, UNION_WEIGHT, AREA_WEIGHT = 0.5, 1.5, 1.0
VOTE_TEMPERATURE, MATCH_SIGMA = 0.05, 3
MAX_MERGED_COVERAGE = 0.3  # of the object in front, for the prediction behind it to have a vote
FLOW_AREA, MAX_FLOW_ERROR = 360 * 360, 0.8


def find_contacts(source: Keyframe, warped: Mapping[TrackedObject, BinaryMask]) -> list[Pair]:
    """The pairs that touch on `source` or after it, and those of which one is hidden there."""
    extents = {key: mask | binarize_mask(source.masks[key]) for key, mask in warped.items()}
    return [
        (first, second)
        for first, second in combinations(extents, 2)
        if (dilate_mask(extents[first], NEIGHBOURHOOD_RADIUS // 2) & extents[second]).any()
        or ({first, second} in source.contacts and extents[first].any() != extents[second].any())
    ]


def mark_independent(keyframe: Keyframe, objects: Iterable[TrackedObject]) -> None:
    """Note each of `objects` that touches no other on `keyframe`, and its area."""
    for tracked in (each for each in objects if each in keyframe.masks):
        mask = binarize_mask(keyframe.masks[tracked])
        others = binarize_mask(keyframe.merge_masks(partial(is_not, tracked)))
        if mask.any() and not (dilate_mask(mask, 2) & others).any():
            tracked.whole_area = compute_area(mask)
            gap = round(MIN_GAP_RATIO * math.sqrt(tracked.whole_area))
            tracked.is_independent |= not (dilate_mask(mask, gap) & others).any()


def measure_visibility(keyframe: Keyframe, objects: Iterable[TrackedObject]) -> float:
    """The smallest ratio of an object's area to its whole area."""
    masks = {
        each: binarize_mask(keyframe.masks[each]) for each in objects if each in keyframe.masks
    }
    return min((compute_area(masks[each]) / (each.whole_area + 1) for each in masks), default=1)


def is_mostly_hidden(keyframe: Keyframe) -> bool:
    """Whether one object hides much of another that looks like it."""
    pairs = ((first, second) for first, second in keyframe.contacts)
    return any(
        _look_alike(pair) and measure_visibility(keyframe, pair) < MAX_HIDDEN_VISIBILITY
        for pair in pairs
    )


def count_steps(source: Keyframe, warped: Mapping[TrackedObject, BinaryMask], length: int) -> int:
    """How many steps an interval of `length` frames needs."""
    for pair in filter(_look_alike, find_contacts(source, warped)):
        previous = [binarize_mask(source.masks[each]) for each in pair]
        # The visible part of a hidden object moves less than the object does.
        scaled_length = length * min(measure_visibility(source, pair), 1) ** 2
        if can_cross(pair) and is_passing(previous, [warped[each] for each in pair], scaled_length):
            return math.ceil(length / CROSSING_STRIDE)
    return 1


def is_passing(before: Sequence[BinaryMask], after: Sequence[BinaryMask], length: float) -> bool:
    """Whether two masks move relative to each other over `length` frames."""
    first, second = map(_measure_displacement, before, after, strict=True)
    side = math.sqrt(max(*map(compute_area, before), 1))
    return math.hypot(*(first - second)) > MIN_CROSSING_SPEED * side * length


def _measure_displacement(before: BinaryMask, after: BinaryMask) -> ndarray:
    if not (before.any() and after.any()):
        return np.zeros(2)
    return np.subtract(*(np.argwhere(mask).mean(axis=0) for mask in (after, before)))


def is_pair_separate(keyframe: Keyframe, pair: Pair, expected: Sequence[BinaryMask]) -> bool:
    """Whether the two tracks' own predictions can stand. `expected` is by the flow."""
    masks = [binarize_mask(keyframe.masks[each]) for each in pair]
    if max(compute_coverage(*masks), compute_coverage(*masks[::-1])) > MAX_OVERLAP:
        return False
    if _look_alike(pair):
        return min(map(compute_iou, masks, expected, strict=True)) > MIN_EXPECTED_IOU
    by_colour = _split_by_colour(keyframe, pair, masks[0] | masks[1])
    return max(map(compute_coverage, masks, by_colour[::-1], strict=True)) < 2 * MAX_OVERLAP


def can_cross(pair: Pair) -> bool:
    smaller, larger = sorted(each.whole_area for each in pair)
    is_independent = all(each.is_independent or not each.is_automatic for each in pair)
    return is_independent and smaller > MIN_AREA_RATIO * larger


def _look_alike(pair: Pair) -> bool:
    return bool(pair[0].appearance @ pair[1].appearance > MAX_DISTINCT_SIMILARITY)


def _split_by_colour(keyframe: Keyframe, pair: Pair, region: BinaryMask) -> list[BinaryMask]:
    """For each object, the pixels of `region` whose colours are clearly its own."""
    first, second = (
        cv2.blur(compute_likelihood(keyframe.frame.proxy, each.appearance), (5, 5)) for each in pair
    )
    return [
        open_mask(region & (own > MIN_LIKELIHOOD_RATIO * other + MIN_LIKELIHOOD), 1)
        for own, other in ((first, second), (second, first))
    ]


def separate_pair(
    source: Keyframe,
    target: Keyframe,
    pair: Pair,
    region: BinaryMask,
    remembered: Sequence[MaskPrediction],
) -> None:
    """Set the masks of `pair` within `region`, given the predictions from their memories."""
    crop = target.embed_region(region)
    if _look_alike(pair):
        previous = [binarize_mask(source.masks[each]) for each in pair]
        expected = _match_masks(source, target, crop.roi, previous)
    else:
        predicted = binarize_mask(target.merge_masks(lambda each: each in pair))
        expected = _split_by_colour(target, pair, predicted | (target.motion & region))
    first, second = expected
    others = binarize_mask(target.merge_masks(lambda each: each not in pair))
    evidence = ((target.motion & region) | first | second) & ~others
    candidates = list(remembered)
    for own, other in (expected, expected[::-1]):
        candidates += _prompt_object(crop, own, other)
        candidates += _prompt_object(crop, open_mask(evidence & ~other, 2), other)
    if not candidates:
        return

    def flatten_mask(mask: BinaryMask) -> ndarray:
        return downscale_to_area(crop.roi.crop(mask).astype(np.float32), SCORE_AREA).ravel()

    masks = np.array([flatten_mask(each.binary_mask) for each in candidates])
    areas = np.array([compute_area(each.binary_mask) for each in candidates]) + 1
    qualities = np.array([each.output.predicted_iou for each in candidates])
    flat = [flatten_mask(each) for each in expected]
    scores = np.zeros((2, len(masks), len(masks)))
    for index in (0, 1):
        scores[index] = _score_pairs(masks, flat[index], flat[1 - index], flatten_mask(evidence))
        # The object in front keeps its size.
        scores[index] -= AREA_WEIGHT * np.abs(np.log(areas / (pair[index].whole_area + 1)))[:, None]
    scores += PREDICTED_IOU_WEIGHT * (qualities[:, None] + qualities)
    front_index, *indices = map(int, np.unravel_index(scores.argmax(), scores.shape))
    front, back = (candidates[index] for index in indices)
    # No one prediction has every limb right, so the best ones vote with the flow.
    weights = np.exp((scores[front_index].max(axis=1) - scores.max()) / VOTE_TEMPERATURE)
    votes = np.average([crop.roi.crop(each.mask) for each in candidates], 0, weights) / 255 - 0.5
    matches = crop.roi.crop(expected[front_index] * 1.0 - expected[1 - front_index])
    votes += cv2.GaussianBlur(matches, (0, 0), MATCH_SIGMA)
    if compute_coverage(front.binary_mask, back.binary_mask) < MAX_MERGED_COVERAGE:
        votes -= crop.roi.crop(back.mask) / 255 - 0.5
    is_front = crop.roi.uncrop(votes > 0)
    union = cv2.max(front.mask, back.mask)
    is_back = open_mask(binarize_mask(union) & ~is_front, 1)
    is_back = dilate_mask(is_back, 2) & ~(is_front & binarize_mask(union))
    for index, mask in ((front_index, union * ~is_back), (1 - front_index, union * is_back)):
        target.clear_mask(pair[index])
        if has_foreground(mask):
            target.store_mask(pair[index], mask, crop)


def _match_masks(
    source: Keyframe, target: Keyframe, roi: Roi, masks: Sequence[BinaryMask]
) -> list[BinaryMask]:
    """Warp `masks` by a fine flow, leaving out the pixels that `source` does not show."""
    old, new = (
        downscale_to_area(roi.crop(each.frame.grey), FLOW_AREA) for each in (source, target)
    )
    backward, forward = (
        compute_flow(*images, 5, finest_scale=0) for images in ((new, old), (old, new))
    )
    error = compute_flow_magnitude(backward + warp_backward(forward, backward))
    is_matched = cv2.resize(error, roi.size) < MAX_FLOW_ERROR
    flow = resize_flow(backward, roi.size)
    warped = (warp_backward(convert_to_soft_mask(roi.crop(each)), flow) for each in masks)
    return [roi.uncrop(open_mask(binarize_mask(each) & is_matched, 1)) for each in warped]


def _prompt_object(
    crop: CropEmbedding, mask: BinaryMask, other: BinaryMask
) -> list[MaskPrediction]:
    if not mask.any():
        return []
    negatives = sample_positive_points(other, 2).coordinates
    points = sample_positive_points(mask, 3) + PointPrompt(negatives, [NEGATIVE] * len(negatives))
    return crop.predict_masks(create_box_prompt(mask) + points)


def _score_pairs(masks: ndarray, front: ndarray, back: ndarray, union: ndarray) -> ndarray:
    """For each row of `masks` in front of each other: the IoUs with the three expected masks."""

    def measure_visible(weights: ndarray) -> ndarray:
        return np.asarray((1 - masks) @ (masks * weights).T)

    def compute_ious(intersection: ndarray, area: ndarray, expected: ndarray) -> ndarray:
        return np.asarray(intersection / (area + expected.sum() - intersection + 1))

    is_known = np.minimum(front + back, 1)
    covered = (masks @ union)[:, None] + measure_visible(union)
    area = masks.sum(axis=1, keepdims=True) + measure_visible(np.ones_like(union))
    return np.asarray(
        compute_ious(masks @ front, masks @ is_known, front)[:, None]
        + compute_ious(measure_visible(back), measure_visible(is_known), back)
        + UNION_WEIGHT * compute_ious(covered, area, union)
    )

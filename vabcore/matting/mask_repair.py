"""Repairs a mask's gross errors by background subtraction, where nearby frames align well.

A model that runs on keyframes at a low resolution loses fast hands, and fills the gaps between
limbs. Both errors flicker, and both are larger than the matting network corrects.
Lengths are in pixels of `WorkingFrame.coarse_background`, and colour distances in levels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.masks import (
    binarize_mask,
    compute_area,
    compute_interior_distance,
    dilate_mask,
    open_mask,
)
from vabcore.imaging.resizing import downscale_image, get_size
from vabcore.imaging.roi import Roi
from vabcore.kernels import kernel
from vabcore.matting.clean_plate import PlateSource
from vabcore.matting.working_frame import MAX_BACKGROUND_LEVEL, WorkingFrame
from vabcore.types import BinaryMask, FeatureMap, Image, SoftMask

# A larger or more distant moving region is another object, not a part of this one.
MAX_REACH, MAX_AREA_RATIO = 28, 0.1
# A region that reaches beyond the rim could be a passer-by. So it must have the subject's colours,
# and be near where the subject moves, which reveals the background behind the mask.
RIM_WIDTH, MIN_COLOUR_PROBABILITY, MIN_REVEALED_FRACTION = 4, 0.25, 0.1
PART_LEVEL = 200  # in the mask: a doubtful level, which leaves the outline to the network
MIN_PART_DISTANCE, MAX_GAP_DISTANCE = 10, 5  # from the background, above its noise
# Below this fraction of the greatest adjacent distance, a pixel is in a blurred edge's tail.
TAIL_RATIO = 0.4
MIN_GAP_CONTRAST = 12  # around a gap, which a subject of the background's colour lacks
OPENING_WEIGHT = 0.25  # of a gap's outline outside the mask, against 0.4 of a distinct one inside
# A match with the background that is shallower in the mask than this is the mask's overshoot.
MAX_OVERSHOOT, FALSE_BACKGROUND_MARGIN = 4, 8
# The noise is the mean distance of the background in a window, with each pixel's capped.
WINDOW, NOISE_CAP, MAX_NOISE = 33, 16, 6
# A shadow scales the background's colour, up to a constant error and a relative one.
MIN_SHADOW_GAIN, SHADOW_TOLERANCE, SHADOW_TOLERANCE_RATIO = 0.05, 6, 0.1
BIN_COUNTS, BIN_WIDTHS, MIN_FREQUENCY = (8, 32, 32), (32, 8, 8), 1e-4  # of Y, Cr and Cb
_NEAREST, _FARTHEST, _IS_SHADOW = range(3)


class _Subtraction(NamedTuple):
    """How a frame differs from the backgrounds of nearby frames."""

    image: Image
    is_known: BinaryMask
    # To the most similar frame, since the others may hold a part that their masks have lost.
    distance: Image
    spread: Image  # of the distances
    is_shadow: BinaryMask
    noise: FeatureMap


class RepairedMask(NamedTuple):
    mask: SoftMask
    # Nonzero around foreground that nearby frames show as background, such as a still object that
    # is selected on this frame only. A clean plate would contain it.
    false_background: SoftMask | None = None


def repair_mask(frame: WorkingFrame, sources: Sequence[PlateSource]) -> RepairedMask:
    if not sources:
        return RepairedMask(frame.mask)
    size = get_size(frame.coarse_background)
    foreground = binarize_mask(downscale_image(frame.mask, size))
    roi = Roi.from_mask(foreground, MAX_REACH, size)
    if roi is None:
        return RepairedMask(frame.mask)
    foreground = np.ascontiguousarray(roi.crop(foreground))
    subtraction = _subtract_backgrounds(frame, sources, roi, foreground)

    def convert_to_mask(region: BinaryMask, level: int) -> SoftMask:
        return cv2.resize(roi.uncrop(region * np.uint8(level)), frame.size)

    mask, matches = frame.mask, _find_matches(subtraction)
    if not frame.is_corrected:  # else the user may have chosen just such a part or gap
        gaps = _find_gaps(subtraction, foreground, matches)
        mask = cv2.min(mask, ~convert_to_mask(gaps, 255))
        parts = _find_lost_parts(subtraction, foreground)
        parts |= dilate_mask(parts, 1) & foreground  # so that no seam remains
        mask = cv2.max(mask, convert_to_mask(parts, PART_LEVEL))
        foreground &= ~gaps
    region = _find_false_background(matches, foreground)
    return RepairedMask(mask, convert_to_mask(region, 255) if region.any() else None)


def _subtract_backgrounds(
    frame: WorkingFrame, sources: Sequence[PlateSource], roi: Roi, foreground: BinaryMask
) -> _Subtraction:
    image = np.ascontiguousarray(roi.crop(frame.coarse_background))
    planes = np.zeros((3, *foreground.shape), np.uint8)
    planes[_NEAREST] = 255
    for source in sources:
        other = roi.warp_backward(source.frame.coarse_background, source.mesh, cv2.BORDER_CONSTANT)
        _compare_background(image.reshape(-1), other.reshape(-1), planes.reshape(3, -1))
    nearest, farthest, is_shadow = planes
    is_known = nearest <= farthest
    is_sample = is_known & ~dilate_mask(foreground, 2)
    total, count = map(_average_locally, (np.minimum(nearest, NOISE_CAP) * is_sample, is_sample))
    overall = (cv2.sumElems(total)[0] + NOISE_CAP) / (cv2.sumElems(count)[0] + 1)
    noise = (total + 0.02 * overall) / (count + 0.02)  # deep in the subject there is no sample
    is_shadow = cv2.blur(is_shadow * np.uint8(9), (3, 3)) > 5
    return _Subtraction(
        image, is_known, nearest * is_known, cv2.subtract(farthest, nearest), is_shadow, noise
    )


def _find_lost_parts(subtraction: _Subtraction, foreground: BinaryMask) -> BinaryMask:
    """Small regions that differ from the background and adjoin the foreground."""
    image, is_known, distance, spread, is_shadow, noise = subtraction
    is_changed = distance - 1.5 * noise > MIN_PART_DISTANCE + spread // 2
    # Dark hair passes for a shadow, so the pixels next to the mask are exempt.
    is_changed &= ~foreground & (~is_shadow | dilate_mask(foreground, 1))
    count, labels = cv2.connectedComponents(is_changed.view(np.uint8))
    labels = labels[is_changed]
    reach = cv2.distanceTransform((~foreground).view(np.uint8), cv2.DIST_L2, 3)[is_changed]
    areas = np.bincount(labels, minlength=count)

    def compute_means(values: ndarray) -> ndarray:
        return np.bincount(labels, values, count) / areas.clip(1)

    is_part = (
        (compute_means(reach < 2.5) > 0)
        & (compute_means(reach >= MAX_REACH - 1) == 0)
        & (areas < MAX_AREA_RATIO * compute_area(foreground))
        & (compute_means(noise[is_changed] < MAX_NOISE) > 0.5)
    )
    is_rim = compute_means(reach > RIM_WIDTH) == 0
    if (is_part & ~is_rim).any():
        probability = _compute_colour_probability(image, foreground, is_changed)
        revealed, covered = (
            compute_means(_average_locally(each)[is_changed])
            for each in (foreground & is_known, foreground)
        )
        is_moving = revealed > MIN_REVEALED_FRACTION * covered
        is_part &= is_rim | is_moving & (compute_means(probability) > MIN_COLOUR_PROBABILITY)
    peaks = cv2.dilate(distance, None)
    is_tail = (distance[is_changed] < TAIL_RATIO * peaks[is_changed]) & (reach < RIM_WIDTH)
    is_changed[is_changed] = is_part[labels] & ~is_tail
    return is_changed


def _compute_colour_probability(
    image: Image, foreground: BinaryMask, region: BinaryMask
) -> FeatureMap:
    """For each pixel of `region`, that its colour is the foreground's and not the background's."""
    colours = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    bins = np.ravel_multi_index((colours[region] // BIN_WIDTHS).T, BIN_COUNTS)
    frequencies = []
    for side in (~dilate_mask(~foreground, 1), ~(foreground | region)):
        counts = cv2.calcHist([colours], (0, 1, 2), side.view(np.uint8), BIN_COUNTS, (0, 256) * 3)
        frequencies.append(counts.take(bins) / max(counts.sum(), 1) + MIN_FREQUENCY)
    return frequencies[0] / (sum(frequencies) + 4 * MIN_FREQUENCY)


def _average_locally(values: Image | BinaryMask) -> FeatureMap:
    return cv2.boxFilter(values.view(np.uint8), cv2.CV_32F, (WINDOW, WINDOW))


def _find_matches(subtraction: _Subtraction) -> BinaryMask:
    _, is_known, distance, _, _, noise = subtraction
    is_same = is_known & (distance < MAX_GAP_DISTANCE + 0.8 * noise) & (noise < MAX_NOISE)
    return open_mask(is_same, 1)


def _find_false_background(matches: BinaryMask, foreground: BinaryMask) -> BinaryMask:
    """Around the `matches` that are deep in `foreground`, or on a thin part's centre line."""
    depth = compute_interior_distance(foreground)
    is_deep = (depth > MAX_OVERSHOOT) | (depth >= cv2.dilate(depth, None, iterations=2))
    return dilate_mask(matches & foreground & is_deep, FALSE_BACKGROUND_MARGIN)


def _find_gaps(
    subtraction: _Subtraction, foreground: BinaryMask, matches: BinaryMask
) -> BinaryMask:
    """The `matches` in `foreground` that distinct colours of the foreground border."""
    is_known, distance, gaps = subtraction.is_known, subtraction.distance, matches & foreground
    count, labels = cv2.connectedComponents(dilate_mask(gaps, 2).view(np.uint8))
    is_outline = (labels > 0) & is_known & ~dilate_mask(gaps, 1)
    is_distinct = distance[is_outline] > MIN_GAP_CONTRAST
    weights = np.where(foreground[is_outline], is_distinct - 0.6, -OPENING_WEIGHT)
    votes = np.bincount(labels[is_outline], weights, count)
    gaps[gaps] = votes[labels[gaps]] > 0
    return gaps


@kernel(fastmath=True)
def _compare_background(image: ndarray, other: ndarray, planes: ndarray) -> None:
    """Update `planes` where `other` is opaque. Both images are flattened RGBA."""
    for index in range(planes.shape[1]):
        if other[4 * index + 3] <= 255 - MAX_BACKGROUND_LEVEL:
            continue
        square = product = other_square = np.float32(0)
        for channel in range(3):
            level = np.float32(image[4 * index + channel])
            background = np.float32(other[4 * index + channel])
            square += level * level
            product += level * background
            other_square += background * background
        distance = np.uint8(min(np.sqrt(square - 2 * product + other_square) + 0.5, 255))
        planes[_NEAREST, index] = min(planes[_NEAREST, index], distance)
        planes[_FARTHEST, index] = max(planes[_FARTHEST, index], distance)
        if (
            distance >= MIN_PART_DISTANCE
            and MIN_SHADOW_GAIN * other_square < product < other_square
        ):
            residual = np.sqrt(abs(square - product * product / other_square))
            if residual < SHADOW_TOLERANCE + SHADOW_TOLERANCE_RATIO * np.sqrt(square):
                planes[_IS_SHADOW, index] = 1

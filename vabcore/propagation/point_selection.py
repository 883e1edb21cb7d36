"""Finds the object, or the part of one, that a point selects, without a model."""

from collections.abc import Sequence

import cv2
import numpy as np

from vabcore.imaging.geodesic import compute_geodesic_distance
from vabcore.imaging.histograms import (
    compare_histograms,
    compute_colour_bins,
    compute_histogram,
    smooth_histogram,
)
from vabcore.imaging.masks import compute_area, compute_interior_distance, dilate_mask
from vabcore.prompts import Point
from vabcore.propagation.selection import (
    CLICK_RADIUS,
    rasterize_disc,
    run_grabcut,
    select_component,
)
from vabcore.types import BinaryMask, FeatureMap, Image, Labels

STEP_COST = 0.5  # of a pixel on a geodesic path, in colour levels
MIN_COLOUR_SIMILARITY = 0.4  # of two regions that are taken to be one surface
MAX_BYSTANDER_FRACTION = 0.5  # of the mask's area
# Depth is the distance to the outside of the mask, and a core is the area around a peak of it.
# The levels are fractions of the largest depth.
CORE_LEVELS = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
MAX_NECK_LEVEL = 0.6  # cores that separate only at a higher level must differ in colour
MAX_CORE_SIMILARITY = 0.7
MAX_PROTRUSION_DEPTH = 1.5  # relative to the point's depth
MAX_PROTRUSION_DISTANCE = 150  # geodesic, from the point
CANDIDATE_RADII = (0.03, 0.06, 0.12, 0.22, 0.4, 0.64)  # fractions of the image's shorter side
MIN_GRABCUT_RADIUS = 0.1
# A missing part is expected to cover at most this multiple of its point's squared distance from
# the matte. A larger candidate needs a stronger boundary, by this power of the excess.
MAX_AREA_RATIO, EXCESS_AREA_EXPONENT = 10, 0.4


def select_within_mask(
    image: Image, mask: BinaryMask, point: Point, fixed: Sequence[Point]
) -> BinaryMask:
    """The component at `point`, one of several objects in it, or a protrusion from it."""
    component, bins = select_component(mask, point), compute_colour_bins(image)
    depth = compute_interior_distance(component)
    point_depth = depth[point.y, point.x]
    seeds = rasterize_disc(
        point, max(point_depth / 3, min(point_depth - 1.5, CLICK_RADIUS)), mask.shape
    )
    distance = compute_geodesic_distance(image, seeds, component, STEP_COST)
    is_bystander = compute_area(component) < MAX_BYSTANDER_FRACTION * compute_area(mask)
    surroundings = rasterize_disc(point, 2 * point_depth + 2, mask.shape) & ~mask
    is_leak = (
        not is_bystander and _compare_colours(bins, seeds, surroundings) > MIN_COLOUR_SIMILARITY
    )
    others = np.zeros_like(mask)
    if is_leak or not _is_on_core_surface(bins, depth, point, seeds):
        others = depth > MAX_PROTRUSION_DEPTH * point_depth + 1
        others |= component & (distance > MAX_PROTRUSION_DISTANCE)
    elif not is_bystander:
        own, others = _split_cores(bins, depth, point)
        if not fixed:
            distance = compute_geodesic_distance(image, seeds | own, component, STEP_COST)
    others |= _rasterize_points(fixed, point, mask.shape) & component
    return distance < compute_geodesic_distance(image, others, component, STEP_COST)


def select_outside_mask(
    image: Image, matte: BinaryMask, point: Point, fixed: Sequence[Point]
) -> BinaryMask:
    """Of regions of several sizes around a `point` outside `matte`, the most distinct."""
    domain = ~(matte | _rasterize_points(fixed, point, matte.shape))
    seeds = rasterize_disc(point, 1, matte.shape) & domain
    distance = compute_geodesic_distance(image, seeds, domain, STEP_COST)
    contrast = np.sqrt(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, None).max(axis=2), dtype=float)
    gap = min(cv2.distanceTransform((~matte).view(np.uint8), cv2.DIST_L2, 3)[point.y, point.x], 1e4)
    best_score, best = 0.0, seeds
    for fraction in CANDIDATE_RADII:
        radius = fraction * min(matte.shape)
        outside = ~rasterize_disc(point, radius, matte.shape)
        candidates = [
            distance < compute_geodesic_distance(image, outside & domain, domain, STEP_COST)
        ]
        if fraction > MIN_GRABCUT_RADIUS:
            labels = np.where(outside, cv2.GC_BGD, cv2.GC_PR_BGD).astype(np.uint8)
            labels[rasterize_disc(point, radius / 1.6, matte.shape)] = cv2.GC_PR_FGD
            labels[rasterize_disc(point, CLICK_RADIUS, matte.shape)] = cv2.GC_FGD
            candidates.append(select_component(run_grabcut(image, labels) & domain, point))
        for mask in candidates:
            boundary = mask & dilate_mask(domain & ~mask, 1)
            excess = max(compute_area(mask) / (MAX_AREA_RATIO * (gap + 2) ** 2), 1)
            # A boundary at the radius is not the object's. A hole in the matte has no boundary.
            strengths = np.where(dilate_mask(outside, 1), 0, contrast)[boundary]
            score = (
                strengths.mean() if strengths.size else contrast.max()
            ) / excess**EXCESS_AREA_EXPONENT
            if score > best_score:
                best_score, best = score, mask
    return best


def _is_on_core_surface(bins: Labels, depth: FeatureMap, point: Point, seeds: BinaryMask) -> bool:
    """Whether `point` is in a core, or in the rim of one and of its colours."""
    min_depth = CORE_LEVELS[0] * depth.max()
    nearby = (depth >= min_depth) & rasterize_disc(point, 1.2 * min_depth, depth.shape)
    return (
        bool(nearby[point.y, point.x])
        or _compare_colours(bins, seeds, nearby) > MIN_COLOUR_SIMILARITY
    )


def _split_cores(bins: Labels, depth: FeatureMap, point: Point) -> tuple[BinaryMask, BinaryMask]:
    """The core that is nearest to `point`, and those of other objects."""
    own = others = np.zeros(depth.shape, bool)
    for level in CORE_LEVELS:
        count, labels = cv2.connectedComponents((depth > level * depth.max()).view(np.uint8))
        cores = [labels == label for label in range(1, count)]
        cores = [core for core in cores if not (core & others).any()]
        cores.sort(key=lambda core: np.hypot(*(np.argwhere(core) - (point.y, point.x)).T).min())
        # Only the peaks, since the rest of a core may be covered by its neighbour.
        cores = [dilate_mask(core & (depth > depth[core].max() - 1), 2) for core in cores]
        for core in cores[1:]:
            if (
                level <= MAX_NECK_LEVEL
                or _compare_colours(bins, cores[0], core) < MAX_CORE_SIMILARITY
            ):
                own, others = cores[0], others | core
    return own, others


def _compare_colours(bins: Labels, first: BinaryMask, second: BinaryMask) -> float:
    if not (first.any() and second.any()):
        return 0.0
    histograms = (smooth_histogram(compute_histogram(bins[each])) for each in (first, second))
    return compare_histograms(*histograms)


def _rasterize_points(
    points: Sequence[Point], excluded: Point, shape: tuple[int, ...]
) -> BinaryMask:
    mask = np.zeros(shape, bool)
    for point in points:
        gap = np.hypot(point.x - excluded.x, point.y - excluded.y)
        mask |= rasterize_disc(point, min(CLICK_RADIUS, gap / 2), shape)
    return mask

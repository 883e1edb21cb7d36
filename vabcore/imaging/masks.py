"""Measures and morphology of binary and soft masks."""

from collections.abc import Callable, Iterable
from functools import reduce

import cv2
import numpy as np

from vabcore.types import MASK_THRESHOLD, BinaryMask, FeatureMap, Size, SoftMask


def binarize_mask(mask: SoftMask) -> BinaryMask:
    return mask > MASK_THRESHOLD


def convert_to_soft_mask(mask: BinaryMask) -> SoftMask:
    return mask.view(np.uint8) * np.uint8(255)


def has_foreground(mask: SoftMask) -> bool:
    return bool(mask.max() > MASK_THRESHOLD)


def compute_area(mask: BinaryMask) -> int:
    return int(np.count_nonzero(mask))


def compute_iou(first: BinaryMask, second: BinaryMask) -> float:
    return compute_area(first & second) / max(compute_area(first | second), 1)


def compute_coverage(mask: BinaryMask, cover: BinaryMask) -> float:
    """The fraction of `mask` that lies inside `cover`."""
    return compute_area(mask & cover) / max(compute_area(mask), 1)


def merge_masks(masks: Iterable[SoftMask], size: Size) -> SoftMask:
    """The saturating sum, which leaves no seam between two objects that touch."""
    return reduce(cv2.add, masks, np.zeros(size[::-1], np.uint8))


def dilate_mask(mask: BinaryMask, iterations: int) -> BinaryMask:
    return cv2.dilate(mask.view(np.uint8), None, iterations=iterations).view(bool)


def open_mask(mask: BinaryMask, iterations: int) -> BinaryMask:
    opened = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, None, iterations=iterations)
    return opened.view(bool)


def compute_interior_distance(mask: BinaryMask) -> FeatureMap:
    """Each pixel's distance to the background, which includes everything outside the image."""
    return cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]


def find_connected_components(mask: BinaryMask, max_gap: int, min_area: float) -> list[BinaryMask]:
    """The components, largest first. Those that `max_gap` dilations connect count as one."""
    count, labels = cv2.connectedComponents(dilate_mask(mask, max_gap).view(np.uint8))
    areas = np.bincount(labels[mask], minlength=count)
    order = np.argsort(-areas, kind="stable")
    return [mask & (labels == label) for label in order if areas[label] >= max(min_area, 1)]


def remove_small_components(
    mask: SoftMask, get_min_area: Callable[[int], float], margin: int = 0
) -> SoftMask:
    """Zero the components smaller than `get_min_area(largest_area)`, and `margin` pixels around."""
    foreground = binarize_mask(mask)
    labels = cv2.connectedComponents(foreground.view(np.uint8))[1]
    areas = np.bincount(labels[foreground], minlength=1)
    is_small = areas < get_min_area(int(areas.max()))
    is_small[0] = False
    return np.where(dilate_mask(is_small.take(labels), margin), 0, mask) if is_small.any() else mask

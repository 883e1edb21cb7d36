"""Bounding boxes in fractions of the image, as arrays whose last axis is left, top, right, bottom.

The functions of two boxes broadcast over the other axes.
"""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.resizing import get_size
from vabcore.types import BinaryMask, Size

type Boxes = ndarray

WHOLE_IMAGE = np.array([0.0, 0.0, 1.0, 1.0])
_EPSILON = 1e-9


def compute_box_area(boxes: Boxes) -> ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def compute_box_centre(boxes: Boxes) -> ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def compute_box_coverage(boxes: Boxes, cover: Boxes) -> ndarray:
    """The fraction of each of `boxes` that lies inside `cover`."""
    return _compute_intersection_area(boxes, cover) / (compute_box_area(boxes) + _EPSILON)


def compute_box_iou(first: Boxes, second: Boxes) -> ndarray:
    intersection = _compute_intersection_area(first, second)
    union = compute_box_area(first) + compute_box_area(second) - intersection
    return intersection / (union + _EPSILON)


def pad_boxes(boxes: Boxes, ratio: float) -> Boxes:
    """Add `ratio` of the width and of the height on each side."""
    padding = ratio * (boxes[..., 2:] - boxes[..., :2])
    return boxes + np.concatenate([-padding, padding], axis=-1)


def compute_bounding_box(mask: BinaryMask) -> Boxes:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.array([x, y, x + width, y + height]) / np.tile(get_size(mask), 2)


def rasterize_boxes(boxes: Boxes, size: Size) -> BinaryMask:
    """Every pixel that any of the boxes touches."""
    mask = np.zeros(size[::-1], bool)
    for box in boxes.reshape(-1, 4).clip(0, 1) * np.tile(size, 2):
        (left, top), (right, bottom) = box[:2].astype(int), np.ceil(box[2:]).astype(int)
        mask[top:bottom, left:right] = True
    return mask


def _compute_intersection_area(first: Boxes, second: Boxes) -> ndarray:
    start, end = np.maximum(first, second)[..., :2], np.minimum(first, second)[..., 2:]
    return (end - start).clip(0).prod(axis=-1)

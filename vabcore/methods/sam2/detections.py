"""Boxes around objects on single frames, from the detector and from motion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vabcore.imaging.boxes import (
    Boxes,
    compute_bounding_box,
    compute_box_coverage,
    compute_box_iou,
    rasterize_boxes,
)
from vabcore.imaging.masks import compute_area, compute_coverage, find_connected_components
from vabcore.imaging.resizing import get_size
from vabcore.methods.sam2.categories import Category, get_category
from vabcore.types import BinaryMask

MIN_CONFIDENCE = 0.5
MAX_DUPLICATE_IOU = 0.7  # between two boxes of one category
MAX_NESTED_COVERAGE, MIN_NESTED_CONFIDENCE = 0.8, 0.95
MAX_DOUBTFUL_CONFIDENCE, MIN_BOXED_MOTION = 0.9, 0.7
MAX_DETECTIONS = 40
MIN_MOTION_FRACTION = 0.08  # of a frame's motion, for a component to be a detection
# Of a component of motion. On the frame's edge it is more often water, a road or foliage.
MOTION_CONFIDENCE, EDGE_MOTION_CONFIDENCE = 0.8, 0.5
EDGE_MARGIN = 0.01  # of the frame


@dataclass(frozen=True, eq=False)
class Detection:
    number: int  # of its frame
    box: Boxes
    confidence: float  # that it is an object of any class
    class_name: str | None = None

    @property
    def category(self) -> Category:
        return get_category(self.class_name)


def select_detections(
    number: int, boxes: Boxes, probabilities: np.ndarray, class_names: Sequence[str]
) -> list[Detection]:
    """The detector's confident outputs, after non-maximum suppression."""
    confidences = probabilities.sum(axis=1)
    selected: list[Detection] = []
    for index in np.argsort(-confidences, kind="stable")[:MAX_DETECTIONS]:
        class_name = class_names[probabilities[index].argmax()]
        new = Detection(number, boxes[index].clip(0, 1), float(confidences[index]), class_name)
        if new.confidence > MIN_CONFIDENCE and not any(_is_duplicate(new, old) for old in selected):
            selected.append(new)
    return selected


def _is_duplicate(new: Detection, old: Detection) -> bool:
    """The detector also gives less confident boxes around a part of an object, or around two."""
    if new.category is not old.category:
        return False
    nesting = max(compute_box_coverage(new.box, old.box), compute_box_coverage(old.box, new.box))
    is_nested = nesting > MAX_NESTED_COVERAGE and new.confidence < MIN_NESTED_CONFIDENCE
    return bool(is_nested or compute_box_iou(new.box, old.box) > MAX_DUPLICATE_IOU)


def extend_to_motion(detection: Detection, motion: BinaryMask) -> Detection:
    """A doubtful box often cuts off an unfamiliar object's limbs, which its motion shows."""
    if detection.confidence > MAX_DOUBTFUL_CONFIDENCE:
        return detection
    inside = rasterize_boxes(detection.box, get_size(motion))
    for component in find_connected_components(motion, 1, compute_area(inside) / 4):
        if compute_coverage(component, inside) > MIN_BOXED_MOTION:
            return replace(detection, box=compute_bounding_box(inside | component))
    return detection


def detect_motion(number: int, motion: BinaryMask, explained: BinaryMask) -> list[Detection]:
    """The large components of `motion` that lie outside `explained`."""
    min_area = MIN_MOTION_FRACTION * compute_area(motion)
    boxes = map(compute_bounding_box, find_connected_components(motion & ~explained, 1, min_area))
    return [
        Detection(
            number, box, EDGE_MOTION_CONFIDENCE if count_edge_contacts(box) else MOTION_CONFIDENCE
        )
        for box in boxes
    ]


def count_edge_contacts(box: Boxes) -> int:
    return int(np.sum(np.abs(box - 0.5) > 0.5 - EDGE_MARGIN))

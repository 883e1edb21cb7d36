"""Finds the object in a box, without a model: from motion, GrabCut and the colours outside it."""

import cv2
import numpy as np

from vabcore.imaging.dtypes import convert_to_float
from vabcore.imaging.logits import compute_logits, convert_logits_to_mask
from vabcore.imaging.masks import (
    binarize_mask,
    compute_coverage,
    compute_iou,
    convert_to_soft_mask,
    has_foreground,
    remove_small_components,
)
from vabcore.imaging.resizing import get_size
from vabcore.prompts import Box
from vabcore.propagation.selection import rasterize_box, run_grabcut
from vabcore.propagation.tracking_crop import TrackingCrop
from vabcore.propagation.tracking_features import CropImage, Features, compute_colour_tables
from vabcore.types import BinaryMask, FeatureMap, Image, SoftMask

# Fitted by logistic regression. A "trusted" feature counts as far as the motion fills the box.
WEIGHTS = {
    "motion": 0.9,
    "trusted_motion": 1.07,
    "trusted_motion_colour": 1.7,
    "trusted_box_colour": -1.32,
    "regional_box_colour": 4.02,
    "grabcut": 1.33,
    "radius": -2.2,
    "bias": -0.35,
}
SMOOTHING_STRENGTH = 5
# A mask that the other features confirm has the more accurate outline: its IoU, and added weight.
CONFIRMATIONS = {"grabcut": (0.93, 4), "motion": (0.88, 8)}
FULL_AREA_FILL = 0.15  # of the box; it is low because ropes and sticks widen a box
MIN_COMPONENT_RATIO = 0.03  # to the largest component's area


def select_by_box(image: Image, motion: SoftMask, box: Box) -> SoftMask:
    """`motion` has the size of `image`. The result always has foreground."""
    corners = np.array([[box.x, box.y], [box.x + box.width, box.y + box.height]])
    crop, box_mask = TrackingCrop(corners, get_size(image)), rasterize_box(box, image.shape)
    inside = binarize_mask(crop.resample(convert_to_soft_mask(box_mask)))
    if inside.all():
        inside[[0, -1]] = inside[:, [0, -1]] = False
    if inside.any():
        cropped = CropImage(crop, image)
        features = _compute_features(
            cropped, inside, crop.resample(_remove_passing(motion, box_mask))
        )
        logits = cropped.smoother.smooth(compute_logits(features, WEIGHTS), SMOOTHING_STRENGTH)
        selected = (logits > 0) & inside
        for name, (min_iou, weight) in CONFIRMATIONS.items():
            if compute_iou(selected, features[name] > 0) > min_iou:
                logits += weight * features[name]
        # The logits are doubled, because a tracker takes a soft mask for an uncertain one.
        mask = (
            crop.roi.uncrop(convert_logits_to_mask(cv2.resize(2 * logits, crop.roi.size)))
            * box_mask
        )
        if has_foreground(mask):
            return remove_small_components(mask, lambda area: MIN_COMPONENT_RATIO * area, 1)
    return convert_to_soft_mask(box_mask)


def _remove_passing(motion: SoftMask, inside: BinaryMask) -> SoftMask:
    """A component that lies mostly outside the box, and fills little of it, is another object."""
    count, labels = cv2.connectedComponents(binarize_mask(motion).view(np.uint8))
    areas = np.bincount(labels[inside], minlength=count)
    is_passing = (areas < 0.25 * np.bincount(labels.ravel())) & (areas < 0.3 * areas.sum())
    is_passing[0] = False
    return motion * ~is_passing[labels]


def _compute_features(image: CropImage, inside: BinaryMask, motion: SoftMask) -> Features:
    moving = binarize_mask(motion) & inside
    labels = np.where(inside, cv2.GC_PR_FGD, cv2.GC_BGD).astype(np.uint8)
    labels[cv2.erode(moving.view(np.uint8), None, iterations=3) > 0] = cv2.GC_FGD
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    side_fill = np.divide(cv2.boundingRect(moving.view(np.uint8))[2:], (width, height)).max()
    trust = np.float32(side_fill**2 * min(compute_coverage(inside, moving) / FULL_AREA_FILL, 1))
    outside_counts = image.count_colours(inside.astype(np.float32))[1]

    def compare_with_outside(region: BinaryMask) -> FeatureMap:
        counts = image.count_colours(region.astype(np.float32))[0]
        return np.subtract(*compute_colour_tables(np.array([counts, outside_counts]))).take(
            image.bins
        )

    rows, columns = np.indices(inside.shape, np.float32)
    box_colour, motion_label = compare_with_outside(inside), convert_to_float(motion) - 0.5
    return {
        "motion": motion_label,
        "trusted_motion": trust * motion_label,
        "trusted_motion_colour": trust * compare_with_outside(moving),
        "trusted_box_colour": trust * box_colour,
        "regional_box_colour": image.smoother.smooth(box_colour, 300),
        "grabcut": run_grabcut(image.pixels, labels) - np.float32(0.5),
        "radius": np.hypot((columns - x) / width - 0.5, (rows - y) / height - 0.5),
    }

"""The standard metrics of segmentation and matting."""

import math
from collections.abc import Mapping, Sequence
from itertools import starmap
from statistics import fmean

import cv2
import numpy as np
from numpy import ndarray

from vabcore.types import Alpha, BinaryMask

BOUNDARY_TOLERANCE = 0.008  # of the diagonal (Perazzi et al., 2016)


def compute_region_j(mask: BinaryMask, truth: BinaryMask) -> float:
    union = np.count_nonzero(mask | truth)
    return np.count_nonzero(mask & truth) / union if union else 1.0


def _find_boundary(mask: BinaryMask) -> ndarray:
    """Pixels that differ from a neighbour to the right, below, or both."""
    block = np.ones((2, 2), np.uint8)
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_GRADIENT, block, anchor=(0, 0))


def compute_boundary_f(mask: BinaryMask, truth: BinaryMask) -> float:
    predicted, expected = _find_boundary(mask), _find_boundary(truth)
    if not predicted.any() or not expected.any():
        return float(predicted.any() == expected.any())
    radius = math.ceil(BOUNDARY_TOLERANCE * math.hypot(*mask.shape))
    rows, columns = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disc = (rows**2 + columns**2 <= radius**2).astype(np.uint8)
    precision = np.count_nonzero(predicted & cv2.dilate(expected, disc)) / np.count_nonzero(
        predicted
    )
    recall = np.count_nonzero(expected & cv2.dilate(predicted, disc)) / np.count_nonzero(expected)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def score_clip(masks: Sequence[BinaryMask], truths: Mapping[int, BinaryMask]) -> dict[str, float]:
    """Mean J and F over the frames that have truth. If all have, the ends are left out (DAVIS)."""
    numbers = list(truths) if len(truths) < len(masks) else list(truths)[1:-1]
    pairs = [(masks[number], truths[number]) for number in numbers]
    metrics = {"J": compute_region_j, "F": compute_boundary_f}
    return {name: fmean(starmap(metric, pairs)) for name, metric in metrics.items()}


def count_wrong_pixels(mask: BinaryMask, truth: BinaryMask) -> int:
    """SegTrack's error (Poullot and Satoh's equation 11) on one frame."""
    return int(np.count_nonzero(mask != truth))


def sum_alpha_errors(mattes: Sequence[Alpha], truths: Sequence[Alpha]) -> ndarray:
    """The absolute error of uint8 `mattes`, then that of the truth thresholded at one half."""
    pairs = list(zip(mattes, truths, strict=True))
    error = sum(cv2.norm(matte, truth, cv2.NORM_L1) for matte, truth in pairs)
    return np.array([error, sum(int(np.minimum(truth, 255 - truth).sum()) for truth in truths)])


def compute_dtssd(mattes: Sequence[Alpha], truths: Sequence[Alpha]) -> float:
    """The RMS of the matte's change from frame to frame less the truth's, in 8-bit levels."""
    changes = np.diff(np.subtract(mattes, truths, dtype=np.float32), axis=0)
    return math.sqrt(np.square(changes).mean(dtype=np.float64))

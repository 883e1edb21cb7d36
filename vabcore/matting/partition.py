"""Splits a full-size alpha among objects, given each one's mask at the proxy's size."""

import math
from collections.abc import Collection, Iterator, Mapping

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.masks import binarize_mask, merge_masks
from vabcore.imaging.resizing import get_size
from vabcore.propagation.segmentation import ObjectId
from vabcore.types import Alpha, SoftMask

SMOOTHING_SIGMA = 1.0  # proxy pixels; removes the steps of the proxy's grid from a boundary
ANTIALIASING_WIDTH = 1.5  # full-size pixels
RAMP_PER_SIGMA = math.sqrt(2 * math.pi)  # the width of a Gaussian edge, at its steepest slope


def partition_alpha(
    alpha: Alpha, masks: Mapping[ObjectId, SoftMask], feather: float = 0, harden: float = 0
) -> dict[ObjectId, Alpha]:
    """Return alphas that sum to `alpha` exactly. A pixel outside every mask goes to the nearest.

    An object whose mask has no foreground is omitted, unless all are: then the strongest is kept.
    """
    peaks = {key: int(mask.max()) for key, mask in masks.items()}
    foreground = binarize_mask(merge_masks(masks.values(), get_size(next(iter(masks.values())))))
    object_ids = [key for key, mask in masks.items() if mask[foreground].any()]
    if len(object_ids) < 2:
        return {object_ids[0] if object_ids else max(peaks, key=peaks.__getitem__): alpha}

    scale = alpha.shape[1] / foreground.shape[1]
    sigma = math.hypot(SMOOTHING_SIGMA, feather / 2 / scale)
    ramp_width = math.hypot(ANTIALIASING_WIDTH * (1 - harden), RAMP_PER_SIGMA * feather / 2)
    gain = RAMP_PER_SIGMA * sigma * scale / max(ramp_width, 1e-3) / 2
    ownership = _compute_ownership([masks[key] for key in object_ids], foreground, sigma)

    # Away from the boundaries between objects, one owner takes the whole of a proxy pixel.
    owners = ownership.argmax(axis=0).astype(np.uint16)
    is_boundary = cv2.morphologyEx(owners, cv2.MORPH_GRADIENT, None) > 0
    is_boundary |= _sharpen_ownership(ownership, gain).max(axis=0) < 1
    owners, is_boundary = (
        cv2.resize(grid, get_size(alpha), interpolation=cv2.INTER_NEAREST_EXACT)
        for grid in (owners, cv2.dilate(is_boundary.view(np.uint8), None))
    )
    rows, columns = np.divmod(np.flatnonzero(is_boundary & (alpha != 0)), alpha.shape[1])
    weights = _sharpen_ownership(_sample_bilinear(ownership, rows, columns, alpha.shape), gain)
    shares = {}
    for index, boundary_share in enumerate(divide_alpha(alpha[rows, columns], weights)):
        share = cv2.copyTo(alpha, (owners == index).view(np.uint8), np.zeros_like(alpha))
        share[rows, columns] = boundary_share
        shares[object_ids[index]] = share
    return shares


def divide_alpha(alpha: Alpha, weights: Collection[ndarray]) -> Iterator[Alpha]:
    """Yield a part in proportion to each of `weights`.

    The cumulative sums are rounded to `alpha`'s own precision, so that the parts sum to it exactly
    in any order, even as floats.
    """
    step = np.spacing(alpha).astype(np.float64) if alpha.dtype == np.float32 else 1.0
    total_weight = sum(weights, np.zeros(alpha.shape))
    total_weight[total_weight == 0] = 1
    cumulative_weight, previous = np.zeros(alpha.shape), np.zeros_like(alpha)
    for weight in weights:
        cumulative_weight += weight
        step_count = np.rint(alpha / step * (cumulative_weight / total_weight))
        cumulative = (step_count * step).astype(alpha.dtype)
        yield cumulative - previous
        previous = cumulative


def _compute_ownership(masks: list[SoftMask], foreground: ndarray, sigma: float) -> ndarray:
    """Each object's smoothed fraction of the nearest foreground pixel, as N x H x W."""
    labels = cv2.distanceTransformWithLabels(
        (~foreground).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    fractions = np.array([mask[foreground] for mask in masks], np.float32)
    fractions /= fractions.sum(axis=0)
    # The labels count the foreground pixels in row-major order, from 1.
    return np.array([cv2.GaussianBlur(each.take(labels - 1), (0, 0), sigma) for each in fractions])


def _sharpen_ownership(ownership: ndarray, gain: float) -> ndarray:
    """Weights that sum to 1 along axis 0, from each object's lead over its strongest rival."""
    first, second = ownership[0], np.zeros_like(ownership[0])
    for each in ownership[1:]:
        first, second = np.maximum(first, each), np.maximum(second, np.minimum(first, each))
    lead = ownership - np.where(ownership == first, second, first)
    weights = np.clip(0.5 + lead * gain, 0, 1) * (ownership > 0)
    normalised: ndarray = weights / weights.sum(axis=0)
    return normalised


def _sample_bilinear(
    grids: ndarray, rows: ndarray, columns: ndarray, shape: tuple[int, ...]
) -> ndarray:
    """Sample N x H x W `grids` at pixels of an image of `shape`. `cv2.remap` rounds positions."""
    _, height, width = grids.shape
    y = np.clip((rows + 0.5) * (height / shape[0]) - 0.5, 0, height - 1)
    x = np.clip((columns + 0.5) * (width / shape[1]) - 0.5, 0, width - 1)
    top, left = y.astype(np.intp), x.astype(np.intp)
    bottom, right = np.minimum(top + 1, height - 1), np.minimum(left + 1, width - 1)
    upper, lower = (
        grids[:, row, left] + (grids[:, row, right] - grids[:, row, left]) * (x - left)
        for row in (top, bottom)
    )
    sampled: ndarray = upper + (lower - upper) * (y - top)
    return sampled

"""The camera model: the quadratic flow field that fits most of the image, and exposure gain."""

from functools import lru_cache

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.filters import apply_box_filter, approximate_median
from vabcore.types import BinaryMask, Flow, Image

SAMPLE_SPACING = 6
# Affine iterations come first: a quadratic could fit a large subject before it is rejected.
TERM_COUNTS = (3, 3, 6, 6)
RIDGE = 1e-4 * np.eye(6)
FLOW_NOISE = 0.03  # pixels
MAX_TEXTURELESS_RANGE = 2  # levels
MIN_TEXTURED_FRACTION = 0.15  # of the samples, by weight
MAX_LETTERBOX_LEVEL = 24


@lru_cache(maxsize=8)
def _build_design_matrix(height: int, width: int) -> tuple[ndarray, ndarray, ndarray]:
    """The quadratic terms at every pixel, the sampled pixels' indices, and their prior weights."""
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].reshape(2, -1)
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=1).astype(np.float32)
    start = min(SAMPLE_SPACING // 2, height - 1, width - 1)
    indices = np.arange(x.size).reshape(height, width)
    sampled = indices[start::SAMPLE_SPACING, start::SAMPLE_SPACING].ravel()
    # Subjects are framed near the centre, so the border is more likely to be background.
    return terms, sampled, 0.15 + np.maximum(abs(x), abs(y))[sampled] ** 4


def find_textureless_pixels(grey: Image) -> BinaryMask:
    """The pixels at which the image does not constrain the flow."""
    levels = cv2.morphologyEx(cv2.blur(grey, (3, 3)), cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8))
    return levels <= MAX_TEXTURELESS_RANGE


def fit_camera_flow(flow: Flow, textureless: BinaryMask) -> Flow:
    """Fit a quadratic field by iteratively reweighted least squares (Geman-McClure weights)."""
    terms, sampled, priors = _build_design_matrix(*flow.shape[:2])
    observed, design = flow.reshape(-1, 2)[sampled], terms[sampled].astype(np.float64)
    is_valid = ~textureless.ravel()[sampled]
    # Against a blank wall or sky only the subject has a flow, so the camera is assumed static.
    if priors[is_valid].sum() < MIN_TEXTURED_FRACTION * priors.sum():
        return np.zeros_like(flow)
    observed, design, priors = observed[is_valid], design[is_valid], priors[is_valid]
    outer = observed[priors >= priors.mean() - 1e-9]
    residuals = observed - (approximate_median(outer[:, 0]), approximate_median(outer[:, 1]))
    for term_count in TERM_COUNTS:
        squares = residuals[:, 0] ** 2 + residuals[:, 1] ** 2
        variance = max(1.44 * approximate_median(squares), FLOW_NOISE**2)
        basis = design[:, :term_count]
        weighted = basis.T * (priors / (1 + squares / variance) ** 2)
        ridge = RIDGE[:term_count, :term_count]
        coefficients = np.linalg.solve(weighted @ basis + ridge, weighted @ observed)
        residuals = observed - basis @ coefficients
    return (terms @ coefficients.astype(np.float32)).reshape(flow.shape)


def measure_letterbox(grey: Image) -> tuple[int, int, int, int]:
    """The widths of black bars at the top, bottom, left and right.

    They would otherwise be fitted as a static background.
    """
    is_lit = (grey > MAX_LETTERBOX_LEVEL).view(np.uint8)
    x, y, width, height = cv2.boundingRect(is_lit)
    if min(width, height) < 8 or width * height < grey.size / 4:
        return 0, 0, 0, 0
    content = is_lit[y : y + height, x : x + width]
    bars = (y, grey.shape[0] - y - height, x, grey.shape[1] - x - width)
    edges = (content[1], content[-2], content[:, 1], content[:, -2])
    # A bar ends in a straight edge, unlike a dark scene. Its blurred last line is included.
    top, bottom, left, right = (
        bar + 1 if bar and edge.mean() > 0.5 else 0 for bar, edge in zip(bars, edges, strict=True)
    )
    return top, bottom, left, right


def estimate_gain(image: Image, aligned: Image) -> float:
    """The factor that makes `aligned` as bright as `image`."""
    numerator, denominator = (
        apply_box_filter(each[::3, ::3, 1] + np.float32(1), 3) for each in (image, aligned)
    )
    return approximate_median(numerator / denominator)


def apply_gain(image: Image, gain: float) -> Image:
    return image if abs(gain - 1) < 0.01 else cv2.convertScaleAbs(image, alpha=gain)

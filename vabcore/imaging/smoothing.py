"""Edge-aware smoothing with the fast global smoother (Min et al., 2014).

OpenCV's implementation rebuilds a large lookup table on every call, which at these image sizes
costs several times as much as the smoothing.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.filters import compute_colour_distance
from vabcore.kernels import kernel
from vabcore.types import FeatureMap, Image

# Two passes over rows and columns. The second is weaker, and removes the first one's streaks.
PASS_STRENGTHS = (0.4, 0.1)


@lru_cache(maxsize=8)
def _build_affinity_table(colour_sigma: float) -> ndarray:
    return np.exp(np.arange(256, dtype=np.float32) / -colour_sigma) + np.float32(1e-6)


class EdgeAwareSmoother:
    """Smooths any number of maps, guided by one uint8 colour image.

    A step of `colour_sigma` levels in the guide reduces the affinity of two pixels by 1/e.
    """

    def __init__(self, guide: Image, colour_sigma: float) -> None:
        padded = cv2.copyMakeBorder(guide, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
        table = _build_affinity_table(colour_sigma)
        self._vertical = cv2.LUT(compute_colour_distance(guide, padded[1:, :-1]), table)
        horizontal_distance = compute_colour_distance(guide, padded[:-1, 1:])
        self._horizontal = cv2.LUT(cv2.transpose(horizontal_distance), table)

    def smooth(self, values: FeatureMap, strength: float) -> FeatureMap:
        """`strength` is about the square of the smoothing radius."""
        values = np.ascontiguousarray(values, np.float32)
        for pass_strength in PASS_STRENGTHS:
            for affinities in (self._horizontal, self._vertical):
                result, scratch = np.empty_like(affinities), np.empty_like(affinities)
                weight = np.float32(strength * pass_strength)
                _transpose_and_solve(values, affinities, weight, result, scratch)
                values = result
        return values


@kernel(fastmath=True)
def _transpose_and_solve(
    source: ndarray, affinities: ndarray, strength: np.float32, result: ndarray, factors: ndarray
) -> None:
    """Transpose `source`, and solve every column's tridiagonal system with Thomas's algorithm."""
    height, width = result.shape
    one = np.float32(1)
    for y in range(height):
        row, affinity, factor = result[y], affinities[y], factors[y]
        for x in range(width):
            row[x] = source[x, y] + np.float32(1e-12)  # avoids denormal numbers, which are slow
        below = strength * np.float32(y < height - 1)
        if y == 0:
            for x in range(width):
                scale = one / (one + below * affinity[x])
                factor[x] = below * affinity[x] * scale
                row[x] *= scale
            continue
        row_above, affinity_above, factor_above = result[y - 1], affinities[y - 1], factors[y - 1]
        for x in range(width):
            above = strength * affinity_above[x]
            scale = one / (one + below * affinity[x] + above * (one - factor_above[x]))
            factor[x] = below * affinity[x] * scale
            row[x] = (row[x] + above * row_above[x]) * scale
    for y in range(height - 2, -1, -1):
        row, factor, row_below = result[y], factors[y], result[y + 1]
        for x in range(width):
            row[x] += factor[x] * row_below[x]

"""Removes the steps that subsampled chroma leaves in alpha, with a 3x3 guided filter on luma."""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.kernels import kernel
from vabcore.types import Alpha, Image

LUMA_VARIANCE_FLOOR = 10  # in squared levels
ALPHA_VARIANCE_FLOOR = 1e-4


def deblock_alpha(image: Image, alpha: Alpha) -> None:
    """Filter fractional `alpha` in place, as far as luma explains its variance."""
    _filter_alpha(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), alpha.copy(), alpha)


@kernel(fastmath=True)
def _filter_alpha(luma: ndarray, source: ndarray, alpha: ndarray) -> None:
    height, width = luma.shape
    zero, one = np.float32(0), np.float32(1)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            value = source[y, x]
            if value * (one - value) <= 0:
                continue
            # Relative to the centre's values.
            mean_luma = mean_alpha = luma_variance = alpha_variance = covariance = zero
            for j in range(3):
                for i in range(3):
                    row, column = np.uint32(y + j - 1), np.uint32(x + i - 1)
                    weight = np.float32((1 + j % 2) * (1 + i % 2) / 16)
                    level = np.float32(luma[row, column]) - np.float32(luma[y, x])
                    opacity = source[row, column] - value
                    mean_luma += weight * level
                    mean_alpha += weight * opacity
                    luma_variance += weight * level * level
                    alpha_variance += weight * opacity * opacity
                    covariance += weight * level * opacity
            covariance -= mean_luma * mean_alpha
            slope = covariance / (luma_variance - mean_luma**2 + LUMA_VARIANCE_FLOOR)
            explained = slope * covariance / (alpha_variance - mean_alpha**2 + ALPHA_VARIANCE_FLOOR)
            alpha[y, x] = min(max(value + (mean_alpha - slope * mean_luma) * explained, 0), 1)

"""Clears the colour of transparent pixels, so that a cut-out does not contain what was removed."""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.kernels import kernel
from vabcore.types import Alpha, Image

# Scaling and chroma subsampling of straight alpha mix in the colour of pixels this far away.
PADDING_RADIUS = 3


def clear_transparent_pixels(rgba: Image, alpha: Alpha) -> None:
    """Zero `rgba` in place where its `alpha` is 0, but pad edges with the adjacent colour."""
    visible = (alpha > 0).view(np.uint8)
    _zero_pixels(rgba.reshape(-1), visible.reshape(-1))
    padding = cv2.findNonZero(cv2.dilate(visible, None, iterations=PADDING_RADIUS) - visible)
    if padding is not None:
        _pad_edges(rgba, padding.reshape(-1, 2))


@kernel
def _zero_pixels(samples: ndarray, visible: ndarray) -> None:
    for index in range(len(visible)):
        for channel in range(4):
            samples[4 * index + channel] = samples[4 * index + channel] if visible[index] else 0


@kernel
def _pad_edges(rgba: ndarray, points: ndarray) -> None:
    """Give each point the alpha-weighted mean colour of its neighbourhood."""
    height, width, _ = rgba.shape
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        red = green = blue = total = 0.0
        for j in range(max(y - PADDING_RADIUS, 0), min(y + PADDING_RADIUS + 1, height)):
            for i in range(max(x - PADDING_RADIUS, 0), min(x + PADDING_RADIUS + 1, width)):
                weight = np.float64(rgba[j, i, 3])
                if weight > 0:
                    red += weight * rgba[j, i, 0]
                    green += weight * rgba[j, i, 1]
                    blue += weight * rgba[j, i, 2]
                    total += weight
        rgba[y, x, 0], rgba[y, x, 1], rgba[y, x, 2] = red / total, green / total, blue / total

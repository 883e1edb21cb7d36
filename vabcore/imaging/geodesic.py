"""The geodesic distance transform, by raster scans (Toivanen, 1996)."""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.kernels import kernel
from vabcore.types import BinaryMask, FeatureMap, Image

SCAN_COUNT = 6  # alternately forward and backward; each pair follows one more turn of a path
NOISE_LEVEL = 1.5  # a colour step of this many levels costs nothing


def compute_geodesic_distance(
    image: Image, seeds: BinaryMask, domain: BinaryMask, step_cost: float
) -> FeatureMap:
    """The cheapest path from `seeds` within `domain`: its colour steps, and `step_cost` a pixel."""
    distance = np.where(seeds, 0, np.inf).astype(np.float32)
    smoothed = cv2.GaussianBlur(image.astype(np.float32), (3, 3), 0.7)
    for index in range(SCAN_COUNT):
        _scan(smoothed, np.ascontiguousarray(domain), distance, step_cost, (-1) ** index)
    return distance


@kernel
def _scan(image: ndarray, domain: ndarray, distance: ndarray, step_cost: float, sign: int) -> None:
    height, width = distance.shape
    for row in range(height):
        for column in range(width):
            y, x = (row, column) if sign > 0 else (height - 1 - row, width - 1 - column)
            if not domain[y, x]:
                continue
            for u, v in ((-1, 0), (-1, -1), (0, -1), (1, -1)):
                i, j = x + sign * u, y + sign * v
                if 0 <= i < width and 0 <= j < height and distance[j, i] < distance[y, x]:
                    difference = NOISE_LEVEL
                    for channel in range(3):
                        difference = max(
                            difference, abs(image[y, x, channel] - image[j, i, channel])
                        )
                    cost = difference - NOISE_LEVEL + step_cost * np.sqrt(u * u + v * v)
                    distance[y, x] = min(distance[y, x], distance[j, i] + cost)

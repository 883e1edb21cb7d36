"""The user's adjustments to a solved matte."""

import math

import cv2
import numpy as np
from numpy import ndarray

from vabcore.settings import Settings
from vabcore.types import Alpha

GROW_STRIDE = 4  # a large disc is far faster as several small ones


def compute_adjustment_radius(settings: Settings) -> int:
    """How many pixels beyond the matte the adjustments can affect."""
    return math.ceil(max(settings.grow, 0) + 2 * settings.feather)


def adjust_alpha(alpha: Alpha, settings: Settings) -> Alpha:
    """Harden, grow and feather float alpha, in that order."""
    if settings.harden:
        alpha = np.clip((alpha - 0.5) / max(1 - settings.harden, 1e-9) + 0.5, 0, 1)
    if settings.grow:
        alpha = _grow_alpha(alpha, settings.grow)
    if settings.feather:
        blurred = cv2.GaussianBlur(alpha, (0, 0), settings.feather / 2)
        alpha = blurred.round(5)  # so that opaque pixels stay exactly opaque
    return alpha


def _grow_alpha(alpha: Alpha, distance: float) -> Alpha:
    operation = cv2.dilate if distance > 0 else cv2.erode
    stride_count, remainder = divmod(abs(distance), GROW_STRIDE)
    if stride_count:
        alpha = operation(alpha, _create_disc_kernel(GROW_STRIDE), iterations=int(stride_count))
    lower, upper = (
        operation(alpha, _create_disc_kernel(math.floor(remainder))),
        operation(alpha, _create_disc_kernel(math.ceil(remainder))),
    )
    return lower + (upper - lower) * (remainder % 1)


def _create_disc_kernel(radius: int) -> ndarray:
    rows, columns = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (np.hypot(rows, columns) <= radius + 0.3).astype(np.uint8)

"""Conversion between sample types, and to display-referred 8-bit values."""

from typing import Any

import cv2
import numpy as np

from vabcore.types import Image

WHITE_LEVELS: dict[np.dtype[Any], float] = {
    np.dtype(np.uint8): 255.0,
    np.dtype(np.uint16): 65535.0,
    np.dtype(np.float32): 1.0,
}
DISPLAY_GAMMA = 2.2


def convert_to_float(values: Image) -> Image:
    """Convert to float32, with white at 1."""
    return np.multiply(values, 1 / WHITE_LEVELS[values.dtype], dtype=np.float32)


def convert_from_float(values: Image, dtype: np.dtype) -> Image:
    if dtype == np.float32:
        return values
    return (np.clip(values, 0, 1) * WHITE_LEVELS[dtype] + 0.5).astype(dtype)


def convert_to_display(pixels: Image, linear: bool = False) -> Image:
    """Convert to display-referred uint8. `linear` floats go through the display gamma."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.float32:
        pixels = np.fmin(np.fmax(pixels, 0), 1)  # unlike `clip`, these also replace NaN
        if linear:
            pixels = cv2.pow(pixels, 1 / DISPLAY_GAMMA)
    return cv2.convertScaleAbs(pixels, alpha=255 / WHITE_LEVELS[pixels.dtype])

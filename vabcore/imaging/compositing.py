"""Conversion between straight and premultiplied alpha."""

import cv2
import numpy as np

from vabcore.imaging.dtypes import WHITE_LEVELS, convert_from_float, convert_to_float
from vabcore.types import Image


def premultiply_alpha(rgba: Image) -> Image:
    """Return a copy of `rgba` with its colour multiplied by its alpha."""
    alpha = cv2.extractChannel(rgba, 3)
    product = cv2.multiply(rgba, cv2.merge([alpha] * 4), scale=1 / WHITE_LEVELS[rgba.dtype])
    cv2.insertChannel(alpha, product, 3)
    if rgba.dtype != np.float32:
        return product
    # Transparent pixels are zeroed explicitly, because infinity times 0 is NaN.
    return cv2.copyTo(product, (alpha > 0).view(np.uint8), np.zeros_like(product))


def unpremultiply_alpha(rgba: Image) -> Image:
    """The inverse of `premultiply_alpha`. Pixels with an alpha of 0 keep their colour."""
    values = convert_to_float(rgba)
    colour, alpha = values[..., :3], values[..., 3:]
    np.divide(colour, alpha, out=colour, where=alpha > 0)
    return convert_from_float(values, rgba.dtype)

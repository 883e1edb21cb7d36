"""Image sizes, and downscaling to a given area."""

import math

import cv2

from vabcore.types import Image, Size


def get_size(image: Image) -> Size:
    return image.shape[1], image.shape[0]


def fit_size_to_area(size: Size, max_area: int) -> Size:
    """The size with the same aspect ratio and about `max_area` pixels. It never enlarges."""
    width, height = size
    scale = min(math.sqrt(max_area / (width * height)), 1.0)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def downscale_image(image: Image, size: Size) -> Image:
    """Resize by repeated halving, which avoids aliasing at several times `INTER_AREA`'s speed."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if get_size(image) == size else cv2.resize(image, size)


def downscale_to_area(image: Image, max_area: int) -> Image:
    return downscale_image(image, fit_size_to_area(get_size(image), max_area))

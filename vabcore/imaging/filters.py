"""Small linear filters and local statistics."""

import cv2
import numpy as np

from vabcore.types import FeatureMap, Image


def apply_box_filter(values: FeatureMap, kernel_size: int) -> FeatureMap:
    return cv2.blur(values, (kernel_size, kernel_size))


def apply_tent_filter(values: FeatureMap, kernel_size: int) -> FeatureMap:
    """Two box filters in succession, as a cheap approximation of a Gaussian."""
    return apply_box_filter(apply_box_filter(values, kernel_size), kernel_size)


def compute_local_contrast(image: Image) -> FeatureMap:
    """The range of grey levels in each 3x3 neighbourhood."""
    return cv2.morphologyEx(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, None)


def compute_colour_distance(first: Image, second: Image) -> FeatureMap:
    """The Chebyshev distance over the first three channels of two uint8 images."""
    red, green, blue, *_ = cv2.split(cv2.absdiff(first, second))
    return cv2.max(cv2.max(red, green), blue)


def approximate_median(values: FeatureMap) -> float:
    """The upper middle value, at a fraction of `np.median`'s overhead."""
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])

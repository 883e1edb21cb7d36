"""Random scalars, fields and warps, from which the training samples are built."""

import math

import cv2
import numpy as np
from numpy import ndarray
from numpy.random import Generator

SIZE = 160  # the side of a sample, in pixels


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def sample_direction(rng: Generator) -> ndarray:
    angle = rng.uniform(0, 2 * math.pi)
    return np.array([math.cos(angle), math.sin(angle)])


def generate_noise(rng: Generator, wavelength: float, size: int = SIZE) -> ndarray:
    """A smooth field of about unit variance. `wavelength` is in a sample's pixels."""
    side = int(SIZE / wavelength) + 2
    knots = rng.standard_normal((side, side), np.float32)
    return cv2.resize(knots, (size, size), interpolation=cv2.INTER_CUBIC)


def warp_randomly(rng: Generator, image: ndarray, wavelength: float, amplitude: float) -> ndarray:
    size = len(image)
    rows, columns = np.ogrid[:size, :size]
    map_x, map_y = (
        generate_noise(rng, wavelength, size) * (amplitude * size / SIZE) + axis.astype(np.float32)
        for axis in (columns, rows)
    )
    return cv2.remap(image, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def shift_image(image: ndarray, offset: ndarray) -> ndarray:
    matrix = np.column_stack([np.eye(2), offset])
    return cv2.warpAffine(image, matrix, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE)


def blur_image(image: ndarray, sigma: float) -> ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)

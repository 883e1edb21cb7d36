"""Degrades true alpha into a soft mask with the errors that the segmenters make."""

import cv2
import numpy as np
from numpy import ndarray
from numpy.random import Generator

from tools.matting.randomness import (
    SIZE,
    blur_image,
    generate_noise,
    sample_log_uniform,
    warp_randomly,
)


def generate_mask(rng: Generator, alpha: ndarray, image: ndarray) -> ndarray:
    """From a perfect hard cut to a coarse motion mask, as floats from 0 to 1."""
    if rng.random() < 0.25:
        mask = (alpha > 0.5).astype(np.float32)
    elif rng.random() < 0.1:  # as from a soft mask hint
        mask = warp_randomly(rng, blur_image(alpha, rng.uniform(0.4, 1.5)), 10, rng.uniform(0, 1))
        mask = ((mask - 0.5) * rng.uniform(1, 1.6) + 0.5).clip(0, 1)
    else:
        mask = _simulate_segmenter(rng, alpha, image)
    side = round(SIZE / sample_log_uniform(rng, 1, 3)) if rng.random() < 0.7 else SIZE
    filter_flag = cv2.INTER_AREA if rng.random() < 0.5 else cv2.INTER_LINEAR
    return cv2.resize(cv2.resize(mask, (side, side), interpolation=filter_flag), (SIZE, SIZE))


def _simulate_segmenter(rng: Generator, alpha: ndarray, image: ndarray) -> ndarray:
    error = sample_log_uniform(rng, 0.4, 4)  # the typical displacement, in pixels
    level = rng.uniform(0.2, 0.7)
    mask = ((blur_image(alpha, rng.uniform(0.5, 2)) - level) * 8 + 0.5).clip(0, 1)
    for operation, probability in ((cv2.MORPH_CLOSE, 0.3), (cv2.MORPH_OPEN, 0.12)):
        if rng.random() < probability:  # filled gaps, and lost thin parts
            side = int(sample_log_uniform(rng, 3, 13)) | 1
            disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
            mask = cv2.morphologyEx(mask, operation, disc)
    mask = warp_randomly(rng, mask, sample_log_uniform(rng, 10, 60), error * 0.7)
    if rng.random() < 0.35:  # a part that the flow has carried to the wrong position
        region = (generate_noise(rng, 30) * 3 - 2).clip(0, 1)
        mask += (warp_randomly(rng, mask, 30, rng.uniform(3, 10)) - mask) * region
    if rng.random() < 0.2:  # a lost extremity, or background that clings to the outline
        region = (generate_noise(rng, sample_log_uniform(rng, 12, 40)) * 3 - 3).clip(0, 1)
        kernel = np.ones((int(rng.integers(2, 8)) * 2 + 1,) * 2, np.uint8)
        changed = (cv2.erode if rng.random() < 0.5 else cv2.dilate)(mask, kernel)
        mask += (changed - mask) * region * rng.uniform(0.45, 1)
    sigma = rng.uniform(0.6, 1.5) + error * rng.uniform(0, 1)
    mask = blur_image(mask, sigma)
    if rng.random() < 0.35:
        mask = _apply_guided_filter(image[..., 1], mask, int(rng.integers(2, 7)) * 2 + 1)
    bias = rng.normal(0, 0.08) + generate_noise(rng, sample_log_uniform(rng, 4, 30)) * 0.04
    gain = sigma * sample_log_uniform(rng, 3, 14) + 4
    gain_field = gain * np.exp(generate_noise(rng, 25) * rng.uniform(0, 0.5))
    mask = 0.5 + 0.5 * np.tanh((mask - 0.5 + bias.clip(-0.25, 0.25)) * gain_field / 2)
    if rng.random() < 0.15:  # the seam between two objects
        distance = np.abs(generate_noise(rng, 90)) * sample_log_uniform(rng, 12, 70)
        depth = (generate_noise(rng, 50) + 0.7).clip(0, 1)
        mask *= 1 - depth * (1.5 - distance).clip(0, 1)
    if rng.random() < 0.2:  # doubt in the interior
        mask *= 1 - (generate_noise(rng, sample_log_uniform(rng, 5, 30)) * 0.15).clip(0, 1)
    return mask


def _apply_guided_filter(guide: ndarray, mask: ndarray, window: int) -> ndarray:
    """Snaps the mask to the nearest edges of `guide`, whether or not they are the subject's."""
    mean_guide, mean_mask, product, square = (
        cv2.blur(each, (window, window)) for each in (guide, mask, guide * mask, guide * guide)
    )
    slope = (product - mean_guide * mean_mask) / (square - mean_guide**2 + 1e-3)
    offset = mean_mask - slope * mean_guide
    return cv2.blur(slope, (window, window)) * guide + cv2.blur(offset, (window, window))

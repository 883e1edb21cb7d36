"""Random colour textures, as float RGB from 0 to 1: photographs, geometric clutter and patterns."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy import ndarray
from numpy.random import Generator

from tools.matting.randomness import (
    SIZE,
    blur_image,
    generate_noise,
    sample_direction,
    sample_log_uniform,
    warp_randomly,
)


def sample_colour(rng: Generator) -> ndarray:
    """Mostly dark and unsaturated, as real surfaces are."""
    colour = rng.random(3)
    if rng.random() < 0.4:
        colour = np.sort(colour)[::-1]  # skin, hair, wood and soil are warm
    colour += (colour.mean() - colour) * rng.uniform(-0.4, 1)
    return np.clip(colour * rng.uniform(0.1, 1.5), 0, 1).astype(np.float32)


def generate_texture(rng: Generator, photographs: Sequence[ndarray]) -> ndarray:
    kind = rng.random()
    if kind < 0.65:
        texture = _crop_photograph(rng, photographs[int(rng.integers(len(photographs)))])
    else:
        texture = _draw_clutter(rng) if kind < 0.92 else _draw_stripes(rng)
    if rng.random() < 0.25:
        grain = generate_noise(rng, sample_log_uniform(rng, 1, 6))
        texture = texture * (1 + grain * sample_log_uniform(rng, 0.02, 0.3))[..., None]
    return texture.clip(0, 1)


def overlay_lattice(rng: Generator, texture: ndarray) -> ndarray:
    """Families of parallel lines, as of windows, blinds and fences, which resemble strands."""
    rows, columns = np.indices((SIZE, SIZE), np.float32)
    axis = sample_direction(rng) if rng.random() < 0.4 else np.array([1, rng.normal(0, 0.05)])
    for _ in range(rng.integers(1, 4)):
        x, y = (axis if rng.random() < 0.6 else axis[::-1] * (1, -1)).tolist()
        period = sample_log_uniform(rng, 3, 40)
        distance = np.abs((columns * x + rows * y) % period - period / 2)
        coverage = (0.5 + period * sample_log_uniform(rng, 0.04, 0.25) - distance).clip(0, 1)
        coverage *= (generate_noise(rng, 50) * 3 + rng.uniform(0, 5)).clip(0, rng.uniform(0.5, 1))
        texture = texture + (sample_colour(rng) - texture) * coverage[..., None]
    return blur_image(texture, rng.uniform(0.3, 0.9))


def generate_surface(rng: Generator, photographs: Sequence[ndarray], colour: ndarray) -> ndarray:
    """A shaded texture whose mean is about `colour`."""
    texture = generate_texture(rng, photographs)
    contrast = sample_log_uniform(rng, 0.05, 1.2) if rng.random() < 0.93 else 0
    saturation = rng.random() ** 2
    matrix = contrast * (saturation * np.eye(3) + (1 - saturation) * (colour[:, None] + 0.1) / 1.5)
    offset = colour - matrix @ cv2.mean(texture)[:3]
    surface = cv2.transform(texture, np.column_stack([matrix, offset]))
    shading = generate_noise(rng, sample_log_uniform(rng, 10, 100)) * (0.3 * rng.random() ** 2)
    return (surface * np.exp(shading)[..., None]).clip(0, 1)


def _crop_photograph(rng: Generator, photograph: ndarray) -> ndarray:
    height, width, _ = photograph.shape
    side = int(sample_log_uniform(rng, 0.7 * SIZE, min(height, width)))
    top, left = rng.integers(height - side + 1), rng.integers(width - side + 1)
    crop = photograph[top : top + side, left : left + side]
    crop = cv2.resize(cv2.resize(crop, (2 * SIZE, 2 * SIZE)), (SIZE, SIZE))
    order = rng.permutation(3) if rng.random() < 0.4 else np.arange(3)
    matrix = np.diag(rng.uniform(0.8, 1.2, 3) * sample_log_uniform(rng, 0.6, 1.8) / 255)[order]
    return cv2.transform(crop.astype(np.float32), matrix)


def _draw_clutter(rng: Generator) -> ndarray:
    """Overlapping bars, discs and lines, which stand in for buildings and rooms."""
    canvas = np.zeros((2 * SIZE, 2 * SIZE, 3), np.uint8)
    palette = [sample_colour(rng) for _ in range(rng.integers(2, 7))]
    canvas[:] = palette[0] * 255
    axis = sample_direction(rng) if rng.random() < 0.5 else np.array([1, rng.normal(0, 0.05)])
    for _ in range(int(sample_log_uniform(rng, 2, 50))):
        colour = (palette[rng.integers(len(palette))] * rng.uniform(180, 300)).tolist()
        direction = (axis, axis[::-1] * (1, -1), sample_direction(rng))[rng.integers(3)]
        centre, extent = rng.uniform(0, 2 * SIZE, 2), direction * sample_log_uniform(rng, 3, 900)
        start, end = ((centre + sign * extent).astype(int).tolist() for sign in (-1, 1))
        cv2.line(canvas, start, end, colour, int(sample_log_uniform(rng, 1, 90)))
    return blur_image(cv2.resize(canvas, (SIZE, SIZE)).astype(np.float32) / 255, 0.5)


def _draw_stripes(rng: Generator) -> ndarray:
    texture = np.tile(sample_colour(rng), (SIZE, SIZE, 1))
    rows, columns = np.indices((SIZE, SIZE), np.float32)
    for _ in range(rng.integers(1, 3)):
        x, y = (sample_direction(rng) * sample_log_uniform(rng, 0.1, 1.5)).tolist()
        wave = np.sin(columns * x + rows * y) - rng.uniform(0, 0.9)
        texture += (sample_colour(rng) - texture) * (wave * 3).clip(0, 1)[..., None]
    return warp_randomly(rng, texture, 40, rng.uniform(0, 4))

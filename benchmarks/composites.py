"""Drawn subjects with soft edges and exact alpha."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy import ndarray

SUPERSAMPLING = 3
DISC_FRAMES = 24
# The speed, the motion blur and the edge's width of each test disc.
DISCS = {"motion blur": (24, 12, 1), "soft edge": (8, 1, 10)}


def _compute_contour(size: tuple[int, int], angles: ndarray, phase: float) -> ndarray:
    radius = size[1] * 0.26 * (1 + 0.18 * np.sin(3 * angles + phase) + 0.08 * np.sin(5 * angles))
    return np.array(size) / 2 + radius[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)


def _draw_shape(size: tuple[int, int], rng: np.random.Generator, hair_count: int = 0) -> ndarray:
    canvas_size = (size[0] * SUPERSAMPLING, size[1] * SUPERSAMPLING)
    canvas, phase = np.zeros(canvas_size[::-1], np.uint8), rng.uniform(0, 6)
    contour = _compute_contour(canvas_size, np.linspace(0, 2 * np.pi, 720), phase)
    cv2.fillPoly(canvas, [contour.astype(np.int32)], 255)
    angles = rng.uniform(0, 2 * np.pi, hair_count)
    for root, angle in zip(_compute_contour(canvas_size, angles, phase), angles, strict=True):
        heading = angle + rng.normal(0, 0.35) + np.cumsum(rng.normal(0, 0.12, 6))
        strides = (
            np.stack([np.cos(heading), np.sin(heading)], 1) * canvas_size[1] * rng.uniform(1, 5)
        )
        strand = np.vstack([root, root + np.cumsum(strides, 0) / 1000])
        cv2.polylines(canvas, [strand.astype(np.int32)], False, 255, max(canvas_size[1] // 1400, 1))
    return cv2.resize(canvas.astype(np.float32) / 255, size, interpolation=cv2.INTER_AREA)


def _convolve_alpha(alpha: ndarray, kernel: ndarray) -> ndarray:
    return cv2.filter2D(alpha, -1, kernel / kernel.sum()).round(4).clip(0, 1)


def draw_hair(size: tuple[int, int], rng: np.random.Generator) -> ndarray:
    return _draw_shape(size, rng, hair_count=1100)


def draw_defocus(size: tuple[int, int], rng: np.random.Generator) -> ndarray:
    side = size[1] // 48 | 1
    return _convolve_alpha(
        _draw_shape(size, rng), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    )


def draw_motion_blur(size: tuple[int, int], rng: np.random.Generator) -> ndarray:
    return _convolve_alpha(_draw_shape(size, rng), np.ones((1, size[1] // 32 | 1)))


SOFT_EDGES: dict[str, Callable[[tuple[int, int], np.random.Generator], ndarray]] = {
    "hair": draw_hair,
    "defocus": draw_defocus,
    "motion blur": draw_motion_blur,
}


def composite_over(subject: ndarray, alpha: ndarray, background: ndarray) -> ndarray:
    return cv2.blendLinear(subject, background, alpha, 1 - alpha)


def generate_noise(size: tuple[int, int], colour: tuple[int, int, int]) -> ndarray:
    """A smooth random texture, in which a detector finds no object."""
    rng = np.random.default_rng(colour)
    octaves = (rng.normal(0, 12, (size[1] // step, size[0] // step, 3)) for step in (4, 12, 40))
    texture = sum(cv2.resize(octave, size, interpolation=cv2.INTER_CUBIC) for octave in octaves)
    return (texture + colour).clip(0, 255).astype(np.uint8)


def render_disc_clip(
    background: ndarray, texture: ndarray, speed: int, motion_blur: int, edge_width: float
) -> tuple[list[ndarray], list[ndarray]]:
    """The frames and alphas of a disc that crosses `background`. Lengths are in pixels."""
    height, width, _ = background.shape
    radius = height // 6
    rows, columns = np.indices((height, width), np.float32)
    frames, alphas = [], []
    for x in range(radius + 20, width - radius - 20, speed)[:DISC_FRAMES]:
        distance = np.hypot(columns - x, rows - height / 2)
        alpha = ((radius - distance) / edge_width + 0.5).clip(0, 1)
        layer = np.dstack([np.roll(texture, x, 1) * alpha[..., None], alpha])
        colour, alpha = np.dsplit(cv2.blur(layer, (motion_blur, 1)), [3])
        frames.append((colour + background * (1 - alpha)).round().astype(np.uint8))
        alphas.append((alpha[..., 0] * 255).round().astype(np.uint8))
    return frames, alphas

"""Random subjects with exact alpha, as premultiplied float RGBA: limbs, foliage, hair and blur."""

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
from tools.matting.textures import generate_surface, sample_colour

SUPERSAMPLING = 3
CANVAS_SIZE = SIZE * SUPERSAMPLING
STRAND_SEGMENTS = 8


def generate_subject(rng: Generator, photographs: Sequence[ndarray], backdrop: ndarray) -> ndarray:
    """Some parts get nearly the colour `backdrop`, so that the mask has to decide their edge."""
    subject, colour = np.zeros((SIZE, SIZE, 4), np.float32), sample_colour(rng)
    for index in range(rng.choice([1, 1, 2, 2, 3])):
        if rng.random() < 0.7:
            colour = sample_colour(rng)
        if rng.random() < 0.12:
            colour = colour + (backdrop - colour) * rng.uniform(0.6, 1)
        alpha = _draw_silhouette(rng, subject[..., 3], rng.random() < (0.3 if index else 0.85))
        surface = generate_surface(rng, photographs, colour)
        if rng.random() < 0.35:  # a second material, such as a sleeve or a collar
            region = generate_noise(rng, sample_log_uniform(rng, 20, 120)) - rng.uniform(0, 1)
            other = generate_surface(rng, photographs, sample_colour(rng))
            surface += (other - surface) * (region * rng.uniform(3, 40)).clip(0, 1)[..., None]
        part = _premultiply(_tint_rim(rng, _shade_rim(rng, surface, alpha), alpha), alpha)
        if rng.random() < (0.65 if index == 0 else 0.2):
            part = _add_hair(rng, part, surface)
        if rng.random() < 0.12:
            part = _blur_strongly(rng, part)
        subject = composite_layers(part, subject)
    if rng.random() < 0.22:
        subject = _blur_strongly(rng, subject)
    return blur_image(subject, sample_log_uniform(rng, 0.3, 1.5))


def composite_layers(top: ndarray, bottom: ndarray) -> ndarray:
    """`top` is premultiplied RGBA; `bottom` is that too, or RGB."""
    return top[..., : bottom.shape[2]] + bottom * (1 - top[..., 3:])


def _premultiply(colour: ndarray, alpha: ndarray) -> ndarray:
    return cv2.cvtColor(colour, cv2.COLOR_RGB2RGBA) * cv2.merge([alpha] * 4)


def _downsample_canvas(canvas: ndarray) -> ndarray:
    return cv2.resize(canvas, (SIZE, SIZE), interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def _draw_silhouette(rng: Generator, existing: ndarray, is_body: bool) -> ndarray:
    """Limbs are attached to the body, or to the `existing` alpha."""
    canvas = np.zeros((CANVAS_SIZE, CANVAS_SIZE), np.uint8)
    if is_body:
        radius = sample_log_uniform(rng, 0.2, 1.5) * CANVAS_SIZE
        centre = CANVAS_SIZE / 2 + sample_direction(rng) * radius * rng.uniform(0.6, 1.1)
        angles = np.linspace(0, 2 * np.pi, int(sample_log_uniform(rng, 5, 200)), endpoint=False)
        outline = np.column_stack([np.cos(angles), np.sin(angles)]) * radius + centre
        cv2.fillPoly(canvas, [outline.astype(np.int32)], 255)
    is_covered = (existing > 0.5) | (canvas[::SUPERSAMPLING, ::SUPERSAMPLING] > 0)
    anchors = np.argwhere(is_covered.T if is_covered.any() else ~is_covered) * SUPERSAMPLING
    if not is_body or rng.random() < 0.3:
        (_draw_limbs if rng.random() < 0.88 else _draw_foliage)(rng, canvas, anchors, 255)
    if rng.random() < 0.12:
        (_draw_limbs if rng.random() < 0.6 else _draw_foliage)(rng, canvas, anchors, 0)
    for _ in range(rng.integers(0, 3)):
        wavelength = sample_log_uniform(rng, 2.5, 70)
        canvas = warp_randomly(rng, canvas, wavelength, wavelength * rng.uniform(0, 0.2))
    return _downsample_canvas(canvas)


def _draw_limbs(rng: Generator, canvas: ndarray, anchors: ndarray, value: int) -> None:
    for _ in range(rng.integers(1, 4)):
        start, direction = rng.choice(anchors), sample_direction(rng)
        width = sample_log_uniform(rng, 7, 160 if value else 60)
        for _ in range(rng.integers(1, 4)):
            direction = direction + rng.normal(0, 0.4, 2)
            end = start + direction * rng.uniform(20, 200)
            _draw_segment(canvas, start, end, value, width)
            start, width = end, width * rng.uniform(0.6, 1.1)
        for _ in range(5 * (rng.random() < 0.4)):  # fingers
            tip = start + (direction + rng.normal(0, 0.5, 2)) * width * 1.5
            _draw_segment(canvas, start + rng.normal(0, width / 5, 2), tip, value, width / 4)


def _draw_foliage(rng: Generator, canvas: ndarray, anchors: ndarray, value: int) -> None:
    centre, length = rng.choice(anchors), sample_log_uniform(rng, 6, 80)
    width = sample_log_uniform(rng, 3, 25)
    for start in rng.normal(centre, rng.uniform(40, 150), (rng.integers(5, 70), 2)):
        end = start + rng.normal(0, length, 2)
        _draw_segment(canvas, start, end, value, width * rng.uniform(0.3, 1.3))


def _draw_segment(canvas: ndarray, start: ndarray, end: ndarray, value: int, width: float) -> None:
    cv2.line(canvas, start.astype(int).tolist(), end.astype(int).tolist(), value, int(width) + 1)


def _shade_rim(rng: Generator, surface: ndarray, alpha: ndarray) -> ndarray:
    """Darken or light the opaque pixels near the outline, which must not read as transparency."""
    if rng.random() < 0.35:
        return surface
    rim = (2 - 2 * blur_image(alpha, sample_log_uniform(rng, 1, 8))).clip(0, 1)
    light = generate_noise(rng, 60) * rng.uniform(0, 0.6) + rng.normal(-0.2, 0.3)
    return (surface * np.exp(rim * light)[..., None]).clip(0, 1)


def _tint_rim(rng: Generator, surface: ndarray, alpha: ndarray) -> ndarray:
    """A fringe of another colour, as from a backlight, a reflection or a screen's spill."""
    if rng.random() < 0.65:
        return surface
    rim = (1 - blur_image(alpha, sample_log_uniform(rng, 0.8, 4))) * rng.uniform(1.5, 5)
    rim *= generate_noise(rng, sample_log_uniform(rng, 5, 60)) * 0.4 + rng.uniform(0.3, 1)
    colour = sample_colour(rng) if rng.random() < 0.5 else surface + rng.normal(0, 0.13, 3)
    return surface + (np.float32(colour.clip(0, 1)) - surface) * rim.clip(0, 1)[..., None]


def _add_hair(rng: Generator, part: ndarray, surface: ndarray) -> ndarray:
    """Layers of strands of different brightness, rooted inside the outline."""
    depth = cv2.blur(blur_image(part[..., 3], 3), (13, 13))
    is_hairy = generate_noise(rng, 80) > rng.uniform(-2.5, 0)
    rows, columns = np.nonzero((depth > 0.45) & (depth < rng.uniform(0.7, 0.999)) & is_hairy)
    if len(rows) < 20:
        return part
    slope_y, slope_x = np.gradient(depth)
    normals = -(slope_x + 1j * slope_y)[rows, columns]
    # From fur that stands on the surface to hair that lies along it.
    headings = normals / (np.abs(normals) + 1e-6) * np.exp(1j * rng.uniform(-1.5, 1.5))
    headings += complex(*sample_direction(rng)) * sample_log_uniform(rng, 0.05, 2.5)
    length, density = sample_log_uniform(rng, 4, 90), sample_log_uniform(rng, 0.06, 1.5)
    colour = blur_image(surface, rng.uniform(0.5, 4))
    if rng.random() < 0.15:
        colour = np.tile(sample_colour(rng), (SIZE, SIZE, 1))
    variation, tip_gain = rng.uniform(0.03, 0.4), rng.normal(0.1, 0.25)
    colour = colour * np.exp((1 - depth) * tip_gain)[..., None]
    for layer in range(3):
        is_flyaway = layer == 2 and rng.random() < 0.6
        count = len(rows) * density * (0.04 if is_flyaway else 1) * min(1, 25 / length)
        strands = _trace_strands(
            rng,
            columns + 1j * rows,
            np.angle(headings),
            min(int(count) + 1, 1200),
            length * (1.8 if is_flyaway else 1),
        )
        canvas = np.zeros((CANVAS_SIZE, CANVAS_SIZE), np.uint8)
        cv2.polylines(canvas, strands, False, 255, 1 if rng.random() < 0.8 else 2)
        alpha = blur_image(_downsample_canvas(canvas), sample_log_uniform(rng, 0.3, 1))
        shade = (colour * float(np.exp(rng.normal(0, variation)))).clip(0, 1)
        part = composite_layers(_premultiply(shade, alpha * rng.uniform(0.45, 1)), part)
    return part


def _trace_strands(
    rng: Generator, roots: ndarray, angles: ndarray, count: int, length: float
) -> ndarray:
    """Polylines on the canvas, in clumps that each follow a guide. Points are complex numbers."""
    clump_size = sample_log_uniform(rng, 1, 40)
    guides = rng.integers(len(roots), size=int(count / clump_size) + 1)
    curl, scatter = sample_log_uniform(rng, 0.03, 0.5), sample_log_uniform(rng, 0.05, 0.6)
    turns = rng.normal(0, curl, (len(guides), STRAND_SEGMENTS)).cumsum(1)
    turns += (angles[guides] + rng.normal(0, scatter, len(guides)))[:, None]
    clumps = rng.integers(len(guides), size=count)
    turns = turns[clumps] + rng.normal(0, curl / 3, (count, STRAND_SEGMENTS)).cumsum(1)
    lengths = length * rng.uniform(0.4, 1.2, len(guides))[clumps] * rng.uniform(0.4, 1.1, count)
    paths = np.exp(1j * turns).cumsum(1) * (lengths / STRAND_SEGMENTS)[:, None]
    offsets = rng.normal(0, 0.5 * clump_size**0.5, (count, 2)) @ (1, 1j)
    taper = np.linspace(1, rng.uniform(0.2, 1.5), STRAND_SEGMENTS + 1)
    points = (
        np.pad(paths, ((0, 0), (1, 0))) + roots[guides][clumps, None] + np.outer(offsets, taper)
    )
    return (np.dstack([points.real, points.imag]) * SUPERSAMPLING).astype(np.int32)


def _blur_strongly(rng: Generator, layer: ndarray) -> ndarray:
    """Defocus or motion blur, which may fade across the sample."""
    is_motion = rng.random() < 0.6
    radius = sample_log_uniform(rng, 1.5, 20 if is_motion else 9)
    centre = (int(radius) + 1) * 4 + 2
    kernel = np.zeros((2 * centre, 2 * centre), np.float32)
    if is_motion:
        extent = sample_direction(rng) * radius * 4
        _draw_segment(kernel, centre - extent, centre + extent, 1, 1)
    else:
        cv2.circle(kernel, (centre, centre), int(radius * 4), 1, -1)
    kernel = cv2.resize(kernel, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    blurred = cv2.filter2D(layer, -1, kernel / kernel.sum())
    if rng.random() < 0.3:
        blurred += (layer - blurred) * generate_noise(rng, 120).clip(0, 1)[..., None]
    return blurred.clip(0, 1)

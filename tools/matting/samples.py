"""Training samples: a subject over a background, as a camera and a codec would record it."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy import ndarray
from numpy.random import Generator

from tools.matting.masks import generate_mask
from tools.matting.randomness import (
    SIZE,
    blur_image,
    generate_noise,
    sample_direction,
    sample_log_uniform,
    shift_image,
    warp_randomly,
)
from tools.matting.subjects import composite_layers, generate_subject
from tools.matting.textures import (
    generate_surface,
    generate_texture,
    overlay_lattice,
    sample_colour,
)
from vabcore.matting.cells import CELL_SIZE, COARSE_STRIDE, view_as_cells
from vabcore.matting.colour_models import ColourSamples
from vabcore.matting.features import FEATURE_COUNT, PLATE_SIZE, compute_features


def generate_sample(rng: Generator, photographs: Sequence[ndarray]) -> ndarray:
    """The network's inputs in steps of 1/64 from -2, then the true alpha, as uint8 channels."""
    background = _generate_background(rng, photographs)
    subject = generate_subject(rng, photographs, np.array(cv2.mean(background)[:3], np.float32))
    camera = _Camera(rng)
    scene = _Scene(rng, photographs, subject, background)
    image = camera.record_frame(subject, scene.render_background(np.zeros(2), 0))
    alpha = subject[..., 3].clip(0, 1)
    mask = generate_mask(rng, alpha, image.astype(np.float32) / 255)
    plate = np.zeros((SIZE, SIZE, PLATE_SIZE), np.float32)
    if rng.random() < 0.65:
        plate = _simulate_plate(rng, camera, subject, scene, mask)
    band = np.argwhere(np.ones((SIZE // COARSE_STRIDE,) * 2))
    colours = ColourSamples(image, _quantise(mask), band)
    rows, columns = colours.cells.T
    plate = np.ascontiguousarray(view_as_cells(plate)[rows, columns].transpose(0, 3, 1, 2))
    features = compute_features(colours, colours.fit_to_mask(), plate)
    sample = np.empty((SIZE, SIZE, FEATURE_COUNT + 1), np.uint8)
    levels = (features * 64 + 128.5).clip(0, 255).reshape(len(rows), CELL_SIZE, CELL_SIZE, -1)
    view_as_cells(sample)[rows, columns, ..., :-1] = levels
    sample[..., -1] = _quantise(alpha)
    return sample


def _quantise(values: ndarray) -> ndarray:
    return cv2.convertScaleAbs(np.maximum(values, 0), alpha=255)


def _generate_background(rng: Generator, photographs: Sequence[ndarray]) -> ndarray:
    if rng.random() < 0.3:
        background = generate_surface(rng, photographs, sample_colour(rng) ** 0.6)
    else:
        background = generate_texture(rng, photographs)
    if rng.random() < 0.25:  # a second material, such as a wall above a floor
        region = (generate_noise(rng, 120) * sample_log_uniform(rng, 5, 100)).clip(0, 1)
        background += (generate_texture(rng, photographs) - background) * region[..., None]
    if rng.random() < 0.25:
        background = overlay_lattice(rng, background)
    if rng.random() < 0.1:  # an object that is not selected
        distractor = generate_subject(rng, photographs, sample_colour(rng))
        background = composite_layers(distractor, background)
    if rng.random() < 0.4:
        background = blur_image(background, sample_log_uniform(rng, 0.5, 4))
    return background


class _Scene:
    """A background with what a clean plate cannot show: the subject's shadow, and traffic."""

    def __init__(
        self, rng: Generator, photographs: Sequence[ndarray], subject: ndarray, background: ndarray
    ) -> None:
        self._background, self._shadow, self._traffic = background, None, None
        self._velocity = sample_direction(rng) * sample_log_uniform(rng, 2, 100)
        if rng.random() < 0.22:
            offset = sample_direction(rng) * sample_log_uniform(rng, 3, 50)
            shadow = warp_randomly(rng, shift_image(subject[..., 3].copy(), offset), 60, 6)
            shadow = blur_image(shadow, sample_log_uniform(rng, 0.6, 8))[..., None]
            self._shadow = shadow * np.float32(rng.uniform(0.15, 0.8) + rng.normal(0, 0.03, 3))
        if rng.random() < 0.18:
            region = generate_noise(rng, sample_log_uniform(rng, 25, 150)) + rng.uniform(-0.7, 0.7)
            coverage = (region * rng.uniform(5, 40)).clip(0, 1)[..., None]
            self._traffic = np.dstack([generate_texture(rng, photographs) * coverage, coverage])

    def render_background(self, subject_offset: ndarray, time: float) -> ndarray:
        image = self._background
        if self._traffic is not None:
            image = composite_layers(shift_image(self._traffic, self._velocity * time), image)
        if self._shadow is not None:
            image = image * (1 - shift_image(self._shadow, subject_offset))
        return image


class _Camera:
    """Random recording conditions, which all the frames of a sample share."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._is_linear = rng.random() < 0.2
        self._sharpening = rng.uniform(0, 0.8) if rng.random() < 0.2 else 0
        self._repeats_chroma = rng.random() < 0.35
        self._noise = sample_log_uniform(rng, 0.0005, 0.02)
        self._quality = int(rng.uniform(55, 99)) if rng.random() < 0.7 else None

    def record_frame(self, subject: ndarray, background: ndarray) -> ndarray:
        if self._is_linear:  # with a gamma of 2
            alpha = subject[..., 3:]
            light = subject[..., :3] ** 2 / (alpha + 1e-4) + background**2 * (1 - alpha)
            image = np.sqrt(np.maximum(light, 0))
        else:
            image = composite_layers(subject, background)
        if self._sharpening:
            image += (image - blur_image(image, 1.2)) * self._sharpening
        image += self._rng.standard_normal((SIZE, SIZE, 1), np.float32) * self._noise
        frame = _quantise(image[..., ::-1])  # BGR, as OpenCV's codec expects
        if self._quality is not None:
            _, data = cv2.imencode(".jpg", frame, (cv2.IMWRITE_JPEG_QUALITY, self._quality))
            frame = cv2.imdecode(data, cv2.IMREAD_COLOR)
        return cv2.cvtColor(
            _repeat_chroma(frame) if self._repeats_chroma else frame, cv2.COLOR_BGR2RGB
        )


def _repeat_chroma(bgr: ndarray) -> ndarray:
    """One chroma sample for each 2x2 pixels, as ffmpeg converts 4:2:0 video by default."""
    exact = cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb)
    half = cv2.resize(exact, None, fx=0.5, fy=0.5)
    repeated = cv2.resize(half, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    repeated[..., 0] = exact[..., 0]
    return cv2.cvtColor(repeated, cv2.COLOR_YCrCb2BGR)


def _simulate_plate(
    rng: Generator, camera: _Camera, subject: ndarray, scene: _Scene, mask: ndarray
) -> ndarray:
    """The sums of `compute_plate`, over the background that other frames reveal."""
    velocity = sample_direction(rng) * sample_log_uniform(rng, 2, 120)
    acceleration = sample_direction(rng) * np.hypot(*velocity) * rng.random()
    misalignment = sample_log_uniform(rng, 0.05, 5) if rng.random() < 0.5 else 0
    flicker = sample_log_uniform(rng, 0.001, 0.03)
    covered = cv2.dilate(_quantise(mask), np.ones((int(rng.integers(2, 5)) * 2 + 1,) * 2))
    sums = np.zeros((SIZE, SIZE, PLATE_SIZE), np.float32)
    for time in (1, -1, 0.5, -0.5)[: rng.choice([1, 2, 4, 4])]:
        offset = velocity * time + acceleration * time**2
        background = scene.render_background(offset, time) * rng.normal(1, flicker)
        background = shift_image(background, rng.normal(0, misalignment * abs(time), 2))
        frame = np.float32(camera.record_frame(shift_image(subject, offset), background))
        is_revealed = shift_image(covered, offset + rng.normal(0, 1, 2)) < 64
        squares = np.square(frame) @ np.ones(3, np.float32)
        sums += np.dstack([frame, is_revealed, squares]) * is_revealed[..., None]
    return sums

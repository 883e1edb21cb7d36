"""Training clips for the flow tracker, with the occlusions and crossings that footage lacks."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy import ndarray
from numpy.random import Generator

from vabcore.imaging.resizing import get_size
from vabcore.motion.flow import warp_backward
from vabcore.types import Image, Size, SoftMask

LENGTH = 30
SHAPE_FRAME_SIZE = (320, 180)

type LabelledClip = tuple[Sequence[Image], Sequence[SoftMask]]  # frames, and the object's masks
type Layer = Callable[[int], tuple[Image, SoftMask]]  # frame number -> colours and alpha


def render_shapes(rng: Generator, photograph: Image) -> LabelledClip:
    """A flat or textured shape, crossed by others, or leaving the frame and returning."""
    size = SHAPE_FRAME_SIZE
    canvas_size, pan = (size[0] + 3 * LENGTH, size[1]), rng.choice([0, rng.uniform(0, 2.5)])
    background = _generate_texture(rng, canvas_size, rng.uniform(30, 220, 3))
    if rng.random() < 0.3:
        background = cv2.resize(photograph, canvas_size, interpolation=cv2.INTER_AREA)
    radius, colour = np.exp(rng.uniform(np.log(4), np.log(45))), rng.uniform(20, 235, 3)
    centre = np.array(size) * rng.uniform(0.35, 0.65, 2)
    velocity = _draw_velocity(rng, 7) if rng.random() < 0.65 else np.array([-pan, 0])
    path = _create_linear_path(centre, velocity)
    if rng.random() < 0.15:
        swing = np.array([rng.choice([-1, 1]) * rng.uniform(150, 260), 0])
        drift = rng.uniform(-1.5, 1.5) * np.array([0, 1])
        phases = np.sin(np.linspace(0, np.pi, LENGTH, endpoint=False))
        path = centre + np.outer(phases, swing) + np.outer(range(LENGTH), drift)
    subject = _create_shape(
        rng, (radius, radius * rng.choice([1, rng.uniform(0.6, 1.5)])), colour, path
    )
    layers = [subject]
    for _ in range(rng.integers(1, 3)):
        is_bar = rng.random() < 0.35
        radii = (rng.uniform(6, 55), 400) if is_bar else (radius * rng.uniform(0.6, 1.5),) * 2
        speed = (radius + radii[0]) / LENGTH * rng.uniform(2.4, 6) * rng.choice([-1, 1])
        heading = rng.normal(0, 0.2 if is_bar else 0.8)
        other_velocity = velocity + speed * np.array([np.cos(heading), np.sin(heading)])
        if np.hypot(*velocity) > 3 and rng.random() < 0.4:
            other_velocity = np.array([-pan, 0])
        other_path = _create_linear_path(centre + rng.normal(0, radius / 3, 2), other_velocity)
        is_twin = not is_bar and rng.random() < 0.25
        layer = _create_shape(
            rng, radii, colour if is_twin else rng.uniform(20, 235, 3), other_path
        )
        layers.insert(len(layers) * int(rng.random() < 0.6), layer)
    backgrounds = [_translate(background, np.array([-pan * n, 0]), size) for n in range(LENGTH)]
    frames, masks = _composite(backgrounds, layers, subject)
    noise = rng.uniform(0, 3)
    return [_add_noise(rng, frame, noise) for frame in frames], masks


def animate_still(rng: Generator, image: Image, mask: SoftMask) -> LabelledClip:
    """An object that sways in front of a static camera, as in an interview."""
    size = get_size(image)
    fields = [
        cv2.resize(rng.normal(0, 4, (4, 6, 2)), size, interpolation=cv2.INTER_CUBIC)
        * cv2.blur(cv2.dilate(mask, None, iterations=6), (13, 13))[..., None]
        / 255
        for _ in range(2)
    ]
    phases = np.arange(LENGTH) * rng.uniform(0.05, 0.25)
    flows = [
        (fields[0] * np.sin(each) + fields[1] * np.sin(each / 2)).astype(np.float32)
        for each in phases
    ]
    frames = [_add_noise(rng, warp_backward(image, flow), 1.5) for flow in flows]
    return frames, [warp_backward(mask, flow) for flow in flows]


def add_crossing_object(rng: Generator, clip: LabelledClip, other: LabelledClip) -> LabelledClip:
    """`other`'s object, mirrored, passes in front of `clip`'s object or behind it."""
    frames, masks = clip
    start = int(rng.integers(max(len(frames) - LENGTH, 0) + 1))
    indices = np.minimum(start + np.arange(LENGTH), len(frames) - 1)
    size, meeting = get_size(frames[0]), _find_centre(masks[indices[LENGTH // 2]])
    velocity = np.array([rng.choice([-1, 1]) * rng.uniform(5, 14), rng.normal(0, 1)])
    path = _create_linear_path(meeting + rng.normal(0, 15, 2), velocity)
    middle = min(LENGTH // 2, len(other[1]) - 1)
    area_ratio = (masks[start].sum() + 1.0) / (other[1][middle].sum() + 1.0)
    scale = np.clip(np.sqrt(area_ratio * rng.uniform(0.25, 1)), 0.4, 1.5)

    def draw_other(number: int) -> tuple[Image, SoftMask]:
        index = min(number, len(other[0]) - 1)
        linear = np.diag([-scale, scale])
        matrix = np.column_stack([linear, path[number] - linear @ _find_centre(other[1][index])])
        colours, alpha = (cv2.warpAffine(each[index], matrix, size) for each in other)
        return colours, cv2.erode(alpha, None)

    def draw_subject(number: int) -> tuple[Image, SoftMask]:
        return frames[indices[number]], masks[indices[number]]

    layers = [draw_subject, draw_other][:: rng.choice([-1, 1])]
    return _composite([frames[index] for index in indices], layers, draw_subject)


def _composite(
    backgrounds: Sequence[Image], layers: Sequence[Layer], subject: Layer
) -> LabelledClip:
    frames, masks = [], []
    for number, frame in enumerate(backgrounds):
        visible = np.zeros(frame.shape[:2], np.float32)
        for layer in layers:
            colours, mask = layer(number)
            alpha = mask / np.float32(255)
            frame = cv2.blendLinear(colours, frame, alpha, 1 - alpha)
            visible += alpha * ((layer is subject) - visible)
        frames.append(frame)
        masks.append(cv2.convertScaleAbs(visible, alpha=255))
    return frames, masks


def _create_shape(
    rng: Generator, radii: tuple[float, float], colour: ndarray, path: ndarray
) -> Layer:
    centre = np.ceil(radii).astype(int) + 3
    rows, columns = np.indices(2 * centre[::-1] + 1)
    distance = np.hypot((columns - centre[0]) / radii[0], (rows - centre[1]) / radii[1])
    alpha = (np.clip((1 - distance) * min(radii) + 0.5, 0, 1) * 255).astype(np.uint8)
    texture = _generate_texture(rng, get_size(alpha), colour)
    return lambda number: (
        _translate(texture, path[number] - centre, SHAPE_FRAME_SIZE),
        _translate(alpha, path[number] - centre, SHAPE_FRAME_SIZE),
    )


def _generate_texture(rng: Generator, size: Size, colour: ndarray) -> Image:
    contrast = rng.choice([0, rng.uniform(2, 20), rng.uniform(10, 20)])
    texture = np.zeros((*size[::-1], 3)) + colour
    for period, channel_count in ((rng.integers(2, 5), 1), (9, 1), (27, 1), (20, 3)):
        noise = rng.normal(
            0, contrast, (size[1] // period + 2, size[0] // period + 2, channel_count)
        )
        texture += (
            np.atleast_3d(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC))
            / channel_count**0.5
        )
    return texture.clip(0, 255).astype(np.uint8)


def _add_noise(rng: Generator, image: Image, sigma: float) -> Image:
    return (
        (image + sigma * rng.standard_normal(image.shape, np.float32)).clip(0, 255).astype(np.uint8)
    )


def _create_linear_path(middle: ndarray, velocity: ndarray) -> ndarray:
    """The position on each frame."""
    return middle + np.outer(np.arange(LENGTH) - LENGTH / 2, velocity)


def _draw_velocity(rng: Generator, max_speed: float) -> ndarray:
    return rng.uniform(-max_speed, max_speed, 2) * (1, 0.4)


def _find_centre(mask: SoftMask) -> ndarray:
    moments = cv2.moments(mask)
    return np.array([moments["m10"], moments["m01"]]) / max(moments["m00"], 1)


def _translate(image: Image, offset: ndarray, size: Size) -> Image:
    return cv2.warpAffine(image, np.column_stack([np.eye(2), offset]), size)

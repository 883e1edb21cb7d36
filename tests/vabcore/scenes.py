"""Small clips with known truth: textured discs over a textured, panning background."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from vabcore import Box
from vabcore.types import MASK_THRESHOLD

RED, YELLOW, BLUE = (205, 70, 50), (225, 200, 60), (60, 70, 200)


@dataclass
class Disc:
    path: Callable  # frame number -> centre in the scene
    radius: int = 26
    colour: tuple = RED
    is_flat: bool = False


def generate_texture(rng, size, colour, contrast=14):
    octaves = (rng.normal(0, contrast, (size[1] // g + 2, size[0] // g + 2, 1)) for g in (3, 8, 24))
    luma = sum(cv2.resize(octave, size, interpolation=cv2.INTER_CUBIC) for octave in octaves)
    chroma = cv2.resize(rng.normal(0, 7, (8, 12, 3)), size, interpolation=cv2.INTER_CUBIC)
    return (colour + luma[..., None] + chroma).astype(np.float32)


def translate_image(image, x, y, size):
    return cv2.warpAffine(image, np.array([[1.0, 0, x], [0, 1, y]]), size)


def render_scene(
    discs, length=24, size=(320, 180), pan=0.0, noise=1.0, seed=0, background_colour=(80, 125, 105)
):
    """The frames, and for each disc its boolean mask on each frame."""
    rng = np.random.default_rng(seed)
    background = generate_texture(
        rng, (size[0] + int(pan * length) + 2, size[1]), background_colour
    )
    textures = [generate_texture(rng, (2 * disc.radius + 9,) * 2, disc.colour) for disc in discs]
    for disc, texture in zip(discs, textures, strict=True):
        if disc.is_flat:
            texture[:] = disc.colour
    rows, columns = np.indices(size[::-1])
    frames, truths = [], [[] for _ in discs]
    for number in range(length):
        frame = translate_image(background, -pan * number, 0, size)
        for disc, texture, truth in zip(discs, textures, truths, strict=True):
            x, y = np.subtract(disc.path(number), (pan * number, 0))
            alpha = np.clip(disc.radius + 0.5 - np.hypot(columns - x, rows - y), 0, 1)
            texture = translate_image(texture, x - disc.radius - 4, y - disc.radius - 4, size)
            frame += (texture - frame) * alpha[..., None]
            truth.append(alpha > 0.5)
        frames.append((frame + rng.normal(0, noise, frame.shape)).clip(0, 255).astype(np.uint8))
    return frames, *map(np.array, truths)


def create_moving_disc(x, y, speed_x, speed_y=0.0, until=10**6, **disc_options):
    return Disc(
        lambda n: (x + speed_x * min(n, until), y + speed_y * min(n, until)), **disc_options
    )


def create_box(truth, frame, **options):
    x, y, width, height = cv2.boundingRect(truth[frame].astype(np.uint8))
    return Box(frame, x - 3, y - 3, width + 6, height + 6, **options)


def compute_frame_ious(mattes, truth):
    """The IoU on each frame."""
    masks = np.array(list(mattes)) > MASK_THRESHOLD
    return (masks & truth).sum((1, 2)) / (masks | truth).sum((1, 2))


def compute_frame_coverages(mattes, truth):
    """The fraction of the truth that is in the matte, on each frame."""
    return ((np.array(list(mattes)) > MASK_THRESHOLD) & truth).sum((1, 2)) / truth.sum((1, 2))

"""Small scenes for the two papers' methods."""

import cv2
import numpy as np


def generate_texture(seed, height, width, colour=(110, 130, 100), contrast=30):
    rng = np.random.default_rng(seed)
    octaves = (
        rng.normal(0, contrast, (height // scale + 2, width // scale + 2)) for scale in (4, 11)
    )
    luma = sum(cv2.resize(g, (width, height), interpolation=cv2.INTER_CUBIC) for g in octaves)
    return np.clip(luma[..., None] + colour, 0, 255).astype(np.uint8)


def render_discs(count=7, pan=3, discs=((50, 60, 6, 0),), size=(200, 140), radius=17):
    """Frames and true masks of red discs, each (x, y, dx, dy), over a panning green plate."""
    width, height = size
    plate = generate_texture(1, height, width + pan * count, contrast=20)
    disc_texture = generate_texture(2, height, width, (200, 50, 40), 20)
    rows, columns = np.ogrid[:height, :width]
    frames, truths = [], []
    for t in range(count):
        frame, truth = plate[:, pan * t : pan * t + width].copy(), np.zeros((height, width), bool)
        for x, y, dx, dy in discs:
            disc = np.hypot(columns - x - dx * t, rows - y - dy * t) < radius
            frame[disc] = np.roll(disc_texture, (dy * t, dx * t), (0, 1))[disc]
            truth |= disc
        frames.append(frame)
        truths.append(truth)
    return frames, truths

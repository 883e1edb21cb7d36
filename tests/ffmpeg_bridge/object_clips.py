"""Clips with two objects, and hint files that give each one's exact mask on every frame."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from tests.ffmpeg_bridge.media import HEIGHT, LOSSLESS, WIDTH, encode_frames
from tests.vabcore.scenes import BLUE, create_moving_disc, render_scene

DISCS = [
    create_moving_disc(18, 26, 3, radius=12),
    create_moving_disc(76, 38, -3, radius=12, colour=BLUE),
]
_frames, _back, _front = render_scene(DISCS, 8, (WIDTH, HEIGHT))
FRAMES = np.array(_frames)
MASKS = np.array([_back & ~_front, _front], np.uint8) * 255


def write_object_hints(path, names=("left", "right")):
    path, hints = Path(path), []
    (path.parent / "masks").mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(names):
        for number, mask in enumerate(MASKS[index]):
            Image.fromarray(mask).save(path.parent / f"masks/{index}-{number}.png")
            hints.append({"frame": number, "object": name, "mask": f"masks/{index}-{number}.png"})
    path.write_text(json.dumps({"version": 2, "hints": hints}))


def write_two_object_clip(path="in.mkv", names=("left", "right"), inputs=""):
    """Write the clip, and its hint file beside it."""
    encode_frames(path, LOSSLESS, FRAMES, inputs=inputs)
    write_object_hints(Path(path).with_suffix(".hints.json"), names)


def write_late_object_clip(path="in.mkv"):
    """A shot of 8 frames in which nothing moves, and then one with a moving disc."""
    size = WIDTH, HEIGHT
    empty = render_scene([], 8, size, seed=1, background_colour=(190, 170, 220))[0]
    encode_frames(path, LOSSLESS, np.array(empty + render_scene(DISCS[:1], 8, size)[0]))

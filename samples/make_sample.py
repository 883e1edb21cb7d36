"""Draws the sample: a shaggy creature trots through a meadow while the camera pans.

python samples/make_sample.py   writes sample.mp4, and its exact alpha as sample-alpha.mkv
"""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import cv2
import imageio_ffmpeg
import numpy as np
from numpy import ndarray

WIDTH, HEIGHT, FRAMES, RATE = 640, 360, 48, 24
SCALE = 3  # drawn this much larger and downscaled, for true fractional alpha
PAN = 3  # pixels per frame
SHUTTER = (-0.12, 0.0, 0.12)  # moments within a frame that are averaged into motion blur


def generate_noise(rng: np.random.Generator, size: tuple[int, int], *scales: int) -> ndarray:
    layers = (rng.normal(0, 1, (size[1] // g + 2, size[0] // g + 2)) for g in scales)
    return sum(cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for layer in layers)[
        ..., None
    ]


def draw_meadow(rng: np.random.Generator) -> ndarray:
    width = WIDTH + PAN * FRAMES
    size, (y, x) = (width, HEIGHT), np.mgrid[:HEIGHT, :width]
    scene = np.array([110, 165, 225]) + y[..., None] * np.array([0.6, 0.35, 0.1])
    scene += np.clip(generate_noise(rng, size, 90, 40, 14) - 0.8, 0, 2) * (34, 22, 8)
    for top, amplitude, colour, roughness in (
        (135, 22, (96, 128, 140), 3),
        (180, 14, (64, 118, 74), 5),
        (232, 6, (98, 146, 58), 7),
    ):
        ridge = top + amplitude * (np.sin(x / 83 + top) + 0.4 * np.sin(x / 31 + top))
        alpha = np.clip(y - ridge, 0, 1)[..., None]
        scene += (colour + generate_noise(rng, size, 36, 9, 3) * roughness - scene) * alpha
    scene = scene.clip(0, 255).astype(np.uint8)
    for _ in range(26):
        foot, radius = np.array([rng.integers(width), rng.integers(196, 222)]), rng.integers(9, 20)
        cv2.line(scene, foot, foot - (0, 2 * radius), (70, 56, 44), 3, cv2.LINE_AA)
        for leaf in rng.normal(foot - (0, 2.2 * radius), radius / 2.4, (60, 2)).astype(int):
            cv2.circle(
                scene,
                leaf,
                3,
                (rng.uniform(0.7, 1.4) * np.array([38, 84, 50])).tolist(),
                -1,
                cv2.LINE_AA,
            )
    for position in rng.integers((0, 245), size, (350, 2)):
        petals = [(245, 245, 235), (150, 130, 220), (60, 104, 40)][rng.integers(3)]
        cv2.circle(scene, position, 1 + int(position[1] > 310), petals, -1, cv2.LINE_AA)
    return scene


def draw_creature(time: float) -> ndarray:
    """Premultiplied RGBA at one moment."""
    canvas, rng = np.zeros((HEIGHT * SCALE, WIDTH * SCALE, 4), np.uint8), np.random.default_rng(2)
    centre = np.array([200 + 4.6 * time, 222 - 9 * abs(np.sin(time * 0.27))])

    def draw_stroke(start: ndarray, end: ndarray, colour: tuple, width: float) -> None:
        ends = [((centre + point) * SCALE).astype(int) for point in (start, end)]
        cv2.line(canvas, *ends, (*map(float, colour), 255), max(round(width * SCALE), 1))

    for hip, phase, shade in ((-30, 0, 0.6), (30, 3.1, 0.6), (-40, 3.1, 0.85), (20, 0, 0.85)):
        swing = 0.5 * np.sin(time * 0.27 + phase)
        foot = np.array([hip + 62 * np.sin(swing), 20 + 62 * np.cos(swing)])
        draw_stroke(np.array([hip, 20]), foot, np.multiply((170, 84, 40), shade), 14)
        draw_stroke(foot, foot + np.array([7, 0]), (60, 38, 34), 13)
    for part_centre, radii, hairs in (((0, 0), (62, 42), 2200), ((66, -38), (30, 28), 800)):
        draw_stroke(
            part_centre - np.array([radii[0] - radii[1], 0]),
            part_centre + np.array([radii[0] - radii[1], 0]),
            (186, 92, 38),
            2 * radii[1] - 4,
        )
        for angle, depth, tone, length in rng.random((hairs, 4)):
            direction = np.array([np.cos(angle * 6.283), np.sin(angle * 6.283)])
            root = part_centre + direction * radii * depth**0.4
            tip = root + (
                direction + np.array([-0.5 + 0.2 * np.sin(time * 0.5 + 9 * angle), 0.3])
            ) * (3 + 5 * length)
            draw_stroke(
                root, tip, np.multiply((226, 122, 48), 0.72 + 0.3 * tone - 0.1 * direction[1]), 0.7
            )
    for position, colour, width in (
        ((76, -45), (250, 246, 236), 15),
        ((78, -45), (24, 20, 22), 7),
        ((97, -32), (52, 30, 30), 12),
    ):
        draw_stroke(np.array(position), np.array(position), colour, width)
    return cv2.resize(canvas, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA).astype(np.float32)


def render_frames() -> Iterator[tuple[ndarray, ndarray]]:
    rng = np.random.default_rng(1)
    scene = draw_meadow(rng)
    for number in range(FRAMES):
        layer = np.mean([draw_creature(number + moment) for moment in SHUTTER], axis=0)
        background = scene[:, PAN * number : PAN * number + WIDTH]
        frame = layer[..., :3] + background * (1 - layer[..., 3:] / 255)
        yield frame.round().clip(0, 255).astype(np.uint8), layer[..., 3].round().astype(np.uint8)


def encode_movie(images: tuple[ndarray, ...], pixel_format: str, options: str, path: Path) -> None:
    source = f"-v error -y -f rawvideo -pix_fmt {pixel_format} -s {WIDTH}x{HEIGHT} -r {RATE} -i -"
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *source.split(), *options.split(), str(path)]
    subprocess.run(command, input=np.array(images).tobytes(), check=True)


if __name__ == "__main__":
    frames, alphas = zip(*render_frames(), strict=True)
    directory = Path(__file__).parent
    tags = "setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709:range=tv"
    h264 = f"-vf scale=out_color_matrix=bt709,{tags} -pix_fmt yuv420p -c:v libx264 -crf 17"
    encode_movie(frames, "rgb24", h264, directory / "sample.mp4")
    encode_movie(alphas, "gray", "-c:v ffv1", directory / "sample-alpha.mkv")

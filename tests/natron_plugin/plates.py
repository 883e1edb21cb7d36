"""Generate small plates with a moving subject, and read rendered sequences."""

import subprocess
import sysconfig
from pathlib import Path

import cv2
import numpy as np
import OpenEXR

SCRIPTS_DIRECTORY = Path(sysconfig.get_path("scripts"))
WIDTH, HEIGHT = 161, 91
FRAMES = range(1001, 1009)


def generate_frames(seed=0, has_second_object=False):
    """Yield RGB in 0-1: a textured orange square that crosses a static, textured background."""
    rng = np.random.default_rng(seed)

    def make_texture(height, width, tint):
        noise = cv2.GaussianBlur(rng.random((height, width, 3), np.float32), (0, 0), 1.2)
        return np.clip((noise - 0.5) * 2.5 + np.float32(tint), 0.02, 1)

    background, subject = (
        make_texture(HEIGHT, WIDTH, (0.2, 0.4, 0.5)),
        make_texture(30, 30, (0.9, 0.5, 0.1)),
    )
    for step in range(len(FRAMES)):
        frame = background.copy()
        frame[14:44, 30 + 5 * step : 60 + 5 * step] = subject
        if has_second_object:
            frame[54:84, 110 - 5 * step : 140 - 5 * step] = subject[..., [0, 2, 0]]
        yield frame


def write_plate(directory, kind="png8", seed=0):
    """Return the sequence's file pattern."""
    directory.mkdir(parents=True, exist_ok=True)
    suffix = "exr" if kind.startswith("exr") else "png"
    for number, frame in zip(FRAMES, generate_frames(seed, kind == "png-pair"), strict=True):
        path = str(directory / f"f.{number}.{suffix}")
        if suffix == "exr":
            linear = (frame**2.2 * 1.5).astype(np.float16 if kind == "exr16" else np.float32)
            aspect = {"pixelAspectRatio": 2.0 if kind == "exr-anamorphic" else 1.0}
            OpenEXR.File(aspect, {"RGB": linear}).write(path)
            continue
        dtype = np.uint16 if kind == "png16" else np.uint8
        stored = np.rint(frame[..., ::-1] * np.iinfo(dtype).max).astype(dtype)
        if kind == "png-alpha":
            alpha = np.full((HEIGHT, WIDTH), 255, np.uint8)
            alpha[:24] = 128
            stored = np.dstack([stored, alpha])
        cv2.imwrite(path, stored)
    return directory / f"f.####.{suffix}"


def read_sequence(pattern, frames=FRAMES):
    """Return an array of frames x H x W (x RGB or RGBA), normalised to 0-1."""
    return np.stack([_read_image(str(pattern).replace("####", f"{n:04d}")) for n in frames])


def _read_image(path):
    if path.endswith(".exr"):
        return next(iter(OpenEXR.File(path).channels().values())).pixels.astype(np.float32)
    pixels = cv2.imread(path, cv2.IMREAD_UNCHANGED)
    assert pixels is not None, f"{path} was not written"
    if pixels.ndim == 3:
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    return pixels.astype(np.float32) / np.iinfo(pixels.dtype).max


def compute_command_mattes(plate, directory, *options, frames=FRAMES, method="temporal"):
    """Return the mattes that `vabcut --matte` computes from the plate's files."""
    pattern = directory / "m.####.png"
    options = ("--matte", "--method", method, *options)
    subprocess.run([SCRIPTS_DIRECTORY / "vabcut", plate, "-o", pattern, *options], check=True)
    mattes = read_sequence(pattern, frames)
    assert 0.01 < mattes.mean() < 0.6, "an empty or full matte would prove nothing"
    return mattes

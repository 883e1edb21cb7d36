"""Tiny media files made with real ffmpeg, and readers that share no code with the product."""

import shlex
import subprocess
import sysconfig
import time
from fractions import Fraction
from pathlib import Path

import av
import cv2
import imageio_ffmpeg
import numpy as np
import psutil

FFMPEG = imageio_ffmpeg.get_ffmpeg_exe()
SCRIPTS = Path(sysconfig.get_path("scripts"))
VABCUT, VABFILTER = SCRIPTS / "vabcut", SCRIPTS / "vabfilter"
# Tests that are not about the default method use this one, which is fast and loads no model.
# A later --method overrides it.
TEMPORAL = ("--method", "temporal")
WIDTH, HEIGHT = 96, 64
CHANNELS = {"gray": 1, "gray16le": 1, "rgb24": 3, "rgb48le": 3, "rgba": 4, "rgba64le": 4}
EXACT = ["-sws_flags", "bicubic+accurate_rnd+full_chroma_int"]
LOSSLESS = "-c:v ffv1 -pix_fmt bgr0"
H264 = "-c:v libx264 -preset veryfast -crf 10 -pix_fmt yuv420p"
VARIABLE_RATE = "-vf settb=1/600,setpts=N*20+mod(N*N\\,7)*2+gte(N\\,5)*300"
VARIABLE_RATE += " -fps_mode passthrough -enc_time_base 1/600"
CLICK = "-f lavfi -i aevalsrc=0.8*sin(6000*t)*between(t\\,{0}\\,{0}+0.05):s=48000:d={1}"
MOVIE_OUTPUTS = ["out.mov", "out.mkv", "out.webm", "out.mp4 --matte"]


def write_temporal_wrappers(directory):
    """Write `vabcut` and `vabfilter` scripts that run the installed commands with `TEMPORAL`."""
    for command in (VABCUT, VABFILTER):
        wrapper = directory / command.name
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([str(command), *TEMPORAL])} "$@"\n')
        wrapper.chmod(0o755)


def run_ffmpeg(*arguments, feed=None):
    """Strings are split at spaces; paths and lists are passed as they are."""
    command = []
    for argument in arguments:
        if isinstance(argument, Path):
            command.append(f"file:{argument.absolute()}")
        else:
            command += argument.split() if isinstance(argument, str) else argument
    result = subprocess.run(
        [FFMPEG, "-v", "error", "-y", *command], input=feed, capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def generate_scene(count=8, width=WIDTH, height=HEIGHT, seed=0):
    """A red textured square that moves back and forth over a green background, and its masks."""
    rng = np.random.default_rng(seed)

    def generate_texture(rows, columns, colour):
        coarse = rng.uniform(-45, 45, (rows // 4 + 2, columns // 4 + 2, 1)) + colour
        return cv2.resize(coarse, (columns, rows)).astype(np.uint8)

    side = max(height * 3 // 8, 1)
    frames = np.stack([generate_texture(height, width, (70, 130, 90))] * count)
    masks = np.zeros(frames.shape[:3], bool)
    subject, travel = generate_texture(side, side, (200, 60, 60)), max(width - side - 8, 1)
    for number in range(count):
        left = min(
            4 + travel - abs(number * max(width // 32, 1) % (2 * travel) - travel), width - side
        )
        region = number, slice(height // 4, height // 4 + side), slice(left, left + side)
        frames[region], masks[region] = subject, True
    return frames, masks


def encode_frames(path, options=H264, frames=None, rate="25", inputs=""):
    """Write `frames` (by default a scene) to a movie, or to images if `path` has a `%04d`."""
    frames = generate_scene()[0] if frames is None else frames
    height, width, channels = frames.shape[1:]
    pixel_format = {3: ("rgb24", "rgb48le"), 4: ("rgba", "rgba64le")}[channels][frames.itemsize - 1]
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    raw = f"-f rawvideo -pix_fmt {pixel_format} -s {width}x{height} -r {rate} -i -"
    run_ffmpeg(raw, inputs, EXACT, options, path, feed=frames.tobytes())
    return path


def decode_frames(path, pixel_format="rgba", size=(WIDTH, HEIGHT), before="", after=""):
    path = Path(path)
    before += " -c:v libvpx-vp9" if path.suffix == ".webm" else ""
    raw = f"-fps_mode passthrough -f rawvideo -pix_fmt {pixel_format} -"
    data = run_ffmpeg(before, "-i", path, "-map 0:v:0", EXACT, after, raw)
    samples = np.frombuffer(data, np.uint16 if pixel_format.endswith("le") else np.uint8)
    frames = samples.reshape(-1, size[1], size[0], CHANNELS[pixel_format])
    return frames[..., 0] if CHANNELS[pixel_format] == 1 else frames


def convert_to_fraction(rational):
    return Fraction(rational.numerator, rational.denominator)


def read_frame_times(path):
    with av.open(Path(path)) as movie:
        video = movie.streams.video[0]
        return [frame.pts * convert_to_fraction(video.time_base) for frame in movie.decode(video)]


def assert_frame_times(name, expected):
    tolerance = Fraction(1, 2000) if name.endswith(("mkv", "webm")) else 0  # millisecond ticks
    times = read_frame_times(name)
    assert len(times) == len(expected)
    assert (
        max(abs(time - expected_time) for time, expected_time in zip(times, expected, strict=True))
        <= tolerance
    )


def decode_audio(path, track=0):
    """A track as 48 kHz mono, padded with silence from the start of the video timeline."""
    resample = "-af aresample=48000:async=1:min_hard_comp=0.0005:first_pts=0"
    data = run_ffmpeg("-copyts -i", Path(path), f"-map 0:a:{track} {resample} -ac 1 -f f32le -")
    return np.frombuffer(data, np.float32)


def compute_iou(matte, ground_truth):
    return (matte & ground_truth).sum() / (matte | ground_truth).sum()


def list_tree(directory):
    """List every path under `directory`, including hidden ones."""
    return sorted(path.relative_to(directory).as_posix() for path in Path(directory).rglob("*"))


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition not met within {timeout} s"
        time.sleep(0.005)
    return result


def list_descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def have_exited(processes):
    def has_exited(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_exited, processes))

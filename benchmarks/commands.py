"""Builds and times pipelines of the installed commands, and prints the results."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import cv2
import imageio_ffmpeg
from numpy import ndarray

FFMPEG = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y"]
COMMANDS = Path(sys.executable).parent
SIZES = {"240p": (426, 240), "480p": (854, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
REPEATS = 3


def run_pipeline(
    *commands: list, measured_index: int = -1, env: dict | None = None
) -> tuple[float, float]:
    """Seconds for a pipeline whose output is discarded, and one command's peak MiB."""
    start, processes, source = time.perf_counter(), [], subprocess.DEVNULL
    for command in commands:
        sink = subprocess.DEVNULL if command is commands[-1] else subprocess.PIPE
        process = subprocess.Popen(
            list(map(str, command)), stdin=source, stdout=sink, stderr=subprocess.DEVNULL, env=env
        )
        processes.append(process)
        source = process.stdout
    results = [os.wait4(process.pid, 0) for process in processes]
    if any(status for _, status, _ in results):
        sys.exit(f"failed: {commands}")
    return time.perf_counter() - start, results[measured_index][2].ru_maxrss / 1024


def measure_min_seconds(*commands: list) -> float:
    return min(run_pipeline(*commands)[0] for _ in range(REPEATS))


def build_decode_command(movie: Path, pixel_format: str = "rgb24", loops: int = 1) -> list:
    source = ["-stream_loop", loops - 1, "-i", movie, "-fps_mode", "passthrough"]
    return [*FFMPEG, *source, "-f", "rawvideo", "-pix_fmt", pixel_format, "-"]


def build_vabfilter_command(size: str, method: str, *options: str) -> list:
    dimensions = "{}x{}".format(*SIZES[size])
    return [COMMANDS / "vabfilter", "--size", dimensions, "--method", method, *options]


def encode_movie(frames: Iterable[ndarray], movie: Path, size: tuple[int, int]) -> int:
    """Write the frames as H.264 at this size, and return their count."""
    encode = "-f rawvideo -pix_fmt rgb24 -s {}x{} -i - -preset veryfast -crf 20".format(*size)
    count = 0
    command = [*FFMPEG, *encode.split(), "-pix_fmt", "yuv420p", str(movie)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        for frame in frames:
            encoder.stdin.write(cv2.resize(frame, size, interpolation=cv2.INTER_CUBIC))
            count += 1
    return count


def print_rows(rows: Iterable[list]) -> None:
    """Print a Markdown table as its rows are measured. The first row is its header."""
    for number, row in enumerate(rows):
        line = f"| {' | '.join(map(str, row))} |"
        print(line if number else f"\n{line}\n|{'---|' * len(row)}", flush=True)

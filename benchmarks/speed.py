"""Speed and peak memory of the installed commands, beside their peers in the same run.

The method is `temporal` unless a row names another; `benchmarks.sam2` measures the default.

python -m benchmarks.speed FOOTAGE [--only grabcut|methods|1080p|memory|start|doors]
"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

import vabcore
from benchmarks.commands import (
    COMMANDS,
    FFMPEG,
    REPEATS,
    SIZES,
    build_decode_command,
    build_vabfilter_command,
    encode_movie,
    measure_min_seconds,
    print_rows,
    run_pipeline,
)
from benchmarks.footage import Footage, find_clips, select_held_out
from benchmarks.scores import compute_region_j

SAMPLE = Path(__file__).parents[1] / "samples" / "sample.mp4"


def concatenate_clips(
    clips: list[Footage], size: str, directory: Path, limit: int = 10**6
) -> tuple[Path, int]:
    """The clips, cut together as one H.264 movie at this size, and its length."""
    movie = directory / f"{size}-{len(clips)}-{limit}.mp4"
    frames = islice((frame for clip in clips for frame in clip.read_frames()), limit)
    return movie, encode_movie(frames, movie, SIZES[size])


def time_grabcut(clip: Footage) -> tuple[float, float]:
    """Seconds and J for five iterations from the true box, on the clip's middle frame."""
    truths = clip.read_truths()
    frame = next(islice(clip.read_frames(), len(truths) // 2, None))
    box = cv2.boundingRect(truths[len(truths) // 2])
    start = time.perf_counter()
    labels = cv2.grabCut(frame, None, box, None, None, 5, cv2.GC_INIT_WITH_RECT)[0]
    return time.perf_counter() - start, compute_region_j(
        labels % 2 == 1, truths[len(truths) // 2] > 0
    )


def compare_with_grabcut(clips: list[Footage], directory: Path) -> Iterator[list]:
    """Interleaved, a third of the clips at a time, because a shared machine's speed drifts."""
    peers, totals, frames = [], Counter(), 0
    for subset in (clips[first::3] for first in range(3)):
        movie, count = concatenate_clips(subset, "480p", directory)
        peers += map(time_grabcut, subset)
        frames += count
        for preset in (vabcore.Preset.BALANCED, vabcore.Preset.FAST, vabcore.Preset.BEST):
            totals[preset] += run_pipeline(
                build_decode_command(movie),
                build_vabfilter_command("480p", "temporal", "--preset", preset),
                ["cat"],
            )[0]
        for clip in subset:
            seconds = run_pipeline(
                build_decode_command(clip.source),
                build_vabfilter_command("480p", "temporal"),
                ["cat"],
            )[0]
            totals["balanced, started anew for each clip"] += seconds
    peer, peer_j = np.mean(peers, 0)
    yield [f"480p, {frames} frames", "ms per frame", "times GrabCut's speed"]
    yield [f"cv2.grabCut (J {peer_j:.3f})", f"{peer * 1000:.0f}", 1]
    for name, seconds in totals.items():
        yield [name, f"{seconds / frames * 1000:.1f}", f"{peer * frames / seconds:.0f}"]


def time_other_methods(clips: list[Footage], directory: Path) -> Iterator[list]:
    """On two clips only, as they are slow."""
    movie, count = concatenate_clips(select_held_out(clips)[1::5], "480p", directory)
    yield [f"480p, {count} frames", "ms per frame"]
    for method in ("vabcut", "ncut", "sam2"):
        seconds = run_pipeline(
            build_decode_command(movie),
            build_vabfilter_command("480p", method),
            ["cat"],
        )[0]
        yield [method, f"{seconds / count * 1000:.0f}"]


def compare_with_bare_pipe(clips: list[Footage], directory: Path) -> Iterator[list]:
    movie, count = concatenate_clips(select_held_out(clips), "1080p", directory)
    pipelines = {"ffmpeg to RGBA into cat": [build_decode_command(movie, "rgba"), ["cat"]]}
    for preset in (vabcore.Preset.FAST, vabcore.Preset.BALANCED):
        pipelines[preset] = [
            build_decode_command(movie),
            build_vabfilter_command("1080p", "temporal", "--preset", preset),
            ["cat"],
        ]
    times = np.mean(
        [[run_pipeline(*each)[0] for each in pipelines.values()] for _ in range(REPEATS)], 0
    )
    yield [f"1080p, {count} frames", "frames per second", "times the bare pipe's time"]
    for name, seconds in zip(pipelines, times, strict=True):
        yield [name, f"{count / seconds:.0f}", f"{seconds / times[0]:.2f}"]


def measure_memory(clips: list[Footage], directory: Path) -> Iterator[list]:
    movie, count = concatenate_clips(select_held_out(clips), "1080p", directory, 150)
    yield ["vabfilter at 1080p", "peak MiB"]
    for loops in (1, 10):
        peak = run_pipeline(
            build_decode_command(movie, loops=loops), build_vabfilter_command("1080p", "temporal")
        )[1]
        yield [f"{count * loops} frames", f"{peak:.0f}"]


def time_start_up(_: list[Footage], directory: Path) -> Iterator[list]:
    sample = [COMMANDS / "vabcut", SAMPLE, "-o", directory / "sample.mov", "--overwrite"]
    sample += ["--method", "temporal"]
    cold = os.environ | {"NUMBA_CACHE_DIR": str(directory / "numba")}
    yield ["Start-up", "seconds"]
    for name in ("vabcut", "vabfilter"):
        yield [f"{name} --help", f"{measure_min_seconds([COMMANDS / name, '--help']):.2f}"]
    yield ["the sample, the very first time", f"{run_pipeline(sample, env=cold)[0]:.1f}"]
    yield ["the sample, from then on", f"{measure_min_seconds(sample):.1f}"]


PYTHON_SCRIPT = """import sys, av, vabcore
frames = (frame.to_ndarray(format="rgb24") for frame in av.open(sys.argv[1]).decode(video=0))
sum(1 for _ in vabcore.mattes(frames, method=sys.argv[2]))"""


def time_interfaces(clips: list[Footage], directory: Path) -> Iterator[list]:
    """Seconds for every method through every interface, start-up counted."""
    yield ["Seconds", "Python", "raw pipe", "NUT", "file, to ProRes", "batch, with review page"]
    for size, length in (("240p", 12), ("240p", 240), ("1080p", 12), ("1080p", 120), ("4K", 12)):
        input_directory = directory / f"input-{size}-{length}"
        input_directory.mkdir()
        movie, count = concatenate_clips(select_held_out(clips), size, input_directory, length)
        nut = [*FFMPEG, "-i", movie, "-c:v", "rawvideo", "-pix_fmt", "rgb24", "-f", "nut", "-"]
        for method in vabcore.MethodName if length < 100 else [vabcore.MethodName.TEMPORAL]:
            option, out = ["--method", method], Path(tempfile.mkdtemp(dir=directory))
            pipelines = (
                [[sys.executable, "-c", PYTHON_SCRIPT, movie, method]],
                [build_decode_command(movie), build_vabfilter_command(size, method)],
                [nut, [COMMANDS / "vabfilter", *option]],
                [[COMMANDS / "vabcut", movie, "-o", out / "cutout.mov", *option]],
                [[COMMANDS / "vabcut", input_directory, "-o", out / "batch", *option]],
            )
            yield [
                f"{method}, {size}, {count} frames",
                *(f"{run_pipeline(*p)[0]:.1f}" for p in pipelines),
            ]


BENCHMARKS = {
    "start": time_start_up,
    "grabcut": compare_with_grabcut,
    "methods": time_other_methods,
    "1080p": compare_with_bare_pipe,
    "memory": measure_memory,
    "doors": time_interfaces,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--only", action="append", choices=BENCHMARKS)
    options = parser.parse_args()
    clips = find_clips(options.footage / "davis-train")
    for name in options.only or [name for name in BENCHMARKS if name != "doors"]:
        with tempfile.TemporaryDirectory() as directory:
            print_rows(BENCHMARKS[name](clips, Path(directory)))


if __name__ == "__main__":
    main()

"""The default method's speed, quality, memory and joins, through the installed commands.

python -m benchmarks.sam2 FOOTAGE/davis-train [--only NAME] [--preset P]

speed      480p, beside the same model on every frame at 1024 pixels; J and F of the same pass
interview  people/interview at 1080p, beside `temporal`
start      seconds until the first frame is read
memory     the peak at 1080p, at one length and at ten times that
joins      a part made with --frames, against the same frames of the whole clip
install    the size of a new virtual environment with no extras
"""

import argparse
import subprocess
import sys
import tempfile
import time
import venv
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from numpy import ndarray

import vabcore
from benchmarks.commands import (
    COMMANDS,
    REPEATS,
    SIZES,
    build_decode_command,
    build_vabfilter_command,
    encode_movie,
    measure_min_seconds,
    print_rows,
    run_pipeline,
)
from benchmarks.footage import Footage, find_clips
from benchmarks.scores import compute_region_j, score_clip
from vabcore.imaging.resizing import get_size
from vabcore.types import MASK_THRESHOLD
lazy from benchmarks.sam2_peer import time_peer_frames

PEER_FRAME_COUNT = 3  # timed before and after each preset; the peer's cost per frame is constant
INTERVIEW_LENGTH = 600
MEMORY_LENGTH = 150  # longer than the delay, so that every buffer fills
PART_LENGTH = 48
JOIN_MARGIN = 11  # frames beyond each handle; a prime, so as not to align with keyframes
START_SCRIPT = """import os, sys, vabcore
next(vabcore.mattes(map(os._exit, [0]), method="sam2", preset=sys.argv[1]))"""


def run_vabfilter(clips: list[Footage], preset: str, directory: Path) -> tuple[float, list[dict]]:
    """Send the clips through one process. Return its seconds, and each clip's scores."""
    lengths, alphas = [], []
    with (directory / "frames.rgb").open("w+b") as raw:
        for clip in clips:
            frames = list(clip.read_frames())
            raw.writelines(frame.tobytes() for frame in frames)
            lengths.append(len(frames))
        raw.seek(0)
        width, height = get_size(frames[0])
        command = [COMMANDS / "vabfilter", "--size", f"{width}x{height}", "--preset", preset]
        start = time.perf_counter()
        with subprocess.Popen(command, stdin=raw, stdout=subprocess.PIPE) as process:
            while rgba := process.stdout.read(height * width * 4):
                alphas.append(np.frombuffer(rgba, np.uint8)[3::4].reshape(height, width).copy())
        seconds = time.perf_counter() - start
    if process.returncode or len(alphas) != sum(lengths):
        sys.exit(f"{command} failed after {len(alphas)} of {sum(lengths)} frames")
    masks = (alpha > MASK_THRESHOLD for alpha in alphas)
    return seconds, [
        {"clip": clip.name, "frames": length}
        | score_clip(list(islice(masks, length)), clip.read_true_masks())
        for clip, length in zip(clips, lengths, strict=True)
    ]


def compare_with_peer(clips: list[Footage], options: Namespace, directory: Path) -> Iterator[list]:
    """Prints each clip's row as it is measured, before the summary that it yields."""
    peers = {dtype: time_peer_frames(clips[0], dtype) for dtype in options.dtypes or ["float32"]}
    peer_samples = {dtype: list(islice(peer, PEER_FRAME_COUNT)) for dtype, peer in peers.items()}
    groups = [clips] if options.joined else [[clip] for clip in clips]
    results = {}

    def measure_clips(preset: str) -> Iterator[list]:
        start_seconds = measure_min_seconds(build_start_command(preset))
        total_seconds, rows = 0.0, []
        yield [preset, "Frames", "J", "F", "ms a frame"]
        for group in groups:
            seconds, scores = run_vabfilter(group, preset, directory)
            total_seconds += seconds
            rows += scores
            rate = 1000 * seconds / sum(row["frames"] for row in scores)
            for row in scores:
                cells = f"{row['J']:.3f}", f"{row['F']:.3f}", f"{rate:.0f}"
                yield [row["clip"], row["frames"], *cells]
        totals = np.array([total_seconds, total_seconds - start_seconds * len(groups)])
        means = [f"{fmean(row[metric] for row in rows):.3f}" for metric in "JF"]
        results[preset] = means, totals / sum(row["frames"] for row in rows)

    run_pipeline(build_warm_up_command(clips[0], directory))
    for preset in options.presets or vabcore.Preset:
        print_rows(measure_clips(preset))
        for dtype, peer in peers.items():
            peer_samples[dtype] += islice(peer, PEER_FRAME_COUNT)
    title = f"{len(clips)} clips, {'in one process' if options.joined else 'a process for each'}"
    yield [title, "J", "F", "ms a frame", "Times as fast as the peer", "Without start-up"]
    for dtype, samples in peer_samples.items():
        yield [f"The peer, {dtype}", "", "", f"{1000 * fmean(samples):.0f}", 1, 1]
        for preset, (means, seconds) in results.items():
            ratios = (f"{ratio:.1f}" for ratio in fmean(samples) / seconds)
            yield [preset, *means, f"{1000 * seconds[0]:.0f}", *ratios]


def build_start_command(preset: str) -> list:
    """A process that exits at the moment when the engine reads its first frame."""
    return [sys.executable, "-c", START_SCRIPT, preset]


def build_vabcut_command(movie: Path, output: Path, method: str, *options: str) -> list:
    return [COMMANDS / "vabcut", movie, "-o", output, "--overwrite", "--method", method, *options]


def build_warm_up_command(clip: Footage, directory: Path) -> list:
    """A short run, which leaves the compiled kernels and the models' files cached."""
    encode_movie(clip.loop_frames(4), directory / "warm.mp4", SIZES["240p"])
    return build_vabcut_command(directory / "warm.mp4", directory / "warm.mov", "sam2")


def build_pipelines(movie: Path, method: str, preset: str) -> dict[str, list[list]]:
    """Both commands, on a 1080p movie."""
    output, options = movie.with_suffix(".mov"), ("--preset", preset)
    vabfilter = build_vabfilter_command("1080p", method, *options)
    return {
        "vabcut, to ProRes": [build_vabcut_command(movie, output, method, *options)],
        "vabfilter": [build_decode_command(movie), vabfilter],
    }


def compare_with_temporal(_: list[Footage], options: Namespace, directory: Path) -> Iterator[list]:
    people = {clip.name: clip for clip in find_clips(options.footage.absolute().parent / "people")}
    if "interview" not in people:
        sys.exit(f"There is no people/interview beside {options.footage}.")
    movie, length = directory / "interview.mp4", options.length or INTERVIEW_LENGTH
    encode_movie(people["interview"].loop_frames(length), movie, SIZES["1080p"])
    run_pipeline(build_warm_up_command(people["interview"], directory))
    yield [f"An interview at 1080p, {length} frames", "sam2, s", "temporal, s", "Ratio"]
    for preset in options.presets or ["balanced"]:
        methods = [build_pipelines(movie, method, preset) for method in ("sam2", "temporal")]
        for name in methods[0]:
            # Interleaved, because a shared machine's speed drifts.
            runs = [[run_pipeline(*each[name])[0] for each in methods] for _ in range(REPEATS)]
            sam2, temporal = np.mean(runs, 0)
            yield [f"{name}, {preset}", f"{sam2:.1f}", f"{temporal:.1f}", f"{sam2 / temporal:.2f}"]


def time_start_up(clips: list[Footage], options: Namespace, directory: Path) -> Iterator[list]:
    """`vabfilter` reads ahead while the models load, so its first read would show nothing."""
    movie = directory / "one-frame.mp4"
    encode_movie(clips[0].loop_frames(1), movie, SIZES["480p"])
    yield ["Seconds from process start", "The engine reads a frame", "vabfilter has finished one"]
    for preset in options.presets or ["balanced"]:
        vabfilter = build_vabfilter_command("480p", "sam2", "--preset", preset)
        pipelines = [build_start_command(preset)], [build_decode_command(movie), vabfilter]
        yield [preset, *(f"{measure_min_seconds(*pipeline):.2f}" for pipeline in pipelines)]


def measure_memory(clips: list[Footage], options: Namespace, directory: Path) -> Iterator[list]:
    """The peak of the largest process, so without `vabcut`'s encoder."""
    movie, short_length = directory / "looped.mp4", options.length or MEMORY_LENGTH
    run_pipeline(build_warm_up_command(clips[0], directory))
    yield [f"{clips[0].name} at 1080p", "Frames", "Peak memory, GiB"]
    for length in (short_length, 10 * short_length):
        encode_movie(clips[0].loop_frames(length), movie, SIZES["1080p"])
        for preset in options.presets or ["balanced"]:
            for name, pipeline in build_pipelines(movie, "sam2", preset).items():
                yield [f"{name}, {preset}", length, f"{run_pipeline(*pipeline)[1] / 1024:.2f}"]


def render_masks(movie: Path, part: range, *options: str) -> list[ndarray]:
    output = Path(tempfile.mkdtemp(dir=movie.parent))
    run_pipeline(build_vabcut_command(movie, output / "#.png", "sam2", "--matte", *options))
    alphas = (cv2.imread(str(output / f"{n}.png"), cv2.IMREAD_GRAYSCALE) for n in part)
    return [alpha > MASK_THRESHOLD for alpha in alphas]


def measure_joins(clips: list[Footage], options: Namespace, directory: Path) -> Iterator[list]:
    """The part's handles reach neither end of the clip. Two empty mattes have a J of 1."""
    movie, length = directory / "looped.mp4", options.length or PART_LENGTH
    yield ["A part against the whole", "Frames", "J, first", "last", "lowest", "mean", "Coverage"]
    for preset in options.presets or ["balanced"]:
        handles = vabcore.frames_to_read(vabcore.Settings("sam2", preset), range(length))
        start = JOIN_MARGIN - handles.start
        part, label = range(start, start + length), f"{start}-{start + length - 1}"
        for clip in clips if options.every or options.clips else clips[::6]:
            encode_movie(clip.loop_frames(len(handles) + 2 * JOIN_MARGIN), movie, SIZES["480p"])
            render = partial(render_masks, movie, part, "--preset", preset)
            whole = render()
            j = list(map(compute_region_j, render("--frames", label), whole, strict=True))
            cells = (f"{value:.3f}" for value in (j[0], j[-1], min(j), fmean(j), np.mean(whole)))
            yield [f"{clip.name}, {preset}", label, *cells]


def measure_install(_: list[Footage], options: Namespace, directory: Path) -> Iterator[list]:
    venv.create(directory, with_pip=True, symlinks=True)
    run_pipeline([directory / "bin/python", "-m", "pip", "install", Path(__file__).parents[1]])
    size = sum(path.lstat().st_size for path in directory.rglob("*") if path.is_file())
    yield ["Install", "MB"]
    yield ["No extras, without the models", f"{size / 1e6:.0f}"]


# In this order, because a child process's peak memory starts at its parent's.
BENCHMARKS = {
    "memory": measure_memory,
    "start": time_start_up,
    "interview": compare_with_temporal,
    "joins": measure_joins,
    "speed": compare_with_peer,
    "install": measure_install,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_option = parser.add_argument
    add_option("footage", type=Path, help="one set of clips")
    add_option("--only", action="append", choices=BENCHMARKS)
    add_option("--preset", action="append", dest="presets", help="[balanced; speed: all]")
    add_option("--clip", action="append", dest="clips", help="use only this clip")
    add_option("--every", type=int, help="use one clip in so many [1; joins: 6]")
    add_option("--length", type=int, help="frames, for interview, memory and joins")
    add_option("--joined", action="store_true", help="speed: all clips in one process")
    add_option("--dtype", action="append", choices=("float32", "bfloat16"), dest="dtypes")
    options = parser.parse_args()
    clips = find_clips(options.footage)[:: options.every]
    clips = [clip for clip in clips if not options.clips or clip.name in options.clips]
    if not clips:
        parser.error(f"no clips with truth in {options.footage}")
    vabcore.download_models()
    for name, measure in BENCHMARKS.items():
        if name in (options.only or BENCHMARKS):
            with tempfile.TemporaryDirectory() as directory:
                print_rows(measure(clips, options, Path(directory)))


if __name__ == "__main__":
    main()

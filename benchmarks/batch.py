"""What a batch adds to the work itself, how planning scales, and how well chunks join.

python -m benchmarks.batch FOOTAGE/davis-train [--only overhead|planning|joins]
"""

import argparse
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.footage import find_clips
from benchmarks.formats import H264, VABCUT, measure_seconds, run_ffmpeg
from benchmarks.scores import compute_region_j
from vabcore.types import MASK_THRESHOLD

CLIP_FRAMES = 50  # two seconds
DISTINCT_CLIP_COUNT = 10


def time_vabcut(*arguments: object, cpu: bool = False) -> float:
    command = [VABCUT, *map(str, arguments), "--method", "temporal"]
    return measure_seconds(
        partial(subprocess.run, command, check=True, stderr=subprocess.DEVNULL), cpu
    )


def create_copies(originals: list[Path], count: int, directory: Path) -> list[Path]:
    directory.mkdir()
    return [
        shutil.copy(originals[n % len(originals)], directory / f"{n}.mp4") for n in range(count)
    ]


def measure_overhead(clips: list[Path], directory: Path, count: int, cpu: bool) -> None:
    originals = [directory / f"original{n}.mp4" for n in range(len(clips[:DISTINCT_CLIP_COUNT]))]
    for clip, original in zip(clips, originals, strict=False):
        looped = ["-stream_loop", -1, "-i", clip, "-frames:v", CLIP_FRAMES]
        run_ffmpeg(*looped, "-vf", "setpts=N/25/TB", "-r", 25, "-s", "854x480", *H264, original)
    short = create_copies(originals, count, directory / "short")
    (directory / "list").write_text("".join(f"file short/{path.name}\n" for path in short))
    run_ffmpeg("-f", "concat", "-i", directory / "list", "-c", "copy", directory / "long.mp4")
    time_vabcut(originals[0], "-o", directory / "warm.mov")
    batch_seconds = time_vabcut(directory / "short", "-o", directory / "out", cpu=cpu)
    shutil.rmtree(directory / "out")
    single_seconds = time_vabcut(directory / "long.mp4", "-o", directory / "long.mov", cpu=cpu)
    print("| 480p to ProRes | As a batch, s | As one clip, s | Ratio |\n|---|---|---|---|")
    cells = f"{batch_seconds:.1f} | {single_seconds:.1f} | {batch_seconds / single_seconds:.2f}"
    print(f"| {count} clips of two seconds | {cells} |\n")


def measure_planning(clips: list[Path], directory: Path, cpu: bool) -> None:
    """Finishing a thousand clips is slow even when each is two tiny frames."""
    run_ffmpeg("-i", clips[0], "-frames:v", 2, "-s", "64x36", *H264, directory / "tiny.mp4")
    print("| Clips | Planning, s | Running again when all are done, s |\n|---|---|---|")
    for count in (100, 1000):
        input_directory, out = directory / f"input{count}", directory / f"out{count}"
        create_copies([directory / "tiny.mp4"], count, input_directory)
        arguments = input_directory, "-o", out, "--format", "png"
        plan = time_vabcut(*arguments, "--dry-run", cpu=cpu)
        time_vabcut(*arguments)
        print(f"| {count} | {plan:.2f} | {time_vabcut(*arguments, cpu=cpu):.2f} |", flush=True)
    print()


def measure_joins(clips: list[Path], directory: Path) -> None:
    """Cut each clip in two with --frames, late enough that the second part's handle is short."""
    print("| Clip | Join at | J against the whole, before and after it | Identical |")
    print("|---|---|---|---|")
    for clip in clips:
        whole, parts = (directory / clip.parent.name / name for name in ("whole", "parts"))
        time_vabcut(clip, "--matte", "-o", whole / "#.png")
        count = len(list(whole.iterdir()))
        join = count * 7 // 8
        for part in (f"0-{join - 1}", f"{join}-{count - 1}"):
            time_vabcut(clip, "--matte", "-o", parts / "#.png", "--frames", part)
        pairs = [
            [cv2.imread(str(side / f"{n}.png"), cv2.IMREAD_GRAYSCALE) for side in (whole, parts)]
            for n in (join - 1, join)
        ]
        scores = ", ".join(
            f"{compute_region_j(a > MASK_THRESHOLD, b > MASK_THRESHOLD):.3f}" for a, b in pairs
        )
        same = "yes" if all(np.array_equal(*pair) for pair in pairs) else "no"
        print(f"| {clip.parent.name} | {join} | {scores} | {same} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a directory of clips, each with a clip.mp4")
    parser.add_argument("--only", choices=["overhead", "planning", "joins"])
    parser.add_argument("--clips", type=int, default=100, help="how many, for the overhead")
    parser.add_argument("--every", type=int, default=6, help="join one clip in so many")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, not the wall clock")
    options = parser.parse_args()
    clips = [clip.source for clip in find_clips(options.footage)]
    parts = {
        "overhead": partial(measure_overhead, clips, count=options.clips, cpu=options.cpu),
        "planning": partial(measure_planning, clips, cpu=options.cpu),
        "joins": partial(measure_joins, clips[:: options.every]),
    }
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as directory:
            parts[name](Path(directory))


if __name__ == "__main__":
    main()

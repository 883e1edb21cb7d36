"""What each output format costs, how well the three stages overlap, and memory at 4K.

python -m benchmarks.formats FOOTAGE/davis-train [--only speed|memory]
"""

import argparse
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from functools import partial
from io import StringIO
from pathlib import Path

import cv2
import imageio_ffmpeg
import numpy as np
import psutil

import vabcore
from benchmarks.footage import find_clips
from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.media.formats import Content, parse_target
from ffmpeg_bridge.readers import open_source
from ffmpeg_bridge.render import RenderOptions, convert_for_target, write_frames
from ffmpeg_bridge.single import render_clip
from ffmpeg_bridge.writers.staging import reset_directory

VABCUT = Path(sysconfig.get_path("scripts")) / "vabcut"
OUTPUTS = ["o.mov", "o.webm", "o.mkv", "o.####.png", "o.####.tif", "o.####.exr", "o.mp4"]
SETTINGS = vabcore.Settings("temporal", clean_colour=True)
H264 = ["-c:v", "libx264", "-preset", "veryfast", "-crf", "18", "-pix_fmt", "yuv420p"]


def run_ffmpeg(*arguments: object) -> None:
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", *map(str, arguments)]
    subprocess.run(command, check=True)


def measure_seconds(function: Callable[[], object], cpu: bool = False) -> float:
    """Wall-clock seconds or, for a busy machine, CPU seconds including child processes."""
    clock = (lambda: sum(os.times()[:4])) if cpu else time.perf_counter
    start = clock()
    function()
    return clock() - start


def time_formats(movie: Path, label: str, directory: Path, cpu: bool) -> None:
    """All in one process with the engine loaded, so that no column includes its start-up."""
    timed = partial(measure_seconds, cpu=cpu)
    footage = find_footage(movie)
    source = open_source(footage)
    frames = list(source.read_frames(source.frame_range))
    cutouts = list(vabcore.cutouts(frames, SETTINGS))
    decoding = timed(lambda: deque(open_source(footage).read_frames(source.frame_range), maxlen=0))
    matting = timed(lambda: deque(vabcore.cutouts(frames, SETTINGS), maxlen=0))
    for name in OUTPUTS:
        # H.264 has no alpha; it is timed with a black background, and only the colour is scored.
        opaque = name.endswith(".mp4")
        content = Content.COMPOSITE if opaque else Content.CUTOUT
        render_options = RenderOptions(SETTINGS, content, (0, 0, 0) if opaque else None)
        target = parse_target(reset_directory(directory / "out") / name, content)
        expected = frames if opaque else cutouts
        stored = (convert_for_target(pixels, source, render_options, target) for pixels in expected)
        encoding = timed(
            partial(
                write_frames,
                stored,
                source.frame_range,
                source,
                render_options,
                target,
                directory / "out",
            )
        )
        size = sum(path.stat().st_size for path in target.list_existing_paths()) / len(frames) / 1e3
        fidelity = "-" if name.endswith(".exr") else measure_psnr(target.path, expected)
        with redirect_stderr(StringIO()):
            whole = timed(partial(render_clip, footage, target, None, render_options, None, True))
        stages = decoding, matting, encoding
        rates = " | ".join(f"{len(frames) / stage:.0f}" for stage in (*stages, whole))
        print(
            f"| {label} | {target.format.suffix} | {size:.0f} | {fidelity} | {rates} "
            f"| {whole / sum(stages):.2f} | {whole / max(stages):.2f} |",
            flush=True,
        )


def measure_psnr(path: Path, expected: list[np.ndarray]) -> str:
    """Of the worst of the first frames, over all channels."""
    result = open_source(find_footage(path))
    pairs = list(zip(result.read_frames(result.frame_range[:5]), expected, strict=False))
    if all(np.array_equal(*pair) for pair in pairs):
        return "lossless"
    as_bytes = partial(cv2.convertScaleAbs, alpha=1 / 257 if result.bit_depth == 16 else 1)
    return f"{min(cv2.PSNR(as_bytes(read), written) for read, written in pairs):.0f} dB"


def measure_peak_memory(*arguments: object) -> float:
    """GiB resident in vabcut and its encoder together, sampled every 20 ms."""
    command = [VABCUT, *map(str, arguments), "--method", SETTINGS.method]
    process = psutil.Popen(command, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            # Until a child has become ffmpeg, it shows its parent's memory as its own.
            processes = [process, *(c for c in process.children() if c.exe() != process.exe())]
            peak = max(peak, sum(member.memory_info().rss for member in processes))
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"vabcut failed on {arguments}")
    return peak / 2**30


def measure_memory(clip: Path, directory: Path, lengths: list[int]) -> None:
    print("| 3840x2160, 16 bits a sample, to ProRes | Peak memory, GiB |\n|---|---|")
    short, long = directory / "4k.mov", directory / "long.mov"
    deep = ["-c:v", "prores_aw", "-pix_fmt", "yuv422p10le"]
    run_ffmpeg("-i", clip, "-frames:v", min(lengths), "-s", "3840x2160", *deep, short)
    for length in lengths:
        run_ffmpeg("-stream_loop", -1, "-i", short, "-frames:v", length, "-c", "copy", long)
        peak = measure_peak_memory(long, "-o", directory / "4k-out.mov", "--overwrite")
        print(f"| {length} frames | {peak:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a directory of clips; the first is used")
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--lengths", type=int, nargs="+", default=[50, 150], help="for memory")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, not the wall clock")
    options = parser.parse_args()
    clip = find_clips(options.footage)[0].source
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name).absolute()
        if options.only != "memory":
            print(
                "| Size | Format | kB per frame | Fidelity | Decoding, fps | Matting, fps "
                "| Encoding, fps | File to file, fps | Against the sum | Against the slowest |\n"
                + "|---" * 10
                + "|"
            )
            for label, size, count in (("480p", "854x480", 80), ("1080p", "1920x1080", 40)):
                run_ffmpeg("-i", clip, "-frames:v", count, "-s", size, *H264, directory / "in.mp4")
                time_formats(directory / "in.mp4", label, directory, options.cpu)
            print()
        if options.only != "speed":
            measure_memory(clip, directory, options.lengths)


if __name__ == "__main__":
    main()

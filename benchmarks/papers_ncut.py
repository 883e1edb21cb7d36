"""The improved cut's Figures 5 and 6: its CPU time beside a normalized cut of every pixel.

python -m benchmarks.papers_ncut FOOTAGE   also draws the plots, and `garden` to look at
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from numpy import ndarray
from scipy import sparse
from scipy.sparse.linalg import eigsh
from threadpoolctl import threadpool_limits

import vabcore
from benchmarks.footage import Footage, find_clips
from vabcore.concurrency import Window
from vabcore.methods.ncut.segmenter import segment_frame
from vabcore.motion.analysis import FrameAnalysis
from vabcore.motion.preprocessing import Frame
from vabcore.types import MASK_THRESHOLD

SIZES = ((107, 60), (151, 85), (213, 120), (302, 170), (427, 240), (604, 339), (854, 480))
TIME_LIMIT = 20.0  # seconds; once the pixel-level cut takes longer, it gets no larger image
RADIUS, COLOUR_SIGMA, POSITION_SIGMA = 5, 10.0, 4.0


def cut_pixels(image: ndarray) -> ndarray:
    """One split as Shi and Malik make it: a sparse graph, and Lanczos to a loose tolerance."""
    height, width = image.shape[:2]
    lab = cv2.cvtColor(image / np.float32(255), cv2.COLOR_RGB2Lab).reshape(-1, 3).astype(float)
    column, bands = np.arange(len(lab)) % width, {}
    for down, right in np.argwhere(np.ones((RADIUS, 2 * RADIUS))) - (0, RADIUS):
        offset, square = down * width + right, down**2 + right**2
        if offset > 0 and square < RADIUS**2:
            distance = ((lab[offset:] - lab[:-offset]) ** 2).sum(axis=1) / COLOUR_SIGMA**2
            same_row = column[offset:] - column[:-offset] == right
            bands[offset] = np.exp(-distance - square / POSITION_SIGMA**2) * same_row
    upper = sparse.diags_array(list(bands.values()), offsets=list(bands), format="csr")
    weights = upper + upper.T + sparse.eye_array(len(lab))
    scale = sparse.diags_array(weights.sum(axis=1) ** -0.5)
    start = np.random.default_rng(0).normal(size=len(lab))
    _, vectors = eigsh((scale @ weights @ scale).tocsr(), 2, which="LA", tol=1e-4, v0=start)
    return (vectors[:, 0] > 0).reshape(height, width)


def cut_regions(*images: ndarray) -> ndarray:
    """The whole method, recursion included, on the first image at its full size."""
    return segment_frame(
        Window(tuple(FrameAnalysis(Frame(n, p, p)) for n, p in enumerate(images)), 0)
    ).mask


def measure_cpu_seconds(function: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def measure_peak_megabytes(function: Callable[[], object]) -> float:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def plot_curves(path: Path, label: str, pixels: list[int], curves: dict[str, list[float]]) -> None:
    figure = Figure(figsize=(5, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, values in curves.items():
        axes.plot(np.divide(pixels, 1000)[: len(values)], values, "o-", label=name)
    axes.set(xlabel="Thousands of pixels", ylabel=label)
    axes.grid(alpha=0.3)
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def draw_garden(movie: Path, path: Path) -> None:
    frames = list(Footage("garden", movie, movie.parent).read_frames())[:48]
    mattes = vabcore.mattes(frames, method="ncut")
    tiles = [
        np.where(m[..., None] > MASK_THRESHOLD, f, f // 5)
        for f, m in zip(frames, mattes, strict=True)
    ]
    sheet = np.vstack([np.hstack(tiles[row : row + 12 : 2]) for row in range(0, 48, 12)])
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), sheet[..., ::-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "footage", type=Path, help="the directory that holds davis-train and parallax"
    )
    parser.add_argument("--plots", type=Path, default=Path("docs/images"))
    parser.add_argument("--sheet", type=Path, default=Path("out/garden.png"))
    options = parser.parse_args()
    draw_garden(options.footage / "parallax" / "garden" / "clip.mp4", options.sheet)
    frames = find_clips(options.footage / "davis-train")[0].read_frames()
    pair = next(frames), next(frames)

    print("| Size | Still, s | Still, MB | Video, s | Video, MB | Every pixel, s | Ratio |")
    print("|---" * 7 + "|")
    region_times, pixel_times = [], []
    for size in SIZES:
        small = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in pair]
        still, video = partial(cut_regions, small[0]), partial(cut_regions, *small)
        region_times.append(measure_cpu_seconds(still, runs=5))
        row = (
            f"| {size[0]}x{size[1]} | {region_times[-1]:.3f} | {measure_peak_megabytes(still):.1f} "
        )
        row += f"| {measure_cpu_seconds(video, runs=3):.3f} | {measure_peak_megabytes(video):.1f} "
        if pixel_times and pixel_times[-1] > TIME_LIMIT:
            print(row + "| | |", flush=True)
            continue
        pixel_times.append(measure_cpu_seconds(partial(cut_pixels, small[0]), runs=1))
        print(
            row + f"| {pixel_times[-1]:.2f} | {pixel_times[-1] / region_times[-1]:.0f} |",
            flush=True,
        )

    pixels, ratios = (
        [w * h for w, h in SIZES],
        list(np.divide(pixel_times, region_times[: len(pixel_times)])),
    )
    times = {"every pixel": pixel_times, "regions (ncut)": region_times}
    plot_curves(options.plots / "ncut-time.png", "CPU seconds", pixels, times)
    plot_curves(
        options.plots / "ncut-ratio.png", "Times as fast", pixels, {"regions (ncut)": ratios}
    )


if __name__ == "__main__":
    with threadpool_limits(1):  # an idle BLAS thread spins, which would count as CPU time
        main()

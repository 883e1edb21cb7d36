"""Alpha error and chatter on real edges, beside pymatting; and zoomed crops to look at.

python -m benchmarks.edges FOOTAGE [--method M] [--preset P] [--only NAME]
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np
import pymatting
from numpy import ndarray

import vabcore
from benchmarks.composites import DISCS, generate_noise, render_disc_clip
from benchmarks.footage import find_clips, select_held_out
from benchmarks.scores import compute_dtssd, sum_alpha_errors
from vabcore import Clip, Settings
from vabcore.concurrency import limit_library_threads
from vabcore.imaging.masks import binarize_mask
from vabcore.imaging.resizing import downscale_to_area, get_size
from vabcore.matting.cells import COARSE_STRIDE
from vabcore.matting.config import CONFIGS, get_matting_config
from vabcore.matting.estimation import find_band
from vabcore.matting.rendering import render_matte
from vabcore.matting.solver import attach_alpha_solvers
from vabcore.matting.working_frame import WorkingFrame
from vabcore.motion.analysis import FrameAnalysis
from vabcore.motion.preprocessing import Frame, FrameReader
from vabcore.pipeline import SegmentationPipeline
from vabcore.propagation.segmentation import MOTION_OBJECT, Segmentation

MASK_AREA = 640 * 360  # of a given hard cut, as of the default method's masks
DISC_CLIP_SIZE, DISC_COLOURS = (854, 480), [(200, 60, 40), (230, 210, 70), (40, 60, 190)]
NOISE_COLOURS = (80, 125, 105), (205, 70, 50)  # of the background, and of the disc
CROP_SIZE, CROP_FRAME, CROP_PATH = 200, 20, Path("out/edges.png")
BACKDROPS = [(0, 0, 0), (255, 255, 255), (255, 0, 255)]


def print_row(name: str, *values: float) -> None:
    print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |", flush=True)


def print_header(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")


def measure_composites(footage: Path, settings: Settings) -> None:
    print_header("`composites`, end to end", "Alpha error", "dtSSD")
    errors, chatter = [], []
    for clip in find_clips(footage / "composites"):
        mattes, truths = list(vabcore.mattes(clip.read_frames(), settings)), clip.read_truths()
        errors.append(sum_alpha_errors(mattes, truths))
        chatter.append(compute_dtssd(mattes, truths))
        print_row(clip.name, np.divide(*errors[-1]), chatter[-1])
    print_row("all", np.divide(*np.sum(errors, 0)), np.mean(chatter))


def create_trimap(segmentation: Segmentation, settings: Settings) -> ndarray:
    """Unknown in the band in which the network is unconstrained."""
    config = get_matting_config(settings) or CONFIGS[vabcore.Preset.FAST]
    size = get_size(segmentation.analysis.frame.pixels)
    mask = WorkingFrame(segmentation, config.area, False).mask
    padded = np.pad(mask, [(0, -side % COARSE_STRIDE) for side in mask.shape], "edge")
    band = np.kron(find_band(padded, config.band_radius), np.ones((COARSE_STRIDE,) * 2, bool))
    trimap = np.where(band, 0.5, binarize_mask(padded))[: len(mask), : mask.shape[1]]
    return cv2.resize(trimap, size, interpolation=cv2.INTER_NEAREST_EXACT)


def measure_stills(footage: Path, settings: Settings) -> None:
    print_header("`alpha-stills`", "Ours, from a hard cut", "pymatting, from the set's trimap")
    errors = []
    for directory in sorted((footage / "alpha-stills").iterdir()):
        image = cv2.imread(str(directory / "image.png"), cv2.IMREAD_COLOR_RGB)
        truth, trimap = (
            cv2.imread(str(directory / name), cv2.IMREAD_GRAYSCALE)
            for name in ("alpha.png", "trimap.png")
        )
        analysis = FrameAnalysis(Frame(0, image, downscale_to_area(image, MASK_AREA)))
        mask = downscale_to_area(binarize_mask(truth) * np.uint8(255), MASK_AREA)
        ours = render_matte(Segmentation(analysis, {MOTION_OBJECT: mask}), settings, Clip())
        peer = (pymatting.estimate_alpha_cf(image / 255, trimap / 255) * 255).round()
        errors.append([sum_alpha_errors([each], [truth]) for each in (ours, np.uint8(peer))])
        print_row(directory.name, *np.divide(*np.transpose(errors[-1])))
    print_row("all", *np.divide(*np.sum(errors, 0).T))


def measure_discs(footage: Path, settings: Settings) -> None:
    print_header("A disc, end to end", "Alpha error")
    clips = select_held_out(find_clips(footage / "davis-train"))[: len(DISC_COLOURS) + 1]
    images = [cv2.resize(next(clip.read_frames()), DISC_CLIP_SIZE) for clip in clips]
    scenes = {"noise": [generate_noise(DISC_CLIP_SIZE, colour) for colour in NOISE_COLOURS]}
    for clip, image, other, colour in zip(clips, images, images[1:], DISC_COLOURS, strict=False):
        tinted = cv2.addWeighted(other, 0.45, np.full_like(other, colour), 0.55, 0)
        scenes[f"`{clip.name}`"] = [image, tinted]
    for (name, parameters), scene in product(DISCS.items(), scenes):
        frames, truths = render_disc_clip(*scenes[scene], *parameters)
        errors = sum_alpha_errors(list(vabcore.mattes(frames, settings)), truths)
        print_row(f"{name}, over {scene}", np.divide(*errors))


def measure_cpu_time(function: Callable, *arguments: object) -> float:
    with limit_library_threads():
        start = time.process_time()
        function(*arguments)
        return time.process_time() - start


def measure_speed(footage: Path, settings: Settings) -> None:
    def render_shot(shot: list[Segmentation]) -> None:
        for segmentation in attach_alpha_solvers(shot, settings, Clip()):
            render_matte(segmentation, settings, Clip())

    print_header("CPU time of a 1080p frame", "Our ms", "pymatting's ms, same band", "Ratio")
    for clip in find_clips(footage / "people"):
        if len(next(clip.read_frames())) < 1080:
            continue
        reader = FrameReader(islice(clip.read_frames(), 24), (), Clip())
        shot = list(next(SegmentationPipeline(settings, Clip()).segment_shots(reader)))
        render_shot(shot[:3])  # loads the kernels
        ours, middle = measure_cpu_time(render_shot, shot) / len(shot), shot[len(shot) // 2]
        inputs = middle.analysis.frame.pixels / 255, create_trimap(middle, settings)
        peer = measure_cpu_time(pymatting.estimate_alpha_cf, *inputs)
        print_row(clip.name, ours * 1000, peer * 1000, peer / ours)


def draw_crops(footage: Path, settings: Settings) -> None:
    """For each clip, the softest part of an edge at 200%: source, alpha and three composites."""
    rows = []
    for clip in find_clips(footage / "people"):
        frames = list(clip.read_frames())
        cutouts = vabcore.cutouts(frames, replace(settings, clean_colour=True))
        cutout = next(islice(cutouts, CROP_FRAME, None))
        alpha = cutout[..., 3:] / 255
        softness = cv2.blur(alpha * (1 - alpha), (CROP_SIZE, CROP_SIZE), anchor=(0, 0))
        left, top = cv2.minMaxLoc(softness[:-CROP_SIZE, :-CROP_SIZE])[3]
        panels = [frames[CROP_FRAME], np.dstack([cutout[..., 3]] * 3)]
        panels += [cutout[..., :3] * alpha + (1 - alpha) * colour for colour in BACKDROPS]
        crops = [panel[top : top + CROP_SIZE, left : left + CROP_SIZE] for panel in panels]
        rows.append(np.hstack(crops).repeat(2, 0).repeat(2, 1))
    CROP_PATH.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(CROP_PATH), np.vstack(rows)[..., ::-1].round().astype(np.uint8))
    print(f"\nWrote {CROP_PATH}.")


def main() -> None:
    benchmarks = {
        "composites": measure_composites,
        "stills": measure_stills,
        "discs": measure_discs,
        "speed": measure_speed,
        "crops": draw_crops,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--method", default=Settings.method, choices=list(vabcore.MethodName))
    parser.add_argument("--preset", default=Settings.preset, choices=list(vabcore.Preset))
    parser.add_argument("--only", action="append", choices=benchmarks)
    options = parser.parse_args()
    for name in options.only or benchmarks:
        benchmarks[name](options.footage, Settings(options.method, options.preset))


if __name__ == "__main__":
    main()

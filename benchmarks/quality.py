"""Score a method clip by clip, and draw a contact sheet of its mattes.

python -m benchmarks.quality FOOTAGE [--set davis-train] [--method M] [--hints first-mask] ...
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from numpy import ndarray

import vabcore
from benchmarks.footage import find_clips, read_published_j, select_held_out
from benchmarks.scores import count_wrong_pixels, score_clip
from vabcore.types import MASK_THRESHOLD

SETS = ("davis-train", "segtrack", "static-camera", "people", "composites")
# The VabCut paper's Table 1, column em-5f.
PAPER_ERRORS = {"birdfall2": 215, "cheetah": 861, "girl": 577, "monkeydog": 748, "parachute": 156}
CDNET_MOVING, CDNET_UNSCORED = 255, 170
TILE_SIZE, TILES_PER_CLIP = (320, 180), 5
HINTS = ("none", "first-mask", "last-mask", "middle-box", "eighth-masks")


def create_hints(kind: str, truths: dict[int, ndarray]) -> list[vabcore.Hint]:
    numbers = list(truths)
    if kind == "middle-box":
        middle = numbers[len(numbers) // 2]
        return [vabcore.Box(middle, *cv2.boundingRect(truths[middle].astype(np.uint8)))]
    hinted = {"first-mask": numbers[:1], "last-mask": numbers[-1:], "eighth-masks": numbers[::8]}
    return [vabcore.Mask(n, truths[n].astype(np.uint8) * 255) for n in hinted.get(kind, [])]


def draw_error_overlay(frame: ndarray, mask: ndarray, truth: ndarray) -> ndarray:
    """True positives are green, false positives red, and false negatives blue."""
    tint = np.dstack([mask & ~truth, mask & truth, ~mask & truth]).astype(np.uint8) * 255
    return cv2.resize(
        cv2.addWeighted(frame, 0.6, tint, 0.4, 0), TILE_SIZE, None, 0, 0, cv2.INTER_AREA
    )


def draw_contact_row(name: str, frames: list, masks: list, truths: dict) -> ndarray:
    shown = np.quantile(list(truths), np.linspace(0.02, 0.98, TILES_PER_CLIP), method="nearest")
    row = np.hstack([draw_error_overlay(frames[n], masks[n], truths[n]) for n in shown])
    return cv2.putText(row, name, (4, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 0))


def compute_pooled_f_measure(masks: list[ndarray], labels: list[ndarray]) -> float:
    predicted = np.array(masks) & (np.array(labels) != CDNET_UNSCORED)
    moving = np.array(labels) == CDNET_MOVING
    return 2 * np.count_nonzero(predicted & moving) / (predicted.sum() + moving.sum())


def compute_mog2_masks(frames: list[ndarray]) -> list[ndarray]:
    subtractor = cv2.createBackgroundSubtractorMOG2()
    return [subtractor.apply(frame) == 255 for frame in frames]


def print_table(title: str, rows: dict[str, dict[str, float]], summaries: dict[str, list]) -> None:
    columns = list(next(iter(rows.values())))
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    lines = {name: list(row.values()) for name, row in rows.items()}
    for label, names in summaries.items():
        combine = np.sum if label == "total" else np.mean
        if names:
            lines[f"**{label}**"] = combine([lines[name] for name in names], axis=0)
    for name, values in lines.items():
        cells = (f"{value:.0f}" if value > 1 else f"{value:.3f}" for value in values)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def score_set(directory: Path, options: argparse.Namespace) -> list[ndarray]:
    """Print one set's table, and return its rows of the contact sheet."""
    clips, published = find_clips(directory), read_published_j(directory)
    rows, sheet = {}, []
    for clip in clips:
        if options.clips and clip.name not in options.clips:
            continue
        frames, truths = list(clip.read_frames()), clip.read_true_masks()
        settings = vabcore.Settings(
            options.method,
            options.preset,
            options.variant,
            hints=create_hints(options.hints, truths),
        )
        stream = vabcore.mattes(frames, settings, vabcore.Clip(replay=frames.__iter__))
        masks = [alpha > MASK_THRESHOLD for alpha in stream]
        if directory.name == "static-camera":
            labels = clip.read_truths()
            truths = dict(enumerate(label == CDNET_MOVING for label in labels))
            rows[clip.name] = {
                "F-measure": compute_pooled_f_measure(masks, labels),
                "OpenCV MOG2": compute_pooled_f_measure(compute_mog2_masks(frames), labels),
            }
        elif directory.name == "segtrack":
            error = np.mean(list(map(count_wrong_pixels, masks, truths.values(), strict=True)))
            rows[clip.name] = {"error": error, "VabCut paper": PAPER_ERRORS.get(clip.name, np.nan)}
        else:
            rows[clip.name] = {
                **score_clip(masks, truths),
                **{f"{method} J": j.get(clip.name, np.nan) for method, j in published.items()},
            }
        sheet.append(draw_contact_row(clip.name, frames, masks, truths))
    held_out = [clip.name for clip in select_held_out(clips) if clip.name in rows]
    tuned = [name for name in rows if name not in held_out]
    summaries = {
        "segtrack": {"total": list(rows)},
        "static-camera": {},
        "people": {"mean": list(rows)},
        "composites": {"mean": list(rows)},
    }.get(directory.name, {"mean": list(rows), "mean, tuned": tuned, "mean, held out": held_out})
    if rows:
        print_table(directory.name, rows, summaries)
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="a directory of sets, one set, or DAVIS itself")
    parser.add_argument("--set", action="append", choices=SETS, dest="sets")
    parser.add_argument("--clip", action="append", dest="clips")
    parser.add_argument("--method", default="temporal")
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--variant")
    parser.add_argument("--hints", choices=HINTS, default="none", help="taken from the truth")
    parser.add_argument("--sheet", type=Path, default=Path("out/contact-sheet.jpg"))
    options = parser.parse_args()
    directories = [options.footage / name for name in options.sets or SETS]
    directories = [directory for directory in directories if directory.is_dir()] or [
        options.footage
    ]
    sheet = [row for directory in directories for row in score_set(directory, options)]
    if not sheet:
        parser.error(f"no clips with truth in {options.footage}")
    options.sheet.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(options.sheet), np.vstack(sheet)[..., ::-1])


if __name__ == "__main__":
    main()

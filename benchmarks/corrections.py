"""Simulate an editor who corrects each clip in a `Session`, and score every round.

python -m benchmarks.corrections FOOTAGE/davis-train [--method M] [--rounds 5] [--clip NAME]

Each round clicks the deepest point of the largest error on the frame with the lowest J.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy import ndarray

import vabcore
from benchmarks.footage import find_clips
from benchmarks.quality import print_table
from benchmarks.scores import compute_region_j
from vabcore.imaging.masks import compute_interior_distance, find_connected_components
from vabcore.types import MASK_THRESHOLD

MAX_LOSS = 0.05  # in J; a frame that loses more in one round is counted as made worse


class Round(NamedTuple):
    masks: dict[int, ndarray]
    scores: ndarray  # J on each frame
    seconds: float  # of `add_prompt` and `propagate`


def choose_click(number: int, mask: ndarray, truth: ndarray) -> vabcore.Hint:
    errors = [find_connected_components(each, 0, 1)[:1] for each in (truth & ~mask, mask & ~truth)]
    largest = max(errors[0] + errors[1], key=np.count_nonzero)
    x, y = cv2.minMaxLoc(compute_interior_distance(largest))[3]
    return (vabcore.Keep if truth[y, x] else vabcore.Drop)(number, x, y)


def simulate_rounds(session: vabcore.Session, truths: dict[int, ndarray]) -> Iterator[Round]:
    """The first round has no click."""
    click = None
    while True:
        start = time.perf_counter()
        if click:
            session.add_prompt(click)
        for _ in session.propagate():
            pass
        seconds = time.perf_counter() - start
        masks = {number: session.render_matte(number) > MASK_THRESHOLD for number in truths}
        scores = np.array([compute_region_j(masks[number], truths[number]) for number in truths])
        yield Round(masks, scores, seconds)
        worst = list(truths)[scores.argmin()]
        click = choose_click(worst, masks[worst], truths[worst]) if scores.min() < 1 else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="one set")
    parser.add_argument("--clip", action="append", dest="clips")
    parser.add_argument("--method", default="sam2")
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    rows, losses, time_ratios, first_seconds, click_seconds = {}, [], [], [], []
    for clip in find_clips(options.footage):
        if options.clips and clip.name not in options.clips:
            continue
        # As in DAVIS, the first and last frames are not scored.
        truths = dict(list(clip.read_true_masks().items())[1:-1])
        settings = vabcore.Settings(options.method, options.preset)
        with vabcore.Session(list(clip.read_frames()), settings) as session:
            rounds = simulate_rounds(session, truths)
            scores, seconds = zip(
                *(next(rounds)[1:] for _ in range(options.rounds + 1)), strict=True
            )
        rows[clip.name] = {f"round {index}": each.mean() for index, each in enumerate(scores)}
        losses += list(-np.diff(scores, axis=0).ravel())
        time_ratios += [each / seconds[0] for each in seconds[1:]]
        first_seconds.append(seconds[0])
        click_seconds += seconds[1:]
    if not rows:
        parser.error(f"no clips with truth in {options.footage}")
    print_table("J", rows, {"mean": list(rows)})
    print(f"\nFrames that a round makes worse by over {MAX_LOSS}: ", end="")
    print(f"{np.mean(np.array(losses) > MAX_LOSS):.2%}")
    print(
        f"Time after a click, relative to the first run: "
        f"{np.mean(click_seconds) / np.mean(first_seconds):.2f} in total, "
        f"median {np.median(time_ratios):.2f}, 90th percentile {np.quantile(time_ratios, 0.9):.2f}"
    )


if __name__ == "__main__":
    main()

"""Score each object of a clip with true objects, and time two objects against one.

python -m benchmarks.objects FOOTAGE/composites/dancers-crossing [--method M] [--preset P]
"""

import argparse
import time
from itertools import permutations
from pathlib import Path
from statistics import fmean, median

import cv2
import numpy as np
from numpy import ndarray

import vabcore
from benchmarks.footage import Footage
from benchmarks.scores import compute_region_j
from vabcore.types import MASK_THRESHOLD

TIMED_PAIR_COUNT = 3


def score_objects(results: list[dict[str, ndarray]], truths: list[list[ndarray]]) -> list[float]:
    """J of each true object, under the one assignment of names that is best for the whole clip."""
    empty = np.zeros_like(truths[0][0], np.uint8)

    def score_object(name: str | None, truth: list[ndarray]) -> float:
        masks = (result.get(name or "", empty) > MASK_THRESHOLD for result in results[1:-1])
        return fmean(map(compute_region_j, masks, truth[1:-1], strict=True))

    names = [*results[-1], *[None] * (len(truths) - len(results[-1]))]
    return max(
        (
            list(map(score_object, each, truths, strict=True))
            for each in permutations(names, len(truths))
        ),
        key=sum,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a directory with clip.mp4 and objects/")
    parser.add_argument("--method", default="sam2")
    parser.add_argument("--preset", default="balanced")
    options = parser.parse_args()
    footage = [
        Footage(each.name, options.clip / "clip.mp4", each)
        for each in sorted((options.clip / "objects").iterdir())
    ]
    frames = list(footage[0].read_frames())
    truths = [[alpha > MASK_THRESHOLD for alpha in each.read_truths()] for each in footage]
    boxes = [
        vabcore.Box(0, *cv2.boundingRect(truth[0].view(np.uint8)), object=f"box {index}")
        for index, truth in enumerate(truths)
    ]

    def run_engine(hints: list[vabcore.Box]) -> tuple[list[dict[str, ndarray]], float]:
        settings = vabcore.Settings(options.method, options.preset, hints=tuple(hints))
        start = time.perf_counter()
        results = list(vabcore.generate_object_mattes(frames, settings))
        return results, time.perf_counter() - start

    for label, hints in (("no hints", []), ("a box for each", boxes)):
        results, _ = run_engine(hints)
        scores = ", ".join(f"{score:.3f}" for score in score_objects(results, truths))
        print(f"J with {label}: {scores} ({', '.join(results[-1])})", flush=True)
    ratios = [
        run_engine(boxes)[1] / run_engine([boxes[index % len(boxes)]])[1]
        for index in range(TIMED_PAIR_COUNT)
    ]
    print(f"Time for {len(boxes)} boxes, relative to one: {median(ratios):.2f}")


if __name__ == "__main__":
    main()

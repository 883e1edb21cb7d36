"""VabCut's Figure 2: good alignments of close-ups, where most features lie on the subject.

python -m benchmarks.papers_alignment FOOTAGE

The paper's clips have no truth, so each pair here is a composite: a real subject, cut from two
frames by its true masks, over another clip's frame, which moves by a known homography and is
defocused until `SUBJECT_FRACTION` of the SIFT points lie on the subject.
"""

import argparse
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy import ndarray

from benchmarks.footage import Footage, find_clips
from vabcore.methods.vabcut.alignment import (
    MAX_NATURAL_COST,
    estimate_homography,
    fit_homography,
    iterate_fits,
)
from vabcore.methods.vabcut.features import Features, Matches, extract_features, find_mutual_matches

WIDTH, HEIGHT = SIZE = 480, 270
SUBJECT_FRACTION = 0.8
MAX_ERROR = 2.0  # pixels, averaged over the background
FIRST_FRAMES, STEP = (2, 8, 14, 20), 2


class CloseUp(NamedTuple):
    images: list[ndarray]
    homography: ndarray
    background: ndarray  # N x 2 points
    subject_fraction: float


def sample_camera_motion(rng: np.random.Generator) -> ndarray:
    """A hand-held pan: up to 12 pixels, a degree of roll and 1% of zoom."""
    affine = cv2.getRotationMatrix2D(
        (WIDTH / 2, HEIGHT / 2), rng.uniform(-1, 1), rng.uniform(0.99, 1.01)
    )
    affine[:, 2] += rng.uniform(-12, 12, 2)
    return np.vstack([affine, [0, 0, 1]])


def render_close_up(
    subjects: list, masks: list, plate: ndarray, rng: np.random.Generator
) -> CloseUp:
    x, y, width, height = cv2.boundingRect(masks[0])
    zoom = 0.9 * min(WIDTH / width, HEIGHT / height)
    shift = np.array(SIZE) / 2 - zoom * np.array([x + width / 2, y + height / 2])
    framing = np.column_stack([zoom * np.eye(2), shift])
    subjects = [cv2.warpAffine(subject, framing, SIZE) for subject in subjects]
    alphas = [cv2.warpAffine(np.float32(mask > 0), framing, SIZE) for mask in masks]
    homography = sample_camera_motion(rng)
    margin = np.array([[1, 0, -40], [0, 1, -40], [0, 0, 1.0]])
    plate = cv2.resize(plate, (WIDTH + 80, HEIGHT + 80), interpolation=cv2.INTER_AREA)
    views = [margin, np.linalg.inv(homography) @ margin]
    noise = rng.normal(0, 1.5, (2, HEIGHT, WIDTH))

    def render_image(n: int, defocus: float) -> ndarray:
        background = cv2.warpPerspective(cv2.GaussianBlur(plate, (0, 0), defocus), views[n], SIZE)
        background = background.mean() + (background - background.mean()) / (1 + defocus / 4)
        return cv2.convertScaleAbs(
            alphas[n] * subjects[n] + (1 - alphas[n]) * background + noise[n]
        )

    sharp, soft, attempts = 0.0, 6.0, []
    for _ in range(5):
        defocus = (sharp + soft) / 2
        points = [key.pt for key in cv2.SIFT.create().detect(render_image(0, defocus))]
        fraction = np.mean([alphas[0][int(y), int(x)] > 0.5 for x, y in points] or [1])
        attempts.append((abs(fraction - SUBJECT_FRACTION), defocus, fraction))
        sharp, soft = (defocus, soft) if fraction < SUBJECT_FRACTION else (sharp, defocus)
    _, defocus, fraction = min(attempts)
    background = np.argwhere(alphas[0] == 0)[::97, ::-1].astype(np.float32)
    return CloseUp(
        [render_image(0, defocus), render_image(1, defocus)], homography, background, fraction
    )


def generate_close_ups(clips: list[Footage]) -> Iterator[CloseUp]:
    rng = np.random.default_rng(0)
    for clip, other in zip(clips, clips[1:] + clips[:1], strict=True):
        frames = islice(clip.read_frames(), max(FIRST_FRAMES) + STEP + 1)
        greys, truths = [cv2.cvtColor(f, cv2.COLOR_RGB2GRAY) for f in frames], clip.read_truths()
        plate = cv2.cvtColor(next(other.read_frames()), cv2.COLOR_RGB2GRAY)
        for first in FIRST_FRAMES:
            pair = np.s_[first : first + STEP + 1 : STEP]
            if truths[first].any():
                yield render_close_up(greys[pair], truths[pair], plate, rng)


def align_by_sift(images: list[ndarray]) -> ndarray | None:
    """The baseline: all of OpenCV's SIFT points, mutual matches, and its RANSAC."""
    features = []
    for image in images:
        keypoints, descriptors = cv2.SIFT.create().detectAndCompute(image, None)
        if len(keypoints) < 4:
            return None
        features.append(Features(cv2.KeyPoint.convert(keypoints), descriptors.astype(np.uint8)))
    reference, other = find_mutual_matches(*features)
    return cv2.findHomography(other, reference, cv2.RANSAC, 1.5)[0] if len(reference) >= 4 else None


def select_lowest_cost(match_sets: list[Matches]) -> ndarray | None:
    fits = [fit for fit in map(fit_homography, match_sets) if fit]
    return min(fits, key=lambda fit: fit.cost).homography if fits else None


def align_as_published(match_sets: list[Matches]) -> ndarray | None:
    best = None
    for fits in iterate_fits(match_sets, (HEIGHT, WIDTH)):
        best = min([*fits, best or fits[0]], key=lambda fit: fit.cost)
        if best.cost < MAX_NATURAL_COST:
            break
    return best.homography if best else None


RULES: dict[str, Callable[[list[Matches]], ndarray | None]] = {
    "One set, with the paper's loop": lambda match_sets: align_as_published(match_sets[:1]),
    "Seven sets, the lowest-cost fit, no loop": select_lowest_cost,
    "Seven sets and the loop, as published": align_as_published,
    "Seven sets and the loop, the natural fit of largest spread (ours)": lambda match_sets: (
        estimate_homography(match_sets, (HEIGHT, WIDTH))
    ),
}


def is_good(homography: ndarray | None, pair: CloseUp) -> bool:
    if homography is None:
        return False
    residual = homography @ np.linalg.inv(pair.homography)
    error = cv2.perspectiveTransform(pair.background[None], residual)[0] - pair.background
    return bool(np.hypot(*error.T).mean() < MAX_ERROR)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="the directory that holds davis-train")
    pairs = generate_close_ups(find_clips(parser.parse_args().footage / "davis-train"))
    outcomes, fractions = [], []
    for pair in pairs:
        if abs(pair.subject_fraction - SUBJECT_FRACTION) > 0.1:
            continue
        match_sets = list(
            map(find_mutual_matches, *map(extract_features, pair.images), strict=True)
        )
        homographies = [align_by_sift(pair.images), *(rule(match_sets) for rule in RULES.values())]
        outcomes.append([is_good(homography, pair) for homography in homographies])
        fractions.append(pair.subject_fraction)
    good = np.sum(outcomes, axis=0)
    print(
        f"{len(fractions)} pairs, with {np.mean(fractions):.0%} of SIFT's points on the subject.\n"
    )
    print("| Alignment | Good | Against the baseline |\n|---|---|---|")
    for name, count in zip(["SIFT and RANSAC (the baseline)", *RULES], good, strict=True):
        print(f"| {name} | {count} | {count / good[0]:.2f} |")


if __name__ == "__main__":
    main()

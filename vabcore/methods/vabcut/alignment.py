"""Collaborative frame alignment (section 3.1), which is robust to a large foreground object."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy import ndarray

from vabcore.methods.vabcut.features import Matches, compute_paper_scale

MAX_NATURAL_COST = 0.05  # Th_Sa
MARKER_RADIUS = 10  # Th_D, in the paper's pixels
_MAX_REPROJECTION_ERROR = 1.5  # pixels
_MIN_INLIERS = 10  # any four matches fit a homography, and a few more may by chance
_MAX_ITERATIONS = 6
_GRID_SIZE = 8  # cells along each side of the image, for measuring the spread of a fit's inliers
_CELL_COORDINATES = np.indices((_GRID_SIZE, _GRID_SIZE)).reshape(2, -1)
_MAX_POINTS_PER_CELL = 4  # more add no information about the spread
_MIN_BACKGROUND_SPREAD = 0.6


class HomographyFit(NamedTuple):
    homography: ndarray  # from the other frame to the reference frame (equation 1)
    inliers: ndarray  # N x 2, in the reference frame

    @property
    def cost(self) -> float:
        """S_a: the distance from a pure translation, which is the most common camera motion."""
        return float(np.linalg.norm(self.homography[:2, :2] - np.eye(2)))


def fit_homography(matches: Matches) -> HomographyFit | None:
    """RANSAC. Returns None if there are too few inliers."""
    if len(matches.reference) < _MIN_INLIERS:
        return None
    homography, is_inlier = cv2.findHomography(
        matches.other, matches.reference, cv2.USAC_FAST, _MAX_REPROJECTION_ERROR, maxIters=500
    )
    if homography is None or is_inlier.sum() < _MIN_INLIERS:
        return None
    return HomographyFit(homography, matches.reference[is_inlier.ravel() > 0])


def iterate_fits(
    match_sets: list[Matches], shape: tuple[int, ...]
) -> Iterator[list[HomographyFit]]:
    """Yield every set's fit, then repeat without the points near the worst fit's inliers."""
    radius = round(MARKER_RADIUS * compute_paper_scale(shape))
    for _ in range(_MAX_ITERATIONS):
        fits = [fit for fit in map(fit_homography, match_sets) if fit]
        if not fits:
            return
        yield fits
        excluded = np.zeros(shape[:2], np.uint8)
        for marker in max(fits, key=lambda fit: fit.cost).inliers.astype(int).tolist():
            cv2.circle(excluded, marker, radius, 1, cv2.FILLED)
        match_sets = [
            matches.select(excluded[tuple(matches.reference.astype(int).T[::-1])] == 0)
            for matches in match_sets
        ]


def estimate_homography(match_sets: list[Matches], shape: tuple[int, ...]) -> ndarray:
    """The camera's homography from the other frame to the reference; the identity if none fits.

    The paper keeps the fit of lowest cost, and stops at the first natural one. But a subject that
    only translates has zero cost, as has a burnt-in timecode. So here a fit's inliers must also
    spread across the image, and among natural fits the largest spread wins.
    """
    all_matches = Matches(*map(np.concatenate, zip(*match_sets, strict=True)))
    candidates: list[tuple[float, HomographyFit]] = []
    for fits in iterate_fits(match_sets, shape):
        for fit in fits:
            inliers = _select_inliers(fit.homography, all_matches)
            candidates.append((_measure_spread(inliers.reference, shape), fit))
        if any(
            spread >= _MIN_BACKGROUND_SPREAD and fit.cost < MAX_NATURAL_COST
            for spread, fit in candidates
        ):
            break
    if not candidates:
        return np.eye(3)
    _, best = max(
        candidates, key=lambda each: each[0] / (1 + (each[1].cost / MAX_NATURAL_COST / 2) ** 2)
    )
    return _refine_homography(best.homography, all_matches)


def _measure_spread(points: ndarray, shape: tuple[int, ...]) -> float:
    """From 0 to about 1: the points' extent over the image and, weakly, their density."""
    cells = (points * _GRID_SIZE // shape[1::-1]).astype(int) @ (_GRID_SIZE, 1)
    counts = np.bincount(cells, minlength=_GRID_SIZE**2)
    occupancy = np.minimum(counts, _MAX_POINTS_PER_CELL) / _MAX_POINTS_PER_CELL
    if np.count_nonzero(occupancy) < 3:
        return 0.0
    (xx, xy), (_, yy) = np.cov(_CELL_COORDINATES, aweights=occupancy, bias=True)
    extent = max(xx * yy - xy * xy, 0) ** 0.5 / _CELL_COORDINATES[0].var()
    return float(extent * occupancy.mean() ** 0.25)


def _select_inliers(homography: ndarray, matches: Matches) -> Matches:
    errors = cv2.perspectiveTransform(matches.other[None], homography)[0] - matches.reference
    return matches.select(np.hypot(*errors.T) < _MAX_REPROJECTION_ERROR)


def _refine_homography(homography: ndarray, all_matches: Matches) -> ndarray:
    """Refit by least squares to the inliers of all seven sets."""
    inliers = _select_inliers(homography, all_matches)
    if len(inliers.reference) < _MIN_INLIERS:
        return homography
    refined, _ = cv2.findHomography(inliers.other, inliers.reference)
    return homography if refined is None else refined

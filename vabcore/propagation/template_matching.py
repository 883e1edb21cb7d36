"""Finds an object's displacement by matching a sample of its pixels, as a rigid body."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.masks import binarize_mask, compute_area
from vabcore.imaging.resizing import get_size
from vabcore.kernels import kernel
from vabcore.types import BinaryMask, Image, SoftMask

POINT_COUNT = 96
# A point scores from 1 at no colour distance to 0 at this one, so an occluder cannot bias a match.
MAX_COLOUR_DISTANCE = 40
DISTANCE_PENALTY = 0.15
STEPS_PER_DIAMETER = 10  # of the coarsest search grid


class Match(NamedTuple):
    offset: ndarray  # x and y, from the object's position in the template's image
    score: float  # from 0 to 1; about the fraction of the object that is visible and unchanged


class Template:
    """An object on one frame. `mask` must have foreground."""

    def __init__(self, image: Image, mask: SoftMask) -> None:
        self.image, self.mask = image, mask
        x, y, width, height = cv2.boundingRect(mask)
        pixels = cv2.findNonZero(binarize_mask(mask[y : y + height, x : x + width]).view(np.uint8))
        pixels = pixels.reshape(-1, 2) + np.array([x, y])
        x, y, width, height = cv2.boundingRect(pixels)
        self.corners = np.array([[x, y], [x + width, y + height]])
        self.area = len(pixels)
        self.diameter = float(np.sqrt(self.area))
        # A golden-ratio sequence, so that every prefix of the points covers the whole object.
        self.points = pixels[(np.arange(POINT_COUNT) * 0.618034 % 1 * self.area).astype(int)]
        self._colours = image[self.points[:, 1], self.points[:, 0]].astype(np.int64)

    def search(
        self,
        image: Image,
        expected: ndarray,
        radius: float,
        penalty: float = DISTANCE_PENALTY,
        min_distance: float = 0,
    ) -> Match:
        """The best offset between `min_distance` and `radius` pixels from the `expected` one.

        An offset's score is reduced by `penalty` at `radius`, and in proportion nearer.
        """
        step = max(int(self.diameter / STEPS_PER_DIAMETER), 1)
        expected = np.rint(expected).astype(np.int64)
        best, extent = expected.copy(), int(radius / step)
        while True:
            score = _search_grid(
                image, self.points, self._colours, expected, best,
                step, extent, penalty / radius, float(min_distance),
            )  # fmt: skip
            if step == 1:
                return Match(best, score)
            step, extent = (step + 1) // 2, 1

    def compute_coverage(self, mask: BinaryMask, offset: ndarray) -> float:
        """About the fraction of the object that lies in `mask`, when it is moved by `offset`."""
        points = (self.points + offset).astype(int)
        columns, rows = points[((points >= 0) & (points < get_size(mask))).all(axis=1)].T
        return compute_area(mask[rows, columns]) / POINT_COUNT

    @cached_property
    def distractor_score(self) -> float:
        """The best score that anything else has on the template's own frame."""
        return self.search(
            self.image, np.zeros(2), max(self.image.shape), 0, 1.2 * self.diameter
        ).score


@kernel
def _search_grid(
    image: ndarray,
    points: ndarray,
    colours: ndarray,
    expected: ndarray,
    best: ndarray,
    step: int,
    extent: int,
    slope: float,
    min_distance: float,
) -> float:
    """Move `best` to the best offset on a grid around it, and return its unpenalised score."""
    height, width, _ = image.shape
    centre_x, centre_y = best[0], best[1]
    best_score, best_net_score = 0.0, -1.0
    side, full_score = 2 * extent + 1, len(points) * MAX_COLOUR_DISTANCE
    for index in range(side * side):
        cell = (index + side * side // 2) % (side * side)  # the centre first, as a bound
        u, v = centre_x + (cell % side - extent) * step, centre_y + (cell // side - extent) * step
        distance = np.sqrt((u - expected[0]) ** 2 + (v - expected[1]) ** 2)
        if distance < min_distance:
            continue
        total, bound = 0, (best_net_score + slope * distance) * MAX_COLOUR_DISTANCE
        for point in range(len(points)):
            x, y = points[point, 0] + u, points[point, 1] + v
            if 0 <= x < width and 0 <= y < height:
                difference = 0
                for channel in range(3):
                    difference = max(
                        difference, abs(image[y, x, channel] - colours[point, channel])
                    )
                total += max(MAX_COLOUR_DISTANCE - difference, 0)
            # Abandon an offset that is far behind the best one.
            if point % 8 == 7 and total < 0.6 * bound * point - MAX_COLOUR_DISTANCE / 2:
                break
        if total / full_score - slope * distance > best_net_score:
            best_score = total / full_score
            best_net_score, best[0], best[1] = best_score - slope * distance, u, v
    return best_score

"""Point and box prompts for SAM 2, made from masks."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vabcore.imaging.masks import compute_interior_distance
from vabcore.types import BinaryMask

NEGATIVE, POSITIVE, TOP_LEFT, BOTTOM_RIGHT = range(4)  # the model's point labels


@dataclass(frozen=True)
class PointPrompt:
    coordinates: Sequence[tuple[float, float]]  # x and y
    labels: Sequence[int]

    def __add__(self, other: PointPrompt) -> PointPrompt:
        return PointPrompt([*self.coordinates, *other.coordinates], [*self.labels, *other.labels])


def create_box_prompt(mask: BinaryMask) -> PointPrompt:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    corners = [(x - 0.5, y - 0.5), (x + width - 0.5, y + height - 0.5)]
    return PointPrompt(corners, [TOP_LEFT, BOTTOM_RIGHT])


def sample_positive_points(mask: BinaryMask, count: int) -> PointPrompt:
    """Farthest-point sampling, weighted by the distance to the mask's boundary."""
    rows, columns = np.nonzero(mask)
    depths, distances = compute_interior_distance(mask)[mask], np.full(len(rows), 1e4)
    coordinates = []
    for _ in range(min(count, len(rows))):
        index = np.argmax(depths * distances)
        coordinates.append((float(columns[index]), float(rows[index])))
        distances = np.minimum(distances, np.hypot(columns - columns[index], rows - rows[index]))
    return PointPrompt(coordinates, [POSITIVE] * len(coordinates))

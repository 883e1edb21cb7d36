"""Averages alpha over nearby frames wherever the image has not changed, to remove chatter."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy import ndarray

from vabcore.kernels import kernel
from vabcore.matting.cells import CELL_SIZE, view_as_cells
from vabcore.matting.estimation import AlphaEstimate
from vabcore.matting.network import FOREGROUND, MIXED
from vabcore.types import Alpha, BinaryMask, Image

CHANGE_SIGMA = 4.0  # the RMS change in levels at which a frame's weight is halved
NOISE_FLOOR = 0.02  # alpha this close to 0 or 1 becomes that value
PATCH_MARGIN = 2  # around a cell, within which the change is measured
# A square of this many cells that two frames give opposite classes is another subject, not chatter.
MIN_SUBJECT_CELLS = 3


def stabilise_alpha(
    image: Image, estimate: AlphaEstimate, neighbours: Sequence[tuple[Image, AlphaEstimate]]
) -> Alpha:
    """The alpha of `estimate`, as a new array that extends as far as its cells."""
    classes = estimate.classes
    is_unsettled = classes == MIXED
    for _, other in neighbours:
        is_unsettled |= other.classes != classes
    cells = np.column_stack(np.divmod(np.flatnonzero(is_unsettled), classes.shape[1]))
    sums, weights = estimate.get_blocks(cells), np.ones(len(cells), np.float32)
    for other_image, other in neighbours:
        changes = np.empty(len(cells), np.float32)
        _measure_changes(
            *(each.reshape(len(image), -1) for each in (image, other_image)), cells, changes
        )
        weight = ~_find_other_subjects(classes, other.classes)[*cells.T] / (
            1 + (changes / CHANGE_SIGMA**2) ** 2
        )
        sums += other.get_blocks(cells) * weight[:, None, None]
        weights += weight
    blocks = (sums / weights[:, None, None] - NOISE_FLOOR) / (1 - 2 * NOISE_FLOOR)
    alpha = (classes == FOREGROUND).astype(np.float32).repeat(CELL_SIZE, 1).repeat(CELL_SIZE, 0)
    view_as_cells(alpha)[*cells.T] = blocks.clip(0, 1)
    return alpha


def _find_other_subjects(classes: Image, other_classes: Image) -> BinaryMask:
    is_opposite = (cv2.absdiff(classes, other_classes) > MIXED).view(np.uint8)
    cores = cv2.erode(is_opposite, np.ones((MIN_SUBJECT_CELLS,) * 2, np.uint8))
    return cv2.dilate(cores, None, iterations=2 * MIN_SUBJECT_CELLS) > 0


@kernel
def _measure_changes(image: ndarray, other: ndarray, cells: ndarray, changes: ndarray) -> None:
    """The mean squared difference around each cell. Each row of the images is flattened."""
    side = CELL_SIZE + 2 * PATCH_MARGIN
    height, row_length = image.shape
    for index in range(len(cells)):
        top = max(min(cells[index, 0] * CELL_SIZE - PATCH_MARGIN, height - side), 0)
        left = max(min(3 * (cells[index, 1] * CELL_SIZE - PATCH_MARGIN), row_length - 3 * side), 0)
        squares = np.int32(0)
        for y in range(np.uint64(top), np.uint64(min(top + side, height))):
            for x in range(np.uint64(left), np.uint64(min(left + 3 * side, row_length))):
                difference = np.int32(np.int32(image[y, x]) - np.int32(other[y, x]))
                squares = np.int32(squares + difference * difference)
        changes[index] = squares / (3 * side * side)

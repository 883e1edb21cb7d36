"""Refines the camera's flow on the background of each coarse cell, after Lucas and Kanade (1981).

The flow comes from a small grid, and its error of up to a pixel would draw every background line
into the difference from the clean plate.
"""

import numpy as np
from numpy import ndarray

from vabcore.kernels import kernel
from vabcore.matting.cells import COARSE_STRIDE, Cells, find_neighbours
from vabcore.matting.working_frame import MAX_BACKGROUND_LEVEL, WorkingFrame
from vabcore.types import FeatureMap

SAMPLE_SPACING, GREEN = 2, 1
OUTLIER_LEVEL = 20  # the residual at which a sample's weight is halved
RIDGE = 300  # in squared levels per pixel; keeps the shift where the background is blank
MAX_STEP = 1.0  # pixels


def refine_shifts(
    frame: WorkingFrame, other: WorkingFrame, band: Cells, shifts: FeatureMap
) -> None:
    """Correct in place the x and y `shifts` from each cell of `band` in `frame` to `other`."""
    neighbours, sums = find_neighbours(band), np.zeros((len(band) + 1, 5), np.float32)
    layers = frame.image, frame.dilated_mask, other.image, other.dilated_mask
    _sum_normal_equations(*layers, band, shifts, sums)
    xx, xy, yy, x, y = (np.ones(9, np.float32) @ sums.take(neighbours, axis=0)).T
    xx, yy = xx + RIDGE, yy + RIDGE
    steps = np.array([yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy * xy)
    shifts -= steps.T.clip(-MAX_STEP, MAX_STEP)


@kernel(fastmath=True)
def _sum_normal_equations(
    image: ndarray,
    mask: ndarray,
    other: ndarray,
    other_mask: ndarray,
    band: ndarray,
    shifts: ndarray,
    sums: ndarray,
) -> None:
    height, width = mask.shape
    for index in range(len(band)):
        top, left = band[index, 0] * COARSE_STRIDE, band[index, 1] * COARSE_STRIDE
        shift_x, shift_y = int(np.floor(shifts[index, 0])), int(np.floor(shifts[index, 1]))
        u, v = shifts[index, 0] - shift_x, shifts[index, 1] - shift_y
        xx = xy = yy = xr = yr = 0.0
        for y in range(top + 1, min(top + COARSE_STRIDE, height - 1), SAMPLE_SPACING):
            for x in range(left + 1, min(left + COARSE_STRIDE, width - 1), SAMPLE_SPACING):
                row, column = y + shift_y, x + shift_x
                if not (0 <= row < height - 1 and 0 <= column < width - 1):
                    continue
                if max(mask[y, x], other_mask[row, column]) >= MAX_BACKGROUND_LEVEL:
                    continue
                upper = other[row, column, GREEN] * (1 - u) + other[row, column + 1, GREEN] * u
                lower = (
                    other[row + 1, column, GREEN] * (1 - u) + other[row + 1, column + 1, GREEN] * u
                )
                residual = upper + (lower - upper) * v - image[y, x, GREEN]
                dx = (float(image[y, x + 1, GREEN]) - float(image[y, x - 1, GREEN])) / 2
                dy = (float(image[y + 1, x, GREEN]) - float(image[y - 1, x, GREEN])) / 2
                weight = 1 / (1 + (residual / OUTLIER_LEVEL) ** 2)
                xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
                xr, yr = xr + weight * dx * residual, yr + weight * dy * residual
        for column, total in enumerate((xx, xy, yy, xr, yr)):
            sums[index, column] = total

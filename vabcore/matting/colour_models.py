"""Gaussian colour models of foreground and background, for each cell of the band."""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.kernels import kernel
from vabcore.matting.cells import CELL_SIZE, Cells, find_neighbours, subdivide_cells
from vabcore.matting.discriminant import CENTRE_LEVEL, compute_discriminant
from vabcore.types import MASK_THRESHOLD, FeatureMap, Image, SoftMask

# A model's columns: alpha less one half as an affine function of colour, times the confidence;
# the confidence; and each side's mean colour.
OFFSET, CONFIDENCE, FOREGROUND_COLOUR, BACKGROUND_COLOUR, MODEL_SIZE = 3, 4, 5, 8, 11
MOMENT_COUNT = 12  # a weight, three sums and six products, padded for vector instructions
MIN_SAMPLE_WEIGHT = 1e-3  # for parts too thin to have an interior
DISTANT_WEIGHT = 2e-5  # of the samples in coarse cells nearby, which serve hair far from the mask
NOISE_VARIANCE = 4.0  # added to every distribution, in squared levels
CHROMA_VARIANCE = 2.0
HALF_CONFIDENCE_VARIANCE = 1 / 12  # of alpha
DEPTH_WINDOW = 3  # cells
SHARPENED_LEVELS = (np.arange(256) * 4 - 382).clip(0, 255).astype(np.uint8)
# A sample's weight rises steeply with its depth inside its side.
_DEPTH_WEIGHTS = (np.linspace(0, 1, 256) ** 16).round(9).astype(np.float32)


class ColourSamples:
    """The moments of the colours in each cell of a band, to which models are fitted."""

    def __init__(self, image: Image, mask: SoftMask, band: Cells) -> None:
        """`mask` covers all the pixels of the coarse cells `band`."""
        self.image, self.mask = image, mask
        self.cells = subdivide_cells(band, 2)
        self.neighbours, self._band_neighbours = find_neighbours(self.cells), find_neighbours(band)
        self._moments = np.empty((len(self.cells), 2, MOMENT_COUNT), np.float32)
        _sum_moments(image, mask, self.cells, self._moments)

    def fit_to_mask(self) -> FeatureMap:
        """A model for each cell, from the pixels on each side of the mask's boundary."""
        prior = cv2.resize(cv2.pyrDown(self.mask), None, fx=0.5, fy=0.5)
        depths = self._measure_depths(cv2.LUT(prior, SHARPENED_LEVELS))
        weights = _DEPTH_WEIGHTS[depths] + (depths > 0) * np.float32(MIN_SAMPLE_WEIGHT)
        return self._fit_models(self._moments * weights[..., None])

    def fit_to_pure_cells(self, levels: SoftMask) -> FeatureMap:
        """Models from the cells that are 0 or 255 in the grid `levels`, and so hold no hair."""
        is_pure = levels[*self.cells.T][:, None] == (255, 0)
        weights = _DEPTH_WEIGHTS[self._measure_depths(levels)] * is_pure
        totals = self._moments[:, :1] + self._moments[:, 1:]
        return self._fit_models(totals * weights[..., None])

    def _measure_depths(self, levels: SoftMask) -> SoftMask:
        """N x 2: how deep each cell is in the foreground, and in the background."""
        depths = cv2.blur(levels, (DEPTH_WINDOW, DEPTH_WINDOW))[*self.cells.T]
        return np.column_stack([depths, ~depths])

    def _fit_models(self, moments: FeatureMap) -> FeatureMap:
        moments = moments.reshape(-1, 16, 2 * MOMENT_COUNT)
        coarse = _blur_moments(np.ones(16, np.float32) @ moments, self._band_neighbours, 2)
        moments += coarse[:, None] * DISTANT_WEIGHT
        moments = _blur_moments(moments.reshape(-1, 2 * MOMENT_COUNT), self.neighbours, 3)
        models = np.zeros((len(moments), MODEL_SIZE), np.float32)
        _solve_models(moments, models)
        return models


def _blur_moments(moments: FeatureMap, neighbours: ndarray, pass_count: int) -> FeatureMap:
    source, target = np.zeros((2, len(moments) + 1, moments.shape[1]), np.float32)
    source[:-1] = moments  # the last row is that of every inactive cell
    for _ in range(pass_count):
        _sum_neighbours(source, neighbours, target)
        source, target = target, source
    return source[:-1]


@kernel(fastmath=True)
def _sum_neighbours(values: ndarray, neighbours: ndarray, sums: ndarray) -> None:
    for index in range(len(neighbours)):
        a, b, c, d, e, f, g, h, i = neighbours[index]  # as locals, so that the loop vectorises
        for column in range(values.shape[1]):
            sums[index, column] = (
                values[a, column]
                + values[b, column]
                + values[c, column]
                + values[d, column]
                + values[e, column]
                + values[f, column]
                + values[g, column]
                + values[h, column]
                + values[i, column]
            )


@kernel(fastmath=True)
def _sum_moments(image: ndarray, mask: ndarray, cells: ndarray, moments: ndarray) -> None:
    height, width, _ = image.shape
    for index in range(len(cells)):
        row, column = cells[index, 0], cells[index, 1]
        for side in range(2):
            n = r = g = b = rr = gg = bb = rg = rb = gb = 0
            for y in range(
                np.uint32(row * CELL_SIZE), np.uint32(min((row + 1) * CELL_SIZE, height))
            ):
                for x in range(
                    np.uint32(column * CELL_SIZE), np.uint32(min((column + 1) * CELL_SIZE, width))
                ):
                    if (mask[y, x] > MASK_THRESHOLD) != side:
                        i, j, k = (
                            image[y, x, 0] - CENTRE_LEVEL,
                            image[y, x, 1] - CENTRE_LEVEL,
                            image[y, x, 2] - CENTRE_LEVEL,
                        )
                        n, r, g, b = n + 1, r + i, g + j, b + k
                        rr, gg, bb = rr + i * i, gg + j * j, bb + k * k
                        rg, rb, gb = rg + i * j, rb + i * k, gb + j * k
            terms = (n, r, g, b, rr, gg, bb, rg, rb, gb, 0, 0)
            for term in range(MOMENT_COUNT):
                moments[index, side, term] = terms[term]


@kernel(fastmath=True)
def _solve_models(moments: ndarray, models: ndarray) -> None:
    for index in range(len(models)):
        m, n = moments[index, :MOMENT_COUNT], moments[index, MOMENT_COUNT:]
        if min(m[0], n[0]) < 1e-9:
            continue
        axis, origin, separation, determinant = compute_discriminant(
            m, n, NOISE_VARIANCE, CHROMA_VARIANCE
        )
        scale = 1 / (separation + determinant / (2 * HALF_CONFIDENCE_VARIANCE))
        models[index, OFFSET] = -(origin + separation / 2) * scale
        models[index, CONFIDENCE] = separation * scale
        for channel in range(3):
            models[index, channel] = axis[channel] * scale
            models[index, FOREGROUND_COLOUR + channel] = m[1 + channel] / m[0] + CENTRE_LEVEL
            models[index, BACKGROUND_COLOUR + channel] = n[1 + channel] / n[0] + CENTRE_LEVEL

"""Alpha from local colour alone, in a narrow band: a fraction of the network's time.

Alpha is a pixel's position along the local discriminant. Where the colours of foreground and
background overlap, it is the mask.
"""

import math

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.dtypes import convert_to_display
from vabcore.imaging.filters import apply_box_filter, apply_tent_filter
from vabcore.imaging.masks import binarize_mask
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.kernels import kernel
from vabcore.matting.discriminant import compute_discriminant
from vabcore.propagation.segmentation import Segmentation
from vabcore.types import Alpha, Image, SoftMask

BAND_RADIUS = 4  # proxy pixels on each side of the boundary
CELL_SIZE = 2  # proxy pixels that share one pair of distributions
MOMENT_COUNT = 10  # a weight, three sums and six products
WINDOW_CELLS = 5
DEPTH_POWER = 32
MIN_SAMPLE_WEIGHT = 3e-4
NOISE_VARIANCE = 1.5  # added to every distribution, in squared levels
CHROMA_VARIANCE = 1.0
HALF_CONFIDENCE_VARIANCE = 1 / 22  # of alpha: colour and the mask have equal weight at this value
DEAD_ZONE = 0.33  # standard deviations of either side that still count as pure
_CURRENT, _NEXT = np.uint32(0), np.uint32(1)  # unsigned indices need no wraparound check


def solve_alpha_from_colour(
    segmentation: Segmentation, linear: bool, margin: int
) -> tuple[Roi, Alpha] | None:
    """The full-size region within `margin` pixels of the band and its alpha, unless it is empty."""
    frame, mask = segmentation.analysis.frame, segmentation.mask
    size = get_size(frame.pixels)
    proxy_margin = 2 * BAND_RADIUS + math.ceil(margin * mask.shape[1] / size[0])
    proxy_roi = Roi.from_mask(binarize_mask(mask), proxy_margin, get_size(mask))
    if proxy_roi is None:
        return None
    roi = proxy_roi.scale_to(size)
    image = convert_to_display(roi.crop(frame.pixels), linear)
    return roi, _solve_alpha(image, proxy_roi.crop(frame.proxy), proxy_roi.crop(mask))


def _solve_alpha(image: Image, proxy: Image, mask: SoftMask) -> Alpha:
    """Float alpha for a uint8 image, from the proxy and mask of the same field of view."""
    prior = np.clip(mask * np.float32(7 / 255) - 3, 0, 1)
    depth = np.clip(apply_tent_filter(prior, BAND_RADIUS + 1), 0, 1)
    # A sample's weight rises with its depth; the minimum weight serves parts that have no depth.
    weights = np.dstack(
        [
            cv2.pow(d, DEPTH_POWER) + MIN_SAMPLE_WEIGHT * c * c
            for d, c in ((depth, prior), (1 - depth, 1 - prior))
        ]
    )
    cells = (-(-mask.shape[0] // CELL_SIZE), -(-mask.shape[1] // CELL_SIZE))
    moments = np.zeros((*cells, 2 * MOMENT_COUNT), np.float32)
    _sum_moments(np.ascontiguousarray(proxy), weights, moments)
    edge_proximity = np.minimum(depth, 1 - depth) * 2
    band = cv2.dilate((edge_proximity > 0.001).view(np.uint8), None, iterations=CELL_SIZE + 1)
    models = np.zeros((*cells, 6), np.float32)
    _fit_local_models(apply_box_filter(apply_box_filter(moments, WINDOW_CELLS), 3), band, models)
    guide = np.dstack([cv2.GaussianBlur(prior, (5, 5), 0.8) * 1.1 - 0.05, edge_proximity])
    hard_alpha = (prior > 0.5).astype(np.float32)
    alpha = cv2.resize(hard_alpha, get_size(image), interpolation=cv2.INTER_NEAREST_EXACT)
    guide = _upsample_rows(guide, len(image), 1)
    models = _upsample_rows(models, len(image), cells[0] * CELL_SIZE / len(mask))
    _apply_local_models(np.ascontiguousarray(image), guide, models, alpha)
    return alpha


def _upsample_rows(grid: ndarray, rows: int, height_ratio: float) -> ndarray:
    """Interpolate vertically to `rows`. Horizontal interpolation is done only in the band."""
    padded = cv2.copyMakeBorder(grid, 0, 0, 0, 1, cv2.BORDER_REPLICATE)
    flattened = padded.reshape(len(grid), -1)
    resized = cv2.resize(flattened, (flattened.shape[1], round(rows * height_ratio)))
    return resized.reshape(-1, *padded.shape[1:])


@kernel(fastmath=True)
def _sum_moments(proxy: ndarray, weights: ndarray, moments: ndarray) -> None:
    for y in range(proxy.shape[0]):
        for x in range(proxy.shape[1]):
            # Centred, to keep float32's precision for the products.
            r, g, b = proxy[y, x, 0] - 128.0, proxy[y, x, 1] - 128.0, proxy[y, x, 2] - 128.0
            terms = (1.0, r, g, b, r * r, g * g, b * b, r * g, r * b, g * b)
            row, column = y // CELL_SIZE, x // CELL_SIZE
            for side in range(2):
                weight = weights[y, x, side]
                if weight > 1e-6:
                    for n in range(MOMENT_COUNT):
                        moments[row, column, side * MOMENT_COUNT + n] += weight * terms[n]


@kernel
def _fit_local_models(moments: ndarray, band: ndarray, models: ndarray) -> None:
    """For each cell: alpha as an affine function of colour, its dead zone, and its confidence."""
    for y in range(models.shape[0]):
        for x in range(models.shape[1]):
            m = moments[y, x]
            if not band[y * CELL_SIZE, x * CELL_SIZE] or min(m[0], m[MOMENT_COUNT]) < 1e-6:
                continue
            (ar, ag, ab), origin, separation, determinant = compute_discriminant(
                m, m[MOMENT_COUNT:], NOISE_VARIANCE, CHROMA_VARIANCE
            )
            if min(separation, determinant) <= 0:
                continue
            variance = determinant / separation / 2  # of alpha, among pixels of one side
            confidence = 1 / (1 + (variance / HALF_CONFIDENCE_VARIANCE) ** 2)
            # Weighted by confidence, so that an unstable model barely affects its neighbours.
            scale = confidence / separation
            models[y, x, 0], models[y, x, 1], models[y, x, 2] = ar * scale, ag * scale, ab * scale
            models[y, x, 3] = -origin * scale
            models[y, x, 4] = min(DEAD_ZONE * variance**0.5, 0.3) * confidence
            models[y, x, 5] = confidence


@kernel(fastmath=True)
def _apply_local_models(image: ndarray, guide: ndarray, models: ndarray, alpha: ndarray) -> None:
    """Both grids have a row for each of the image's, and one column of padding."""
    columns = guide.shape[1] - 1
    scale_x = columns / alpha.shape[1]
    for y in range(alpha.shape[0]):
        for column in range(columns):
            if guide[y, column, 1] < 0.001:
                continue
            for x in range(int(column / scale_x + 0.4999), int((column + 1) / scale_x + 0.4999)):
                u = (x + 0.5) * scale_x
                guide_x, model_x = max(u - 0.5, 0.0), max(u / CELL_SIZE - 0.5, 0.0)
                left, fraction = np.uint32(guide_x), guide_x - np.uint32(guide_x)
                right = left + _NEXT
                prior = guide[y, left, 0] * (1 - fraction) + guide[y, right, 0] * fraction
                proximity = guide[y, left, 1] * (1 - fraction) + guide[y, right, 1] * fraction
                left, fraction = np.uint32(model_x), model_x - np.uint32(model_x)
                estimate = dead_zone = confidence = 0.0
                for index, weight in ((left + _CURRENT, 1 - fraction), (left + _NEXT, fraction)):
                    by_colour = models[y, index, 3]
                    for channel in range(3):
                        by_colour += models[y, index, channel] * image[y, x, channel]
                    estimate += weight * by_colour
                    dead_zone += weight * models[y, index, 4]
                    confidence += weight * models[y, index, 5]
                estimate = (estimate - dead_zone) / (confidence + 1e-6 - 2 * dead_zone)
                estimate = min(max(estimate, 0.0), 1.0)
                prior = min(max(prior, 0.0), 1.0)
                # Far from the boundary colour needs more confidence, or texture becomes noise.
                certainty = confidence * confidence * confidence * confidence
                certainty *= certainty
                colour_weight = confidence * (
                    certainty * min(proximity * 20, 1.0)
                    + (1 - certainty) * min(proximity * 1.5, 1.0)
                )
                blended = prior + (estimate - prior) * colour_weight
                alpha[y, x] = min(max((blended - 0.02) / 0.96, 0.0), 1.0)

"""Removes the old background's colour from partly transparent pixels.

This is blur fusion (Forte, 2021): take the local mean colours of foreground and background, then
add to the foreground its alpha-weighted part of the compositing equation's residual.
"""

import math

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.dtypes import WHITE_LEVELS
from vabcore.imaging.filters import apply_box_filter, apply_tent_filter
from vabcore.types import Alpha, Image

GRID_SIZE = 180  # cells of local mean colour along the side of a square image
MARGIN_CELLS = 8
# Hair and blur far from any pure pixel take their colour from a wider neighbourhood.
DISTANT_WINDOW, DISTANT_WEIGHT = 9, 0.05
POINTS_PER_ROW = 1024  # OpenCV samples at most 32,767 points per row


def estimate_foreground_colour(rgba: Image) -> None:
    """Correct the colour of `rgba` in place, where it is neither opaque nor transparent."""
    white = WHITE_LEVELS[rgba.dtype]
    matte = cv2.extractChannel(rgba, 3)
    is_partial = ((matte > 0) & (matte < rgba.dtype.type(white))).view(np.uint8)
    x, y, width, height = cv2.boundingRect(is_partial)
    if not width:
        return
    cell_size = math.ceil(math.sqrt(is_partial.size) / GRID_SIZE)
    # The samples keep their positions in the frame, so that a still edge keeps its colour.
    left, top = (max(start // cell_size - MARGIN_CELLS, 0) * cell_size for start in (x, y))
    margin = MARGIN_CELLS * cell_size
    region = np.s_[top : y + height + margin, left : x + width + margin]
    cropped, points = rgba[region], cv2.findNonZero(is_partial[region]).reshape(-1, 2)
    samples = cropped[::cell_size, ::cell_size].astype(np.float32)
    samples = np.nan_to_num(samples, copy=False, posinf=0, neginf=0)
    coverage = samples[..., 3] / np.float32(white)
    samples[..., 3] = 1
    foreground, background = (
        _sample_local_colour(samples, weights, points / np.float32(cell_size))
        for weights in (coverage, 1 - coverage)
    )
    rows, columns = points[:, 1], points[:, 0]
    pixels = cropped[rows, columns]
    alpha = pixels[:, 3:] / np.float32(white)
    colour = foreground + alpha * (pixels - background - alpha * (foreground - background))
    colour = np.maximum(colour, np.minimum(pixels, 0))
    if rgba.dtype != np.float32:
        colour = np.minimum(colour + 0.5, white)
    cropped[rows, columns, :3] = colour[:, :3]


def _sample_local_colour(samples: Image, weights: Alpha, points: ndarray) -> ndarray:
    """The mean colour around each point, dominated by the samples of the highest `weights`."""
    sums = apply_tent_filter(samples * (cv2.pow(weights, 16) + 1e-5 * weights + 1e-8)[..., None], 3)
    sums = cv2.scaleAdd(apply_box_filter(sums, DISTANT_WINDOW), DISTANT_WEIGHT, sums)
    rows = np.resize(
        points.astype(np.float32), (-(-len(points) // POINTS_PER_ROW), POINTS_PER_ROW, 2)
    )
    sampled = cv2.remap(sums, rows, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    sampled = sampled.reshape(-1, 4)[: len(points)]
    return sampled / sampled[:, 3:]

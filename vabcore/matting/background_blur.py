"""Composites a cut-out over its own blurred background."""

import cv2
import numpy as np

from vabcore.imaging.compositing import premultiply_alpha
from vabcore.imaging.dtypes import WHITE_LEVELS, convert_to_float
from vabcore.imaging.resizing import get_size
from vabcore.types import Alpha, Image

MIN_GRID_SIGMA = 3  # the blur is computed on the coarsest grid that leaves it this many cells


def composite_over_blur(rgba: Image, pixels: Image, radius: float) -> Image:
    """`rgba` over the frame `pixels` blurred by `radius`, with an alpha channel that is opaque."""
    if pixels.shape[2] == 4:
        pixels = premultiply_alpha(pixels)
    matte, white = cv2.extractChannel(rgba, 3), WHITE_LEVELS[rgba.dtype]
    result = _blur_background(pixels, matte, radius / 2)
    cv2.copyTo(rgba, (matte >= white).view(np.uint8), result)
    edge = np.divmod(np.flatnonzero((matte > 0) & (matte < white)), matte.shape[1])
    weight = convert_to_float(matte[edge])[:, None]
    blended = rgba[edge] * weight + result[edge] * (1 - weight)
    result[edge] = blended if rgba.dtype == np.float32 else blended + 0.5
    result[..., 3] = white
    return result


def _blur_background(pixels: Image, matte: Alpha, sigma: float) -> Image:
    """A normalised convolution of the pixels clear of `matte`, whose colour leaves no halo."""
    cell_size, size = max(int(sigma / MIN_GRID_SIGMA), 1), get_size(matte)
    grid_size = -(-size[0] // cell_size), -(-size[1] // cell_size)
    colour, coverage = (
        cv2.resize(each, grid_size, interpolation=cv2.INTER_AREA) for each in (pixels, matte)
    )
    colour = np.nan_to_num(colour.astype(np.float32), copy=False, posinf=0, neginf=0)
    if colour.shape[2] == 3:
        colour = cv2.cvtColor(colour, cv2.COLOR_RGB2RGBA)
    coverage = convert_to_float(coverage)
    # The smaller terms serve a gap or a thin part, which has no cell that is clear of the matte.
    weights = cv2.pow(1 - cv2.dilate(coverage, None), 32) + 1e-3 * cv2.pow(1 - coverage, 4) + 1e-8
    colour[..., 3] = 1
    sums = cv2.GaussianBlur(colour * weights[..., None], (0, 0), sigma / cell_size)
    blurred = sums / sums[..., 3:]
    if pixels.dtype != np.float32:
        blurred = (blurred + 0.5).astype(pixels.dtype)
    return cv2.resize(blurred, size)

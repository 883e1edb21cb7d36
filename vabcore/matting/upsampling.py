"""Brings alpha from the working size to full size, with the detail of the full-size colours."""

import numpy as np
from numpy import ndarray

from vabcore.imaging.dtypes import convert_to_display
from vabcore.imaging.roi import Roi
from vabcore.kernels import kernel
from vabcore.matting.cells import CELL_SIZE
from vabcore.matting.colour_models import OFFSET
from vabcore.matting.keying import KEY_SIZE, WEIGHT
from vabcore.matting.working_frame import WorkingFrame
from vabcore.types import Alpha, FeatureMap, Image

DETAIL_RAMP = 6  # detail fades out within the reciprocal of this of an alpha of 0 or 1


def upsample_alpha(
    frame: WorkingFrame, pixels: Image, alpha: Alpha, models: FeatureMap, roi: Roi
) -> Alpha:
    """The full-size alpha in `roi`, from the whole frame's `alpha` and its cells' detail `models`.

    As in a guided filter, it is the bilinear interpolation plus the alpha of the colour that the
    same interpolation of the image misses.
    """
    result = roi.crop(alpha)
    if frame.size != roi.image_size:
        image = np.ascontiguousarray(convert_to_display(roi.crop(pixels), frame.linear))
        columns, rows = (
            ((np.arange(start, start + extent) + 0.5) * side / full_side - 0.5).clip(0)
            for start, extent, side, full_side in zip(
                (roi.x, roi.y), roi.size, frame.size, roi.image_size, strict=True
            )
        )
        _add_detail(frame.image, models, columns, rows, image, result)
    return result


@kernel(fastmath=True)
def _add_detail(
    guide: ndarray, models: ndarray, columns: ndarray, rows: ndarray, image: ndarray, alpha: ndarray
) -> None:
    """`columns` and `rows` give the position in `guide` of each pixel of `image`."""
    height, width, _ = guide.shape
    zero, one = np.float32(0), np.float32(1)
    for y in range(len(rows)):
        top = np.uint32(rows[y])
        bottom, v = np.uint32(min(top + 1, height - 1)), np.float32(rows[y] - top)
        for x in range(len(columns)):
            value = alpha[y, x]
            if value * (one - value) <= 0:
                continue
            left = np.uint32(columns[x])
            right, u = np.uint32(min(left + 1, width - 1)), np.float32(columns[x] - left)
            model = models[np.uint32(top // CELL_SIZE), np.uint32(left // CELL_SIZE)]
            detail, coarse_key, fine_key = zero, model[OFFSET], model[OFFSET]
            for channel in range(3):
                upper = guide[top, left, channel] * (one - u) + guide[top, right, channel] * u
                lower = guide[bottom, left, channel] * (one - u) + guide[bottom, right, channel] * u
                coarse, fine = upper + (lower - upper) * v, image[y, x, channel]
                detail += model[KEY_SIZE + channel] * (fine - coarse)
                coarse_key += model[channel] * coarse
                fine_key += model[channel] * fine
            detail *= min(min(value, one - value) * np.float32(DETAIL_RAMP), one)
            keyed_detail = min(max(fine_key, zero), one) - min(max(coarse_key, zero), one)
            detail += (keyed_detail - detail) * model[WEIGHT]
            alpha[y, x] = min(max(value + detail, zero), one)

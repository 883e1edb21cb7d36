"""Removes the cast of a green or blue screen from the subject."""

import math

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.dtypes import convert_to_display, convert_to_float
from vabcore.imaging.filters import apply_tent_filter
from vabcore.imaging.roi import Roi
from vabcore.types import Image

GRID_SIZE = 128  # samples along the side of a square image
EDGE_WIDTH = 5  # in samples: how far inside the outline the stricter limit reaches
# A screen's channel exceeds both others by this fraction of itself: no cast, and a full one.
SATURATION_RANGE = (0.05, 0.15)
GREEN, BLUE = 1, 2


def remove_spill(rgba: Image, pixels: Image, linear: bool) -> None:
    """Limit the screen's channel in `rgba`, in place. `pixels` is the frame, with its screen.

    Inside the subject the limit is the greater of the other two channels, which keeps yellow and
    cyan. At its outline, where spill is strongest, the limit is their mean.
    """
    matte = cv2.extractChannel(rgba, 3)
    step = math.ceil(math.sqrt(matte.size) / GRID_SIZE)
    transparency = 1 - convert_to_float(matte[::step, ::step])
    proximity = (4 * apply_tent_filter(transparency, EDGE_WIDTH)).clip(0, 1)
    is_screen = (transparency > 0.99) & (apply_tent_filter(transparency, 4 * EDGE_WIDTH) < 0.99)
    roi = Roi.from_mask(matte > 0, 0, matte.shape[::-1])
    if roi is None or not is_screen.any():
        return
    samples = convert_to_display(np.ascontiguousarray(pixels[::step, ::step]), linear)
    channel, strength = _identify_screen(samples[is_screen].astype(np.float32))
    if not strength:
        return
    subject = roi.crop(rgba)
    red, spill, other = (
        subject[..., index].astype(np.float32) for index in (0, channel, 3 - channel)
    )
    with np.errstate(invalid="ignore"):  # a sample may be infinite
        limit = np.maximum(red, other) - np.abs(red - other) * roi.crop(proximity) / 2
        excess = np.nan_to_num(spill - limit, posinf=0).clip(0) * (roi.crop(matte) > 0)
    subject[..., channel] = spill - excess * strength + (0 if rgba.dtype == np.float32 else 0.5)


def _identify_screen(colours: ndarray) -> tuple[int, float]:
    """The channel that dominates N `colours`, and a strength that is 0 unless one does.

    The upper quartile allows for a screen that fills only a part of the background.
    """
    saturations = {}
    for channel in (GREEN, BLUE):
        level, rival = colours[:, channel], np.maximum(colours[:, 0], colours[:, 3 - channel])
        saturations[channel] = float(np.quantile((level - rival) / (level + 16), 0.75))
    channel = max(saturations, key=saturations.__getitem__)
    lead = saturations[channel] - max(saturations[3 - channel], 0)
    return channel, float(np.interp(lead, SATURATION_RANGE, (0, 1)))

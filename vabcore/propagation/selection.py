"""Converts hints to masks, and has the steps that every kind of selection shares."""

import cv2
import numpy as np

from vabcore.imaging.masks import binarize_mask
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.prompts import Box, Point, Scribble
from vabcore.types import BinaryMask, Image, Labels

CLICK_RADIUS = 2  # pixels that a point labels with certainty


def rasterize_box(box: Box, shape: tuple[int, ...]) -> BinaryMask:
    mask = np.zeros(shape[:2], bool)
    mask[box.y : box.y + box.height, box.x : box.x + box.width] = True
    return mask


def rasterize_disc(centre: Point, radius: float, shape: tuple[int, ...]) -> BinaryMask:
    rows, columns = np.ogrid[-centre.y : shape[0] - centre.y, -centre.x : shape[1] - centre.x]
    return columns**2 <= radius**2 - rows**2


def split_scribble(scribble: Scribble) -> tuple[BinaryMask, BinaryMask]:
    """The pixels painted to keep, and those painted to drop."""
    is_white, is_painted = (binarize_mask(scribble.pixels[..., channel]) for channel in (0, 1))
    return is_painted & is_white, is_painted & ~is_white


def select_component(mask: BinaryMask, point: Point) -> BinaryMask:
    """The connected component that contains `point`; empty if there is none."""
    labels = cv2.connectedComponents(mask.view(np.uint8))[1]
    return mask & (labels == labels[point.y, point.x])


def run_grabcut(image: Image, labels: Labels) -> BinaryMask:
    """The foreground, given OpenCV's initial `labels`."""
    roi = Roi.from_mask(labels != cv2.GC_BGD, 30, get_size(image))
    initial = labels % 2 == 1
    if roi is None or min(np.count_nonzero(roi.crop(side)) for side in (initial, ~initial)) < 10:
        return initial
    result = roi.crop(labels).copy()
    cv2.setRNGSeed(0)
    cv2.grabCut(roi.crop(image).copy(), result, None, None, None, 3, cv2.GC_INIT_WITH_MASK)
    return roi.uncrop(result % 2 == 1)

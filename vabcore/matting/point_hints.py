"""Makes a frame's solved edge obey the clicks on it."""

from collections.abc import Sequence

import cv2
import numpy as np

from vabcore.imaging.dtypes import convert_to_float
from vabcore.imaging.masks import binarize_mask, dilate_mask
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.prompts import Keep, Point
from vabcore.propagation.selection import CLICK_RADIUS, rasterize_disc, select_component
from vabcore.types import Alpha, SoftMask


def contradicts_point(roi: Roi, alpha: Alpha, point: Point) -> bool:
    """`alpha` is float, and covers `roi`."""
    x, y = point.x - roi.x, point.y - roi.y
    is_covered = 0 <= x < roi.width and 0 <= y < roi.height and alpha[y, x] > 0.5
    return bool(is_covered) != isinstance(point, Keep)


def apply_point_hints(alpha: Alpha, mask: SoftMask, points: Sequence[Point]) -> Alpha:
    """Where full-size float `alpha` contradicts a point that `mask` satisfies, use `mask`."""
    size = get_size(alpha)
    levels = convert_to_float(cv2.resize(mask, size))
    for point in points:
        is_kept = isinstance(point, Keep)
        scaled = point.scale(size, get_size(mask))
        is_in_mask = binarize_mask(mask)[scaled.y, scaled.x]
        if is_in_mask == is_kept != (alpha[point.y, point.x] > 0.5):
            clicked = rasterize_disc(point, CLICK_RADIUS, alpha.shape)
            target = np.where(clicked, np.float32(is_kept), levels)
            is_wrong = ((alpha > 0.5) != is_kept) & ((target > 0.5) == is_kept)
            corrected = np.maximum(alpha, target) if is_kept else np.minimum(alpha, target)
            alpha = np.where(dilate_mask(select_component(is_wrong, point), 2), corrected, alpha)
    return alpha

"""Removes faint alpha outside the mask where the clean plate explains the image.

The network takes fine background lines for hair, since a plate may contain hair that stays still.
Where the outline has moved, its hair has moved too, and the plate is the better evidence.
"""

import cv2
import numpy as np

from vabcore.matting.cells import Cells
from vabcore.matting.features import LINE_DISTANCE, MASK_LEVEL, POSITION, RELIABILITY
from vabcore.types import Alpha, BinaryMask, FeatureMap

MOTION_RADIUS = 5  # cells around one in which the plate shows behind the mask
PLATE_GAIN, PLATE_FLOOR = 1.5, 0.05  # alpha is limited to this multiple of the plate's, less noise
MAX_HAZE = 0.3  # alpha above this is limited less, and above twice this not at all
UNKNOWN_RELIABILITY = -1
MAX_LINE_DISTANCE = 0.0  # as encoded; a pixel farther from the line has a third colour


def remove_haze(blocks: Alpha, cells: Cells, features: FeatureMap, is_mixed: BinaryMask) -> None:
    """Limit in place the `blocks` of those of `cells` that are mixed."""
    is_moving = np.zeros(cells.max(axis=0, initial=0) + 1, np.uint8)
    corners = features[:, 0]
    is_moving[*cells.T] = (corners[:, MASK_LEVEL] > 0) & (
        corners[:, RELIABILITY] > UNKNOWN_RELIABILITY
    )
    is_moving = cv2.dilate(is_moving, None, iterations=MOTION_RADIUS)[*cells[is_mixed].T] > 0
    pixels = features[np.flatnonzero(is_mixed)[is_moving]].reshape(
        -1, *blocks.shape[1:], features.shape[2]
    )
    is_explained = (
        (pixels[..., MASK_LEVEL] < -1)
        & (pixels[..., RELIABILITY] > UNKNOWN_RELIABILITY)
        & (pixels[..., LINE_DISTANCE] < MAX_LINE_DISTANCE)
        & (pixels[..., POSITION] > -2)
    )
    limit = (PLATE_GAIN * (pixels[..., POSITION] / 3 + 0.5 - PLATE_FLOOR)).clip(0)
    alpha = blocks[is_moving]
    limit = np.maximum(limit, 2 * (alpha - MAX_HAZE))
    blocks[is_moving] = np.minimum(alpha, np.where(is_explained, limit, 1))

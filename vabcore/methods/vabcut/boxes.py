"""From an M-layer to a box and a super box around each subject (sections 3.3 and 4)."""

from typing import NamedTuple

import cv2
import numpy as np

from vabcore.methods.vabcut.features import compute_paper_scale
from vabcore.types import BinaryMask, FeatureMap, Image

MERGE_DISTANCE = 25  # Th_db, in the paper's pixels
BOX_MARGIN = 5  # E_bb
SUPER_BOX_AREA_RATIO = 1.75  # F_sbb
_MIN_RING_WIDTH = 2  # pixels of background around even the smallest box
_MIN_MOTION_RATIO = 0.2  # of the strongest blob's total M, unless the blob has `_SUFFICIENT_MOTION`
_SUFFICIENT_MOTION = 4000  # a hundred of the paper's pixels at M = 40


class Rect(NamedTuple):
    """It may extend outside the image."""

    x: int
    y: int
    width: int
    height: int

    def expand(self, margin_x: int, margin_y: int) -> Rect:
        return Rect(
            self.x - margin_x,
            self.y - margin_y,
            self.width + 2 * margin_x,
            self.height + 2 * margin_y,
        )

    @property
    def super_box(self) -> Rect:
        ratio = (SUPER_BOX_AREA_RATIO**0.5 - 1) / 2
        return self.expand(*(max(round(side * ratio), _MIN_RING_WIDTH) for side in self[2:]))

    @property
    def slices(self) -> tuple[slice, slice]:
        return np.s_[max(self.y, 0) : self.y + self.height, max(self.x, 0) : self.x + self.width]


def threshold_m_layer(m_layer: FeatureMap, grey: Image) -> BinaryMask:
    """Where M exceeds Th_li, which runs from 10 to 30 with the 9x9 mean of the grey level.

    Cliques that are nowhere three pixels thick are noise, or a slightly misaligned edge.
    """
    active = (m_layer > 10 + cv2.blur(grey, (9, 9)) * np.float32(20 / 255)).astype(np.uint8)
    count, cliques = cv2.connectedComponents(active)
    cores = cv2.erode(active, np.ones((3, 3), np.uint8), borderValue=0) > 0
    return (np.bincount(cliques[cores], minlength=count) > 0)[cliques]


def find_boxes(moving: BinaryMask, m_layer: FeatureMap) -> list[Rect]:
    """Merge cliques closer than Th_db into blobs, and return the box of each with enough motion."""
    if not moving.any():
        return []
    distance = cv2.distanceTransform((~moving).astype(np.uint8), cv2.DIST_L2, 5)
    scale = compute_paper_scale(moving.shape)
    dilated = distance <= MERGE_DISTANCE * scale / 2
    blobs = cv2.connectedComponents(dilated.astype(np.uint8))[1] * moving
    motion = np.bincount(blobs[moving], m_layer[moving])
    min_motion = min(_MIN_MOTION_RATIO * motion.max(), _SUFFICIENT_MOTION * scale**2)
    return [
        Rect(*cv2.boundingRect((blobs == blob).astype(np.uint8))).expand(BOX_MARGIN, BOX_MARGIN)
        for blob in np.flatnonzero(motion > min_motion)
    ]

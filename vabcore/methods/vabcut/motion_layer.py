"""The spatio-temporal M-layer (section 3.2): a frame's difference from its aligned neighbours."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from numpy import ndarray

from vabcore.concurrency import Window
from vabcore.imaging.filters import compute_colour_distance
from vabcore.imaging.resizing import get_size
from vabcore.methods.vabcut.alignment import estimate_homography
from vabcore.methods.vabcut.features import Features, extract_features, find_mutual_matches
from vabcore.motion.analysis import FrameAnalysis
from vabcore.motion.duplicates import select_distinct_by_area
from vabcore.motion.flow import compute_flow, compute_flow_magnitude
from vabcore.types import FeatureMap, Image

THREE_FRAME_OFFSETS = (-2, 2)
FIVE_FRAME_OFFSETS = (-2, 2, 1, 3)  # Figure 4
MAX_OFFSET = 3
_FALLBACK_OFFSETS = (-1, -3, 1)  # replace the offsets that fall outside the shot
_MIN_VALID_NEIGHBOURS = 3  # that must cover a pixel before it can count as moving
_LEVELS_PER_PIXEL = 6  # converts a flow's magnitude to a level of M


@dataclass(eq=False)
class FrameFeatures:
    """What is computed once for a frame, and used by all its neighbours."""

    analysis: FrameAnalysis
    blurred: Image  # attenuates noise and subpixel misalignment
    feature_sets: list[Features]
    homographies: dict[int, ndarray] = field(default_factory=dict)  # from later frames, by offset

    @classmethod
    def from_analysis(cls, analysis: FrameAnalysis) -> FrameFeatures:
        frame = analysis.frame
        return cls(
            analysis, cv2.GaussianBlur(frame.proxy, (0, 0), 0.7), extract_features(frame.grey)
        )

    def get_homography(self, other: FrameFeatures, offset: int) -> ndarray:
        """The homography from `other`, which is `offset` frames later, to this frame."""
        if offset < 0:
            return cv2.invert(other.get_homography(self, -offset))[1]
        if offset not in self.homographies:
            matches = map(find_mutual_matches, self.feature_sets, other.feature_sets, strict=True)
            self.homographies[offset] = estimate_homography(list(matches), self.blurred.shape)
        return self.homographies[offset]


class AlignedFrame(NamedTuple):
    image: Image  # warped to the centre frame's viewpoint
    valid: ndarray  # uint8: 1 where the warped image covers the centre frame
    unaligned_difference: FeatureMap


def align_neighbours(window: Window[FrameFeatures], offsets: tuple[int, ...]) -> list[AlignedFrame]:
    """Align the frames at `offsets`, skipping duplicates of the centre frame."""
    centre = window.centre
    fallbacks = [offset for offset in _FALLBACK_OFFSETS if abs(offset) <= max(offsets)]
    available = [offset for offset in dict.fromkeys([*offsets, *fallbacks]) if window.get(offset)]
    neighbours = {offset: window.get_clamped(offset) for offset in available[: len(offsets)]}
    differences = {
        offset: compute_colour_distance(centre.blurred, neighbour.blurred)
        for offset, neighbour in neighbours.items()
    }
    aligned = []
    for offset in select_distinct_by_area(differences):
        homography = centre.get_homography(neighbours[offset], offset)
        image, valid = _warp_image(neighbours[offset].blurred, homography)
        aligned.append(AlignedFrame(image, valid, differences[offset]))
    return aligned


def compute_flow_distance(image: Image, aligned: Image) -> FeatureMap:
    source, target = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (image, aligned))
    magnitude = compute_flow_magnitude(compute_flow(source, target))
    return cv2.convertScaleAbs(magnitude, alpha=_LEVELS_PER_PIXEL)


def compute_m_layer(
    image: Image,
    neighbours: list[AlignedFrame],
    compute_distance: Callable[[Image, Image], FeatureMap],
) -> FeatureMap:
    """The minimum distance to any neighbour that covers the pixel, as uint8.

    The minimum removes the ghost that a subject leaves at its position in another frame.
    """
    if not neighbours:
        return np.zeros(image.shape[:2], np.uint8)
    m_layer = np.full(image.shape[:2], 255, np.uint8)
    for neighbour in neighbours:
        distance = compute_distance(image, neighbour.image)
        cv2.copyTo(cv2.min(m_layer, distance), neighbour.valid, m_layer)
    valid_counts = sum(neighbour.valid for neighbour in neighbours)
    m_layer[valid_counts < min(_MIN_VALID_NEIGHBOURS, len(neighbours))] = 0
    # Black bars, logos and timecodes move relative to the scene, but are static on screen.
    return np.minimum(m_layer, np.max([each.unaligned_difference for each in neighbours], axis=0))


def _warp_image(image: Image, homography: ndarray) -> tuple[Image, ndarray]:
    size, ones = get_size(image), np.ones(image.shape[:2], np.uint8)
    valid = cv2.warpPerspective(ones, homography, size, flags=cv2.INTER_NEAREST)
    return cv2.warpPerspective(image, homography, size, borderMode=cv2.BORDER_REPLICATE), valid

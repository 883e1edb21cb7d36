"""Shape features of a coarse probability map, which separate limbs from shadows and clutter."""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.filters import apply_tent_filter
from vabcore.methods.temporal.motion_features import MotionFeatures, get_border_proximity
from vabcore.types import FeatureMap, Probability

MAX_COMPONENT_GAP = 1  # coarse pixels
MIN_REFERENCE_MASS_RATIO = 0.15  # to the largest component; smaller ones set no reference value


class ComponentStatistics:
    """Statistics of a probability map's connected components. Label 0 is the background."""

    def __init__(self, probability: Probability) -> None:
        foreground = probability > 0.4
        dilated = cv2.dilate(foreground.view(np.uint8), None, iterations=MAX_COMPONENT_GAP)
        self._count, self._labels, self._boxes, _ = cv2.connectedComponentsWithStats(dilated)
        self._indices = np.flatnonzero(foreground)
        self._pixel_labels = self._labels.take(self._indices)
        self._weights = probability.take(self._indices)
        self._masses = np.bincount(self._pixel_labels, self._weights, self._count) + 1e-3

    def compute_means(self, values: FeatureMap) -> ndarray:
        """The probability-weighted mean of `values`, by label."""
        weighted = self._weights * values.take(self._indices)
        return np.bincount(self._pixel_labels, weighted, self._count) / self._masses

    def normalise_means(self, means: ndarray) -> ndarray:
        """Divide by the highest mean among the large components, and clamp to 1."""
        reference = means[self._masses >= MIN_REFERENCE_MASS_RATIO * self._masses.max()].max()
        return np.minimum(means / (reference + 1e-6), 1)

    def compute_relative_masses(self) -> ndarray:
        return self._masses / self._masses.max()

    def broadcast_values(self, by_label: ndarray, background: float) -> FeatureMap:
        """Give every pixel its component's value."""
        return np.array([background, *by_label[1:]], np.float32).take(self._labels)

    def compute_vertical_position(self) -> FeatureMap:
        """0 at the top of a pixel's component, 1 at its bottom, and 0.5 in the background."""
        rows = np.arange(len(self._labels), dtype=np.float32)[:, None]
        tops, heights = self._boxes[:, cv2.CC_STAT_TOP], self._boxes[:, cv2.CC_STAT_HEIGHT].clip(1)
        scale = self.broadcast_values(1 / heights, 0)
        return rows * scale - self.broadcast_values(tops / heights, -0.5)


def compute_shape_features(
    probability: Probability, motion: MotionFeatures
) -> dict[str, FeatureMap]:
    components = ComponentStatistics(probability)
    compute_means, broadcast_values = components.compute_means, components.broadcast_values
    position = components.compute_vertical_position()
    horizontal, vertical = cv2.blur(probability, (15, 1)), cv2.blur(probability, (1, 15))
    mass_above = cv2.blur(probability, (7, 8), anchor=(3, 7))
    confidence = components.normalise_means(compute_means(probability))
    error_ratio = (compute_means(motion.warp_error) + 1) / (compute_means(motion.m_layer) + 1)
    overlay = compute_means(motion.overlay) * (1 - components.compute_relative_masses())
    border = compute_means(get_border_proximity(*probability.shape))
    return {
        # Together, these three favour a thin part and suppress a halo.
        "local_mean": apply_tent_filter(probability, 3),
        "horizontal_mean": horizontal,
        "vertical_mean": vertical,
        # A cast shadow is horizontally elongated, and lies below foreground.
        "ground_shadow": np.maximum(horizontal - vertical, 0) * mass_above,
        "component_bottom": np.square(np.square(position)),
        "component_top": np.square(np.square(1 - position)),
        "component_confidence": broadcast_values(np.log(confidence + 0.05), 0),
        "component_warp_error": broadcast_values(np.log(error_ratio), -0.7),
        "component_overlay": broadcast_values(overlay, 0),
        "component_border": broadcast_values(border, 0),
    }

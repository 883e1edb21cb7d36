"""Decides which of several objects owns each pixel where they touch, even if they look alike.

Each object is a layer with a velocity, and a shape that includes what others occlude. The layer in
front keeps the pixels that its motion predicts, and one behind it gets the rest of its own shape.
"""

from collections.abc import Mapping
from itertools import combinations

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.dtypes import convert_to_float
from vabcore.imaging.masks import binarize_mask, compute_coverage, has_foreground
from vabcore.propagation.segmentation import ObjectId
from vabcore.propagation.template_matching import Template
from vabcore.propagation.tracking_features import CropImage
from vabcore.types import BinaryMask, FeatureMap, Image, SoftMask

VELOCITY_WEIGHT = 0.15  # of each frame's displacement
MIN_VISIBLE_FRACTION = 0.85  # of a layer whose displacement is measured, and not extrapolated
SEARCH_RATIO, MIN_SEARCH_RADIUS = 0.5, 8  # relative to the layer's diameter, and in pixels
MIN_OVERLAP = 0.03  # of a shape with the others; above it the shape is not updated
MAX_SHAPE_AGE = 30  # frames
DISTANCE_RATIO = 0.2  # of a layer's diameter: this far outside its shape its score falls by 1
MAX_DISTANCE_PENALTY = 2.0
SIMILARITY_WEIGHT, COLOUR_WEIGHT = 2.0, 0.7
SMOOTHING_STRENGTH = 30


class Layer:
    """On each frame call `predict`, and then `update` with the object's visible mask."""

    def __init__(self, image: Image, mask: SoftMask) -> None:
        self.shape = Template(image, mask)
        self.visible: Template | None = self.shape  # on the previous frame
        self.offset = self.displacement = self._velocity = np.zeros(2)
        # Set by `split_mask`. The depth is positive behind other layers, and negative in front.
        self.depth = self.overlap = 0.0
        self._measurement_count = self._shape_age = 0

    def predict(self, image: Image) -> None:
        self.displacement, visible = self._velocity, self.visible
        if visible and visible.area > MIN_VISIBLE_FRACTION * self.shape.area:
            radius = max(SEARCH_RATIO * visible.diameter, MIN_SEARCH_RADIUS)
            self.displacement = visible.search(image, self._velocity, radius).offset
            self._measurement_count += 1
            weight = max(VELOCITY_WEIGHT, 1 / self._measurement_count)
            self._velocity = self._velocity + (self.displacement - self._velocity) * weight
        self.offset, self.overlap = self.offset + self.displacement, 0.0

    def update(self, image: Image, mask: SoftMask) -> None:
        self.visible = Template(image, mask) if has_foreground(mask) else None
        self.depth *= self.overlap > 0
        self._shape_age += 1
        if self.visible and (self.overlap < MIN_OVERLAP or self._shape_age > MAX_SHAPE_AGE):
            self.shape, self.offset, self._shape_age = self.visible, np.zeros(2), 0


def split_mask(
    image: CropImage,
    mask: SoftMask,
    layers: Mapping[ObjectId, Layer],
    colour_tables: Mapping[ObjectId, ndarray],
) -> dict[ObjectId, SoftMask]:
    """Split the part of `mask` in `image`'s crop among `layers`, and update their depths.

    Each of `colour_tables` is an object's row of `compute_colour_tables`.
    """
    crop, claims, similarities, shapes = image.crop, {}, {}, {}
    for key, layer in layers.items():
        shapes[key] = binarize_mask(crop.resample(layer.shape.mask, -layer.offset))
        claims[key] = similarities[key] = np.zeros(crop.size[::-1], np.float32)
        if visible := layer.visible:
            claims[key] = convert_to_float(crop.resample(visible.mask, -layer.displacement))
            similarities[key] = image.compute_similarity(
                crop.resample(visible.image, -layer.displacement)
            )
    # Where two layers are predicted, the one whose colours appear is in front.
    for first, second in combinations(layers, 2):
        lead = claims[first] * claims[second] * (similarities[first] - similarities[second])
        layers[first].depth -= float(lead.sum())
        layers[second].depth += float(lead.sum())
    is_shared, scores = np.sum(list(shapes.values()), axis=0) > 1, []
    for key, layer in layers.items():
        layer.overlap = compute_coverage(shapes[key], is_shared)
        score = COLOUR_WEIGHT * colour_tables[key].take(image.bins)
        score += SIMILARITY_WEIGHT * claims[key] * similarities[key]
        score -= _compute_distance_penalty(
            shapes[key], layer.shape.diameter / crop.pixel_size.mean()
        )
        if layer.depth < 0:
            score += claims[key] - 0.5
        scores.append(cv2.resize(image.smoother.smooth(score, SMOOTHING_STRENGTH), crop.roi.size))
    cropped = crop.roi.crop(mask)
    owners = _merge_fragments(np.argmax(scores, axis=0), cropped, len(layers))
    return {key: crop.roi.uncrop(cropped * (owners == index)) for index, key in enumerate(layers)}


def _compute_distance_penalty(shape: BinaryMask, diameter: float) -> FeatureMap:
    distance = cv2.distanceTransform((~shape).view(np.uint8), cv2.DIST_L2, 3)
    unit = DISTANCE_RATIO * diameter
    return np.minimum(distance, MAX_DISTANCE_PENALTY * unit) / unit


def _merge_fragments(owners: ndarray, mask: SoftMask, owner_count: int) -> ndarray:
    """A layer that lies chiefly in another component loses a minor share of this one."""
    count, labels = cv2.connectedComponents(binarize_mask(mask).view(np.uint8))
    pairs = (labels * owner_count + owners).ravel()
    areas = np.bincount(pairs, minlength=count * owner_count).reshape(count, owner_count)
    areas[0] = 0
    is_fragment = 2 * areas < np.minimum(areas.max(axis=0), areas.max(axis=1, keepdims=True))
    is_fragment[0] = False
    table = np.where(is_fragment, areas.argmax(axis=1, keepdims=True), np.arange(owner_count))
    return table[labels, owners]

"""The flow propagator's `Tracker`: one `CropTracker` for each object, and shared pixels' owners."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import compress, pairwise

import cv2
import numpy as np

from vabcore.imaging.boxes import compute_box_iou
from vabcore.imaging.logits import convert_logits_to_mask
from vabcore.imaging.masks import remove_small_components
from vabcore.propagation.crop_tracker import CropTracker, Observation
from vabcore.propagation.ownership import Layer, split_mask
from vabcore.propagation.propagator import TrackedMask, TrackingFrame
from vabcore.propagation.segmentation import ObjectId
from vabcore.propagation.tracking_crop import TrackingCrop
from vabcore.propagation.tracking_features import CropImage, Features
from vabcore.types import Logits, SoftMask

SMOOTHING_STRENGTH = 1.5
MIN_COMPONENT_RATIO = 0.005  # to the largest one's area; speckles would enlarge the next crop

type Classifier = Callable[[CropImage, Features], Logits]


class JointTracker:
    def __init__(
        self, anchor: TrackingFrame, masks: Mapping[ObjectId, SoftMask], classify: Classifier
    ) -> None:
        self._trackers = {key: CropTracker(anchor, mask) for key, mask in masks.items()}
        self._layers = {key: Layer(anchor.proxy, masks[key]) for key in masks if len(masks) > 1}
        self._classify = classify

    def advance(self, frames: Sequence[TrackingFrame]) -> list[dict[ObjectId, TrackedMask]]:
        return [self._track_frame(*pair) for pair in pairwise(frames)]

    def _track_frame(
        self, previous: TrackingFrame, frame: TrackingFrame
    ) -> dict[ObjectId, TrackedMask]:
        observations = {key: each.observe(previous, frame) for key, each in self._trackers.items()}
        masks = {key: self._compute_mask(each) for key, each in observations.items()}
        if self._layers:
            crops = {key: each.image.crop for key, each in observations.items()}
            masks = self._resolve_overlaps(frame, crops, masks)
        return {
            key: each.update(frame, observations[key], masks[key])
            for key, each in self._trackers.items()
        }

    def _compute_mask(self, observation: Observation) -> SoftMask:
        image, roi = observation.image, observation.image.crop.roi
        logits = image.smoother.smooth(
            self._classify(image, observation.features), SMOOTHING_STRENGTH
        )
        mask = convert_logits_to_mask(cv2.resize(logits, roi.size))
        return roi.uncrop(remove_small_components(mask, lambda area: MIN_COMPONENT_RATIO * area))

    def _resolve_overlaps(
        self,
        frame: TrackingFrame,
        crops: Mapping[ObjectId, TrackingCrop],
        masks: dict[ObjectId, SoftMask],
    ) -> dict[ObjectId, SoftMask]:
        for layer in self._layers.values():
            layer.predict(frame.proxy)
        boxes = np.array([crop.corners.ravel() for crop in crops.values()])
        is_overlapping = (compute_box_iou(boxes[:, None], boxes) > 0).sum(axis=1) > 1
        if keys := list(compress(crops, is_overlapping)):
            crop = TrackingCrop(boxes[is_overlapping].reshape(-1, 2), frame.size)
            masks = masks | split_mask(
                CropImage(crop, frame.proxy),
                reduce(cv2.max, (masks[key] for key in keys)),
                {key: self._layers[key] for key in keys},
                {key: self._trackers[key].colour_tables[0] for key in keys},
            )
        for key, layer in self._layers.items():
            layer.update(frame.proxy, masks[key])
        return masks

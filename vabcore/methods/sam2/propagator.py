"""The `Propagator` of `sam2`: the model's prompts and memory, on keyframes, with flow between."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from vabcore.imaging.masks import dilate_mask
from vabcore.methods.sam2.config import Sam2Config
from vabcore.methods.sam2.memory_tracker import MemoryTracker, create_keyframe
from vabcore.methods.sam2.point_selection import predict_from_point, predict_from_strokes
from vabcore.methods.sam2.segments import DETECTION_STRIDE
from vabcore.models.sam2_predictor import Sam2Predictor
from vabcore.prompts import Box, Point
from vabcore.propagation.box_prompts import predict_from_box
from vabcore.propagation.keyframes import MAX_CROPS
from vabcore.propagation.propagator import Tracker, TrackingFrame
from vabcore.propagation.segmentation import ModelCrop, ObjectId
from vabcore.propagation.selection import rasterize_box
from vabcore.types import BinaryMask, SoftMask

IMAGE_AREA = 960 * 540
CORRECTION_ERROR_FACTOR = 3


class MemoryPropagator:
    image_area = IMAGE_AREA
    _is_reduced = False

    def __init__(self, predictor: Sam2Predictor, config: Sam2Config) -> None:
        self._predictor, self._config = predictor, config
        self.mask_area, self.stride = config.proxy_area, DETECTION_STRIDE

    def reduce_effort(self) -> MemoryPropagator:
        reduced, config = copy(self), self._config
        reduced.stride, reduced._is_reduced = config.keyframe_stride, True
        max_error = CORRECTION_ERROR_FACTOR * config.max_interpolation_error
        reduced._config = replace(config, max_interpolation_error=max_error)
        return reduced

    def encode_crops(self, frame: TrackingFrame, matte: BinaryMask) -> tuple[ModelCrop, ...]:
        keyframe = create_keyframe(self._predictor, frame)
        rois = [keyframe.embed_region(each).roi for each in (matte, np.ones_like(matte))]
        crops = {crop.roi: crop for crop in keyframe.crops}
        # A keyframe that has `MAX_CROPS` adds no other while one contains the region.
        return tuple(crops[roi] for roi in rois) * MAX_CROPS

    def select_box(self, frame: TrackingFrame, box: Box) -> SoftMask:
        inside = rasterize_box(box, frame.proxy.shape)
        prediction = predict_from_box(create_keyframe(self._predictor, frame), inside, inside)
        return prediction.mask * dilate_mask(inside, 1)

    def select_point(
        self, frame: TrackingFrame, point: Point, matte: BinaryMask, fixed: Sequence[Point]
    ) -> SoftMask:
        return predict_from_point(create_keyframe(self._predictor, frame), point, matte, fixed)

    def select_strokes(
        self, frame: TrackingFrame, strokes: BinaryMask, opposite_strokes: BinaryMask
    ) -> SoftMask:
        keyframe = create_keyframe(self._predictor, frame)
        return predict_from_strokes(keyframe, strokes) * ~opposite_strokes

    def start_tracker(self, anchor: TrackingFrame, masks: Mapping[ObjectId, SoftMask]) -> Tracker:
        return MemoryTracker(self._predictor, self._config, anchor, masks, self._is_reduced)

"""SAM 2 on one crop of a frame, with prompts and masks in the proxy's coordinates.

An object that fills a small crop is segmented as well as on the whole frame at several times the
resolution.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from vabcore.imaging.dtypes import convert_to_float
from vabcore.imaging.logits import apply_sigmoid, convert_logits_to_mask
from vabcore.imaging.masks import binarize_mask, compute_coverage, compute_iou, dilate_mask
from vabcore.imaging.resizing import downscale_image, get_size
from vabcore.imaging.roi import Roi
from vabcore.models.point_prompts import PointPrompt
from vabcore.types import BinaryMask, Probability, SoftMask

if TYPE_CHECKING:  # a dataclass would resolve a lazy import, and load PyTorch
    from vabcore.models.sam2_predictor import (
        DecoderOutput,
        ImageEmbedding,
        MemoryEntry,
        Sam2Predictor,
    )

LOGIT_BIAS = 0.4  # matting works better from a slightly loose mask
LOGIT_GAIN = 2  # on an image this small the model's logits are weak even well inside an object
# In a mask that mostly moves, a pixel that does not is penalised unless its logit is confident. The
# penalty rises between these fractions of the mask in motion.
MIN_CONFIDENT_LOGIT, STATIC_PENALTY, MOTION_COVERAGES = 2.0, 2.0, (0.65, 0.85)
PREDICTED_IOU_WEIGHT = 0.5  # relative to a prediction's IoU with the mask that prompted it


@dataclass(frozen=True, eq=False)
class MaskPrediction:
    crop: CropEmbedding
    output: DecoderOutput
    mask: SoftMask  # at the proxy's size

    @cached_property
    def binary_mask(self) -> BinaryMask:
        return binarize_mask(self.mask)

    def encode_memory(self) -> MemoryEntry:
        size = (self.crop.predictor.image_size,) * 2
        probability = apply_sigmoid(cv2.resize(self.output.logits, size))
        return self.crop.predictor.encode_memory(
            self.crop.embedding, probability, self.output.token
        )


@dataclass(frozen=True, eq=False)
class CropEmbedding:
    predictor: Sam2Predictor
    roi: Roi  # of the proxy
    embedding: ImageEmbedding
    motion: BinaryMask  # at the proxy's size

    def predict_masks(
        self, prompt: PointPrompt, mask: SoftMask | None = None
    ) -> list[MaskPrediction]:
        scale = self.predictor.image_size / np.array(self.roi.size)
        coordinates = (np.add(prompt.coordinates, 0.5) - (self.roi.x, self.roi.y)) * scale - 0.5
        scaled = PointPrompt(coordinates.tolist(), prompt.labels)
        prior = None if mask is None else self._crop_mask(mask)
        outputs = self.predictor.predict_masks(self.embedding, scaled, prior)
        return list(map(self._create_prediction, outputs))

    def predict_from_memory(
        self, anchor: MemoryEntry, recent: Sequence[MemoryEntry]
    ) -> list[MaskPrediction]:
        outputs = self.predictor.predict_from_memory(self.embedding, anchor, recent)
        return list(map(self._create_prediction, outputs))

    def encode_memory(self, mask: SoftMask) -> MemoryEntry:
        return self.predictor.encode_memory(self.embedding, self._crop_mask(mask))

    def truncates_mask(self, mask: BinaryMask) -> bool:
        """Whether `mask` touches an edge of the crop that is not an edge of the frame."""
        inside = self.roi.uncrop(np.ones(self.roi.size[::-1], np.uint8))
        border = inside > cv2.erode(inside, None, iterations=2)
        return bool(np.count_nonzero(border & mask) > 0.02 * np.count_nonzero(border))

    def _crop_mask(self, mask: SoftMask) -> Probability:
        size = (self.predictor.image_size,) * 2
        return (cv2.resize(convert_to_float(self.roi.crop(mask)), size) > 0.5).astype(np.float32)

    def _create_prediction(self, output: DecoderOutput) -> MaskPrediction:
        logits = output.logits
        motion = cv2.resize(self.roi.crop(self.motion.view(np.uint8)), get_size(logits)) > 0
        weight = np.interp(
            compute_coverage(logits > 0, motion), MOTION_COVERAGES, (0, STATIC_PENALTY)
        )
        is_static = ~dilate_mask((logits > MIN_CONFIDENT_LOGIT) | motion, 1)
        output = replace(output, logits=np.where(is_static, logits - float(weight), logits))
        mask = convert_logits_to_mask(
            downscale_image(LOGIT_GAIN * (output.logits + LOGIT_BIAS), self.roi.size)
        )
        return MaskPrediction(self, output, self.roi.uncrop(mask))


def select_best_match(predictions: list[MaskPrediction], mask: BinaryMask) -> MaskPrediction:
    def score_prediction(prediction: MaskPrediction) -> float:
        iou = compute_iou(prediction.binary_mask, mask)
        return iou + PREDICTED_IOU_WEIGHT * prediction.output.predicted_iou

    return max(predictions, key=score_prediction)

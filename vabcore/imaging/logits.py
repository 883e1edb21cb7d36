"""Linear models over feature maps, and conversion between logits and probabilities."""

from collections.abc import Mapping

import cv2
import numpy as np

from vabcore.types import FeatureMap, Logits, Probability, SoftMask

_LOGIT_TABLE = np.log((np.arange(256) + 0.2) / (255.2 - np.arange(256))).astype(np.float32)


def compute_logits(features: Mapping[str, FeatureMap], weights: Mapping[str, float]) -> Logits:
    """The weighted sum of the named features, plus the weight named `bias` if there is one."""
    logits = np.full(next(iter(features.values())).shape, weights.get("bias", 0), np.float32)
    for name, feature in features.items():
        cv2.scaleAdd(feature, weights[name], logits, logits)
    return logits


def apply_sigmoid(logits: Logits) -> Probability:
    half = np.float32(0.5)
    return half + half * np.tanh(half * logits)


def convert_logits_to_mask(logits: Logits) -> SoftMask:
    return cv2.convertScaleAbs(np.tanh(0.5 * logits), alpha=255 / 2, beta=255 / 2)


def convert_mask_to_logits(mask: SoftMask) -> Logits:
    return cv2.LUT(mask, _LOGIT_TABLE)

"""Recognises an object that returns, by its colours."""

import math
from collections.abc import Mapping

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.masks import binarize_mask
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.propagation.segmentation import ObjectId
from vabcore.types import FeatureMap, Image, Labels, SoftMask

BIN_COUNTS = (6, 12, 12)  # of luma and both chromas: lighting changes luma most
_LUMA_BINS = np.arange(256, dtype=np.int16) * BIN_COUNTS[0] // 256
_CHROMA_BINS = np.arange(-48, 208, dtype=np.int16).clip(0, 159) * BIN_COUNTS[1] // 160
MIN_SIMILARITY = 0.8  # the Bhattacharyya coefficient


def compute_appearance(image: Image, mask: SoftMask) -> ndarray:
    """The square root of the object's normalised colour histogram."""
    roi = Roi.from_mask(binarize_mask(mask), 0, get_size(mask)) or Roi(0, 0, 1, 1, get_size(mask))
    bins = _compute_bins(roi.crop(image))[binarize_mask(roi.crop(mask))]
    counts = np.bincount(bins, minlength=math.prod(BIN_COUNTS))
    return np.sqrt(counts / max(len(bins), 1))


def compute_likelihood(image: Image, appearance: ndarray) -> FeatureMap:
    """The square root of the frequency of each pixel's colour in the object."""
    return appearance.astype(np.float32)[_compute_bins(image)]


def _compute_bins(image: Image) -> Labels:
    luma, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
    indices = _LUMA_BINS[luma] * BIN_COUNTS[1] + _CHROMA_BINS[red]
    return np.asarray(indices * BIN_COUNTS[2] + _CHROMA_BINS[blue])


def find_similar_object(
    appearance: ndarray, candidates: Mapping[ObjectId, ndarray]
) -> ObjectId | None:
    similarities = {name: float(appearance @ each) for name, each in candidates.items()}
    similar = (name for name in candidates if similarities[name] > MIN_SIMILARITY)
    return max(similar, key=similarities.__getitem__, default=None)

"""Global colour models: histograms over luma, chroma and local contrast."""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.filters import apply_tent_filter, compute_local_contrast
from vabcore.types import FeatureMap, Image, Labels, Probability

CONTRAST_BINS, LUMA_BINS, CHROMA_BINS = 3, 16, 24
BIN_COUNT = CONTRAST_BINS * LUMA_BINS * CHROMA_BINS * CHROMA_BINS
MIN_FREQUENCY = 7e-6  # of a colour that was never observed
NOVELTY_PRIOR = 1e-4  # a rarer colour is not novel merely for being absent from the reference
BORDER_WIDTH = 5  # pixels
_LEVELS = np.arange(256)
_CHROMA_INDEX = np.clip((_LEVELS - 68) // 5, 0, CHROMA_BINS - 1)
# Each channel's term of the bin index, in the order Y, Cr, Cb, contrast.
_BIN_TABLES = [
    table.astype(np.uint16)
    for table in (
        _LEVELS // 16 * CONTRAST_BINS,
        _CHROMA_INDEX * CHROMA_BINS * LUMA_BINS * CONTRAST_BINS,
        _CHROMA_INDEX * LUMA_BINS * CONTRAST_BINS,
        np.digitize(_LEVELS, (11, 31)),
    )
]


def compute_colour_bins(image: Image, contrast: FeatureMap | None = None) -> Labels:
    """Each pixel's bin index. Pass the image's local `contrast` if it is already computed."""
    channels = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
    texture = cv2.blur(compute_local_contrast(image) if contrast is None else contrast, (3, 3))
    return reduce(cv2.add, map(cv2.LUT, (*channels, texture), _BIN_TABLES, strict=True))


def count_colours(bins: Labels, probability: Probability) -> ndarray:
    """Four histograms: foreground, background, background near the foreground, and border."""
    counts = np.zeros((4, BIN_COUNT), np.float32)
    background = (1 - probability) ** 2
    surround = background * np.minimum(apply_tent_filter(probability, 19) * 5, 1)
    for row, weights in zip(counts, (probability**2, background, surround), strict=False):
        np.add.at(row, bins.ravel(), weights.ravel())
    width = BORDER_WIDTH
    strips = [bins[:width], bins[-width:], bins[:, :width], bins[:, -width:]]
    counts[3] = np.bincount(np.concatenate(strips, axis=None), minlength=BIN_COUNT)
    return counts


@dataclass(frozen=True)
class ColourModel:
    """Lookup tables by bin index."""

    logits: ndarray  # foreground against background, chiefly the background near the foreground
    log_foreground_fraction: ndarray  # of the pixels in the bin; low for rippling water
    log_border_frequency: ndarray
    ambiguity: float  # 1 if colour does not separate the foreground at all, 0 if it does perfectly

    @classmethod
    def from_counts(cls, counts: ndarray) -> ColourModel:
        """`counts` is a weighted sum of results of `count_colours`."""
        smoothed = [smooth_histogram(row) for row in counts]
        foreground, background, surround, border = (
            row / (row.sum() + 1e-3) + MIN_FREQUENCY for row in smoothed
        )
        logits = np.log(foreground / (0.8 * surround + 0.2 * background))
        fraction = np.log((smoothed[0] + 0.3) / (smoothed[0] + smoothed[1] + 10))
        divergence = max((foreground * logits).sum(), 0)
        return cls(logits, fraction, np.log(border), float(np.exp(-divergence / 1.5)))


def compute_histogram(bins: Labels) -> ndarray:
    """The fraction of the pixels in each bin."""
    return (np.bincount(bins.ravel(), minlength=BIN_COUNT) / bins.size).astype(np.float32)


def compare_histograms(first: ndarray, second: ndarray) -> float:
    """The Bhattacharyya coefficient: 1 for proportional histograms, and 0 for disjoint ones."""
    return float(np.sqrt(first * second).sum() / np.sqrt(first.sum() * second.sum() + 1e-9))


def compute_novelty(histogram: ndarray, reference: ndarray) -> ndarray:
    """For each bin, the log of its frequency ratio to `reference`, clamped to at least 0.

    It is the mean over the full bin and its chroma alone, which highlights and ripples preserve.
    """
    both = np.array([smooth_histogram(histogram), smooth_histogram(reference)])
    both = both.reshape(2, CHROMA_BINS * CHROMA_BINS, -1)
    by_bin, by_chroma = (
        np.log(np.maximum((observed + NOVELTY_PRIOR) / (expected + NOVELTY_PRIOR), 1))
        for observed, expected in (both, both.sum(axis=2, keepdims=True))
    )
    return ((by_bin + by_chroma) / 2).ravel()


def smooth_histogram(histogram: ndarray) -> ndarray:
    by_chroma = cv2.GaussianBlur(histogram.reshape(CHROMA_BINS, CHROMA_BINS, -1), (3, 3), 0.6)
    by_luma = by_chroma.reshape(CHROMA_BINS * CHROMA_BINS, LUMA_BINS, CONTRAST_BINS)
    return cv2.GaussianBlur(by_luma, (3, 1), 0.5).ravel()

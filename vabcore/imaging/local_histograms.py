"""Local colour models: a coarse foreground and background histogram for each cell of a grid."""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.kernels import kernel
from vabcore.types import Image, Logits, Probability

CELL_SIZE = 12  # pixels; a pixel's neighbourhood is 3x3 cells
PSEUDOCOUNT = 2.7  # keeps a few pixels from being strong evidence
_LEVELS = np.arange(256)
_CHROMA_INDEX = np.clip((_LEVELS - 96) // 8, 0, 7)
_BIN_TABLE = np.stack([_LEVELS // 32, _CHROMA_INDEX, _CHROMA_INDEX], 1).astype(np.uint8)[None]


def compute_local_colour_logits(image: Image, reference: Image, labels: Probability) -> Logits:
    """Classify `image` by the nearby colours of an aligned `reference` with these `labels`."""
    height, width = image.shape[:2]
    counts = np.zeros((height // CELL_SIZE + 3, width // CELL_SIZE + 3, 8, 8, 8, 2), np.float32)
    bins = _compute_bins(image)
    _accumulate_counts(bins if reference is image else _compute_bins(reference), labels, counts)
    ratio = np.empty((height, width), np.float32)
    _compute_count_ratio(bins, counts, ratio)
    return np.log(ratio)


def _compute_bins(image: Image) -> ndarray:
    return cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb), _BIN_TABLE)


@kernel
def _accumulate_counts(bins: ndarray, labels: ndarray, counts: ndarray) -> None:
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            row, column = y // CELL_SIZE + 1, x // CELL_SIZE + 1
            luma, red, blue = bins[y, x, 0], bins[y, x, 1], bins[y, x, 2]
            counts[row, column, luma, red, blue, 0] += labels[y, x] ** 2
            counts[row, column, luma, red, blue, 1] += (1 - labels[y, x]) ** 2


@kernel(fastmath=True)
def _compute_count_ratio(bins: ndarray, counts: ndarray, ratio: ndarray) -> None:
    for y in range(ratio.shape[0]):
        for x in range(ratio.shape[1]):
            luma, red, blue = bins[y, x, 0], bins[y, x, 1], bins[y, x, 2]
            foreground = background = np.float32(PSEUDOCOUNT)
            for j in range(3):
                for i in range(3):
                    row, column = y // CELL_SIZE + j, x // CELL_SIZE + i
                    foreground += counts[row, column, luma, red, blue, 0]
                    background += counts[row, column, luma, red, blue, 1]
            ratio[y, x] = foreground / background

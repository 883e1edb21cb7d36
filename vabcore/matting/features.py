"""The network's inputs, each from -2 to 2, for every pixel of the band."""

import numpy as np
from numpy import ndarray

from vabcore.kernels import kernel
from vabcore.matting.cells import CELL_SIZE, CHUNK_ROWS
from vabcore.matting.colour_models import (
    BACKGROUND_COLOUR,
    CONFIDENCE,
    FOREGROUND_COLOUR,
    MODEL_SIZE,
    OFFSET,
    ColourSamples,
)
from vabcore.types import FeatureMap

# The first three each estimate alpha: the mask, the discriminant, and the position on the line from
# background to foreground. Then come the discriminant's confidence, the plate's reliability, the
# distances to the foreground, the background and that line, and the colour less each side's.
# The background is the clean plate where it is known, and else the colour models' mean.
ESTIMATE_COUNT, FEATURE_COUNT = 3, 14
MASK_LEVEL, POSITION, RELIABILITY, LINE_DISTANCE = 0, 2, 4, 7
# A plate's channels: the sums of red, green and blue, their count, and the sum of their squares.
FRAME_COUNT, SQUARES, PLATE_SIZE = 3, 4, 5
# Video subsamples chroma, so the position on the line counts luma several times over.
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32) * 4
MIN_CONTRAST = 20  # of the two sides in that metric, below which the position fades out
# In levels: at which a distance's feature, and a difference's, is halfway to its limit.
DISTANCE_KNEE, DIFFERENCE_KNEE = 16, 40


def _compute_interpolation_matrix() -> FeatureMap:
    """9 x 16 bilinear weights of a cell's 3x3 neighbourhood, for each of its pixels."""
    positions = (np.arange(CELL_SIZE) + 0.5) / CELL_SIZE - 0.5
    weights = (1 - np.abs(np.subtract.outer([-1, 0, 1], positions))).clip(0)
    return np.kron(weights, weights).astype(np.float32)


INTERPOLATION_MATRIX = _compute_interpolation_matrix()
CELL_AREA = CELL_SIZE**2
# A cell's scratch rows: its pixels' colour and mask, plate, interpolated models, and features.
_MASK, _PLATE, _MODEL = 3 * CELL_AREA, 4 * CELL_AREA, (4 + PLATE_SIZE) * CELL_AREA
_OUTPUT = _MODEL + MODEL_SIZE * CELL_AREA


def compute_features(samples: ColourSamples, models: FeatureMap, plate: FeatureMap) -> FeatureMap:
    """N x 16 x `FEATURE_COUNT`, for the N cells of `samples`."""
    image, mask, cells = samples.image, samples.mask, samples.cells
    features = np.empty((len(cells), CELL_AREA, FEATURE_COUNT), np.float32)
    scratch = np.empty(_OUTPUT + FEATURE_COUNT * CELL_AREA, np.float32)
    nearby = np.zeros((CHUNK_ROWS, MODEL_SIZE, 9), np.float32)
    for start in range(0, len(cells), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        _gather_models(models, samples.neighbours[rows], nearby)
        interpolated = (nearby.reshape(-1, 9) @ INTERPOLATION_MATRIX).reshape(CHUNK_ROWS, -1)
        _fill_features(image, mask, plate[rows], interpolated, cells[rows], scratch, features[rows])
    return features


@kernel
def _gather_models(models: ndarray, neighbours: ndarray, nearby: ndarray) -> None:
    """An inactive neighbour is replaced by the cell itself."""
    for index in range(len(neighbours)):
        for position in range(9):
            is_active = neighbours[index, position] < len(models)
            other = np.uint32(neighbours[index, position if is_active else 4])
            for column in range(MODEL_SIZE):
                nearby[index, column, position] = models[other, column]


@kernel(fastmath=True)
def _fill_features(
    image: ndarray,
    mask: ndarray,
    plate: ndarray,
    models: ndarray,
    cells: ndarray,
    scratch: ndarray,
    features: ndarray,
) -> None:
    """Rows at constant offsets of one `scratch` array let the compiler vectorise over pixels."""
    height, width, _ = image.shape
    for index in range(len(cells)):
        for j in range(CELL_SIZE):
            y = np.uint32(min(cells[index, 0] * CELL_SIZE + j, height - 1))
            for i in range(CELL_SIZE):
                x = np.uint32(min(cells[index, 1] * CELL_SIZE + i, width - 1))
                pixel = j * CELL_SIZE + i
                for channel in range(3):
                    scratch[channel * CELL_AREA + pixel] = image[y, x, channel]
                scratch[_MASK + pixel] = mask[y, x]
                for channel in range(PLATE_SIZE):
                    scratch[_PLATE + channel * CELL_AREA + pixel] = plate[index, channel, j, i]
        for offset in range(models.shape[1]):
            scratch[_MODEL + offset] = models[index, offset]
        _compute_cell_features(scratch)
        for pixel in range(CELL_AREA):
            for feature in range(FEATURE_COUNT):
                features[index, pixel, feature] = scratch[_OUTPUT + feature * CELL_AREA + pixel]


@kernel(fastmath=True, inline="always")
def _compute_cell_features(scratch: ndarray) -> None:
    zero, one, two, three = np.float32(0), np.float32(1), np.float32(2), np.float32(3)
    for pixel in range(CELL_AREA):
        frame_count, output = scratch[_PLATE + FRAME_COUNT * CELL_AREA + pixel], _OUTPUT + pixel
        is_known, reciprocal = min(frame_count, one), one / max(frame_count, one)
        variance = scratch[_PLATE + SQUARES * CELL_AREA + pixel] * reciprocal
        estimate = scratch[_MODEL + OFFSET * CELL_AREA + pixel]
        to_foreground = to_background = product = contrast = luma_offset = luma_contrast = zero
        for channel in range(3):
            offset = channel * CELL_AREA + pixel
            level, background = scratch[offset], scratch[_PLATE + offset] * reciprocal
            variance -= background * background
            background += (one - is_known) * scratch[
                _MODEL + BACKGROUND_COLOUR * CELL_AREA + offset
            ]
            foreground = scratch[_MODEL + FOREGROUND_COLOUR * CELL_AREA + offset]
            estimate += scratch[_MODEL + offset] * level
            to_foreground += (level - foreground) * (level - foreground)
            to_background += (level - background) * (level - background)
            product += (level - background) * (foreground - background)
            contrast += (foreground - background) * (foreground - background)
            luma_offset += LUMA_WEIGHTS[channel] * (level - background)
            luma_contrast += LUMA_WEIGHTS[channel] * (foreground - background)
            scratch[_OUTPUT + 8 * CELL_AREA + offset] = _encode_difference(level - foreground)
            scratch[_OUTPUT + 11 * CELL_AREA + offset] = _encode_difference(level - background)
        to_line = to_background - product * product / (contrast + one)
        product += luma_offset * luma_contrast
        contrast += luma_contrast * luma_contrast
        position = (product - contrast / two) / (contrast + np.float32(MIN_CONTRAST**2))
        confidence = scratch[_MODEL + CONFIDENCE * CELL_AREA + pixel]
        # One frame has no variance, but is less reliable than several that agree.
        reliability = two - reciprocal - _encode_distance(variance)
        scratch[output] = scratch[_MASK + pixel] * np.float32(1 / 64) - two
        scratch[output + CELL_AREA] = min(max(estimate * three, -two), two)
        scratch[output + POSITION * CELL_AREA] = min(max(position * three, -two), two)
        scratch[output + 3 * CELL_AREA] = three * confidence - two
        scratch[output + RELIABILITY * CELL_AREA] = is_known * (one + reliability / two) - one
        scratch[output + 5 * CELL_AREA] = _encode_distance(to_foreground)
        scratch[output + 6 * CELL_AREA] = _encode_distance(to_background)
        scratch[output + LINE_DISTANCE * CELL_AREA] = _encode_distance(to_line)


@kernel(fastmath=True, inline="always")
def _encode_distance(square: np.float32) -> np.float32:
    distance, knee = np.sqrt(max(square, np.float32(0))), np.float32(DISTANCE_KNEE)
    return np.float32(2) * (distance - knee) / (distance + knee)


@kernel(fastmath=True, inline="always")
def _encode_difference(difference: np.float32) -> np.float32:
    return np.float32(2) * difference / (abs(difference) + np.float32(DIFFERENCE_KNEE))

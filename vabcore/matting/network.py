"""Runs the matting network on the cells near a mask's boundary, and nowhere else.

It is a U-Net of submanifold sparse convolutions (Graham et al., 2018), defined and trained in
`tools/matting`. Every layer is a matrix product, with a row for each active cell.
"""

from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vabcore.matting.cells import CHUNK_ROWS, Cells, find_neighbours, subdivide_cells
from vabcore.matting.features import ESTIMATE_COUNT, FEATURE_COUNT
from vabcore.types import Alpha, FeatureMap

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")
BACKGROUND, MIXED, FOREGROUND = range(3)


class Prediction(NamedTuple):
    classes: NDArray[np.intp]  # of each cell
    alpha: Alpha  # M x 4 x 4, for the M mixed cells

    def expand_alpha(self) -> Alpha:
        """N x 4 x 4, for all N cells."""
        alpha = np.zeros((len(self.classes), *self.alpha.shape[1:]), np.float32)
        alpha[self.classes == FOREGROUND], alpha[self.classes == MIXED] = 1, self.alpha
        return alpha


class MattingNetwork:
    def __init__(self, matrices: dict[str, FeatureMap]) -> None:
        self._matrices = {name: matrix.astype(np.float32) for name, matrix in matrices.items()}

    def predict_alpha(self, inputs: FeatureMap, band: Cells, min_confidence: float) -> Prediction:
        """`inputs` is the result of `compute_features` for `band`.

        A cell is mixed unless it is foreground or background with `min_confidence`.
        """
        cells_8 = subdivide_cells(band)
        features_4 = _apply_relu(self._apply_layer("embed_4", inputs))
        features_8 = _apply_relu(self._apply_layer("down_8", features_4))
        features_16 = self._apply_layer("down_16", features_8)
        features_16 = self._apply_blocks("encode_16", features_16, find_neighbours(band))
        features_8 += self._apply_layer("up_8", features_16).reshape(features_8.shape)
        features_8 = self._apply_blocks("decode_8", features_8, find_neighbours(cells_8))
        features_4 += self._apply_layer("up_4", features_8).reshape(features_4.shape)
        background, mixed, foreground = self._apply_layer("classify_4", _apply_relu(features_4)).T
        # The log odds of the likelier pure class against the other two.
        rival = np.logaddexp(mixed, np.minimum(background, foreground))
        margin = np.maximum(background, foreground) - rival
        is_mixed = margin < np.log(min_confidence / (1 - min_confidence))
        classes = np.where(is_mixed, MIXED, (foreground > background) * FOREGROUND)
        cells_4 = subdivide_cells(cells_8)[is_mixed]
        return Prediction(classes, self._refine(inputs[is_mixed], features_4[is_mixed], cells_4))

    def predict_symmetric_alpha(
        self, inputs: FeatureMap, band: Cells, min_confidence: float
    ) -> Prediction:
        """The mean of `predict_alpha` on the frame and on its rotation by 180 degrees."""
        upright = self.predict_alpha(inputs, band, min_confidence)
        # That rotation reverses the order of the cells, and of each cell's pixels.
        rotated_band = band.max(initial=0) - band[::-1]
        rotated = self.predict_alpha(inputs[::-1, ::-1].copy(), rotated_band, min_confidence)
        classes = np.where(upright.classes == rotated.classes[::-1], upright.classes, MIXED)
        total = upright.expand_alpha() + np.flip(rotated.expand_alpha())
        return Prediction(classes, total[classes == MIXED] / 2)

    def _refine(self, inputs: FeatureMap, features_4: FeatureMap, cells: Cells) -> Alpha:
        features_4 = self._apply_blocks("decode_4", features_4, find_neighbours(cells))
        pixels = _transpose_quadrants(inputs).reshape(-1, 4, FEATURE_COUNT)
        features_2 = self._apply_layer("embed_2", pixels)
        features_2 += self._apply_layer("up_2", features_4).reshape(features_2.shape)
        neighbours = find_neighbours(subdivide_cells(cells))
        features_2 = self._apply_blocks("decode_2", features_2, neighbours)
        offsets, gates = np.hsplit(self._apply_layer("output_2", features_2), [4])
        alpha = offsets + 0.5
        for index in range(ESTIMATE_COUNT):
            alpha += gates[:, index, None] * pixels[..., index]
        return _transpose_quadrants(alpha.reshape(-1, 16, 1)).reshape(-1, 4, 4).clip(0, 1)

    def _apply_layer(self, name: str, features: FeatureMap) -> FeatureMap:
        matrix = self._matrices[name]
        result = features.reshape(-1, len(matrix) - 1) @ matrix[:-1]
        result += matrix[-1]
        return result

    def _apply_blocks(self, name: str, features: FeatureMap, neighbours: Cells) -> FeatureMap:
        """Residual blocks of two 3x3 convolutions each."""
        features = _apply_relu(features)
        for index in count(0, 2):
            if f"{name}.{index}" not in self._matrices:
                break
            hidden = _apply_relu(self._convolve(f"{name}.{index}", features, neighbours))
            features += self._convolve(f"{name}.{index + 1}", hidden, neighbours)
            features = _apply_relu(features)
        return features

    def _convolve(self, name: str, features: FeatureMap, neighbours: Cells) -> FeatureMap:
        matrix, result = self._matrices[name], np.empty_like(features)
        padded = np.vstack([features, np.zeros((1, features.shape[1]), np.float32)])
        for start in range(0, len(features), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            patches = padded.take(neighbours[rows], axis=0).reshape(-1, len(matrix) - 1)
            np.matmul(patches, matrix[:-1], out=result[rows])
        result += matrix[-1]
        return result


@cache
def load_network() -> MattingNetwork:
    with np.load(WEIGHTS_PATH) as archive:
        return MattingNetwork(dict(archive))


def _apply_relu(features: FeatureMap) -> FeatureMap:
    return features.clip(0, np.inf, out=features)


def _transpose_quadrants(cells: FeatureMap) -> FeatureMap:
    """Reorder N x 16 x C pixels from rows to 2x2 quadrants, or back."""
    quadrants = cells.reshape(len(cells), 2, 2, 2, 2 * cells.shape[2]).swapaxes(2, 3)
    return quadrants.reshape(cells.shape)

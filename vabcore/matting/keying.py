"""Alpha from colour alone, in the cells where the two sides' colours are far apart.

There, as against a plain wall or a screen, it is more exact than the network's alpha, and can be
evaluated at full size.
"""

import numpy as np
from numpy import ndarray

from vabcore.kernels import kernel
from vabcore.matting.cells import CELL_SIZE, Cells
from vabcore.matting.colour_models import CONFIDENCE, HALF_CONFIDENCE_VARIANCE, OFFSET
from vabcore.types import Alpha, FeatureMap, Image

# A key's columns: alpha as an affine function of colour, and its weight against the network's.
WEIGHT, KEY_SIZE = 4, 5
CONFIDENCE_RANGE = (0.95, 0.99)  # of the models, over which the weight rises
DEAD_ZONE = 1.0  # standard deviations of either side that still count as pure
# The weight falls over this mean difference from the network's alpha in a cell, which shows a
# colour that the models lack, such as a thin part's.
DIFFERENCE_RANGE = (0.14, 0.24)


def blend_keys(image: Image, cells: Cells, models: FeatureMap, blocks: Alpha) -> FeatureMap:
    """Move the N x 4 x 4 `blocks` towards the alpha of `models`, in place. Returns the N keys."""
    confidence = models[:, CONFIDENCE].clip(CONFIDENCE_RANGE[0], 1)
    deviation = np.sqrt((1 / confidence - 1) * HALF_CONFIDENCE_VARIANCE)
    keys = models[:, :KEY_SIZE] / (confidence * (1 - 2 * DEAD_ZONE * deviation))[:, None]
    keys[:, OFFSET] += 0.5
    keys[:, WEIGHT] = np.interp(confidence, CONFIDENCE_RANGE, (0, 1))
    _blend_blocks(
        image, cells, keys, blocks, np.empty((CELL_SIZE, CELL_SIZE), np.float32), *DIFFERENCE_RANGE
    )
    return keys


@kernel(fastmath=True)
def _blend_blocks(
    image: ndarray,
    cells: ndarray,
    keys: ndarray,
    blocks: ndarray,
    differences: ndarray,
    low: float,
    high: float,
) -> None:
    height, width, _ = image.shape
    for index in range(len(cells)):
        if keys[index, WEIGHT] == 0:
            continue
        mean = 0.0
        for j in range(CELL_SIZE):
            y = min(cells[index, 0] * CELL_SIZE + j, height - 1)
            for i in range(CELL_SIZE):
                x, value = min(cells[index, 1] * CELL_SIZE + i, width - 1), keys[index, OFFSET]
                for channel in range(3):
                    value += keys[index, channel] * image[y, x, channel]
                differences[j, i] = min(max(value, 0.0), 1.0) - blocks[index, j, i]
                mean += abs(differences[j, i]) / CELL_SIZE**2
        keys[index, WEIGHT] *= min(max((high - mean) / (high - low), 0.0), 1.0)
        for j in range(CELL_SIZE):
            for i in range(CELL_SIZE):
                blocks[index, j, i] += differences[j, i] * keys[index, WEIGHT]

"""Sparse grids of square cells. A map over one is an array with a row for each active cell.

The four children of a cell are consecutive rows, so a change of stride is a reshape.
"""

import numpy as np
from numpy.typing import NDArray

from vabcore.types import FeatureMap

type Cells = NDArray[np.intp]  # N x 2: the row and column of each cell, in units of its stride

COARSE_STRIDE, CELL_SIZE = 16, 4  # the band's cells, and their grandchildren
CHUNK_ROWS = 512  # so that a chunk's gathered neighbours stay in the CPU's cache
CHILD_OFFSETS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def subdivide_cells(cells: Cells, level_count: int = 1) -> Cells:
    offsets = CHILD_OFFSETS if level_count == 1 else subdivide_cells(CHILD_OFFSETS, level_count - 1)
    children = np.tile(cells << level_count, len(offsets)) + offsets.ravel()
    return np.ascontiguousarray(children.reshape(-1, 2))


def find_neighbours(cells: Cells) -> NDArray[np.intp]:
    """N x 9 row indices of each cell's 3x3 neighbourhood, with N for an inactive cell."""
    rows, columns = cells.T + 1
    height, width = rows.max(initial=0) + 2, columns.max(initial=0) + 2
    positions = rows * width + columns
    indices = np.full(height * width, len(cells))
    indices[positions] = np.arange(len(cells))
    offsets = np.add.outer([-width, 0, width], [-1, 0, 1]).reshape(9, 1)
    return np.ascontiguousarray(indices.take(offsets + positions).T)


def view_as_cells(image: FeatureMap) -> FeatureMap:
    """A view to index by a cell's row and column. The image's sides are multiples of a cell's."""
    height, width, *channels = image.shape
    shape = height // CELL_SIZE, CELL_SIZE, width // CELL_SIZE, CELL_SIZE, *channels
    return image.reshape(shape).swapaxes(1, 2)

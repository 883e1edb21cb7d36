"""The minimum-cost binary labelling of a pixel grid (Boykov and Jolly, 2001), on PyMaxflow."""

import math

import numpy as np
lazy import maxflow

from vabcore.types import BinaryMask, FeatureMap, Image

Offset = tuple[int, int]  # rows down, columns right
EdgeWeights = dict[
    Offset, FeatureMap
]  # the cost of separating each pixel from the one at that offset

FOUR_NEIGHBOURS: tuple[Offset, ...] = ((0, 1), (1, 0))
EIGHT_NEIGHBOURS: tuple[Offset, ...] = (*FOUR_NEIGHBOURS, (1, 1), (1, -1))


def _get_neighbour_slices(
    offset: Offset, shape: tuple[int, ...]
) -> tuple[tuple[slice, slice], ...]:
    """The slices of the pixels that have a neighbour at `offset`, and of those neighbours."""
    (down, right), (height, width) = offset, shape[:2]
    sources = np.s_[: height - down, max(-right, 0) : width - max(right, 0)]
    targets = np.s_[down:, max(right, 0) : width - max(-right, 0)]
    return sources, targets


def compute_edge_weights(
    image: Image, weight: float, neighbours: tuple[Offset, ...] = FOUR_NEIGHBOURS
) -> EdgeWeights:
    """GrabCut's smoothness term (Rother et al., 2004), for an H x W x C image of any C."""
    values = image.astype(np.float32)
    squares, pair_count = {}, 0
    for offset in neighbours:
        sources, targets = _get_neighbour_slices(offset, image.shape)
        difference = values[sources] - values[targets]
        squares[offset] = np.zeros(image.shape[:2], np.float32)
        squares[offset][sources] = np.einsum("ijk,ijk->ij", difference, difference)
        pair_count += difference.shape[0] * difference.shape[1]
    total = sum(float(square.sum()) for square in squares.values())
    beta = pair_count / (2 * total) if total else 0.0
    return {
        offset: weight / math.hypot(*offset) * np.exp(-beta * square)
        for offset, square in squares.items()
    }


def solve_grid_cut(unary_gain: FeatureMap, edge_weights: EdgeWeights) -> BinaryMask:
    """The mask that maximises its `unary_gain` minus the `edge_weights` across its boundary.

    `unary_gain` is a pixel's background cost minus its foreground cost.
    """
    graph = maxflow.Graph[float](unary_gain.size, unary_gain.size * len(edge_weights))
    nodes = graph.add_grid_nodes(unary_gain.shape)
    for (down, right), weights in edge_weights.items():
        structure = np.zeros((3, 3))
        structure[1 + down, 1 + right] = 1
        graph.add_grid_edges(nodes, weights=weights, structure=structure, symmetric=True)
    # The sink's side is the foreground, so that a pixel with zero gain is background.
    graph.add_grid_tedges(nodes, np.maximum(-unary_gain, 0), np.maximum(unary_gain, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)

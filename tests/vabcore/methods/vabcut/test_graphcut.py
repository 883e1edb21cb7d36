"""The grid cut against brute force, and against SciPy's solver."""

import itertools

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_flow

from vabcore.methods.vabcut.graphcut import (
    EIGHT_NEIGHBOURS,
    FOUR_NEIGHBOURS,
    compute_edge_weights,
    solve_grid_cut,
)


def iterate_edges(edge_weights):
    for (down, right), weights in edge_weights.items():
        height, width = weights.shape
        for y, x in np.ndindex(height, width):
            if y + down < height and 0 <= x + right < width:
                yield y * width + x, (y + down) * width + x + right, weights[y, x]


def compute_energies(masks, gain, edge_weights):
    boundary_cost = sum(
        weight * (masks[:, a] != masks[:, b]) for a, b, weight in iterate_edges(edge_weights)
    )
    return boundary_cost - masks @ gain.ravel()


@pytest.mark.parametrize("neighbours", [FOUR_NEIGHBOURS, EIGHT_NEIGHBOURS])
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (6, 1), (3, 4), (4, 3)])
def test_the_cut_has_the_minimum_energy_of_all_labellings(shape, neighbours):
    rng = np.random.default_rng(0)
    all_masks = np.array(list(itertools.product([False, True], repeat=np.prod(shape))))
    for _ in range(10):
        gain = rng.normal(0, 2, shape)
        edge_weights = compute_edge_weights(rng.uniform(0, 255, (*shape, 4)), 1.5, neighbours)
        actual = compute_energies(
            solve_grid_cut(gain, edge_weights).reshape(1, -1), gain, edge_weights
        )[0]
        assert actual == pytest.approx(
            compute_energies(all_masks, gain, edge_weights).min(), abs=1e-4
        )


@pytest.mark.parametrize("seed", range(3))
def test_the_cut_cost_equals_the_scipy_maximum_flow(seed):
    rng, shape = np.random.default_rng(seed), (30, 41)
    gain = rng.integers(-30, 31, shape).astype(float)
    edge_weights = {offset: rng.integers(0, 7, shape).astype(float) for offset in EIGHT_NEIGHBOURS}
    source, sink = gain.size, gain.size + 1
    arcs = [
        arc
        for a, b, weight in iterate_edges(edge_weights)
        for arc in ((a, b, weight), (b, a, weight))
    ]
    arcs += [(source, n, g) if g > 0 else (n, sink, -g) for n, g in enumerate(gain.ravel())]
    tails, heads, capacities = np.array(arcs, np.int32).T
    graph = coo_array((capacities, (tails, heads)), shape=(sink + 1, sink + 1)).tocsr()
    mask = solve_grid_cut(gain, edge_weights)
    assert 0.1 < mask.mean() < 0.9
    cost = compute_energies(mask.reshape(1, -1), gain, edge_weights)[0] + gain[gain > 0].sum()
    assert cost == maximum_flow(graph, source, sink).flow_value


def test_edge_weights_use_all_four_channels_equally():
    image = np.random.default_rng(0).uniform(0, 255, (5, 6, 4))
    edge_weights = compute_edge_weights(image, 1.0)
    for offset, weights in compute_edge_weights(image[..., ::-1], 1.0).items():
        np.testing.assert_allclose(weights, edge_weights[offset], rtol=1e-4)
    assert not np.allclose(compute_edge_weights(image[..., :3], 1.0)[0, 1], edge_weights[0, 1])

"""The normalized cut (Shi and Malik, 2000) of a small dense graph, and its recursion."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray


class Partition(NamedTuple):
    cost: float  # Ncut(A, B) = cut(A, B) / assoc(A, V) + cut(A, B) / assoc(B, V)
    side: ndarray  # boolean, for each node


def compute_fiedler_vector(weights: ndarray) -> ndarray:
    """The y with the second smallest lambda in (D - W) y = lambda D y."""
    scale = 1 / np.sqrt(weights.sum(axis=1))
    return np.linalg.eigh(weights * scale * scale[:, None]).eigenvectors[:, -2] * scale


def compute_normalized_cut(weights: ndarray) -> Partition:
    """Split the nodes at the threshold on the eigenvector that minimises Ncut."""
    order = np.argsort(compute_fiedler_vector(weights), kind="stable")
    ordered = weights[np.ix_(order, order)]
    volume = np.cumsum(ordered.sum(axis=1))
    association = np.cumsum(2 * np.tril(ordered, -1).sum(axis=1) + ordered.diagonal())
    cut = (volume - association)[:-1]
    costs = cut / volume[:-1] + cut / (volume[-1] - volume[:-1])
    side = np.zeros(len(weights), bool)
    side[order[: costs.argmin() + 1]] = True
    return Partition(float(costs.min()), side)


def partition_recursively(weights: ndarray, max_cost: float, max_segments: int) -> ndarray:
    """Each node's segment label. The part of lowest Ncut is split until it exceeds `max_cost`."""

    def split_nodes(nodes: ndarray) -> tuple[ndarray, Partition]:
        if len(nodes) < 2:
            return nodes, Partition(np.inf, nodes)
        return nodes, compute_normalized_cut(weights[np.ix_(nodes, nodes)])

    segments = np.zeros(len(weights), int)
    parts = [split_nodes(np.arange(len(weights)))]
    while len(parts) < max_segments:
        nodes, partition = parts.pop(int(np.argmin([partition.cost for _, partition in parts])))
        if partition.cost > max_cost:
            break
        segments[nodes[partition.side]] = len(parts) + 1
        parts += [split_nodes(nodes[partition.side]), split_nodes(nodes[~partition.side])]
    return segments

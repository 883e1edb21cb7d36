"""Algorithm P (Chandran et al., appendix): grow regions along low-weight edges, then merge them."""

import heapq
import math

import numpy as np
from numpy import ndarray

from vabcore.kernels import allocating_kernel
from vabcore.types import FeatureMap, Labels

TOLERANCE = 3.0  # tau is this over the region's size, as in Felzenszwalb and Huttenlocher (1998)
_WEIGHT_SCALE = 16  # weights are integers, so that a key and its pixel share one integer
_NO_EDGE = np.iinfo(np.uint16).max
_MERGE_FRACTION = 0.5  # of the remaining regions, in each iteration


def run_algorithm_p(features: FeatureMap) -> Labels:
    """Labels from 0 for at most sqrt(n) connected regions of an H x W x C float32 image."""
    return merge_regions(grow_regions(features), features, math.isqrt(features[..., 0].size))


def grow_regions(features: FeatureMap) -> Labels:
    weights = _compute_edge_weights(features)
    seeds = np.argsort(weights.min(axis=1), kind="stable")  # Q2, whose keys never change
    labels = _grow_from_seeds(weights, seeds, features.shape[1], TOLERANCE * _WEIGHT_SCALE)
    return labels.reshape(features.shape[:2])


def merge_regions(labels: Labels, features: FeatureMap, max_regions: int) -> Labels:
    """`mergeClusters`: merge the most similar neighbours until `max_regions` regions remain.

    The paper's `linkWeight` is illegible. This is Ward's: the variance that a merge would add.
    It changes as regions grow, so the links are sorted again in each of a few iterations.
    """
    sizes, sums = compute_region_sums(labels, features)
    links, final_labels = _find_links(labels), np.arange(len(sizes), dtype=np.int32)
    while len(sizes) > max_regions:
        merge_count = min(len(sizes) - max_regions, math.ceil(len(sizes) * _MERGE_FRACTION))
        new_labels, sizes, sums, links = _merge_cheapest(sizes, sums, links, merge_count)
        final_labels = new_labels[final_labels]
    return final_labels[labels]


@allocating_kernel
def compute_region_sums(labels: Labels, features: FeatureMap) -> tuple[ndarray, ndarray]:
    """Each region's size, and the sum of each of its features."""
    sizes = np.zeros(labels.max() + 1)
    sums = np.zeros((len(sizes), features.shape[2]))
    for y, x in np.ndindex(labels.shape):
        sizes[labels[y, x]] += 1
        for channel in range(features.shape[2]):
            sums[labels[y, x], channel] += features[y, x, channel]
    return sizes, sums


def _compute_edge_weights(features: FeatureMap) -> ndarray:
    """n x 4: from each pixel to its left, right, upper and lower neighbours."""
    weights = np.full((*features.shape[:2], 4), _NO_EDGE, np.uint16)
    horizontal, vertical = (
        np.sqrt(np.einsum("ijk,ijk->ij", difference, difference)) * _WEIGHT_SCALE
        for difference in (np.diff(features, axis=1), np.diff(features, axis=0))
    )
    weights[:, 1:, 0] = weights[:, :-1, 1] = horizontal
    weights[1:, :, 2] = weights[:-1, :, 3] = vertical
    return weights.reshape(-1, 4)


def _find_links(labels: Labels) -> ndarray:
    """L x 2: the regions on the two sides of every boundary edge."""
    sides = ((labels[:, :-1], labels[:, 1:]), (labels[:-1], labels[1:]))
    return np.vstack([np.column_stack([a[a != b], b[a != b]]) for a, b in sides])


@allocating_kernel
def _grow_from_seeds(weights: ndarray, seeds: ndarray, width: int, tolerance: float) -> ndarray:
    labels = np.full(len(weights), -1, np.int32)
    offsets = (-1, 1, -width, width)
    region = 0
    # Q1. A lighter edge is pushed in addition to a heavier one and is popped first, which is
    # `updateAdjacent` with its comparison reversed, as in Prim's algorithm.
    frontier = [np.int64(0)]
    for seed in seeds:  # overall()
        if labels[seed] >= 0:
            continue
        frontier.clear()
        frontier.append(np.int64(seed))
        size, variation = 0, 0
        while frontier:  # grow()
            entry = heapq.heappop(frontier)
            key, pixel = int(entry >> 32), entry & 0xFFFFFFFF
            if labels[pixel] >= 0:
                continue
            if size and key >= variation + tolerance / size:  # not causeMerge()
                break
            labels[pixel] = region
            size, variation = size + 1, max(variation, key)
            for side in range(4):
                if weights[pixel, side] != _NO_EDGE and labels[pixel + offsets[side]] < 0:
                    heapq.heappush(
                        frontier, np.int64(weights[pixel, side]) << 32 | pixel + offsets[side]
                    )
        region += 1
    return labels


@allocating_kernel
def _merge_cheapest(
    sizes: ndarray, sums: ndarray, links: ndarray, merge_count: int
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Each region's new label, and the new regions' sizes, sums and links."""
    min_cost, partner = np.full(len(sizes), np.inf), np.zeros(len(sizes), np.int32)
    for a, b in links:
        cost = _compute_ward_cost(sizes, sums, a, b)
        if cost < min_cost[a]:
            min_cost[a], partner[a] = cost, b
        if cost < min_cost[b]:
            min_cost[b], partner[b] = cost, a
    parent = np.arange(len(sizes))
    for region in np.argsort(min_cost)[:merge_count]:
        a, b = _find_root(parent, region), _find_root(parent, partner[region])
        parent[max(a, b)] = min(a, b)

    new_labels, count = np.empty(len(sizes), np.int32), 0
    for region in range(len(sizes)):
        root = _find_root(parent, region)
        new_labels[region] = count if root == region else new_labels[root]
        count += root == region
    new_sizes, new_sums = np.zeros(count), np.zeros((count, sums.shape[1]))
    for region in range(len(sizes)):
        new_sizes[new_labels[region]] += sizes[region]
        for channel in range(sums.shape[1]):
            new_sums[new_labels[region], channel] += sums[region, channel]
    return new_labels, new_sizes, new_sums, _relabel_links(links, new_labels, count)


@allocating_kernel
def _relabel_links(links: ndarray, new_labels: ndarray, count: int) -> ndarray:
    """Relabel the links in place, dropping those inside a region and most duplicates."""
    recent = np.full((count, 4), -1, np.int32)
    link_count = 0
    for link in range(len(links)):
        a, b = new_labels[links[link, 0]], new_labels[links[link, 1]]
        a, b = min(a, b), max(a, b)
        if a != b and recent[b, a & 3] != a:
            recent[b, a & 3] = a
            links[link_count, 0], links[link_count, 1] = a, b
            link_count += 1
    return links[:link_count]


@allocating_kernel(inline="always")
def _compute_ward_cost(sizes: ndarray, sums: ndarray, a: int, b: int) -> float:
    square = 0.0
    for channel in range(sums.shape[1]):
        square += (sums[a, channel] * sizes[b] - sums[b, channel] * sizes[a]) ** 2
    return square / (sizes[a] * sizes[b] * (sizes[a] + sizes[b]))


@allocating_kernel(inline="always")
def _find_root(parent: ndarray, region: int) -> int:
    while parent[region] != region:
        parent[region] = parent[parent[region]]
        region = parent[region]
    return region

"""Algorithm P, motion profiles and the normalized cut, and the method as a whole."""

import itertools
import math

import cv2
import numpy as np
import pytest
from scipy.linalg import eig

import vabcore
from benchmarks.scores import compute_region_j
from tests.vabcore.methods.paper_scenes import generate_texture, render_discs
from vabcore.methods.ncut.motion_profiles import (
    compute_motion_profiles,
    compute_pixel_motion,
    compute_region_motion,
)
from vabcore.methods.ncut.normalized_cut import (
    compute_fiedler_vector,
    compute_normalized_cut,
    partition_recursively,
)
from vabcore.methods.ncut.regions import TOLERANCE, grow_regions, run_algorithm_p
from vabcore.types import MASK_THRESHOLD


def compute_masks(frames):
    return [alpha > MASK_THRESHOLD for alpha in vabcore.mattes(frames, method="ncut")]


def build_clustered_graph(groups, seed):
    weights = np.random.default_rng(seed).uniform(0, 1, (len(groups), len(groups)))
    return (weights + weights.T) * np.where(groups == groups[:, None], 1, 0.03)


def compute_ncut_cost(weights, side):
    cut = weights[side][:, ~side].sum()
    return cut / weights[side].sum() + cut / weights[~side].sum()


@pytest.mark.parametrize("size", [2, 3, 40])
def test_the_eigenvector_is_that_of_the_dense_generalised_problem(size):
    weights = build_clustered_graph(np.arange(size) % 3, size)
    degrees = np.diag(weights.sum(axis=1))
    values, vectors = eig(degrees - weights, degrees)
    expected, actual = vectors[:, values.real.argsort()[1]].real, compute_fiedler_vector(weights)
    assert abs(actual @ expected) == pytest.approx(
        np.linalg.norm(actual) * np.linalg.norm(expected)
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_split_of_two_groups_is_the_best_of_all_splits(seed):
    weights = build_clustered_graph(np.random.default_rng(seed).permutation(10) < 2 + seed, seed)
    sides = np.array(list(itertools.product([False, True], repeat=10)))[1:-1]
    partition = compute_normalized_cut(weights)
    assert partition.cost == pytest.approx(compute_ncut_cost(weights, partition.side))
    assert partition.cost == pytest.approx(min(compute_ncut_cost(weights, side) for side in sides))


def test_the_recursion_finds_every_group_and_stops():
    groups = np.arange(40) % 4
    segments = partition_recursively(
        build_clustered_graph(groups, 0), max_cost=0.5, max_segments=24
    )
    np.testing.assert_array_equal(segments == segments[:, None], groups == groups[:, None])
    assert set(
        partition_recursively(build_clustered_graph(groups, 0), max_cost=0.5, max_segments=3)
    ) == {0, 1, 2}


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (50, 1), (3, 3), (37, 61), (120, 160)])
def test_regions_are_connected_and_at_most_sqrt_n(shape):
    noise = np.random.default_rng(0).uniform(0, 100, (*shape, 3)).astype(np.float32)
    labels = run_algorithm_p(noise)
    assert labels.max() + 1 == len(np.unique(labels)) <= math.isqrt(labels.size)
    for label in range(labels.max() + 1):
        assert cv2.connectedComponents((labels == label).view(np.uint8), connectivity=4)[0] == 2


def test_no_region_crosses_a_strong_edge():
    truth = np.hypot(*np.ogrid[-40:40, -50:50]) < 23
    image = np.random.default_rng(0).normal(0, 3, (80, 100, 3)) + 30 * truth[..., None]
    labels = run_algorithm_p(image.astype(np.float32))
    assert not set(labels[truth]) & set(labels[~truth])


def test_a_region_grows_along_its_lightest_edges():
    # A winding, gentle ramp: with the pseudocode's reversed comparison, growth would stop at once.
    image = np.full((5, 5, 1), 1000, np.float32)
    path = [(0, x) for x in range(5)] + [(1, 4)] + [(2, x) for x in range(4, -1, -1)]
    for step, pixel in enumerate(path):
        image[pixel] = step * TOLERANCE / 3
    labels = grow_regions(image)
    assert {tuple(pixel) for pixel in np.argwhere(labels == labels[0, 0])} == set(path)


@pytest.mark.parametrize("directions", [(1,), (-1,), (1, -1)])
def test_profiles_separate_a_layer_from_a_pan_beyond_the_search_radius(directions):
    plate, layer = (generate_texture(seed, 100, 140)[..., 1].astype(np.float32) for seed in (0, 1))
    inside = np.zeros((100, 140), np.float32)
    inside[35:65, 55:85] = 1

    def translate_image(image, x, y):
        return cv2.warpAffine(image, np.float32([[1, 0, x], [0, 1, y]]), (140, 100))

    def render_frame(t):
        alpha = translate_image(inside, 14.5 * t, -3 * t)
        both = alpha * translate_image(layer, 14.5 * t, -3 * t) + (1 - alpha) * translate_image(
            plate, 12 * t, 0
        )
        return both.astype(np.uint8)

    profiles = compute_motion_profiles(
        render_frame(0), {step: render_frame(step) for step in directions}
    )
    motion, variance = compute_region_motion(profiles, inside.astype(np.int32))
    np.testing.assert_allclose(motion[1] - motion[0], (2.5, -3), atol=0.2)
    assert variance.max() < 0.1
    np.testing.assert_allclose(
        compute_pixel_motion(profiles)[40:60, 60:80].mean((0, 1)), motion[1], atol=0.5
    )


@pytest.mark.parametrize("position", [(100, 70), (35, 35), (100, 125)])
@pytest.mark.parametrize("radius", [14, 30])
def test_the_figure_of_a_still_is_what_differs_from_the_border(position, radius):
    frames, truths = render_discs(1, discs=[(*position, 0, 0)], radius=radius)
    assert compute_region_j(compute_masks(frames)[0], truths[0]) > 0.9


def test_a_subject_that_covers_most_of_a_still_is_still_the_figure():
    frames, truths = render_discs(1, discs=[(70, 70, 0, 0)], size=(140, 140), radius=62)
    assert truths[0].mean() > 0.6
    assert compute_region_j(compute_masks(frames)[0], truths[0]) > 0.9


def test_small_components_of_the_figure_colour_are_removed():
    (frame,), (truth,) = render_discs(1, discs=[(100, 70, 0, 0)], radius=25)
    frame[20:24, 40:44] = frame[110:114, 150:154] = (200, 50, 40)
    (mask,) = compute_masks([frame])
    assert mask[truth].mean() > 0.9
    assert not mask[20:24, 40:44].any() and not mask[110:114, 150:154].any()


def test_motion_selects_between_two_similar_subjects():
    frames, truths = render_discs(4, discs=[(40, 40, 3, 0), (110, 90, -3, 0)])
    for mask, both in zip(compute_masks(frames), truths, strict=True):
        assert compute_region_j(mask, both & (np.arange(200) < 75)) > 0.85


@pytest.mark.parametrize("count", [1, 3])
def test_a_uniform_image_has_no_figure(count):
    assert not np.any(compute_masks([np.full((60, 80, 3), 90, np.uint8)] * count))

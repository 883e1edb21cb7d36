"""Splitting a frame's mask among its objects."""

import numpy as np
import pytest

from vabcore.propagation.segmentation import partition_mask


@pytest.mark.parametrize("seed", range(20))
def test_the_objects_sum_to_the_mask(seed):
    rng = np.random.default_rng(seed)
    mask = rng.integers(0, 256, (12, 16), np.uint8)
    estimates = {
        str(index): rng.integers(0, rng.choice([1, 100, 256]), mask.shape, np.uint8)
        for index in range(rng.integers(1, 5))
    }
    objects = partition_mask(mask, estimates)
    assert np.array_equal(np.sum(list(objects.values()), axis=0), mask)
    assert {each.dtype.name for each in objects.values()} == {"uint8"}


def test_a_pixel_outside_every_estimate_goes_to_the_nearest():
    left, right, empty = np.zeros((3, 4, 10), np.uint8)
    left[:, :2], right[:, 6:] = 255, 200
    mask = np.full_like(left, 9)
    objects = partition_mask(mask, {"empty": empty, "left": left, "right": right})
    assert {key: each[0].tolist() for key, each in objects.items()} == {
        "left": [9] * 4 + [0] * 6,
        "right": [0] * 4 + [9] * 6,
    }

import numpy as np
import pytest

from vabcore import Drop, Keep
from vabcore.matting.point_hints import apply_point_hints


@pytest.mark.parametrize(("hint", "error_value"), [(Drop(0, 42, 12), 1), (Keep(0, 37, 12), 0)])
def test_a_click_corrects_only_its_own_error_in_the_solved_edge(hint, error_value):
    mask, alpha = np.zeros((30, 40), np.uint8), np.zeros((60, 80), np.float32)
    mask[:, :20], alpha[:, :40] = 255, 1
    alpha[5:20, 34:46] = alpha[40:50, 34:46] = error_value
    actual = apply_point_hints(alpha, mask, [hint])
    assert (actual[:30, :40] > 0.5).all() and (actual[:30, 40:] < 0.5).all()
    assert np.array_equal(actual[30:], alpha[30:])


def test_a_click_that_a_later_hint_has_overruled_changes_nothing():
    mask, alpha = np.full((30, 40), 255, np.uint8), np.ones((60, 80), np.float32)
    assert np.array_equal(apply_point_hints(alpha, mask, [Drop(0, 42, 12)]), alpha)

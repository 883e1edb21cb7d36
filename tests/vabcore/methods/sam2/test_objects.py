"""Automatic objects keep their names."""

import numpy as np
import pytest

import vabcore
from tests.vabcore.scenes import (
    BLUE,
    YELLOW,
    Disc,
    compute_frame_ious,
    create_moving_disc,
    render_scene,
)

pytestmark = pytest.mark.usefixtures("model_directory")


def test_look_alikes_cross_beside_a_third_object():
    discs = [
        create_moving_disc(250, 65, -7),
        create_moving_disc(70, 45, 7),
        create_moving_disc(60, 145, 4, colour=BLUE),
    ]
    frames, behind, front, third = render_scene(discs, 25)
    results = list(vabcore.generate_object_mattes(frames, preset="fast"))
    assert len(results[0]) == len(results[-1]) == 3
    for truth, numbers in ((behind, [0, 24]), (front, [0, 24]), (third, list(range(25)))):
        mattes = ([results[number][name] for number in numbers] for name in results[0])
        assert max(compute_frame_ious(each, truth[numbers]).min() for each in mattes) > 0.8


def test_an_object_that_returns_has_its_earlier_name():
    returning = Disc(lambda n: (np.interp(n, (0, 20, 70, 96), (200, 380, 380, 170)), 50))
    other = Disc(lambda n: (160 + 90 * np.sin(n / 16), 135), colour=YELLOW)
    frames, truth, _ = render_scene([returning, other], 97)
    results = list(vabcore.generate_object_mattes(frames, preset="fast"))
    name = max(results[0], key=lambda key: results[0][key][truth[0]].sum())
    assert len(results[-1]) == 2
    assert compute_frame_ious([results[-1][name]], truth[-1:]) > 0.85

"""The contract of hints, for both propagators."""

from functools import partial

import numpy as np
import pytest

import vabcore
from tests.vabcore.scenes import (
    BLUE,
    RED,
    YELLOW,
    Disc,
    compute_frame_coverages,
    compute_frame_ious,
    create_moving_disc,
    render_scene,
)
from vabcore import Box, Drop, Keep, Mask


@pytest.fixture(params=["temporal", "sam2"])
def settings(request):
    if request.param == "sam2":
        request.getfixturevalue("model_directory")
    return partial(
        vabcore.Settings, request.param, "fast" if request.param == "sam2" else "balanced"
    )


def compute_objects(frames, settings):
    """Each object's mattes on all frames."""
    results = list(vabcore.generate_object_mattes(frames, settings))
    empty = np.zeros(frames[0].shape[:2], np.uint8)
    return {name: [each.get(name, empty) for each in results] for name in results[-1]}


@pytest.fixture(scope="module")
def crossing():
    """A red disc passes in front of a blue one."""
    discs = [create_moving_disc(250, 95, -7, colour=BLUE), create_moving_disc(70, 85, 7)]
    frames, blue, red = render_scene(discs, 25)
    return frames, red, blue & ~red


def test_a_boxed_object_gains_nothing_from_one_that_it_crosses(settings, crossing):
    frames, red, blue = crossing
    hints = [Box(0, 41, 56, 58, 58)]
    mattes = list(vabcore.mattes(frames, settings(hints=hints)))
    assert compute_frame_ious(mattes, red).mean() > 0.88
    assert compute_frame_coverages(mattes[18:], blue[18:]).max() == 0
    dropped = vabcore.mattes(frames, settings(hints=[*hints, Drop(24, 82, 95)]))
    assert np.array_equal(list(dropped), mattes)


def test_named_objects_keep_their_names_through_a_crossing(settings, crossing):
    frames, red, blue = crossing
    hints = [Box(0, 41, 56, 58, 58, object="red"), Box(0, 221, 66, 58, 58, object="blue")]
    objects = compute_objects(frames, settings(hints=hints))
    assert sorted(objects) == ["blue", "red"]
    assert compute_frame_ious(objects["red"][-6:], red[-6:]).min() > 0.85
    assert compute_frame_ious(objects["blue"][-6:], blue[-6:]).min() > 0.85


def test_automatic_objects_keep_their_names_through_a_crossing(settings, crossing):
    frames, *truths = crossing
    objects = compute_objects(frames, settings())
    for truth in truths:
        ends = [0, 1, 2, -3, -2, -1]
        scores = [
            compute_frame_ious(np.array(each)[ends], truth[ends]) for each in objects.values()
        ]
        assert max(each.min() for each in scores) > 0.8


def test_a_still_object_recovers_from_an_occlusion_at_once(settings):
    frames, truth = render_scene([Disc(lambda _: (160, 90), 36)], 25)
    for number, frame in enumerate(frames):
        bar = np.s_[:, 50 + 8 * number : 90 + 8 * number]
        frame[bar], truth[number][bar] = (90, 70, 60), False
    scores = compute_frame_ious(
        vabcore.mattes(frames, settings(hints=[Box(0, 121, 51, 78, 78)])), truth
    )
    assert scores[19:].min() > 0.9 and scores.mean() > 0.85


def test_a_hint_ends_at_a_dissolve(settings):
    green = (80, 125, 105)
    first, before = render_scene([create_moving_disc(70, 90, 2)], 26, background_colour=green)
    second, after = render_scene(
        [create_moving_disc(260, 80, -3, colour=green)], 26, seed=5, background_colour=RED
    )
    weights = np.linspace(0, 1, 14)[1:-1, None, None, None]
    blend = (first[14:] * (1 - weights) + second[:12] * weights).round().astype(np.uint8)
    frames = [*first[:14], *blend, *second[12:]]
    mattes = list(vabcore.mattes(frames, settings(hints=[Box(0, 41, 61, 58, 58)])))
    assert compute_frame_ious(mattes[:14], before[:14]).min() > 0.85
    assert compute_frame_ious(mattes[-12:], after[-12:]).min() > 0.8


def test_a_tiny_object_is_tracked(settings):
    frames, truth = render_scene([create_moving_disc(300, 300, 4, 1, radius=5)], 10, (1280, 720))
    mattes = vabcore.mattes(frames, settings(hints=[Mask(0, truth[0] * np.uint8(255))]))
    assert compute_frame_ious(mattes, truth).min() > 0.6


@pytest.fixture(scope="module")
def disc_with_lobe():
    discs = [
        create_moving_disc(118, 90, 3, radius=14, colour=YELLOW),
        create_moving_disc(80, 90, 3),
    ]
    frames, lobe, disc = render_scene(discs, 13)
    return frames, disc, lobe & ~disc


@pytest.mark.parametrize("hint_type", [Keep, Drop])
def test_a_correction_refines_its_object(settings, disc_with_lobe, hint_type):
    frames, disc, lobe = disc_with_lobe
    initial, expected = (disc, disc | lobe) if hint_type is Keep else (disc | lobe, disc)
    hints = [Mask(0, initial[0] * np.uint8(255), object="hero"), hint_type(12, 156, 90)]
    objects = compute_objects(frames, settings(hints=hints))
    assert list(objects) == ["hero"]
    assert compute_frame_ious(objects["hero"][7:], expected[7:]).min() > 0.88
    assert compute_frame_coverages(objects["hero"], disc).min() > 0.93


def test_hints_that_disagree_share_the_frames_between_them(settings):
    discs = [create_moving_disc(60, 50, 4), Disc(lambda _: (250, 130), colour=BLUE)]
    frames, moving, still = render_scene(discs, 13)
    hints = [Keep(0, 250, 130), Drop(12, 250, 130)]
    mattes = list(vabcore.mattes(frames, settings(hints=hints)))
    assert compute_frame_ious(mattes[:6], (moving | still)[:6]).min() > 0.85
    assert compute_frame_ious(mattes[6:], moving[6:]).min() > 0.85

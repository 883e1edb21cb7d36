"""`Freeze`, `Remove` and `Rename`, through the stream and through `Session`."""

import numpy as np
import pytest

import vabcore
from tests.vabcore.scenes import (
    BLUE,
    YELLOW,
    compute_frame_coverages,
    compute_frame_ious,
    create_box,
    create_moving_disc,
    render_scene,
)
from vabcore import Box, Drop, Freeze, Keep, Remove, Rename, Session, Settings, VabError

BEST = {"method": "temporal", "preset": "best"}  # whose matting reads the neighbouring frames


@pytest.fixture(scope="module")
def scene():
    discs = [
        create_moving_disc(25, 22, 3, radius=14),
        create_moving_disc(140, 68, -2, radius=12, colour=YELLOW),
        create_moving_disc(140, 20, 0, radius=12, colour=BLUE),
    ]
    return render_scene(discs, 20, (160, 90))


def render_mattes(frames, hints, **settings):
    return np.array(list(vabcore.mattes(frames, hints=hints, **(settings or BEST))))


@pytest.fixture(scope="module")
def mattes_before_freeze(scene):
    return render_mattes(scene[0], [Keep(5, 140, 20)])


@pytest.mark.parametrize(
    "later_hint",
    [
        Drop(5, 130, 68),
        Box(18, 128, 8, 24, 24),
        Box(2, 138, 18, 6, 6),
        Remove(0, object="object-1"),
    ],
    ids=["correction", "selection", "tiny-selection", "removal"],
)
def test_no_later_hint_changes_a_frozen_frame(scene, mattes_before_freeze, later_hint):
    hints = [Keep(5, 140, 20), Freeze(8, 12), later_hint]
    mattes = render_mattes(scene[0], hints)
    is_changed = (mattes != mattes_before_freeze).any(axis=(1, 2))
    assert not is_changed[8:13].any() and is_changed[[7, 13]].all()


def test_a_session_and_a_stream_agree_on_several_freezes(scene):
    frames, red, *_ = scene
    hints = [Freeze(2, 4), Drop(6, 128, 68), Freeze(3, 9), create_box(red, 15), Keep(17, 140, 20)]
    with Session(frames, **BEST) as session:
        for hint_count in (2, 4, 3, 5):
            session.set_prompts(hints[:hint_count])
            session.render_matte(hint_count)
        actual = [alpha for _, alpha in session.generate_mattes([*range(10, 20), *range(10)])]
    assert np.array_equal(np.roll(actual, 10, axis=0), render_mattes(frames, hints))


def test_a_freeze_holds_in_a_pipe(scene):
    before = render_mattes(iter(scene[0]), [Freeze(8, 12)], method="temporal")
    after = render_mattes(iter(scene[0]), [Freeze(8, 12), Keep(15, 140, 20)], method="temporal")
    assert np.flatnonzero((before == after).all(axis=(1, 2))).tolist() == [8, 9, 10, 11, 12]


def test_a_removal_acts_on_one_object_in_one_shot(scene):
    frames, red, yellow, _ = scene
    discs = [create_moving_disc(25, 22, 3, radius=14)]
    other, other_red = render_scene(discs, 8, (160, 90), seed=5, background_colour=(150, 140, 190))
    mattes = render_mattes(frames + other, [Remove(9, object="object-1")], method="temporal")
    assert compute_frame_coverages(mattes[:20], red).max() == 0
    assert compute_frame_ious(mattes[:20], yellow).min() > 0.8
    assert compute_frame_ious(mattes[20:], other_red).min() > 0.8


def test_a_renamed_object_keeps_its_matte_and_displaces_an_automatic_name(scene):
    def render_objects(*hints):
        return list(vabcore.generate_object_mattes(scene[0], method="temporal", hints=hints))[9]

    before = render_objects(Keep(9, 140, 20, object="blue"))
    after = render_objects(
        Keep(9, 140, 20, object="blue"),
        Rename(0, "object-2", object="object-1"),
        Rename(0, "Ball", object="blue"),
        Rename(0, "unused", object="object-9"),
    )
    expected_names = {"blue": "Ball", "object-1": "object-2", "object-2": "object-2-automatic"}
    assert after.keys() == set(expected_names.values())
    assert all(np.array_equal(after[expected_names[name]], before[name]) for name in before)


def test_a_hint_can_name_the_object_that_an_unnamed_box_selected(scene):
    frames, red, *_ = scene
    hints = [create_box(red, 3), Keep(9, 52, 22, object="object-1")]
    objects = list(vabcore.generate_object_mattes(frames, method="temporal", hints=hints))
    assert [*objects[-1]] == ["object-1"]
    assert compute_frame_ious([each["object-1"] for each in objects], red).min() > 0.8


@pytest.mark.parametrize(
    ("create_hints", "message"),
    [
        (lambda: [Freeze(3, 2)], "ends before it starts"),
        (lambda: [Freeze(3, 5, object="a")], "applies to all objects"),
        (lambda: [Freeze(3, 5), Keep(5, 1, 1)], "frames 3-5 are frozen"),
        (lambda: [Rename(0, "a/b", object="a")], "cannot be part of a file name"),
        (lambda: [Keep(0, 1, 1, object="a"), Rename(0, "a", object="b")], "Two objects are named"),
        (lambda: [Remove(0, object=None)], "must be a string"),
    ],
)
def test_invalid_hints_are_named_in_the_error(create_hints, message):
    with pytest.raises(VabError, match=message):
        Settings(hints=create_hints())

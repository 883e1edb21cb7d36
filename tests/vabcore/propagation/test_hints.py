"""Hints through the flow propagator, over the `temporal` method."""

import cv2
import numpy as np
import pytest

import vabcore
from tests.vabcore.scenes import (
    BLUE,
    YELLOW,
    Disc,
    compute_frame_coverages,
    compute_frame_ious,
    create_box,
    create_moving_disc,
    render_scene,
)
from tests.vabcore.temporal import generate_temporal_mattes
from vabcore import Box, Drop, Keep, Mask, Scribble, VabError
from vabcore.pipeline import STREAM_LOOKBACK

LENGTH = 20


@pytest.fixture(scope="module")
def three_discs():
    """Two discs that move and one that never does."""
    discs = [
        create_moving_disc(50, 40, 4),
        create_moving_disc(280, 140, -3, colour=YELLOW),
        create_moving_disc(250, 50, 0, colour=BLUE),
    ]
    return render_scene(discs, LENGTH, pan=0.5)


def get_centroid(truth, frame):
    y, x = np.argwhere(truth[frame]).mean(axis=0).astype(int)
    return frame, int(x), int(y)


def create_mask(truth, frame):
    return Mask(frame, truth[frame].astype(np.uint8) * 255)


def assert_mattes_match(frames, hints, truth):
    assert compute_frame_ious(generate_temporal_mattes(frames, hints=hints), truth).min() > 0.9


def test_a_box_selects_one_of_several_moving_objects(three_discs):
    frames, red, _, _ = three_discs
    assert_mattes_match(frames, [create_box(red, 10)], red)


def test_a_box_selects_a_stationary_object(three_discs):
    frames, _, _, blue = three_discs
    assert_mattes_match(frames, [create_box(blue, 10)], blue)


def test_a_box_much_wider_than_its_object_selects_nothing_else(three_discs):
    """Such as a box around a rope or a stick, which is too thin to be detected."""
    frames, red, _, _ = three_discs
    tight = create_box(red, 10)
    assert_mattes_match(frames, [Box(10, tight.x, tight.y, 200, tight.height)], red)


def test_boxes_on_different_frames_accumulate(three_discs):
    frames, red, _, blue = three_discs
    assert_mattes_match(frames, [create_box(red, 2), create_box(blue, 17)], red | blue)


def test_keep_adds_and_drop_removes(three_discs):
    frames, red, yellow, blue = three_discs
    assert_mattes_match(frames, [Keep(*get_centroid(blue, 5))], red | yellow | blue)
    assert_mattes_match(frames, [Drop(*get_centroid(yellow, 15))], red)
    assert_mattes_match(
        frames, [Keep(*get_centroid(blue, 5)), Drop(*get_centroid(red, 15))], yellow | blue
    )


def test_a_drop_corrects_a_mask_on_a_later_frame_too(three_discs):
    frames, red, yellow, _ = three_discs
    assert_mattes_match(
        frames[4:],
        [create_mask((red | yellow)[4:], 0), Drop(0, *get_centroid(red, 4)[1:])],
        yellow[4:],
    )


def test_a_drop_removes_one_of_two_touching_objects():
    frames, red, yellow = render_scene(
        [create_moving_disc(80, 90, 3), create_moving_disc(128, 90, 3, colour=YELLOW)], 10
    )
    assert_mattes_match(frames, [Drop(*get_centroid(yellow, 5))], red & ~yellow)


@pytest.mark.parametrize("frame", [0, LENGTH - 1])
def test_a_mask_is_exact_on_its_frame_and_propagates_both_ways(three_discs, frame):
    frames, _, yellow, _ = three_discs
    soft = cv2.blur(create_mask(yellow, frame).pixels, (3, 3))
    mattes = list(generate_temporal_mattes(frames, hints=[Mask(frame, soft)]))
    assert np.array_equal(mattes[frame], soft)
    assert compute_frame_ious(mattes, yellow).min() > 0.9


def test_a_later_mask_does_not_change_frames_before_an_earlier_one(three_discs):
    frames, red, yellow, _ = three_discs
    with_one = list(generate_temporal_mattes(frames, hints=[create_mask(red, 6)]))
    with_two = list(
        generate_temporal_mattes(frames, hints=[create_mask(red, 6), create_mask(red | yellow, 18)])
    )
    assert np.array_equal(with_one[:7], with_two[:7])
    assert (
        compute_frame_coverages(with_two, red).min() > 0.9
        and compute_frame_coverages(with_two, yellow)[16:].min() > 0.9
    )


def test_a_scribble_applies_only_where_it_is_painted(three_discs):
    frames, red, yellow, blue = three_discs
    strokes = np.dstack([blue[8], blue[8] | red[8]]).astype(np.uint8) * 255
    assert_mattes_match(frames, [Scribble(8, strokes)], yellow | blue)
    unchanged = generate_temporal_mattes(frames, hints=[Scribble(8, np.zeros_like(strokes))])
    assert np.array_equal(list(unchanged), list(generate_temporal_mattes(frames)))


@pytest.mark.parametrize("reader", [list, iter])
def test_a_hint_stops_at_a_cut(three_discs, reader):
    frames, _, _, blue = three_discs
    other, truth = render_scene(
        [create_moving_disc(60, 90, 4)], 8, seed=5, background_colour=(150, 140, 190)
    )
    box = create_box(np.concatenate([truth, blue]), 12)
    mattes = generate_temporal_mattes(reader(other + frames + other), hints=[box])
    assert compute_frame_ious(mattes, np.concatenate([truth, blue, truth])).min() > 0.9


def test_lookback_is_the_whole_shot_with_replay_and_bounded_without():
    frames, stationary = render_scene([Disc(lambda n: (80, 45), 20)], 50, size=(160, 90), pan=0.3)
    settings = vabcore.Settings("temporal", hints=[create_box(stationary, 45)])
    assert compute_frame_ious(vabcore.mattes(frames, settings), stationary).min() > 0.9
    scores = compute_frame_ious(vabcore.mattes(iter(frames), settings), stationary)
    assert scores[45 - STREAM_LOOKBACK :].min() > 0.9 and scores[: 45 - STREAM_LOOKBACK].max() == 0


def test_a_box_works_on_a_single_image(three_discs):
    frames, red, _, _ = three_discs
    assert_mattes_match(frames[:1], [create_box(red, 0)], red[:1])


@pytest.mark.parametrize("size", [(1, 1), (5, 3), (40, 30)])
def test_hints_on_tiny_images_and_in_corners(size):
    frames = render_scene([], 3, size)[0]
    corner = size[0] - 1, size[1] - 1
    for hint in (Box(1, 0, 0, *size), Box(1, *corner, 1, 1), Keep(1, *corner), Drop(1, 0, 0)):
        assert len(list(generate_temporal_mattes(frames, hints=[hint, Drop(2, *corner)]))) == 3


@pytest.mark.parametrize(
    ("hint", "message"),
    [
        (Keep(99, 5, 5), "--keep 99:5,5 is outside the clip, whose frames are 0-2"),
        (Drop(0, 320, 5), "--drop 0:320,5 does not lie inside"),
        (Box(0, 300, 0, 30, 30), "--box 0:300,0,30,30 does not lie inside"),
        (Mask(1, np.zeros((9, 16), np.uint8), "m.png"), "--mask 1:m.png is 16x9"),
        (Mask(1, np.zeros((180, 320, 3), np.uint8)), "H x W array"),
        (Scribble(1, np.zeros((180, 320))), "H x W x 2 array"),
    ],
)
def test_an_invalid_hint_is_named_in_the_error(three_discs, hint, message):
    with pytest.raises(VabError, match=message):
        list(generate_temporal_mattes(three_discs[0][:3], hints=[hint]))

"""The flow propagator's tracker, through crossings, occlusions and returns."""

import cv2
import numpy as np
import pytest

import vabcore
from tests.vabcore.scenes import (
    BLUE,
    RED,
    YELLOW,
    Disc,
    compute_frame_ious,
    create_box,
    create_moving_disc,
    render_scene,
)
from tests.vabcore.temporal import generate_temporal_mattes
from vabcore import Mask
from vabcore.types import MASK_THRESHOLD


def track_box(frames, truth, frame=0):
    return np.array(list(generate_temporal_mattes(frames, hints=[create_box(truth, frame)])))


def assert_only_visible_part_is_kept(mattes, visible):
    """On every frame, the wrong pixels are few next to the object's whole area."""
    errors = ((mattes > MASK_THRESHOLD) ^ visible).sum(axis=(1, 2))
    assert errors.max() < 0.08 * visible.sum(axis=(1, 2)).max()


@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize("other_speed", [0, -4])
@pytest.mark.parametrize("is_in_front", [True, False])
def test_a_boxed_disc_takes_nothing_from_one_that_it_crosses(is_in_front, other_speed, is_flat):
    red = create_moving_disc(70, 85, 8, is_flat=is_flat)
    blue = create_moving_disc(
        160 - 11 * other_speed, 95, other_speed, radius=30, colour=BLUE, is_flat=is_flat
    )
    frames, back, front = render_scene([blue, red] if is_in_front else [red, blue], 22)
    visible, other = (front, back & ~front) if is_in_front else (back & ~front, front)
    mattes = track_box(frames, visible)
    assert_only_visible_part_is_kept(mattes, visible)
    assert not (mattes[-2:] > MASK_THRESHOLD)[other[-2:]].any()


@pytest.mark.parametrize(
    ("bar_width", "bar_colour", "disc_speed", "frame"),
    [(40, (90, 90, 90), 0, 0), (40, YELLOW, 0, 23), (100, BLUE, 0, 0), (100, (20, 20, 20), -2, 0)],
)
def test_a_disc_recovers_at_once_from_a_passing_bar(bar_width, bar_colour, disc_speed, frame):
    frames, visible = render_scene([create_moving_disc(170, 90, disc_speed, radius=36)], 24)
    for number, image in enumerate(frames):
        bar = np.s_[:, max(100 + 9 * number - bar_width, 0) : 100 + 9 * number]
        image[bar], visible[number][bar] = bar_colour, False
    assert_only_visible_part_is_kept(track_box(frames, visible, frame), visible)


def test_a_disc_that_leaves_the_frame_is_found_where_it_returns():
    leaving = Disc(lambda n: (390 - 14 * abs(n - 12), 50 if n < 12 else 120))
    frames, _, red = render_scene([create_moving_disc(40, 90, 3, colour=BLUE), leaving], 24)
    mattes = track_box(frames, red)
    assert not mattes[10:15].any()
    assert compute_frame_ious(mattes[18:], red[18:]).min() > 0.9


@pytest.mark.parametrize(("speed", "colour"), [(2, RED), (-25, YELLOW)])
def test_a_ten_pixel_disc_is_tracked_at_720p(speed, colour):
    disc = create_moving_disc(640, 300, speed, 3, radius=5, colour=colour)
    frames, truth = render_scene([disc], 6, (1280, 720))
    mattes = generate_temporal_mattes(frames, hints=[Mask(0, truth[0].astype(np.uint8) * 255)])
    assert compute_frame_ious(mattes, truth).min() > 0.7


def test_two_discs_of_one_colour_keep_their_names_through_a_crossing():
    discs = [create_moving_disc(90, 80, 6), create_moving_disc(230, 100, -6)]
    frames, back, front = render_scene(discs, 24)
    hints = [create_box(back, 0, object="back"), create_box(front, 0, object="front")]
    objects = list(vabcore.generate_object_mattes(frames, method="temporal", hints=hints))
    for name, visible in (("back", back & ~front), ("front", front)):
        ious = compute_frame_ious([each[name] for each in objects], visible)
        assert ious.mean() > 0.85 and ious[-3:].min() > 0.9


def test_a_mask_of_one_pixel_in_a_corner_adds_nothing_else():
    frames, _ = render_scene([create_moving_disc(80, 45, 3, radius=15)], 4, (160, 90))
    mask = cv2.copyMakeBorder(np.full((1, 1), 255, np.uint8), 89, 0, 159, 0, cv2.BORDER_CONSTANT)
    mattes = np.array(list(generate_temporal_mattes(frames, hints=[Mask(0, mask)])))
    assert mattes[:, :80, :150].max() <= MASK_THRESHOLD

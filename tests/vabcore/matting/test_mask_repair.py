"""Background subtraction restores what a mask has lost, and adds nothing else."""

from dataclasses import replace

import numpy as np
import pytest

from tests.vabcore.matting.test_solver import create_shot, render_shot
from tests.vabcore.scenes import RED, generate_texture

SIZE, FRAME_COUNT, CENTRE = (400, 160), 13, 6
BODY, HAND, GAP = np.s_[30:130, 150:230], np.s_[70:82, 230:262], np.s_[66:90, 178:202]
HAND_CORE, GAP_CORE = np.s_[73:79, 240:258], np.s_[71:85, 183:197]
BACKGROUND = generate_texture(np.random.default_rng(0), SIZE, (110, 150, 170), 5)


def create_layer(region, colour, speed):
    """A function from a frame's number to the layer's coverage and colours."""
    coverage = np.zeros(SIZE[::-1], bool)
    coverage[region] = True
    texture = generate_texture(np.random.default_rng(1), SIZE, colour, 4)
    return lambda number: [np.roll(x, speed * (number - CENTRE), 1) for x in (coverage, texture)]


def solve_centre(body, extra=None, shade=1.0, **fields):
    """The masks cover `body` alone. With `shade` below 1, `extra` is a shadow."""
    frames, masks = [], []
    for number in range(FRAME_COUNT):
        mask, texture = body(number)
        frame = np.where(mask[..., None], texture, BACKGROUND)
        if extra:
            coverage, texture = extra(number)
            frame[coverage] = (texture if shade == 1 else BACKGROUND * shade)[coverage]
        frames.append(np.uint8(frame.clip(0, 255)))
        masks.append(mask)
    shot = [replace(each, **fields) for each in create_shot(frames, masks, has_flow=True)]
    return render_shot(shot)[CENTRE]


def test_a_hand_that_the_mask_has_lost_is_restored():
    matte = solve_centre(create_layer(BODY, RED, 18), create_layer(HAND, RED, 18))
    assert matte[HAND_CORE].min() > 200


def test_a_part_is_not_restored_after_a_correction():
    matte = solve_centre(
        create_layer(BODY, RED, 18), create_layer(HAND, RED, 18), is_corrected=True
    )
    assert matte[HAND_CORE].mean() < 40


@pytest.mark.parametrize(
    ("subject_speed", "colour", "region"),
    [(0, RED, HAND), (18, (230, 220, 60), HAND), (18, RED, np.s_[60:100, 230:330])],
    ids=["behind a still subject", "of another colour", "large"],
)
def test_a_passer_by_is_not_added(subject_speed, colour, region):
    matte = solve_centre(create_layer(BODY, RED, subject_speed), create_layer(region, colour, -15))
    assert matte[HAND_CORE].mean() < 40


def test_a_shadow_of_the_subject_s_colour_is_not_added():
    matte = solve_centre(create_layer(BODY, (44, 60, 68), 18), create_layer(HAND, RED, 18), 0.4)
    assert matte[HAND_CORE].mean() < 40


def test_a_gap_that_the_mask_has_filled_is_opened():
    matte = solve_centre(create_layer(BODY, RED, 18), create_layer(GAP, RED, 18), 0.999)
    assert matte[GAP_CORE].max() < 25


def test_a_subject_that_fades_to_the_background_s_colour_gets_no_hole():
    def draw_body(number):
        coverage, _ = create_layer(BODY, RED, 18)(number)
        return coverage, BACKGROUND + 0.8 * (np.arange(SIZE[1]) - 80)[:, None, None].clip(-40, 40)

    assert solve_centre(draw_body)[GAP_CORE].min() == 255


@pytest.mark.parametrize(
    ("width", "is_touching"), [(8, False), (80, False), (24, True), (80, True)]
)
def test_a_still_object_that_only_this_frame_selects_is_opaque(width, is_touching):
    neighbour = np.s_[30:130, 90:150] if is_touching else np.s_[:0]
    still, _ = create_layer(np.s_[60:100, 150 : 150 + width], RED, 0)(0)
    frames, masks = [], []
    for number in range(FRAME_COUNT):
        moving, texture = create_layer(neighbour, (230, 220, 60), 18)(number)
        frame = np.where(moving[..., None], texture, np.where(still[..., None], RED, BACKGROUND))
        frames.append(np.uint8(frame.clip(0, 255)))
        masks.append(moving | still & (abs(number - CENTRE) <= 2))
    matte = render_shot(create_shot(frames, masks, has_flow=True))[CENTRE]
    assert matte[still].mean() > 230

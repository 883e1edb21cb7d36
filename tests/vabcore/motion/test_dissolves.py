"""Gradual transitions start one shot near their middle, and other gradual changes start none."""

from functools import cache

import cv2
import numpy as np
import pytest

from tests.vabcore.scenes import create_moving_disc, render_scene
from vabcore.motion.dissolves import DISSOLVE_DELAY, DISSOLVE_HISTORY
from vabcore.motion.preprocessing import Frame
from vabcore.motion.shots import SHOT_DELAY, split_shots

SIZE = WIDTH, HEIGHT = 160, 90
FRAME_COUNT, MIDDLE = 110, 60


@cache
def render_shot(seed, pan=0.5):
    """Every shot has the same colours, as two views of one room do."""
    disc = create_moving_disc(20 + 30 * seed, 45, 0.8, radius=14)
    return np.float32(render_scene([disc], FRAME_COUNT, SIZE, pan, seed=seed)[0])


def create_ramp(length):
    """The weight on each frame, which rises from 0 to 1 over `length` frames around `MIDDLE`."""
    weights = np.clip((np.arange(FRAME_COUNT) - MIDDLE + 0.5) / (length + 1) + 0.5, 0, 1)
    return np.float32(weights)[:, None, None, None]


def blend(first, second, weights, gamma=1.0):
    return (first**gamma * (1 - weights) + second**gamma * weights) ** (1 / gamma)


def create_frames(images, first_number=0):
    for number, image in enumerate(images, first_number):
        pixels = image.round().clip(0, 255).astype(np.uint8)
        yield Frame(number, pixels, pixels)


def find_boundaries(images, first_number=0, extended=True):
    return [
        next(shot).number for shot in split_shots(create_frames(images, first_number), extended)
    ][1:]


@pytest.mark.parametrize("gamma", [1.0, 2.2])
@pytest.mark.parametrize("length", [4, 12, 30, 60])
def test_a_dissolve_between_moving_scenes_starts_one_shot_near_its_middle(length, gamma):
    images = blend(render_shot(0), render_shot(1, pan=0.2), create_ramp(length), gamma)
    (boundary,) = find_boundaries(images)
    assert abs(boundary - MIDDLE) <= length / 4 + 1


@pytest.mark.parametrize("gamma", [1.0, 2.2])
@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("length", [8, 40])
def test_a_dip_through_black_or_white_starts_one_shot_near_its_middle(length, level, gamma):
    ramp = create_ramp(length)
    scenes = np.where(ramp < 0.5, render_shot(0), render_shot(1))
    (boundary,) = find_boundaries(blend(np.float32(level), scenes, abs(2 * ramp - 1), gamma))
    assert abs(boundary - MIDDLE) <= 2


def test_a_shot_that_fades_in_after_a_long_hold_on_black_is_separate_from_the_one_before():
    weights = np.interp(np.arange(FRAME_COUNT), [5, 25, 75, 95], [1, 0, 0, 1])[:, None, None, None]
    (boundary,) = find_boundaries(render_shot(0) * weights)
    assert 25 <= boundary <= 76


def test_a_fade_in_and_a_fade_out_at_the_ends_of_a_clip_start_no_shot():
    weights = np.interp(np.arange(FRAME_COUNT), [0, 20, 85, 105], [0, 1, 1, 0])[:, None, None, None]
    assert find_boundaries(render_shot(0) * weights) == []


def zoom_in(image, amount):
    matrix = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 0, 3**amount)
    return cv2.warpAffine(image, matrix, SIZE)


def pan_to_another_scene(image, amount):
    panorama = np.hstack([image, render_shot(1)[0], render_shot(2)[0]])
    blurred = cv2.blur(panorama, (1 + round(40 * amount * (1 - amount)), 1))
    return blurred[:, round(2 * WIDTH * amount) :][:, :WIDTH]


def add_smoke(image, amount):
    density = cv2.resize(np.random.default_rng(0).random((4, 6)), SIZE)[..., None]
    return blend(image, 210, amount * density)


def pass_dark_object(image, amount):
    left = (1.8 * amount - 0.8) * WIDTH
    columns = np.arange(WIDTH)[:, None]
    return np.where(
        (columns >= left) & (columns < left + 0.8 * WIDTH), render_shot(1)[0] / 8, image
    )


EFFECTS = {
    "zoom": zoom_in,
    "pan": pan_to_another_scene,
    "smoke": add_smoke,
    "occlusion": pass_dark_object,
    "focus": lambda image, amount: cv2.GaussianBlur(image, (0, 0), 0.01 + 4 * amount),
    "exposure": lambda image, amount: image * (1 - 0.75 * amount),
    "shadow": lambda image, amount: image * (1 - 2.4 * amount * (1 - amount)),
    "lighting": lambda image, amount: image * (1 + amount * np.linspace(-0.7, 0.7, WIDTH)[:, None]),
}


@pytest.mark.parametrize("length", [12, 40])
@pytest.mark.parametrize("effect", EFFECTS)
def test_a_gradual_change_within_one_scene_starts_no_shot(effect, length):
    amounts = create_ramp(length).ravel().tolist()
    assert find_boundaries(map(EFFECTS[effect], render_shot(0), amounts, strict=True)) == []


def test_a_cut_next_to_a_dissolve_hides_neither():
    images = blend(render_shot(0), render_shot(1), create_ramp(8))
    images[:45], images[75:] = render_shot(2)[:45], render_shot(2)[75:]
    assert find_boundaries(images) == [45, pytest.approx(MIDDLE, abs=3), 75]


def test_a_range_with_its_handles_finds_the_boundary_of_the_whole_clip():
    images = blend(render_shot(0), render_shot(1), create_ramp(40))
    (boundary,) = find_boundaries(images)
    start, stop = boundary - DISSOLVE_HISTORY, boundary + SHOT_DELAY + DISSOLVE_DELAY + 1
    assert start > 0 and stop < FRAME_COUNT
    assert find_boundaries(images[start:stop], start) == [boundary]


def test_the_lookahead_is_the_declared_delay():
    frames = create_frames(render_shot(0))
    next(next(split_shots(frames, extended=True)))
    assert next(frames).number == SHOT_DELAY + DISSOLVE_DELAY + 1


def test_dissolves_are_found_only_on_request():
    images = blend(render_shot(0), render_shot(1), create_ramp(12))
    assert find_boundaries(images, extended=False) == []

"""Shot boundary detection."""

import numpy as np

from tests.vabcore.scenes import Disc, render_scene
from vabcore.motion.preprocessing import Frame
from vabcore.motion.shots import split_shots


def measure_shot_lengths(images, extended=False):
    frames = (Frame(number, image, image) for number, image in enumerate(images))
    return [len(list(shot)) for shot in split_shots(frames, extended)]


def test_cuts_are_found_even_between_shots_of_one_colour():
    shots = [render_scene([], length, pan=2, seed=length)[0] for length in (6, 1, 9, 2)]
    assert measure_shot_lengths([frame for shot in shots for frame in shot]) == [6, 1, 9, 2]


def test_a_whip_pan_is_not_a_cut():
    assert measure_shot_lengths(render_scene([], 12, pan=45)[0]) == [12]


def test_a_jump_cut_within_one_scene_is_found_on_request():
    subject = Disc(lambda number: (90 if number < 10 else 220, 90), radius=55)
    images = render_scene([subject], 16, pan=0.2)[0]
    assert measure_shot_lengths(images, extended=True) == [10, 6]
    assert measure_shot_lengths(images) == [16]


def test_a_camera_jolt_an_exposure_step_and_duplicate_frames_are_not_jump_cuts():
    images = render_scene([], 24, pan=0.2)[0]
    jolted = [image[:, 12:] if n < 10 else image[:, :-12] for n, image in enumerate(images)]
    darkened = [image if n < 10 else np.uint8(image * 0.6) for n, image in enumerate(images)]
    subject = Disc(lambda number: (90 + 40 * number, 90), radius=55)
    duplicated = np.repeat(render_scene([subject], 6)[0], 4, axis=0)
    for clip in (jolted, darkened, duplicated):
        assert measure_shot_lengths(clip, extended=True) == [24]

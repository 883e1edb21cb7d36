"""What the `temporal` method segments, and what it excludes."""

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
    create_moving_disc,
    generate_texture,
    render_scene,
)
from tests.vabcore.temporal import generate_temporal_mattes
from vabcore.motion.flow import warp_backward

SCENES = {
    "fixed camera": ([create_moving_disc(60, 90, 4)], {}),
    "camera follows the subject": ([create_moving_disc(100, 90, 4)], {"pan": 4}),
    "slow": ([create_moving_disc(100, 90, 0.4)], {"pan": 1.3}),
    "very slow": ([create_moving_disc(100, 90, 0.1)], {"pan": 0.3}),
    "fast": ([create_moving_disc(20, 90, 18, radius=18)], {"length": 16}),
    "fills the frame": ([create_moving_disc(130, 90, 2, radius=85)], {}),
    "cut by the border": ([create_moving_disc(90, 160, 3, radius=65)], {"pan": 1}),
    "one fast and one slow": (
        [create_moving_disc(50, 55, 8), create_moving_disc(250, 130, -1, colour=YELLOW)],
        {},
    ),
    "large and small": (
        [create_moving_disc(50, 55, 5), create_moving_disc(250, 140, -2, colour=BLUE, radius=12)],
        {},
    ),
    "two frames": ([create_moving_disc(60, 90, 4)], {"length": 2}),
    "stops": ([create_moving_disc(160, 90, 4, until=12)], {"length": 70, "pan": 0.7}),
    "eases to a stop": ([Disc(lambda n: (200 - 140 * 0.9**n, 90))], {"length": 80}),
    "stops while another moves": (
        [create_moving_disc(60, 50, 4, until=12), create_moving_disc(290, 130, -3, colour=YELLOW)],
        {"length": 60},
    ),
    "stops and resumes": (
        [Disc(lambda n: (60 + 4 * min(n, 12) + 4 * max(n - 36, 0), 90))],
        {"length": 60},
    ),
}


@pytest.mark.parametrize("name", SCENES)
def test_finds_every_subject_on_every_frame(name):
    discs, options = SCENES[name]
    frames, *truths = render_scene(discs, **{"length": 16} | options)
    mattes = list(generate_temporal_mattes(frames))
    assert compute_frame_ious(mattes, np.any(truths, axis=0)).min() > 0.92
    assert all(compute_frame_coverages(mattes, truth).min() > 0.9 for truth in truths)


@pytest.mark.parametrize("preset", vabcore.Preset)
def test_every_preset(preset):
    frames, truth = render_scene(
        [create_moving_disc(120, 130, 5, radius=50)], 10, size=(640, 300), pan=2
    )
    assert compute_frame_ious(generate_temporal_mattes(frames, preset=preset), truth).min() > 0.95


def test_a_subject_of_the_backgrounds_own_colours():
    frames, truth = render_scene([create_moving_disc(60, 90, 3, colour=(85, 125, 100))])
    assert compute_frame_ious(generate_temporal_mattes(frames), truth).mean() > 0.85


@pytest.mark.parametrize(("subject", "backdrop"), [((220, 40, 40), 90), ((255, 255, 255), 0)])
def test_a_flat_shape_on_a_blank_backdrop(subject, backdrop):
    rows, columns = np.indices((180, 320))
    truth = np.array([(abs(columns - 60 - 4 * n) < 35) & (abs(rows - 90) < 35) for n in range(12)])
    frames = np.where(truth[..., None], subject, backdrop).astype(np.uint8)
    assert compute_frame_ious(generate_temporal_mattes(frames), truth).min() > 0.95


@pytest.mark.parametrize("options", [{}, {"noise": 8}, {"pan": 2.5}, {"pan": 9, "noise": 4}])
def test_empty_where_only_the_camera_or_the_grain_moves(options):
    assert not np.any(list(generate_temporal_mattes(render_scene([], 16, **options)[0])))


def test_ripples_are_excluded():
    frames, truth = render_scene([create_moving_disc(100, 90, 2)], 16)
    rows, columns = np.indices(truth[0].shape, np.float32)
    water = render_scene([], 1, seed=1)[0][0]
    for n, (frame, subject) in enumerate(zip(frames, truth, strict=True)):
        offset_x = 3 * np.sin(rows / 4 + columns / 17 + n * 0.6)
        offset_y = 3 * np.sin(rows / 6 - columns / 11 - n * 0.5)
        rippled = cv2.remap(water, columns + offset_x, rows + offset_y, 1, None, cv2.BORDER_REFLECT)
        frame[~subject] = rippled[~subject]
    assert compute_frame_ious(generate_temporal_mattes(frames), truth).min() > 0.9


def generate_rough_water(length):
    """A texture with random displacement and brightness changes everywhere."""
    rng = np.random.default_rng(2)
    waves, state = (
        generate_texture(rng, (320, 180), (70, 110, 140), contrast=18),
        np.zeros((9, 8, 3)),
    )
    for _ in range(length):
        state = 0.8 * state + 0.6 * rng.normal(size=state.shape)
        field = cv2.resize(state.astype(np.float32), (320, 180), interpolation=cv2.INTER_CUBIC)
        yield (
            (warp_backward(waves, 4 * field[..., :2]) + 12 * field[..., 2:])
            .clip(0, 255)
            .astype(np.uint8)
        )


@pytest.mark.parametrize("speed", [0, 0.5, 3])
def test_a_subject_on_water_that_moves_more_than_it_does(speed):
    frames, truth = render_scene([create_moving_disc(130, 90, speed)], 16)
    composite = np.where(truth[..., None], frames, list(generate_rough_water(16)))
    assert compute_frame_ious(generate_temporal_mattes(composite), truth).min() > 0.9


def test_rough_water_alone_gives_an_empty_matte():
    assert not np.any(list(generate_temporal_mattes(generate_rough_water(16))))


def test_a_soft_ground_shadow_is_excluded():
    frames, truth = render_scene([create_moving_disc(60, 80, 4, radius=36)], 16)
    rows, columns = np.indices(truth[0].shape)
    for n, (frame, subject) in enumerate(zip(frames, truth, strict=True)):
        shadow = (np.hypot((columns - 75 - 4 * n) / 55, (rows - 116) / 7) < 1) & ~subject
        frame[shadow] = frame[shadow] * 0.55
    assert compute_frame_ious(generate_temporal_mattes(frames), truth).min() > 0.92


def test_a_fade_gives_an_empty_matte():
    frames = [(f * (1 - n / 16)).astype(np.uint8) for n, f in enumerate(render_scene([], 16)[0])]
    assert not np.any(list(generate_temporal_mattes(frames)))


def test_letterbox_bars_are_excluded_from_the_camera_fit():
    frames, truth = render_scene([create_moving_disc(100, 90, 4)], 12, pan=3)
    bars = ((0, 0), (30, 30), (0, 0))
    mattes = generate_temporal_mattes(np.pad(frames, (*bars, (0, 0))))
    assert compute_frame_ious(mattes, np.pad(truth, bars)).min() > 0.92


def test_a_logo_is_excluded():
    frames, truth = render_scene([create_moving_disc(100, 90, 4)], 16, pan=3)
    for frame in frames:
        cv2.putText(frame, "TV 5", (262, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)
    assert compute_frame_ious(generate_temporal_mattes(frames), truth).min() > 0.92


def test_duplicate_frames_keep_their_matte():
    frames, truth = render_scene([create_moving_disc(60, 90, 4)], 18)
    order = np.arange(18) // 3 * 3
    assert (
        compute_frame_ious(generate_temporal_mattes([frames[n] for n in order]), truth[order]).min()
        > 0.92
    )


@pytest.mark.parametrize(("brightness_step", "min_iou"), [(60, 0.9), (255, 0.6)])
def test_a_flash_does_not_blank_the_matte(brightness_step, min_iou):
    frames, truth = render_scene([create_moving_disc(60, 90, 4)], 16)
    frames[8] = cv2.add(frames[8], (brightness_step,) * 3)
    scores = compute_frame_ious(generate_temporal_mattes(frames), truth)
    assert scores[8] > min_iou and np.delete(scores, 8).min() > 0.92

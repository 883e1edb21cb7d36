"""The alpha solver, on masks that are given: accuracy, stability and its bounded window."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest

import vabcore
from benchmarks.composites import SOFT_EDGES, composite_over, render_disc_clip
from benchmarks.scores import compute_dtssd, sum_alpha_errors
from tests.vabcore.scenes import RED, create_moving_disc, generate_texture, render_scene
from vabcore import Clip, Settings
from vabcore.imaging.resizing import downscale_to_area
from vabcore.matting.config import get_window_radius
from vabcore.matting.rendering import render_matte
from vabcore.matting.solver import attach_alpha_solvers
from vabcore.motion.analysis import FlowEstimate, FrameAnalysis
from vabcore.motion.preprocessing import Frame
from vabcore.propagation.segmentation import MOTION_OBJECT, Segmentation

GREEN = (70, 140, 90)
ALL_SETTINGS = [
    Settings(method, preset) for method in ("sam2", "temporal") for preset in vabcore.Preset
]


def create_shot(frames, masks, has_flow=False, mask_area=427 * 240):
    """With `has_flow`, the camera is known to be static."""
    zero = np.zeros((9, 16, 2), np.float32)
    flow = FlowEstimate(zero, zero, zero[..., 0], 1, 0) if has_flow else None
    return [
        Segmentation(
            FrameAnalysis(Frame(number, frame, downscale_to_area(frame, mask_area)), 0, flow, flow),
            {MOTION_OBJECT: downscale_to_area(mask * np.uint8(255), mask_area)},
        )
        for number, (frame, mask) in enumerate(zip(frames, masks, strict=True))
    ]


def render_shot(shot, settings=Settings()):  # noqa: B008
    solvable = attach_alpha_solvers(shot, settings, Clip())
    return [render_matte(each, settings, Clip()) for each in solvable]


def compute_alpha_error(mattes, truths):
    return np.divide(*sum_alpha_errors(mattes, truths))


def composite_textures(alpha):
    rng, size = np.random.default_rng(0), alpha.shape[::-1]
    subject, background = (generate_texture(rng, size, c, 6).clip(0, 255) for c in (RED, GREEN))
    return composite_over(subject, alpha, background).round().astype(np.uint8)


@pytest.mark.parametrize("method", ["sam2", "temporal"])
@pytest.mark.parametrize(
    ("kind", "size"),
    [*product(SOFT_EDGES, [(854, 480)]), *product(["hair", "motion blur"], [(1920, 1080)])],
)
def test_soft_edges_are_far_closer_than_a_perfect_hard_cut(kind, size, method):
    alpha = SOFT_EDGES[kind](size, np.random.default_rng(0))
    mattes = render_shot(create_shot([composite_textures(alpha)], [alpha > 0.5]), Settings(method))
    assert compute_alpha_error(mattes, [np.uint8(alpha * 255 + 0.5)]) < 0.4


@pytest.mark.parametrize("settings", ALL_SETTINGS, ids=lambda s: f"{s.method}-{s.preset}")
def test_a_hard_edge_stays_crisp_although_the_mask_is_displaced(settings):
    mask = np.hypot(*(np.indices((720, 1280)) - 360)) < 200
    shot = create_shot([composite_textures(mask.astype(np.float32))], [np.roll(mask, 3, 1)])
    (matte,) = render_shot(shot, settings)
    perimeter = 2 * np.pi * 200
    assert np.abs(matte / 255 - mask).sum() < 0.6 * perimeter
    assert np.count_nonzero((matte > 25) & (matte < 230)) < 2 * perimeter


def test_the_revealed_background_corrects_an_edge_that_colour_cannot():
    rng = np.random.default_rng(0)
    background, texture = (generate_texture(rng, (400, 144), (120,) * 3, 22) for _ in range(2))
    frames, truths = render_disc_clip(background.clip(0, 255), texture.clip(0, 255), 20, 8, 1)
    masks = [np.roll(truth > 127, 3, 0) for truth in truths]
    with_plate, without_plate = (
        compute_alpha_error(render_shot(create_shot(frames, masks, has_flow)), truths)
        for has_flow in (True, False)
    )
    assert with_plate < 0.8 * without_plate


def test_a_still_edge_does_not_follow_the_mask_s_jitter():
    frames, truth = render_scene([create_moving_disc(60, 50, 0, colour=GREEN)], 12, (128, 96))
    shifts = np.random.default_rng(0).integers(-1, 2, (12, 2))
    shot = create_shot(frames, [np.roll(truth[0], shift, (0, 1)) for shift in shifts])
    separate = [render_matte(each, Settings(), Clip()) for each in shot]
    assert compute_dtssd(render_shot(shot), truth * 255) < 0.4 * compute_dtssd(
        separate, truth * 255
    )


def test_a_subject_that_is_deselected_leaves_no_ghost():
    frames, truth = render_scene([create_moving_disc(60, 50, 0)], 8, (128, 96))
    mattes = np.array(render_shot(create_shot(frames, [*truth[:4], *np.zeros_like(truth[4:])])))
    assert not mattes[4:].any()
    assert (mattes[3][cv2.erode(np.uint8(truth[3]), None, iterations=2) > 0] > 240).all()


@pytest.mark.parametrize("settings", ALL_SETTINGS, ids=lambda s: f"{s.method}-{s.preset}")
def test_a_frame_depends_only_on_its_declared_window(settings):
    radius = get_window_radius(settings)
    frames, truth = render_scene([create_moving_disc(30, 40, 1.5)], 2 * radius + 5, (128, 80))
    shot = create_shot(frames, truth, has_flow=True)
    whole, window = (
        list(attach_alpha_solvers(each, settings, Clip())) for each in (shot, shot[2:-2])
    )
    expected = render_matte(whole[radius + 2], settings, Clip())
    assert expected.any()
    assert np.array_equal(render_matte(window[radius], settings, Clip()), expected)


@pytest.mark.parametrize("size", [(1, 1), (3, 70), (33, 17), (2100, 301)])
@pytest.mark.parametrize("is_full", [False, True])
def test_a_mask_without_a_boundary_is_returned_as_it_is(size, is_full):
    frame = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    shot = create_shot([frame] * 3, [np.full(size[::-1], is_full)] * 3, has_flow=True)
    assert (np.array(render_shot(shot, replace(Settings(), feather=2))) == 255 * is_full).all()


def test_upsampled_float_alpha_is_exactly_opaque_inside():
    mask = np.hypot(*(np.indices((700, 1250)) - 350)) < 200
    frame = composite_textures(mask.astype(np.float32)) / np.float32(255)
    (segmentation,) = create_shot([np.uint8(frame * 255)], [mask])
    (matte,) = render_shot([segmentation.replace_pixels(frame)])
    assert (matte[250:450, 250:450] == 1).all() and not matte[:, 600:].any()


def test_a_session_solves_any_frame_as_the_stream_does():
    frames, _ = render_scene([create_moving_disc(30, 40, 2, radius=16)], 26, (128, 80))
    settings, box = Settings("temporal", "best"), vabcore.Box(12, 34, 20, 40, 40)
    with vabcore.Session(frames, settings) as session:
        session.render_matte(12)
        session.add_prompt(box)
        expected = list(vabcore.mattes(frames, session.settings))
        assert np.any(expected[13])
        for number in (13, 14, 15, 2, 25, 0, 1):
            assert np.array_equal(session.render_matte(number), expected[number])


def test_a_thin_part_of_another_colour_stays_opaque_before_a_plain_wall():
    frame, mask = np.full((120, 160, 3), 235, np.uint8), np.zeros((120, 160), bool)
    frame[:, :80], frame[58:64, 80:100] = 20, (200, 130, 100)
    mask[:, :80] = mask[58:64, 80:100] = True
    (matte,) = render_shot(create_shot([frame], [mask]))
    assert matte[60:62, 84:96].min() > 225


def test_best_gives_a_rotated_frame_the_rotated_alpha():
    alpha = SOFT_EDGES["hair"]((192, 128), np.random.default_rng(0))
    rng, size = np.random.default_rng(1), (192, 128)
    layers = (generate_texture(rng, size, (level,) * 3).clip(0, 255) for level in (90, 150))
    frame = np.uint8(composite_over(next(layers), alpha, next(layers)))
    differences = {}
    for preset in ("balanced", "best"):
        upright, rotated = (
            render_shot(
                create_shot([np.rot90(frame, n).copy()], [np.rot90(alpha > 0.5, n)]),
                Settings(preset=preset),
            )[0]
            for n in (0, 2)
        )
        differences[preset] = cv2.norm(upright, np.rot90(rotated, 2), cv2.NORM_L1)
    assert differences["best"] < 0.6 * differences["balanced"]

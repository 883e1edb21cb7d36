"""The clean plate's alignment, and the haze that it removes."""

import cv2
import numpy as np

from tests.vabcore.matting.test_solver import create_shot, render_shot
from tests.vabcore.scenes import generate_texture, translate_image
from vabcore.matting.alignment import refine_shifts
from vabcore.matting.working_frame import WorkingFrame

SIZE = (192, 128)


def test_a_shift_that_the_camera_s_flow_missed_is_recovered():
    image = np.uint8(generate_texture(np.random.default_rng(0), SIZE, (120,) * 3).clip(0, 255))
    frames, masks = [image, translate_image(image, 0.6, -0.4, SIZE)], np.zeros((2, 128, 192), bool)
    frame, other = (WorkingFrame(each, 10**6, False) for each in create_shot(frames, masks))
    band = np.argwhere(np.ones((4, 6))) + 2
    shifts = np.zeros((len(band), 2), np.float32)
    refine_shifts(frame, other, band, shifts)
    assert np.abs(shifts - (0.6, -0.4)).max() < 0.2


def test_the_plate_reduces_background_lines_in_moving_hair():
    rng, (rows, columns) = np.random.default_rng(0), np.indices(SIZE[::-1])
    background = np.where((columns % 5 < 2)[..., None], (90, 110, 130), (170, 200, 220))
    depth = 40 - np.hypot(rows - 64, columns - 96)
    curls = cv2.GaussianBlur(rng.normal(0, 25, depth.shape), (0, 0), 1)
    alphas = [np.roll((depth + curls).clip(0, 2) / 2, 4 * step, 1) for step in range(-6, 7)]
    frames = [np.uint8(background + (25 - background) * alpha[..., None]) for alpha in alphas]
    shot = create_shot(frames, [np.roll(depth > 0, 4 * step, 1) for step in range(-6, 7)], True)
    is_background = (alphas[6] == 0) & (depth < -3)
    assert render_shot(shot)[6][is_background].sum() < 800  # 1,140 without `remove_haze`

"""`despill` and `blur_background`, on a frame whose matte is given exactly."""

import cv2
import numpy as np
import pytest

import vabcore
from tests.vabcore.temporal import generate_temporal_cutouts
from vabcore.imaging.dtypes import WHITE_LEVELS

DISTANCE = np.hypot(*(np.indices((180, 240)) - np.array([90, 120])[:, None, None]))
ALPHA = np.clip((62 - DISTANCE) / 4, 0, 1).astype(np.float32)
DTYPES = [np.uint8, np.uint16, np.float32]
GREEN_SCREEN, BLUE_SCREEN = (30, 180, 70), (30, 70, 190)


def render_disc(subject, background, dtype=np.uint8, **settings):
    """The cut-out, in levels from 0 to 255."""
    scale = WHITE_LEVELS[np.dtype(dtype)] / 255
    frame = background + np.subtract(subject, background) * ALPHA[..., None]
    frame = (frame * scale + (0 if dtype == np.float32 else 0.5)).astype(dtype)
    (cutout,) = generate_temporal_cutouts([frame], hints=[vabcore.Mask(0, ALPHA)], **settings)
    assert cutout.dtype == dtype
    return cutout / scale


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("screen", "tinted"), [(GREEN_SCREEN, (120, 150, 120)), (BLUE_SCREEN, (120, 120, 150))]
)
def test_despill_removes_the_cast_of_the_screen(screen, tinted, dtype):
    cutout = render_disc(tinted, screen, dtype, despill=True, clean_colour=True)
    assert np.abs(cutout[ALPHA == 1, :3] - 120).max() < 1
    assert np.abs(cutout[ALPHA > 0.2, :3] - 120).max() < 6
    assert np.abs(cutout[..., 3] - ALPHA * 255).max() < 0.51


@pytest.mark.parametrize("colour", [(220, 210, 40), (200, 150, 130), (40, 60, 160)])
def test_despill_keeps_yellow_skin_and_blue_before_a_green_screen(colour):
    cutout = render_disc(colour, GREEN_SCREEN, despill=True)
    assert (cutout[DISTANCE < 45, :3] == colour).all()


def test_despill_changes_nothing_without_a_screen():
    arguments = (60, 170, 90), (130, 125, 120)
    assert np.array_equal(render_disc(*arguments, despill=True), render_disc(*arguments))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("radius", [0.5, 6, 24, 200])
def test_a_blurred_background_has_no_halo_and_the_subject_is_unchanged(radius, dtype):
    cutout = render_disc((255, 0, 0), (0, 90, 200), dtype, blur_background=radius)
    assert np.abs(cutout[..., 3] - 255).max() < 1e-3
    assert np.abs(cutout[ALPHA == 0, :3] - (0, 90, 200)).max() < 1.5
    assert np.abs(cutout[ALPHA == 1, :3] - (255, 0, 0)).max() < 0.01


@pytest.mark.parametrize("invert", [False, True])
def test_blur_removes_the_detail_on_one_side_only(invert):
    noise = np.random.default_rng(0).integers(0, 256, (*ALPHA.shape, 3))
    cutout = render_disc(noise, noise, blur_background=16, invert=invert)[..., :3]
    blurred, sharp = (ALPHA == 1, ALPHA == 0) if invert else (ALPHA == 0, ALPHA == 1)
    assert np.array_equal(cutout[sharp], noise[sharp])
    assert cutout[blurred].std() < 0.1 * noise.std()


def test_the_blur_s_sigma_is_half_of_its_radius():
    step = np.dstack([(np.indices(ALPHA.shape)[1] >= 120) * 255.0] * 3)
    row = render_disc(step, step, blur_background=16)[0, :, 0]
    assert np.abs(row - cv2.GaussianBlur(step, (0, 0), 8)[0, :, 0]).max() < 3


def test_blur_spreads_neither_infinity_nor_the_colour_of_transparent_pixels():
    frame = np.zeros((*ALPHA.shape, 4), np.float32)
    frame[:, :120], frame[:, 120:], frame[5, 5, :3] = (0, 0, 1, 1), (1, 0, 0, 0), np.inf
    hints = [vabcore.Mask(0, ALPHA)]
    (cutout,) = generate_temporal_cutouts([frame], hints=hints, blur_background=8, despill=True)
    assert np.isfinite(cutout).all()
    assert not cutout[ALPHA == 0, 0].any()


@pytest.mark.parametrize("radius", [-1, 201, float("nan")])
def test_a_blur_radius_out_of_range_is_rejected(radius):
    with pytest.raises(vabcore.VabError, match="--blur-background goes from 0 to 200"):
        vabcore.Settings(blur_background=radius)

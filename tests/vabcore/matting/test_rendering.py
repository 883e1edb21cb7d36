"""Clean colour, and the adjustments."""

import cv2
import numpy as np
import pytest

import vabcore
from benchmarks.composites import SOFT_EDGES, composite_over
from tests.vabcore.scenes import RED, generate_texture
from tests.vabcore.temporal import generate_temporal_cutouts
from vabcore.imaging.dtypes import WHITE_LEVELS

SIZE = (854, 480)


def render_composite(kind):
    rng = np.random.default_rng(0)
    alpha = SOFT_EDGES[kind](SIZE, rng)
    subject, background_colour = (
        generate_texture(rng, SIZE, c, 6).clip(0, 255) for c in (RED, (70, 140, 90))
    )
    return (
        composite_over(subject, alpha, background_colour).round().astype(np.uint8),
        alpha,
        subject,
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_clean_colour_removes_the_fringe_and_keeps_opaque_pixels(dtype):
    image, alpha, subject = render_composite("defocus")
    white = {np.uint8: 255, np.uint16: 65535, np.float32: 1}[dtype]
    image = (image * (white / 255)).astype(dtype)
    hints = [vabcore.Mask(0, alpha)]
    (kept,) = generate_temporal_cutouts([image], hints=hints)
    (cleaned,) = generate_temporal_cutouts([image], hints=hints, clean_colour=True)
    soft = (kept[..., 3] > 0) & (kept[..., 3] < white)
    assert np.array_equal(kept[..., :3], image)
    opaque = kept[..., 3] == white
    assert np.array_equal(cleaned[opaque], kept[opaque])
    assert np.array_equal(cleaned[..., 3], kept[..., 3])
    before, after = (
        (np.abs(rgba[..., :3] * (255 / white) - subject).mean(2) * alpha)[soft].mean()
        for rgba in (kept, cleaned)
    )
    assert after < 0.25 * before


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_clean_colour_leaves_nothing_of_what_is_transparent(dtype, invert):
    rng, white = np.random.default_rng(0), WHITE_LEVELS[np.dtype(dtype)]
    mask = cv2.blur(rng.random((60, 80)), (15, 15)) > 0.5
    source_alpha = np.indices(mask.shape)[1] > 10
    visible = (mask != invert) & source_alpha
    colour = np.where(visible[..., None], (0.8, 0.4, 0.2), rng.random((60, 80, 3)))
    frame = (np.dstack([colour, source_alpha]) * white).astype(dtype)
    hints = [vabcore.Mask(0, mask.astype(np.float32))]
    (cutout,) = generate_temporal_cutouts([frame], hints=hints, invert=invert, clean_colour=True)
    padded = cv2.dilate(visible.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
    assert 0.1 < visible.mean() < padded.mean() < 0.95
    assert np.array_equal(cutout[..., 3] > 0, visible)
    assert not cutout[~padded].any()
    assert np.abs(cutout[padded, :3] / white - (0.8, 0.4, 0.2)).max() < 1.5 / 255


def render_adjusted(**adjustments):
    """A 40-pixel disc with a soft edge, selected by a box so that only a region is solved."""
    alpha = np.clip((42 - np.hypot(*(np.indices((200, 200)) - 100))) / 4, 0, 1).astype(np.float32)
    subject, background_colour = (np.full((200, 200, 3), colour, np.uint8) for colour in (RED, 90))
    image = composite_over(subject, alpha, background_colour)
    return next(
        generate_temporal_cutouts([image], hints=[vabcore.Box(0, 54, 54, 92, 92)], **adjustments)
    )


def measure_radius(rgba):
    return np.sqrt(rgba[..., 3].sum() / 255 / np.pi)


@pytest.mark.parametrize("grow", [-9, -1.5, 0.5, 3, 30])
def test_grow_moves_the_edge_by_that_many_pixels(grow):
    assert measure_radius(render_adjusted(grow=grow)) - measure_radius(
        render_adjusted()
    ) == pytest.approx(grow, rel=0.12, abs=0.3)


def test_feather_softens_and_harden_undoes_softness():
    def count_soft_pixels(rgba):
        return cv2.countNonZero(cv2.inRange(rgba[..., 3].copy(), 1, 254))

    feathered = render_adjusted(feather=12)
    assert count_soft_pixels(feathered) > 4 * count_soft_pixels(render_adjusted())
    assert measure_radius(feathered) == pytest.approx(measure_radius(render_adjusted()), abs=0.3)
    assert feathered[100, 100, 3] == 255
    assert (
        0
        == count_soft_pixels(render_adjusted(harden=1))
        < count_soft_pixels(render_adjusted(harden=0.5))
    )


def test_invert_and_premultiply():
    plain = render_adjusted()
    assert np.array_equal(render_adjusted(invert=True)[..., 3], 255 - plain[..., 3])
    expected = np.dstack([plain[..., :3] * (plain[..., 3:] / 255), plain[..., 3]])
    assert np.abs(render_adjusted(premultiply=True) - expected).max() <= 0.51

"""The objects' mattes partition the whole matte."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import vabcore
from tests.vabcore.scenes import BLUE, Disc, create_moving_disc, render_scene
from vabcore import Clip, Keep, Mask, Scribble, Settings
from vabcore.imaging.dtypes import WHITE_LEVELS, convert_from_float, convert_to_float
from vabcore.imaging.masks import convert_to_soft_mask
from vabcore.imaging.resizing import downscale_image, get_size
from vabcore.matting.objects import render_object_mattes
from vabcore.matting.partition import partition_alpha
from vabcore.matting.rendering import render_matte
from vabcore.motion.analysis import analyse_shot
from vabcore.motion.preprocessing import create_frame
from vabcore.propagation.segmentation import Segmentation, partition_mask

SIZE, PROXY_AREA = (480, 272), 120 * 68
DISCS = [Disc(lambda _: (190, 130), 70), Disc(lambda _: (290, 150), 70, BLUE)]
(IMAGE,), (BACK,), (FRONT,) = render_scene(DISCS, 1, SIZE)
BACK &= ~FRONT
INTERIOR = cv2.erode((BACK | FRONT).view(np.uint8), None, iterations=8).view(bool)
STROKES = np.zeros((*IMAGE.shape[:2], 2), np.uint8)
STROKES[100:110, 100:400], STROKES[160:170, 100:400] = (255, 255), (0, 255)
FRONT_MASK = cv2.GaussianBlur(convert_to_soft_mask(FRONT), (0, 0), 1.5)


def create_segmentation(pixels=IMAGE):
    """Two discs that overlap, with the hard boundary that the engine leaves in the proxy."""
    (analysis,) = analyse_shot(iter([create_frame(0, pixels, False, PROXY_AREA)]), None)
    back, front, both = (
        downscale_image(convert_to_soft_mask(mask), get_size(analysis.frame.proxy))
        for mask in (BACK, FRONT, BACK | FRONT)
    )
    return Segmentation(analysis, partition_mask(both, {"back": back, "front": front}))


def render_objects(**settings):
    return render_object_mattes(create_segmentation(), Settings(**settings), Clip())


@pytest.mark.parametrize("dtype", WHITE_LEVELS, ids=str)
@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"grow": 5.5, "feather": 6},
        {"grow": -3, "harden": 1},
        {"hints": (Mask(0, FRONT_MASK[::-1]), Scribble(0, STROKES))},
        {"hints": (Mask(0, FRONT_MASK, object="front"), Scribble(0, STROKES, object="third"))},
        {"hints": (Mask(0, FRONT_MASK, object="front"), Scribble(0, STROKES)), "feather": 3},
    ],
    ids=range(6),
)
def test_objects_sum_to_the_whole_matte_exactly(dtype, has_alpha, settings):
    alpha = np.random.default_rng(0).integers(0, 256, IMAGE.shape[:2], np.uint8)
    pixels = np.dstack([IMAGE, alpha]) if has_alpha else IMAGE
    segmentation = create_segmentation(convert_from_float(convert_to_float(pixels), dtype))
    settings = Settings(**settings)
    mattes = render_object_mattes(segmentation, settings, Clip())
    assert {"back", "front"} <= mattes.keys()
    assert all(matte.dtype == dtype and matte.min() >= 0 for matte in mattes.values())
    total = np.sum(list(mattes.values()), axis=0, dtype=np.float64)
    assert np.array_equal(total, render_matte(segmentation, settings, Clip()))

    inverted = render_object_mattes(segmentation, replace(settings, invert=True), Clip())
    opaque = alpha / 255 if has_alpha else 1
    for name, matte in mattes.items():
        total = convert_to_float(matte) + convert_to_float(inverted[name])
        assert np.abs(total - opaque).max() < 1e-4


def test_each_object_gets_its_own_pixels():
    mattes = render_objects()
    for name, truth in (("back", BACK), ("front", FRONT)):
        assert np.abs(mattes[name] / 255 - truth).sum() < 0.03 * truth.sum()


@pytest.mark.parametrize("slope", [0.3, 0.7, 1])
def test_a_boundary_between_objects_is_straight_and_antialiased_at_full_size(slope):
    rows, columns = np.indices((60, 100))
    left = convert_to_soft_mask(columns < 20 + slope * rows)
    matte = np.full((360, 600), 255, np.uint8)
    share = partition_alpha(matte, {"left": left, "right": ~left})["left"][30:-30]
    positions, rows = share.sum(axis=1) / 255, np.arange(len(share))
    residuals = positions - np.polyval(np.polyfit(rows, positions, 1), rows)
    assert np.abs(residuals).max() < 1.5  # the proxy's steps are 6 pixels
    partial_counts = ((share > 0) & (share < 255)).sum(axis=1)
    assert 1 <= partial_counts.min() <= partial_counts.max() <= 3


def test_a_named_mask_is_exact_and_leaves_other_objects_with_no_seam():
    mask = np.roll(FRONT_MASK, 2, axis=1)
    mattes = render_objects(hints=(Mask(0, mask, object="front"),))
    assert np.array_equal(mattes["front"], mask)
    unhinted = render_matte(create_segmentation(), Settings(), Clip())
    assert (mattes["back"] + mattes["front"] >= unhinted)[INTERIOR].all()
    assert np.abs(mattes["back"] / 255 - BACK).sum() < 0.04 * BACK.sum()


def test_a_mask_stays_exact_after_a_click_on_another_object_only():
    mask = Mask(0, FRONT_MASK, object="front")
    for clicked, expected in (("back", True), ("front", False), (None, False)):
        mattes = render_objects(hints=(mask, Keep(0, 190, 130, object=clicked)))
        assert np.array_equal(mattes["front"], FRONT_MASK) == expected


def test_a_named_scribble_adds_to_and_removes_from_its_object_alone():
    mattes = render_objects(hints=(Scribble(0, STROKES, object="front"),))
    assert mattes["front"][100:110, 100:400].min() == 255
    assert not mattes["back"][100:110].any()
    assert not mattes["front"][160:170].any()
    assert mattes["back"][160:170, 150:200].min() == 255


@pytest.mark.parametrize("invert", [False, True])
def test_the_stream_keeps_an_object_after_its_last_frame(invert):
    moving = render_scene([create_moving_disc(60, 45, 3, radius=16)], 8, (160, 90))[0]
    empty = render_scene([], 8, (160, 90), seed=1, background_colour=(190, 170, 220))[0]
    frames, settings = [*empty, *moving, *empty], Settings(method="temporal")
    results = list(vabcore.generate_object_mattes(frames, settings, invert=invert))
    assert [len(mattes) for mattes in results] == [0] * 8 + [1] * 16
    expected = list(vabcore.mattes(frames, settings, invert=invert))[8:]
    assert np.array_equal([next(iter(mattes.values())) for mattes in results[8:]], expected)


def test_the_stream_includes_a_hinted_name_before_its_shot():
    first, second = (
        render_scene([], 8, (160, 90), seed=seed, background_colour=colour)[0]
        for seed, colour in enumerate([(80, 125, 105), (190, 170, 220)])
    )
    mask = np.pad(np.full((30, 40), 255, np.uint8), ((30, 30), (60, 60)))
    hints = [Mask(10, mask, object="late")]
    results = list(vabcore.generate_object_mattes(first + second, method="temporal", hints=hints))
    assert not any(mattes["late"].any() for mattes in results[:8])
    assert np.array_equal(results[10]["late"], mask)

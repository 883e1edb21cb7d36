"""Hints and degenerate input, for both papers' methods."""

import numpy as np
import pytest

import vabcore
from benchmarks.scores import compute_region_j
from tests.vabcore.methods.paper_scenes import render_discs
from vabcore.methods import create_method
from vabcore.motion.analysis import FrameAnalysis
from vabcore.motion.preprocessing import Frame
from vabcore.types import MASK_THRESHOLD

pytestmark = pytest.mark.parametrize("method", ["vabcut", "ncut"])
LEFT = np.arange(200) < 100
TWO_MOVING = [(30, 40, 5, 0), (170, 100, -8, 0)]
ONE_STATIONARY = [(30, 40, 5, 0), (160, 100, -3, 0)]


def assert_mattes_match(frames, truths, method, *hints):
    for alpha, truth in zip(
        vabcore.mattes(frames, method=method, hints=hints), truths, strict=True
    ):
        assert compute_region_j(alpha > MASK_THRESHOLD, truth) > 0.8


def test_a_box_selects_a_stationary_subject_through_the_shot(method):
    frames, truths = render_discs(5, discs=ONE_STATIONARY)
    assert_mattes_match(
        frames, [t & ~LEFT for t in truths], method, vabcore.Box(2, 132, 78, 44, 44)
    )


def test_a_click_adds_a_stationary_subject_through_the_shot(method):
    assert_mattes_match(*render_discs(5, discs=ONE_STATIONARY), method, vabcore.Keep(2, 154, 100))


def test_a_click_drops_a_moving_subject_through_the_shot(method):
    frames, truths = render_discs(5, discs=TWO_MOVING)
    assert_mattes_match(frames, [t & LEFT for t in truths], method, vabcore.Drop(2, 154, 100))


def test_a_mask_on_the_last_frame_propagates_to_the_first(method):
    frames, truths = render_discs(5, discs=TWO_MOVING)
    truths = [truth & LEFT for truth in truths]
    assert_mattes_match(frames, truths, method, vabcore.Mask(4, truths[4].astype(np.float32)))


def test_a_black_scribble_drops_what_it_covers(method):
    frames, truths = render_discs(5, discs=TWO_MOVING)
    strokes = np.zeros((140, 200, 2), np.uint8)
    strokes[75:125, 130:180, 1] = 255
    assert_mattes_match(frames, [t & LEFT for t in truths], method, vabcore.Scribble(2, strokes))


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 90), (90, 1), (5, 5), (32, 33), (35, 300)])
def test_unrelated_frames_of_any_size_each_get_a_mask_and_stages(method, shape):
    noise = np.random.default_rng(0).integers(0, 256, (3, *shape, 3), np.uint8)
    shot = (FrameAnalysis(Frame(number, image, image)) for number, image in enumerate(noise))
    results = list(
        create_method(vabcore.Settings(method), vabcore.Clip()).segmenter.segment_shot(shot)
    )
    assert [result.analysis.number for result in results] == [0, 1, 2]
    for result in results:
        assert set(np.unique(result.mask)) <= {0, 255}
        for image in (result.mask, *result.draw_stages().values()):
            assert (image.shape[:2], image.dtype) == (shape, np.uint8)

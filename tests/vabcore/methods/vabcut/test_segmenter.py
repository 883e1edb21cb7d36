"""VabCut's steps after alignment, and the method as a whole."""

import sys

import cv2
import numpy as np
import pytest

import vabcore
from benchmarks.scores import compute_region_j
from tests.vabcore.methods.paper_scenes import generate_texture, render_discs
from vabcore.methods.vabcut.boxes import Rect, find_boxes, threshold_m_layer
from vabcore.methods.vabcut.grabcut import run_grabcut
from vabcore.methods.vabcut.mixtures import MixtureFitter
from vabcore.methods.vabcut.segmenter import create_method
from vabcore.motion.analysis import FrameAnalysis
from vabcore.motion.preprocessing import Frame
from vabcore.types import MASK_THRESHOLD


def compute_masks(frames, **settings):
    return [alpha > MASK_THRESHOLD for alpha in vabcore.mattes(frames, method="vabcut", **settings)]


def compute_min_j(actual, truths):
    return min(compute_region_j(*pair) for pair in zip(actual, truths, strict=True))


@pytest.mark.parametrize("variant", vabcore.Variant)
def test_each_variant_segments_a_subject_during_a_pan(variant):
    frames, truths = render_discs()
    assert compute_min_j(compute_masks(frames, variant=variant), truths) > 0.85


def test_without_pymaxflow_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "maxflow", None)
    with pytest.raises(vabcore.VabError, match=r'pip install "\.\[graphcut\]"'):
        vabcore.mattes([], method="vabcut")


def test_two_subjects_are_both_found():
    frames, truths = render_discs(discs=[(40, 35, 6, 0), (160, 105, -8, 0)])
    assert compute_min_j(compute_masks(frames), truths) > 0.9


@pytest.mark.parametrize("pan", [0, 3])
def test_the_matte_is_empty_if_only_the_camera_moves(pan):
    frames, _ = render_discs(pan=pan, discs=[(100, 70, -pan, 0)])
    assert not np.any(compute_masks(frames))


def test_black_bars_and_a_logo_do_not_move_with_a_pan():
    frames, truths = render_discs(pan=6)
    for frame in frames:
        frame[:, :14] = frame[:, -14:] = 0
        frame[110:126, 140:160] = 255
    # The first and last frames have neighbours on one side only, and keep the logo's ghost.
    assert compute_min_j(compute_masks(frames)[1:-1], truths[1:-1]) > 0.95


def test_duplicate_frames_keep_their_subject():
    frames, truths = render_discs()
    order = [0, 1, 1, 2, 3, 3, 4, 5, 5]
    assert (
        compute_min_j(compute_masks([frames[n] for n in order]), [truths[n] for n in order]) > 0.9
    )


def test_the_same_frames_give_the_same_mattes():
    frames, _ = render_discs()
    first, second = (list(vabcore.mattes(frames, method="vabcut")) for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_the_stages_show_the_motion_and_the_boxes():
    frames, truths = render_discs()
    shot = (FrameAnalysis(Frame(number, frame, frame)) for number, frame in enumerate(frames))
    segmenter = create_method(vabcore.Settings("vabcut"), vabcore.Clip()).segmenter
    aligned, motion, boxed = list(segmenter.segment_shot(shot))[3].draw_stages().values()
    assert np.median(cv2.absdiff(aligned, frames[3])) < 3
    assert motion[truths[3], 0].mean() > 2 * motion[~truths[3], 0].mean()
    x, y, width, height = cv2.boundingRect((boxed != frames[3]).any(axis=2).view(np.uint8))
    assert truths[3][y : y + height, x : x + width].sum() == truths[3].sum()
    assert width < 80


def test_the_m_channel_separates_a_camouflaged_subject():
    image, truth = generate_texture(0, 100, 100), np.zeros((100, 100), bool)
    truth[30:70, 35:65] = True
    m_layer = np.random.default_rng(0).uniform(0, 8, truth.shape) + 40 * truth
    seeds, box = truth & (np.indices(truth.shape)[0] % 10 < 5), Rect(20, 20, 60, 60)
    assert (
        compute_region_j(
            run_grabcut(np.dstack([image, m_layer]), box, seeds, MixtureFitter(True)), truth
        )
        > 0.95
    )
    assert compute_region_j(run_grabcut(image, box, seeds, MixtureFitter(True)), truth) < 0.5


@pytest.mark.parametrize(("grey", "threshold"), [(0, 10), (255, 30)])
def test_the_threshold_follows_the_brightness(grey, threshold):
    image = np.full((20, 20), grey, np.uint8)
    assert not threshold_m_layer(np.full_like(image, threshold - 1), image).any()
    assert threshold_m_layer(np.full_like(image, threshold + 1), image).all()


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize(("gap", "count"), [(22, 1), (28, 2)])
def test_blobs_merge_within_a_distance_that_scales_with_the_image(gap, count, scale):
    moving = np.zeros((240 * scale, 320 * scale), bool)
    moving[100:120, 80:100] = moving[100:120, 100 + gap * scale : 120 + gap * scale] = True
    boxes = find_boxes(moving, moving * 50)
    assert len(boxes) == count
    assert boxes[0][:2] == (75, 95)


def test_the_super_box_has_seven_quarters_of_the_area():
    _, _, width, height = Rect(0, 0, 200, 100).super_box
    assert width * height == pytest.approx(1.75 * 200 * 100, rel=0.01)

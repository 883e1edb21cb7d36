"""The real models on short clips, at the fast preset."""

from itertools import islice
from pathlib import Path

import av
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
    render_scene,
)
from vabcore import Box, Drop, Keep, Mask, Scribble
from vabcore.imaging.masks import compute_area, dilate_mask
from vabcore.motion.preprocessing import FrameReader
from vabcore.pipeline import SegmentationPipeline
from vabcore.types import MASK_THRESHOLD

pytestmark = pytest.mark.usefixtures("model_directory")
SAMPLES = Path(__file__).parents[4] / "samples"
STATIONARY = Disc(lambda number: (250, 130), colour=BLUE)


def compute_mattes(frames, *hints):
    return list(vabcore.mattes(frames, method="sam2", preset="fast", hints=hints))


def read_sample(name, pixel_format, length):
    with av.open(str(SAMPLES / name)) as movie:
        return [
            frame.to_ndarray(format=pixel_format) for frame in islice(movie.decode(video=0), length)
        ]


def test_static_scenery_with_low_logits_is_excluded():
    frames, alphas = (
        read_sample("sample.mp4", "rgb24", 26),
        read_sample("sample-alpha.mkv", "gray", 26),
    )
    for matte, alpha in zip(vabcore.mattes(frames, method="sam2"), alphas, strict=True):
        assert compute_area((matte > MASK_THRESHOLD) & ~dilate_mask(alpha > MASK_THRESHOLD, 8)) < 60


def test_a_selected_object_is_whole_after_an_occlusion():
    frames, truth = render_scene([create_moving_disc(70, 90, 9)], 20)
    for frame in frames:
        frame[:, 130:166] = (90, 70, 60)
    truth[:, :, 130:166] = False
    actual = compute_mattes(frames, Mask(0, truth[0] * np.uint8(255)))
    assert compute_frame_ious(actual[-4:], truth[-4:]).min() > 0.85


def test_a_subject_that_vanishes_in_mid_frame_is_flagged():
    frames, *_ = render_scene([create_moving_disc(70, 90, 6)], 25)
    frames[14:] = render_scene([], 25)[0][14:]
    flags, notes = [], []
    clip = vabcore.Clip(notify=notes.append, flag_frame=lambda *flag: flags.append(flag))
    list(vabcore.mattes(frames, clip=clip, preset="fast"))
    lost = [number for number, flag in flags if flag is vabcore.QualityFlag.LOST_SUBJECT]
    assert 14 in lost
    assert min(lost) > 12
    assert any(note.startswith("Check frame") and "lost" in note for note in notes)


def test_the_sample_is_segmented_without_hints_and_deterministically():
    frames, alphas = (
        read_sample("sample.mp4", "rgb24", 13),
        read_sample("sample-alpha.mkv", "gray", 13),
    )
    actual = compute_mattes(frames)
    assert compute_frame_ious(actual, np.array(alphas) > MASK_THRESHOLD).min() > 0.85
    assert np.array_equal(actual, compute_mattes(frames))


def test_an_object_that_enters_late_is_found_and_propagated_backwards():
    late = create_moving_disc(-70, 135, 6, colour=YELLOW)
    frames, first, second = render_scene([create_moving_disc(90, 50, 4), late], length=25)
    actual = compute_mattes(frames)
    assert compute_frame_ious(actual, first | second).min() > 0.85
    assert compute_frame_coverages(actual[12:], second[12:]).min() > 0.9


def test_each_object_has_its_own_mask_under_one_id():
    discs = [create_moving_disc(60, 50, 5), create_moving_disc(260, 130, -5, colour=YELLOW)]
    frames, *truths = render_scene(discs, length=9)
    pipeline = SegmentationPipeline(vabcore.Settings("sam2", "fast"), vabcore.Clip())
    shots = pipeline.segment_shots(FrameReader(frames, (), vabcore.Clip()))
    results = [segmentation.objects for shot in shots for segmentation in shot]
    assert [sorted(objects) for objects in results] == [sorted(results[0])] * len(frames)
    assert len(results[0]) == 2
    for truth in truths:
        by_object = ([objects[key] for objects in results] for key in results[0])
        assert max(compute_frame_ious(masks, truth).min() for masks in by_object) > 0.8


@pytest.fixture(scope="module")
def two_discs():
    return render_scene([create_moving_disc(60, 60, 5), STATIONARY], length=7)


def draw_stroke(grey, x, y):
    pixels = np.zeros((180, 320, 2), np.uint8)
    pixels[y - 2 : y + 3, x - 12 : x + 13] = grey, 255
    return pixels


@pytest.mark.usefixtures("memoise_networks")
@pytest.mark.parametrize(
    ("hints", "has_moving", "has_stationary"),
    [
        ([Box(6, 220, 100, 60, 60)], False, True),
        ([Keep(6, 250, 130)], True, True),
        ([Keep(0, 250, 130), Drop(6, 90, 60)], False, True),
        ([Scribble(6, draw_stroke(255, 250, 130) | draw_stroke(0, 90, 60))], False, True),
    ],
    ids=["box", "keep", "drop", "scribble"],
)
def test_hints_override_motion_and_propagate_backwards(
    two_discs, hints, has_moving, has_stationary
):
    frames, moving, stationary = two_discs
    truth = (moving & has_moving) | (stationary & has_stationary)
    assert compute_frame_ious(compute_mattes(frames, *hints), truth).min() > 0.85


@pytest.mark.usefixtures("memoise_networks")
def test_each_mask_determines_the_frames_near_it(two_discs):
    frames, moving, stationary = two_discs
    first, last = stationary[0] * np.uint8(255), moving[6] * np.uint8(255)
    actual = compute_mattes(frames, Mask(0, first), Mask(6, last))
    assert np.array_equal(actual[0], first)
    assert np.array_equal(actual[6], last)
    assert compute_frame_ious(actual[1:2], stationary[1:2]) > 0.85
    assert compute_frame_ious(actual[5:6], moving[5:6]) > 0.85


def test_with_replay_a_hint_propagates_beyond_the_lookback():
    frames, _, stationary = render_scene([create_moving_disc(40, 50, 3), STATIONARY], length=43)
    assert (
        compute_frame_ious(compute_mattes(frames, Box(42, 220, 100, 60, 60)), stationary).min()
        > 0.85
    )


@pytest.mark.usefixtures("memoise_networks")
def test_a_selection_ends_at_a_cut(two_discs):
    frames, _, stationary = two_discs
    after, moving = render_scene(
        [create_moving_disc(200, 90, -5)], length=7, seed=5, background_colour=(170, 160, 190)
    )
    actual = compute_mattes(frames + after, Box(0, 220, 100, 60, 60))
    assert compute_frame_ious(actual, np.concatenate([stationary, moving])).min() > 0.85


def test_a_static_clip_is_empty_and_within_the_declared_delay():
    frames, *_ = render_scene([STATIONARY], length=120, size=(160, 90))
    settings, source = vabcore.Settings("sam2", "fast"), iter(frames)
    for yielded_count, alpha in enumerate(vabcore.mattes(source, settings), 1):
        assert not alpha.any()
        assert len(frames) - source.__length_hint__() - yielded_count <= vabcore.delay_of(settings)
    assert yielded_count == len(frames) > vabcore.delay_of(settings)


@pytest.mark.parametrize("length", [0, 1, 2])
def test_a_short_black_clip_is_empty(length):
    actual = compute_mattes([np.zeros((37, 51, 3), np.uint8)] * length)
    assert [alpha.max() for alpha in actual] == [0] * length


@pytest.mark.parametrize(("shape", "dtype"), [((1, 1, 3), "uint16"), ((3, 41, 4), "float32")])
def test_the_model_takes_any_size_and_depth(shape, dtype):
    actual = compute_mattes([np.ones(shape, dtype)] * 2, Keep(1, 0, 0))
    assert [(alpha.shape, alpha.dtype) for alpha in actual] == [(shape[:2], dtype)] * 2
    assert actual[1][0, 0] > 0

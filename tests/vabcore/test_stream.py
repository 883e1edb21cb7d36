"""The contract of the streaming functions, for every method."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vabcore
from tests.vabcore.scenes import compute_frame_ious, create_moving_disc, render_scene
from tests.vabcore.temporal import generate_temporal_cutouts, generate_temporal_mattes
from vabcore import Clip, Settings, VabError
from vabcore.types import MASK_THRESHOLD

METHODS = ["temporal", "vabcut", "ncut", "sam2"]
WHITE_LEVELS = {np.uint8: 255, np.uint16: 65535, np.float32: 1}


def convert_frames(frames, dtype):
    return [(frame * (WHITE_LEVELS[dtype] / 255)).astype(dtype) for frame in frames]


def render_small_clip(length=8, **scene_options):
    return render_scene(
        [create_moving_disc(24, 30, 1, radius=12)], length, size=(97, 61), **scene_options
    )


@pytest.mark.parametrize("method", METHODS)
class TestEveryMethod:
    @pytest.mark.usefixtures("memoise_networks")
    @pytest.mark.parametrize("length", [0, 1, 2, 7])
    @pytest.mark.parametrize("dtype", WHITE_LEVELS)
    def test_one_matte_a_frame_in_the_frames_depth(self, method, length, dtype):
        frames = convert_frames(render_small_clip()[0][:length], dtype)
        originals = [frame.copy() for frame in frames]
        mattes = list(vabcore.mattes(iter(frames), method=method))
        assert [(m.shape, m.dtype) for m in mattes] == [((61, 97), dtype)] * length
        assert all(0 <= m.min() <= m.max() <= WHITE_LEVELS[dtype] for m in mattes)
        assert np.array_equal(frames, originals)

    @pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 90), (75, 1), (9, 400), (33, 31)])
    def test_tiny_and_thin_images(self, method, shape):
        frames = np.random.default_rng(0).integers(0, 256, (1, *shape, 3), np.uint8).repeat(3, 0)
        frames[1:, : shape[0] // 3] //= 2
        assert [m.shape for m in vabcore.mattes(frames, method=method)] == [shape] * 3

    def test_a_black_clip_is_empty_and_gives_a_notice(self, method):
        messages = []
        clip = Clip(first_frame=1001, notify=messages.append)
        mattes = vabcore.mattes(np.zeros((5, 48, 64, 3), np.uint8), clip=clip, method=method)
        assert not np.any(list(mattes))
        assert len(messages) == 1 and "1001-1005" in messages[0] and "--box" in messages[0]

    def test_a_shot_is_independent_of_the_previous_shot(self, method):
        before, shot = (
            render_small_clip(seed=1, background_colour=(150, 140, 190))[0],
            render_small_clip(seed=2)[0],
        )
        together = list(vabcore.mattes(before + shot, method=method))
        alone = list(vabcore.mattes(shot, clip=Clip(first_frame=len(before)), method=method))
        assert np.any(alone) and np.array_equal(together[len(before) :], alone)

    def test_the_delay_is_as_declared(self, method):
        method_settings = Settings(method)
        delay, read = vabcore.delay_of(method_settings), []
        frames = (read.append(1) or frame for frame in render_small_clip(delay + 6)[0])
        for yielded_count, _ in zip(
            range(1, 4), vabcore.mattes(frames, method_settings), strict=False
        ):
            assert len(read) <= yielded_count + delay


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    size=st.tuples(st.integers(1, 140), st.integers(1, 140)),
    length=st.integers(0, 12),
    dtype=st.sampled_from(list(WHITE_LEVELS)),
    channels=st.sampled_from([3, 4]),
    preset=st.sampled_from(list(vabcore.Preset)),
    render=st.sampled_from([vabcore.mattes, vabcore.cutouts, vabcore.stages]),
)
def test_any_length_size_and_depth(size, length, dtype, channels, preset, render):
    frames = render_scene(
        [create_moving_disc(size[0] / 3, size[1] / 2, 2, radius=min(size) // 4)], length, size
    )[0]
    frames = convert_frames([np.dstack([frame, frame])[..., :channels] for frame in frames], dtype)
    results = render(iter(frames), method="temporal", preset=preset, clean_colour=True, feather=1)
    assert [result.shape[:2] for result in results] == [size[::-1]] * length


def test_every_run_and_depth_gives_the_same_matte():
    frames, _ = render_scene([create_moving_disc(60, 90, 4)], 12, pan=1)
    first = np.array(list(generate_temporal_mattes(frames)))
    assert np.array_equal(first, list(generate_temporal_mattes(iter(frames))))
    for dtype in (np.uint16, np.float32):
        deep = np.array(list(generate_temporal_mattes(convert_frames(frames, dtype)))) * (
            255 / WHITE_LEVELS[dtype]
        )
        assert np.abs(deep - first).max() <= 0.51


def test_linear_floats_with_highlights_and_nans():
    frames, truth = render_scene([create_moving_disc(60, 90, 4)], 8)
    linear = [(frame / np.float32(255)) ** 2.2 for frame in frames]
    for frame in linear:
        frame[0, :3] = [[np.nan], [np.inf], [40.0]]
    cutouts = np.array(list(generate_temporal_cutouts(linear, clip=Clip(linear=True))))
    assert compute_frame_ious(cutouts[..., 3] * 255, truth).min() > 0.9
    assert np.array_equal(cutouts[..., :3], linear, equal_nan=True)


def test_a_source_alpha_multiplies_the_matte():
    frames, _ = render_small_clip()
    faded = [np.dstack([frame, np.full(frame.shape[:2], 51, np.uint8)]) for frame in frames]
    expected = np.array(list(generate_temporal_mattes(frames))) / 5
    assert (
        expected.max() == 51
        and np.abs(list(generate_temporal_mattes(faded)) - expected).max() <= 0.5
    )


@pytest.mark.parametrize(
    ("visible_columns", "invert", "notice_count"),
    [
        (slice(0), False, 1),
        (slice(0), True, 1),
        (slice(70, None), False, 1),
        (slice(70, None), True, 0),
        (slice(30), False, 0),
    ],
)
def test_a_source_alpha_that_hides_the_subject_is_named(visible_columns, invert, notice_count):
    alpha, messages = np.zeros((61, 97), np.uint8), []
    alpha[:, visible_columns] = 255
    frames = [np.dstack([frame, alpha]) for frame in render_small_clip()[0]]
    mattes = list(
        generate_temporal_mattes(frames, clip=Clip(notify=messages.append), invert=invert)
    )
    assert len(messages) == notice_count == (not np.any(mattes))
    assert all("own alpha is 0 over the subject in frames 0-7" in each for each in messages)


def test_an_empty_shot_is_logged_by_default(caplog):
    list(generate_temporal_mattes(np.zeros((2, 8, 8, 4), np.uint8)))
    assert "own alpha is 0" in caplog.text


@pytest.mark.parametrize("buffer_count", [1, 3])
@pytest.mark.parametrize("hints", [(), (vabcore.Box(6, 15, 15, 30, 30),)], ids=["plain", "hinted"])
def test_an_iterator_may_reuse_its_buffers(hints, buffer_count):
    frames, _ = render_small_clip()

    def read_into_buffers():
        buffers = np.empty((buffer_count, *frames[0].shape), np.uint8)
        for number, frame in enumerate(frames):
            buffers[number % buffer_count] = frame
            yield buffers[number % buffer_count]

    actual = generate_temporal_cutouts(
        read_into_buffers(), clip=Clip(replay=read_into_buffers), hints=hints
    )
    assert np.array_equal(list(actual), list(generate_temporal_cutouts(frames, hints=hints)))


@pytest.mark.parametrize(("replay_length", "message"), [(29, "fewer"), (32, "more")])
def test_a_replay_of_another_length_is_an_error(replay_length, message):
    frames, mattes = render_small_clip(32)[0], []
    clip = Clip(replay=lambda: frames[:replay_length])
    with pytest.raises(VabError, match=f"replay gave {message} frames"):
        mattes.extend(
            generate_temporal_mattes(frames[:30], clip=clip, hints=[vabcore.Keep(26, 24, 30)])
        )
    assert len(mattes) == min(replay_length, 30)


def test_frames_before_a_failure_all_get_their_mattes():
    def read_until_error():
        yield from render_small_clip(5)[0]
        raise OSError("the disk went away")

    mattes = []
    with pytest.raises(OSError, match="went away"):
        mattes.extend(generate_temporal_mattes(read_until_error()))
    assert len(mattes) == 5


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([np.zeros((4, 4), np.uint8)], "H x W x 3"),
        ([np.zeros((4, 4, 3))], "float64"),
        ([np.zeros((4, 4, 3), np.uint8), np.zeros((5, 4, 3), np.uint8)], "Frame 1"),
        ([np.zeros((1, 9000, 3), np.uint8)], "8K"),
    ],
)
def test_invalid_frames_are_named_in_the_error(frames, message):
    with pytest.raises(VabError, match=message):
        list(generate_temporal_mattes(frames))


@pytest.mark.parametrize(
    "overrides",
    [{"method": "magic"}, {"variant": "km-3f"}, {"feather": -1}, {"grow": float("nan")}],
)
def test_invalid_settings_are_rejected_before_any_frame(overrides):
    with pytest.raises(VabError, match=next(iter(overrides))):
        vabcore.mattes([], **overrides)


def test_a_range_with_its_handles_matches_the_whole_clip():
    frames, _ = render_scene([create_moving_disc(20, 30, 0.8, radius=12)], 130, size=(160, 64))
    whole, output_range = np.array(list(generate_temporal_mattes(frames))), range(90, 94)
    read = vabcore.frames_to_read(Settings("temporal"), output_range)
    assert 0 < read.start < read.stop < 130
    clip = Clip(first_frame=read.start, wanted=output_range)
    chunk = generate_temporal_mattes(frames[read.start : read.stop], clip=clip)
    assert compute_frame_ious(chunk, whole[output_range] > MASK_THRESHOLD).min() > 0.98

import threading

import numpy as np
import pytest

import vabcore
from tests.vabcore.scenes import BLUE, YELLOW, compute_frame_ious, create_moving_disc, render_scene
from vabcore import Box, Clip, Drop, Keep, Mask, Session, VabError


class DecodedFrames:
    """A sequence that decodes into one buffer, and can fail or cancel at a frame."""

    def __init__(self, frames, on_read=lambda index: None):
        self.frames, self.on_read = frames, on_read
        self.buffer = frames[0].copy()

    def __len__(self):
        return len(self.frames)

    def __getitem__(self, index):
        self.on_read(index)
        self.buffer[:] = self.frames[index]
        return self.buffer


@pytest.fixture(scope="module")
def two_shots():
    discs = [
        create_moving_disc(25, 22, 3, radius=14),
        create_moving_disc(140, 68, -2, radius=14, colour=YELLOW),
        create_moving_disc(140, 20, 0, radius=12, colour=BLUE),
    ]
    frames, *truths = render_scene(discs, 28, (160, 90))
    other, _ = render_scene(discs[:1], 8, (160, 90), seed=5, background_colour=(150, 140, 190))
    return frames + other, *truths


def render_all(session):
    return [session.render_matte(number) for number in session.frame_range]


def create_random_hint(rng, truths):
    frame = int(rng.integers(28))
    truth = truths[rng.integers(3)][frame]
    y, x = map(int, np.argwhere(truth).mean(axis=0))
    name = rng.choice([None, None, "a", "object-1"])
    return [
        Keep(frame, x, y, object=name),
        Keep(frame, x, y),
        Drop(frame, x, y),
        Drop(frame, int(rng.integers(160)), int(rng.integers(90))),
        Box(frame, x - 16, y - 16, 32, 32, object=name),
        Mask(frame, truth * np.uint8(255), object=name),
    ][rng.integers(6)]


@pytest.mark.parametrize("seed", range(4))
def test_any_history_of_edits_gives_the_mattes_of_a_stream(two_shots, seed):
    (frames, *truths), rng = two_shots, np.random.default_rng(seed)
    budget = [0, 1 << 20, 1 << 30][seed % 3]
    with Session(DecodedFrames(frames), method="temporal", memory_budget=budget) as session:
        for step in range(6):
            if step == 4:
                session.remove_prompt(int(rng.choice(list(session.prompts))))
            else:
                session.add_prompt(create_random_hint(rng, truths))
            list(session.propagate(rng.integers(len(frames), size=3).tolist()))
        expected = list(vabcore.mattes(frames, session.settings))
        for number in rng.permutation(len(frames)).tolist():
            assert np.array_equal(session.render_matte(number), expected[number])


@pytest.mark.usefixtures("model_directory")
def test_the_default_method_gives_the_mattes_of_a_stream():
    discs = [create_moving_disc(60, 50, 5), create_moving_disc(260, 130, -5, colour=YELLOW)]
    frames, red, _ = render_scene(discs, 10)
    with Session(frames, preset="fast") as session:
        assert np.array_equal(render_all(session), list(vabcore.mattes(frames, preset="fast")))
        edit = session.add_prompt(Drop(5, 235, 130))
        assert len(edit.segmentation.objects) == 1
        assert compute_frame_ious(render_all(session), red).min() > 0.85
        assert np.array_equal(render_all(session), list(vabcore.mattes(frames, session.settings)))


def test_an_edit_changes_only_its_stale_frames_and_can_be_undone(two_shots):
    frames, red, yellow, blue = two_shots
    with Session(frames, clip=Clip(first_frame=100), method="temporal") as session:
        before = render_all(session)
        edit = session.add_prompt(Keep(110, 140, 20, object="blue"))
        assert edit.stale_frames == range(100, 128) and edit.segmentation.number == 110
        after = render_all(session)
        assert compute_frame_ious(after[:28], red | yellow | blue).min() > 0.8
        assert np.array_equal(after[28:], before[28:])
        assert compute_frame_ious([session.render_matte(127, "blue")], blue[27:]) > 0.85
        assert not session.render_matte(130, "blue").any()
        session.remove_prompt(edit.prompt_id)
        assert not session.prompts and np.array_equal(render_all(session), before)


def test_cancelled_propagation_can_be_resumed(two_shots):
    frames, cancel, hints = two_shots[0], threading.Event(), [Box(27, 125, 5, 30, 30)]
    source = DecodedFrames(frames, lambda index: index == 3 and cancel.set())
    with Session(source, method="temporal", hints=hints) as session:
        assert list(session.propagate(cancel=cancel)) == []
        source.on_read = lambda index: None
        assert [each.number for each in session.propagate()] == list(range(len(frames)))
        assert np.array_equal(render_all(session), list(vabcore.mattes(frames, session.settings)))


def test_a_failed_read_loses_no_frame_or_prompt(two_shots):
    def fail_late(index):
        if index == 30:
            raise OSError("unplugged")

    frames, hints = two_shots[0], (Keep(3, 140, 20),)
    source = DecodedFrames(frames, fail_late)
    with Session(source, method="temporal", hints=hints) as session:
        with pytest.raises(OSError, match="unplugged"):
            session.add_prompt(Drop(33, 40, 22))
        source.on_read = lambda index: None
        assert session.settings.hints == hints
        assert np.array_equal(render_all(session), list(vabcore.mattes(frames, session.settings)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda session: session.add_prompt(Keep(36, 1, 1)), "outside the clip"),
        (lambda session: session.add_prompt(Keep(0, 160, 1)), "does not lie inside"),
        (lambda session: session.add_prompt((0, 1, 1)), "A prompt is a Box"),
        (lambda session: session.remove_prompt(7), "no prompt 7"),
        (lambda session: session.render_matte(-1), "frames are 0-35"),
        (lambda session: session.close() or session.render_matte(0), "closed"),
        (lambda session: Session(iter([])), "needs a sequence"),
        (lambda session: Session([np.zeros((4, 4), np.uint8)]), "H x W x 3"),
    ],
)
def test_invalid_use_is_named_in_the_error(two_shots, call, message):
    with Session(two_shots[0], method="temporal") as session:
        with pytest.raises(VabError, match=message):
            call(session)
        assert not session.prompts

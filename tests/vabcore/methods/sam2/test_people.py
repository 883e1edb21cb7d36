"""The real models on a real portrait: the US Navy's photograph of Grace Hopper, from Matplotlib."""

import cv2
import numpy as np
import pytest
from matplotlib.cbook import get_sample_data

import vabcore
from vabcore import Clip, Drop
from vabcore.models.detector import Detector
from vabcore.models.sam2_predictor import Sam2Predictor

pytestmark = pytest.mark.usefixtures("model_directory", "detector_directory")
# As x and y.
PERSON_POINTS = {"cap": (135, 35), "face": (130, 110), "left": (50, 260), "right": (220, 260)}
BACKGROUND_POINTS = {"flag": (25, 60), "backdrop": (235, 60)}


@pytest.fixture(scope="module")
def portrait():
    path = get_sample_data("grace_hopper.jpg", asfileobj=False)
    return cv2.resize(
        cv2.imread(path, cv2.IMREAD_COLOR_RGB), (256, 300), interpolation=cv2.INTER_AREA
    )


def create_talking_head(portrait, length):
    """Only the head moves, by a few pixels."""
    rows, columns = np.indices(portrait.shape[:2], np.float32)
    weight = np.exp(-(((columns - 130) / 55) ** 2) - ((rows - 105) / 60) ** 2)
    shifts = 3 * np.sin(np.arange(length, dtype=np.float32) / 3)
    return [
        cv2.remap(portrait, columns + shift * weight, rows, cv2.INTER_LINEAR) for shift in shifts
    ]


def assert_whole_person(alpha):
    assert all(alpha[y, x] > 250 for x, y in PERSON_POINTS.values())
    assert all(alpha[y, x] == 0 for x, y in BACKGROUND_POINTS.values())


def test_a_still_photograph_gives_the_whole_person(portrait):
    notes = []
    (alpha,) = vabcore.mattes([portrait], clip=Clip(notify=notes.append))
    assert_whole_person(alpha)
    assert not notes


def test_a_talking_head_is_whole_and_seldom_needs_the_networks(portrait, monkeypatch):
    calls = []
    for owner, name in ((Sam2Predictor, "encode_images"), (Detector, "detect_objects")):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, run=original: calls.append(1) or run(*args))
    frames = create_talking_head(portrait, 193)
    settings, source = vabcore.Settings(), iter(frames)
    for count, alpha in enumerate(vabcore.mattes(source, settings), 1):
        assert_whole_person(alpha)
        assert len(frames) - source.__length_hint__() - count <= vabcore.delay_of(settings)
    assert count == len(frames)
    assert len(calls) <= 14


@pytest.mark.usefixtures("memoise_networks")
@pytest.mark.parametrize(
    ("subject", "is_found"), [("Person", True), ("moving", False), ("dog", False)]
)
def test_the_subject_setting(portrait, subject, is_found):
    notes = []
    (alpha,) = vabcore.mattes(
        [portrait], clip=Clip(notify=notes.append), preset="fast", subject=subject
    )
    assert alpha.any() == is_found
    assert [note.startswith("No subject was found in frame 0") for note in notes] == [True] * (
        not is_found
    )


def test_an_unknown_class_is_rejected_before_any_frame_is_read():
    with pytest.raises(vabcore.VabError, match=r"no --subject 'unicorn'.* person"):
        vabcore.mattes(iter(()), subject=["person", "unicorn"])


@pytest.mark.usefixtures("memoise_networks")
def test_a_dropped_person_stays_out_on_every_frame_of_a_file(portrait):
    scene = np.hstack([portrait, np.full_like(portrait[:, :60], 170), portrait[:, ::-1]])
    hints = [Drop(59, 50, 260)]
    for alpha in vabcore.mattes([scene] * 60, hints=hints):
        assert alpha[260, 50] == alpha[110, 130] == 0
        assert_whole_person(alpha[:, ::-1])

"""Subject selection from given detections and motion, without the networks."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vabcore.imaging.boxes import pad_boxes, rasterize_boxes
from vabcore.methods.sam2.candidates import find_candidates
from vabcore.methods.sam2.detections import Detection, select_detections
from vabcore.methods.sam2.subjects import select_subjects
from vabcore.motion.analysis import FlowEstimate, FrameAnalysis
from vabcore.motion.preprocessing import Frame
from vabcore.propagation.segmentation import MOTION_OBJECT, Segmentation

SIZE, LENGTH, DETECTED_FRAMES = (96, 54), 49, (0, 24, 48)


@dataclass
class Actor:
    class_name: str | None
    box: tuple
    speed: float = 0.0  # of the frame's width, in each frame
    detected_frames: tuple = DETECTED_FRAMES
    confidence: float = 0.98
    has_flow: bool = True

    def get_box(self, number):
        return np.add(self.box, (self.speed * number, 0) * 2)


def select_class_names(actors, selectors=("auto",), pan=0.0, is_shot_start=True):
    """Each subject's classes. An actor moves unless its speed is the background's, `pan`."""
    window = []
    for number in range(LENGTH):
        flow, motion = np.zeros((*SIZE[::-1], 2), np.float32), np.zeros(SIZE[::-1], np.uint8)
        flow[..., 0] = pan * SIZE[0]
        camera = flow.copy()
        for actor in (each for each in actors if each.speed != pan):
            inside = rasterize_boxes(pad_boxes(actor.get_box(number), -0.1), SIZE)
            flow[inside, 0], motion[inside] = actor.speed * SIZE[0] * actor.has_flow, 255
        forward, backward = (
            FlowEstimate(sign * flow, sign * camera, motion, 1, 1) for sign in (1, -1)
        )
        analysis = FrameAnalysis(Frame(number, motion, motion), 0, forward, backward)
        window.append(Segmentation(analysis, {MOTION_OBJECT: motion}))
    detections = {
        number: [
            Detection(number, actor.get_box(number).clip(0, 1), actor.confidence, actor.class_name)
            for actor in actors
            if actor.class_name and number in actor.detected_frames
        ]
        for number in DETECTED_FRAMES
    }
    candidates = find_candidates(window, detections, range(0, LENGTH, 12))
    subjects = select_subjects(candidates, selectors, is_shot_start)
    return [[part.class_name for part in subject.parts] for subject in subjects]


SPEAKER = Actor("person", (0.35, 0.1, 0.65, 1))
WALKER = Actor("person", (0.2, 0.3, 0.35, 0.9), 0.004)
CROWD = [Actor("person", (x, 0.1, x + 0.1, 0.55)) for x in np.arange(0.1, 0.9, 0.11)]
PARKED_CAR = Actor("car", (0.6, 0.5, 0.95, 0.8))
PASSING_CAR = Actor("car", (0, 0.5, 0.4, 0.8), 0.012)


@pytest.mark.parametrize(
    ("actors", "expected"),
    [
        pytest.param([], [], id="nothing"),
        pytest.param([SPEAKER], [["person"]], id="still person"),
        pytest.param([PARKED_CAR], [], id="parked car"),
        pytest.param(
            [WALKER, Actor("stop sign", (0.5, 0.3, 0.7, 0.7), 0.005)],
            [["person"], ["stop sign"]],
            id="wrong class",
        ),
        pytest.param([PASSING_CAR], [["car"]], id="moving car"),
        pytest.param(
            [SPEAKER, Actor("bicycle", (0.23, 0.5, 0.33, 0.65), 0.009)], [["person"]], id="cyclist"
        ),
        pytest.param(
            [SPEAKER, Actor(None, (0.15, 0.5, 0.33, 0.7), 0.01)],
            [["person"]],
            id="undetected traffic",
        ),
        pytest.param([SPEAKER, PASSING_CAR], [["person"]], id="traffic"),
        pytest.param([SPEAKER, Actor("couch", (0.1, 0.4, 0.9, 1))], [["person"]], id="furniture"),
        pytest.param([WALKER, *CROWD], [["person"]], id="crowd"),
        pytest.param(
            [WALKER, Actor("dog", (0.6, 0.6, 0.85, 0.9))], [["person"], ["dog"]], id="still dog"
        ),
        pytest.param(
            [SPEAKER, Actor("person", (0.75, 0.4, 0.8, 0.6), 0.002)], [["person"]], id="passer-by"
        ),
        pytest.param(
            [SPEAKER, Actor("cup", (0.4, 0.6, 0.47, 0.72))], [["person", "cup"]], id="held object"
        ),
        pytest.param([Actor(None, (0.2, 0.4, 0.4, 0.7), 0.006)], [[None]], id="no class"),
        pytest.param(
            [WALKER, Actor(None, (0.35, 0.5, 0.55, 0.9), 0.004)], [["person", None]], id="cart"
        ),
        pytest.param(
            [WALKER, Actor("bicycle", (0.15, 0.65, 0.4, 0.95), 0.004)],
            [["person", "bicycle"]],
            id="rider",
        ),
        pytest.param(
            [Actor("person", SPEAKER.box, detected_frames=(0, 48))], [["person"]], id="one miss"
        ),
        pytest.param(
            [SPEAKER, Actor("dog", (0.7, 0.3, 1, 1), detected_frames=(24,))],
            [["person"]],
            id="false detection",
        ),
    ],
)
def test_automatic_selection(actors, expected):
    assert select_class_names(actors) == expected


@pytest.mark.parametrize("speed", [0.008, 0.015])
@pytest.mark.parametrize(
    ("static", "expected"),
    [
        (Actor("boat", (0.25, 0.38, 0.75, 0.67)), [[None]]),
        (Actor("car", (0.3, 0.4, 0.48, 0.6)), [[None]]),
        (Actor("bear", (0.15, 0.35, 0.6, 0.8)), [["bear"], [None]]),
    ],
    ids=["boat", "car", "bear"],
)
def test_a_static_object_does_not_get_the_motion_of_one_that_passes(static, expected, speed):
    assert select_class_names([static, Actor(None, (0.02, 0.3, 0.26, 0.7), speed)]) == expected


def test_a_rejected_detection_does_not_hide_a_moving_object():
    actor = Actor("truck", (0.2, 0.3, 0.4, 0.7), 0.006, detected_frames=(0, 48), confidence=0.52)
    assert select_class_names([actor]) == [[None]]


def test_a_small_object_that_the_flow_misses_is_found():
    actor = Actor(None, (0.02, 0.45, 0.06, 0.53), 0.019, has_flow=False)
    assert select_class_names([actor]) == [[None]]


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        (["moving"], [["dog"]]),
        (["car"], [["car"]]),
        (["person"], [["person"]]),
        (["car", "moving"], [["dog"], ["car"]]),
        (["horse"], []),
    ],
)
def test_selectors(selectors, expected):
    actors = [SPEAKER, PARKED_CAR, Actor("dog", (0, 0.6, 0.2, 0.9), 0.001)]
    assert select_class_names(actors, selectors) == expected


def test_a_bystander_that_a_pan_sweeps_past_is_not_a_subject():
    actors = [Actor("dog", (0.4, 0.6, 0.6, 0.9)), Actor("person", (0.7, 0, 0.95, 0.55), -0.012)]
    assert select_class_names(actors, pan=-0.012) == [["dog"]]


def test_a_figure_that_was_passed_over_does_not_appear_later():
    actors = [SPEAKER, Actor("dog", (0.65, 0.55, 0.85, 0.95))]
    assert select_class_names(actors) == [["person"], ["dog"]]
    assert select_class_names(actors, is_shot_start=False) == [["person"]]


def test_duplicates_and_boxes_around_two_objects_are_suppressed():
    boxes = np.array(
        [[0.1, 0.1, 0.4, 0.9], [0.11, 0.1, 0.4, 0.9], [0.1, 0.1, 0.9, 0.9], [0.6, 0.1, 0.9, 0.9]]
    )
    probabilities = np.array([[0.99], [0.98], [0.7], [0.97]])
    selected = select_detections(0, boxes, probabilities, ["person"])
    assert [each.confidence for each in selected] == [0.99, 0.97]


@st.composite
def generate_actors(draw):
    left, top = (draw(st.floats(0, 0.9)) for _ in range(2))
    box = (left, top, draw(st.floats(left, 1)), draw(st.floats(top, 1)))
    class_name = draw(st.sampled_from(["person", "horse", "car", "cup", "bicycle", "chair", None]))
    return Actor(class_name, box, draw(st.sampled_from([0, 0.004, -0.03])))


@pytest.mark.filterwarnings("error")
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(generate_actors(), max_size=5))
def test_any_boxes_give_at_most_the_selected_class(actors):
    assert all(parts[0] == "car" for parts in select_class_names(actors, ["car"]))

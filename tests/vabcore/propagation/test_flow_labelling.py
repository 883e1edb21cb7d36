"""The names that `label_objects` gives to the objects in a motion mask."""

import numpy as np
import pytest

from tests.vabcore.scenes import (
    BLUE,
    RED,
    YELLOW,
    Disc,
    compute_frame_ious,
    create_moving_disc,
    render_scene,
)
from vabcore.motion.analysis import FlowConfig, analyse_shot
from vabcore.motion.preprocessing import Frame
from vabcore.propagation.labelling import label_objects
from vabcore.propagation.segmentation import Segmentation


def label_masks(frames, masks):
    """Each name's mask on every frame. The masks must sum to the input."""
    masks = np.uint8(masks * 255.0)
    frames = (Frame(number, image, image) for number, image in enumerate(frames))
    analyses = analyse_shot(frames, FlowConfig(128 * 72, 1, 12))
    inputs = (Segmentation(each, {"motion": masks[each.number]}) for each in analyses)
    results = [each.objects for each in label_objects(inputs)]
    names = dict.fromkeys(name for each in results for name in each)
    objects = {name: np.array([each.get(name, masks[0] * 0) for each in results]) for name in names}
    assert np.array_equal(sum((each.astype(int) for each in objects.values()), masks * 0), masks)
    return objects


@pytest.mark.parametrize("colour", [BLUE, RED])
def test_names_last_through_a_crossing(colour):
    discs = [
        create_moving_disc(90, 80, 6, radius=28),
        create_moving_disc(230, 100, -6, colour=colour),
    ]
    frames, back, front = render_scene(discs, 24)
    objects = label_masks(frames, back | front)
    assert list(objects) == ["object-1", "object-2"]
    for mask, visible in zip(objects.values(), (back & ~front, front), strict=True):
        ious = compute_frame_ious(mask, visible)
        assert ious.mean() > 0.85 and ious[-3:].min() == 1


def test_a_name_lasts_through_a_full_occlusion():
    discs = [
        create_moving_disc(60, 90, 8, radius=16),
        create_moving_disc(180, 90, -2, radius=45, colour=BLUE),
    ]
    frames, small, large = render_scene(discs, 24)
    objects = label_masks(frames, small | large)
    assert len(objects) == 2
    assert compute_frame_ious(objects["object-1"], large).min() > 0.9
    assert compute_frame_ious(objects["object-2"][-3:], small[-3:]).min() == 1


@pytest.mark.parametrize(("colour", "name"), [(RED, "object-2"), (YELLOW, "object-3")])
def test_an_object_that_enters_has_an_old_name_only_if_it_returns(colour, name):
    discs = [
        create_moving_disc(40, 90, 2, radius=30, colour=BLUE),
        create_moving_disc(260, 40, 14),
        Disc(lambda n: (500 - 14 * n, 130), colour=colour),
    ]
    frames, blue, leaving, entering = render_scene(discs, 20)
    objects = label_masks(frames, blue | leaving | entering)
    assert list(objects)[-1] == name
    assert compute_frame_ious(objects[name][13:], entering[13:]).min() == 1


def test_fragments_and_limbs_get_no_names_of_their_own():
    discs = [
        create_moving_disc(100, 90, 3, radius=40),
        create_moving_disc(165, 70, 3, radius=9, colour=YELLOW),
    ]
    frames, body, hand = render_scene(discs, 12)
    masks = body | hand
    masks[4:8, :, 115:121] = False
    masks[::3, 5:8, 300:303] = True
    assert list(label_masks(frames, masks)) == ["object-1"]


def test_empty_and_faint_masks_are_preserved():
    frames, disc = render_scene([create_moving_disc(100, 90, 3)], 5)
    assert list(label_masks(frames, disc * np.reshape([0, 0.3, 1, 0, 1], (5, 1, 1)))) == [
        "object-1"
    ]

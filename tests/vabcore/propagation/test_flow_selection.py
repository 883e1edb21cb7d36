"""What the flow propagator selects for a box or a point."""

import numpy as np
import pytest

from tests.vabcore.scenes import BLUE, RED, YELLOW, create_box, create_moving_disc, render_scene
from vabcore import Drop, Keep
from vabcore.imaging.masks import binarize_mask, compute_coverage, compute_iou, convert_to_soft_mask
from vabcore.imaging.resizing import get_size
from vabcore.motion.analysis import FrameAnalysis
from vabcore.motion.preprocessing import Frame
from vabcore.propagation.flow_propagator import FlowPropagator
from vabcore.propagation.propagator import TrackingFrame
from vabcore.propagation.segmentation import Segmentation
from vabcore.propagation.selection import rasterize_disc


def render_still(*discs, size=(320, 180)):
    """Each disc is x, y, radius and colour."""
    discs = [create_moving_disc(x, y, 0, radius=r, colour=colour) for x, y, r, colour in discs]
    return [each[0] for each in render_scene(discs, 1, size)]


def create_frame(image, moving=None):
    objects = {} if moving is None else {"motion": convert_to_soft_mask(moving)}
    motion = Segmentation(FrameAnalysis(Frame(0, image, image)), objects)
    return TrackingFrame(motion, image, get_size(image))


def select_point(image, point, matte, fixed=(), moving=None):
    return binarize_mask(
        FlowPropagator().select_point(create_frame(image, moving), point, matte, fixed)
    )


def test_a_box_selects_the_whole_of_an_object_of_which_a_part_moves():
    image, body, head = render_still((160, 130, 45, BLUE), (160, 60, 35, RED))
    moving = head | body & (np.arange(320) < 130)
    mask = FlowPropagator().select_box(create_frame(image, moving), create_box([body | head], 0))
    assert compute_iou(binarize_mask(mask), body | head) > 0.95


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize(("x", "radius"), [(212, 8), (220, 20)])
def test_a_drop_on_attached_background_removes_only_that(x, radius, scale):
    image, disc = render_still(
        (160 * scale, 90 * scale, 50 * scale, RED), size=(320 * scale, 180 * scale)
    )
    point = Drop(0, (x + 3) * scale, 90 * scale)
    leak = rasterize_disc(Drop(0, x * scale, 90 * scale), radius * scale, image.shape) & ~disc
    removed = select_point(image, point, disc | leak)
    assert compute_coverage(leak, removed) > 0.85 and compute_coverage(disc, removed) < 0.01


@pytest.mark.parametrize(
    ("x", "radius", "colour", "click_x"),
    [
        (195, 40, YELLOW, 195),
        (195, 40, YELLOW, 228),
        (170, 40, BLUE, 180),
        (168, 14, BLUE, 170),
        (198, 40, RED, 200),
    ],
)
def test_a_drop_on_one_of_two_touching_objects_removes_that_object(x, radius, colour, click_x):
    image, first, second = render_still((120, 90, 40, RED), (x, 90, radius, colour))
    removed = select_point(image, Drop(0, click_x, 90), first | second)
    assert compute_iou(removed, second) > 0.85


@pytest.mark.parametrize("is_moving", [False, True])
def test_a_keep_next_to_the_matte_adds_only_the_missing_part(is_moving):
    image, disc, _ = render_still((140, 90, 45, RED), (230, 90, 30, YELLOW))
    missing = disc & (np.arange(320) > 160)
    added = select_point(image, Keep(0, 172, 90), disc & ~missing, moving=disc & is_moving)
    assert compute_iou(added, missing) > 0.85


def test_a_selection_contains_no_fixed_point():
    image, disc = render_still((160, 90, 45, RED))
    for matte in (disc, np.zeros_like(disc)):
        selected = select_point(image, Drop(0, 140, 90), matte, [Keep(0, 185, 90)])
        assert selected[90, 135:145].all() and not selected[90, 184:187].any()

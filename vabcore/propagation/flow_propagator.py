"""The `Propagator` of the methods that use no model."""

from collections.abc import Mapping, Sequence

import cv2

from vabcore.imaging.masks import binarize_mask, convert_to_soft_mask, dilate_mask
from vabcore.imaging.resizing import downscale_image, fit_size_to_area
from vabcore.prompts import Box, Point
from vabcore.propagation.box_selection import select_by_box
from vabcore.propagation.joint_tracker import JointTracker
from vabcore.propagation.pixel_classifier import load_classifier
from vabcore.propagation.point_selection import select_outside_mask, select_within_mask
from vabcore.propagation.propagator import Tracker, TrackingFrame
from vabcore.propagation.segmentation import ModelCrop, ObjectId
from vabcore.types import BinaryMask, Size, SoftMask

POINT_AREA = 320 * 180  # the most pixels on which a point's region is found
RIM_WIDTH = 2  # of the motion mask around a matte, which is no separate object


class FlowPropagator:
    image_area = mask_area = 640 * 360
    stride = 1

    def reduce_effort(self) -> FlowPropagator:
        return self

    def encode_crops(self, frame: TrackingFrame, matte: BinaryMask) -> tuple[ModelCrop, ...]:
        return ()

    def select_box(self, frame: TrackingFrame, box: Box) -> SoftMask:
        return select_by_box(frame.proxy, frame.motion_mask, box)

    def select_point(
        self, frame: TrackingFrame, point: Point, matte: BinaryMask, fixed: Sequence[Point]
    ) -> SoftMask:
        size, is_inside = fit_size_to_area(frame.size, POINT_AREA), matte[point.y, point.x]
        image, small_matte = downscale_image(frame.proxy, size), _resize_mask(matte, size)
        seed, *others = (each.scale(frame.size, size) for each in (point, *fixed))
        small_matte[seed.y, seed.x] = is_inside
        moving = binarize_mask(cv2.resize(frame.motion.mask, size))
        moving &= ~dilate_mask(small_matte, RIM_WIDTH)
        if is_inside:
            region = select_within_mask(image, small_matte, seed, others)
        elif moving[seed.y, seed.x]:
            region = select_within_mask(image, moving, seed, others)
            # Restore the rim between the region and the matte.
            region |= dilate_mask(region, RIM_WIDTH) & dilate_mask(small_matte, RIM_WIDTH)
        else:
            region = select_outside_mask(image, small_matte, seed, others)
        # The region extends across the matte's edge, so that no sliver remains at `frame.size`.
        region |= dilate_mask(region, 2) & (small_matte != is_inside)
        region = _resize_mask(region, frame.size) & (matte == is_inside)
        region[point.y, point.x] = True
        for other in fixed:
            region[other.y, other.x] = False
        return convert_to_soft_mask(region)

    def select_strokes(
        self, frame: TrackingFrame, strokes: BinaryMask, opposite_strokes: BinaryMask
    ) -> SoftMask:
        return convert_to_soft_mask(strokes)

    def start_tracker(self, anchor: TrackingFrame, masks: Mapping[ObjectId, SoftMask]) -> Tracker:
        return JointTracker(anchor, masks, load_classifier())


def _resize_mask(mask: BinaryMask, size: Size) -> BinaryMask:
    return binarize_mask(cv2.resize(convert_to_soft_mask(mask), size))

"""Splits a shot into segments between the detector's frames, and measures how much each changes."""

from collections.abc import Iterable, Iterator, Sequence

import cv2

from vabcore.imaging.filters import compute_colour_distance
from vabcore.imaging.masks import binarize_mask
from vabcore.imaging.resizing import downscale_image, get_size
from vabcore.motion.flow import resize_flow, warp_backward
from vabcore.propagation.keyframes import Keyframe, compose_path
from vabcore.propagation.segmentation import Segmentation
from vabcore.types import SoftMask

DETECTION_STRIDE = 24  # frames
CHANGE_SAMPLE_STRIDE = 6  # frames
INTERIOR_MARGIN = 4  # pixels of the motion's proxy
MIN_CHANGE_DISTANCE = 30  # in colour, for a pixel to have changed
# A segment is still if less changes than this fraction of the smallest object's area.
MAX_STILL_CHANGE = 0.06


def split_segments(frames: Iterable[Segmentation]) -> Iterator[list[Segmentation]]:
    """The first frame alone, then runs that end on a multiple of `DETECTION_STRIDE`.

    Multiples of the frame number make separately rendered ranges agree.
    """
    segment: list[Segmentation] = []
    for index, frame in enumerate(frames):
        segment.append(frame)
        if not index or frame.analysis.number % DETECTION_STRIDE == 0:
            yield segment
            segment = []
    if segment:
        yield segment


def is_still(frames: Sequence[Segmentation], keyframe: Keyframe) -> bool:
    """Whether the flow explains `frames`, for the objects of `keyframe` on the first of them."""
    areas = [binarize_mask(mask).mean() for mask in keyframe.masks.values()]
    change = _measure_change(frames, keyframe.merge_masks())
    return bool(change <= MAX_STILL_CHANGE * min(filter(None, areas), default=0))


def _measure_change(frames: Sequence[Segmentation], mask: SoftMask) -> float:
    """The largest fraction of a frame that the flow cannot reconstruct from the first frame.

    What changes well inside the first frame's `mask`, such as a mouth, does not count.
    """
    first, changes = frames[0].analysis.frame.proxy, [0.0]
    interior = cv2.erode(downscale_image(mask, get_size(first)), None, iterations=INTERIOR_MARGIN)
    for stop in range(len(frames), 1, -CHANGE_SAMPLE_STRIDE):
        flow = resize_flow(compose_path(frames[:stop]), get_size(first))
        pair = frames[stop - 1].analysis.frame.proxy, warp_backward(first, flow)
        distance = compute_colour_distance(*(cv2.blur(image, (3, 3)) for image in pair))
        is_outside = ~binarize_mask(warp_backward(interior, flow))
        changes.append(float(((distance > MIN_CHANGE_DISTANCE) & is_outside).mean()))
    return max(changes)

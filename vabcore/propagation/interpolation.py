"""Interpolates a mask between two keyframes, by optical flow and colour.

The work is done in a crop that follows the object. That removes most of its motion, which a flow
solver would blur, and gives a small object as many pixels as a large one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from vabcore.concurrency import map_in_order
from vabcore.imaging.dtypes import convert_to_float
from vabcore.imaging.filters import apply_box_filter, compute_colour_distance
from vabcore.imaging.local_histograms import compute_local_colour_logits
from vabcore.imaging.logits import compute_logits, convert_logits_to_mask
from vabcore.imaging.masks import binarize_mask, compute_iou, dilate_mask
from vabcore.imaging.resizing import downscale_image, downscale_to_area, get_size
from vabcore.imaging.roi import Roi
from vabcore.imaging.smoothing import EdgeAwareSmoother
from vabcore.motion.flow import compose_flows, compute_flow, resize_flow, warp_backward
from vabcore.propagation.segmentation import Segmentation
from vabcore.propagation.tracking_features import MATCH_COLOUR_SIGMA
from vabcore.types import BinaryMask, FeatureMap, Flow, Image, Logits, SoftMask

WEIGHTS = {"matched_mask": 13.4, "reliable_mask": 1.55, "colour": 0.5, "motion": 2.8, "outline": 6}
MARGIN_RATIO, MIN_MARGIN = 0.15, 12  # around the object: relative to its longer side, and in pixels
SMOOTHING_STRENGTH = 6
# In a crop's pixels: the distance from a still outline at which its prior is certain, the shift at
# which an outline no longer counts as still, and the window over which that is measured.
OUTLINE_RANGE, OUTLINE_SHIFT_SIGMA, OUTLINE_WINDOW = 7, 4, 101
MAX_EDGE_WIDTH = 3  # pixels outside the foreground, beyond which a mask is 0


@dataclass(frozen=True)
class InterpolationConfig:
    crop_area: int  # the most pixels on which a mask is computed
    flow_area: int


class _WarpedKeyframe(NamedTuple):
    mask: FeatureMap  # from -0.5 to 0.5
    colour_distance: FeatureMap
    colour_logits: Logits


def interpolate_mask(
    images: Sequence[Image],
    motion: Sequence[Segmentation],
    end_masks: tuple[SoftMask, SoftMask],
    config: InterpolationConfig,
) -> list[SoftMask]:
    """The mask on each of `images` except the two ends. One of `end_masks` may be empty.

    `motion` has the same frames' motion segmentations, at any size.
    """
    rois = _follow_object(motion, end_masks)
    crops = [
        downscale_to_area(roi.crop(image), config.crop_area)
        for roi, image in zip(rois, images, strict=True)
    ]
    greys = [
        downscale_to_area(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), config.flow_area)
        for crop in crops
    ]
    to_first, to_last = map_in_order(_compose_flows_to_first, (greys[:-1], greys[:0:-1]))
    size = get_size(crops[0])
    ends = [
        (crops[index], convert_to_float(downscale_image(rois[index].crop(mask), size)))
        for index, mask in zip((0, -1), end_masks, strict=True)
    ]

    # The motion mask counts as far as it agrees with the keyframes.
    motion_weight = min(
        compute_iou(
            mask > 0.5, binarize_mask(cv2.resize(rois[index].crop(motion[index].mask), size))
        )
        for index, (_, mask) in zip((0, -1), ends, strict=True)
    )

    outline = _compute_outline_prior(*(mask > 0.5 for _, mask in ends))

    def compute_mask(index: int) -> SoftMask:
        crop, roi, flows = crops[index], rois[index], (to_first[index - 1], to_last[-index])
        first, last = map(partial(_warp_keyframe, crop), ends, flows, strict=True)
        moving = convert_to_float(cv2.resize(roi.crop(motion[index].mask), size))
        features = _fuse_keyframes(first, last, outline, index / (len(crops) - 1)) | {
            "motion": motion_weight * (moving - 0.5)
        }
        logits = EdgeAwareSmoother(crop, 8).smooth(
            compute_logits(features, WEIGHTS), SMOOTHING_STRENGTH
        )
        mask = convert_logits_to_mask(cv2.resize(logits, roi.size))
        # A changing background has logits near 0, which would add up over several objects.
        return roi.uncrop(mask * dilate_mask(binarize_mask(mask), MAX_EDGE_WIDTH))

    return list(map_in_order(compute_mask, range(1, len(crops) - 1)))


def _compute_outline_prior(first: BinaryMask, last: BinaryMask) -> FeatureMap:
    """Down to -1 outside an outline that both keyframes share; else 0.

    A positive prior inside would fill the background that a limb uncovers before it returns.
    """
    first_depth, last_depth = (
        cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3).clip(0, OUTLINE_WINDOW)
        - cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3).clip(0, OUTLINE_WINDOW)
        for mask in (first, last)
    )
    shift = apply_box_filter(np.abs(first_depth - last_depth), OUTLINE_WINDOW)
    stillness = np.exp(-np.square(shift / OUTLINE_SHIFT_SIGMA))
    return ((first_depth + last_depth) / (2 * OUTLINE_RANGE)).clip(-1, 0) * stillness


def _follow_object(motion: Sequence[Segmentation], end_masks: Sequence[SoftMask]) -> list[Roi]:
    """Regions of one size, along the flow inside the mask, corrected to reach both ends."""
    boxes = np.array([cv2.boundingRect(binarize_mask(mask).view(np.uint8)) for mask in end_masks])
    size, direction = np.array(get_size(end_masks[0])), 1 if boxes[0].any() else -1
    centres = (boxes[:, :2] + boxes[:, 2:] / 2)[::direction]
    steps = _measure_steps(motion[::direction], end_masks[::direction][0], direction)
    path = np.cumsum([centres[0], *(step * size for step in steps)], axis=0)
    if boxes.any(axis=1).all():
        path += np.linspace(0, 1, len(path))[:, None] * (centres[1] - path[-1])
    extent = boxes[:, 2:].max(axis=0)
    extent = np.minimum(extent + 2 * max(int(MARGIN_RATIO * extent.max()), MIN_MARGIN), size)
    corners = np.clip((path[::direction] - extent / 2).round().astype(int), 0, size - extent)
    width, height = extent.tolist()
    return [Roi(x, y, width, height, get_size(end_masks[0])) for x, y in corners.tolist()]


def _measure_steps(
    frames: Sequence[Segmentation], mask: SoftMask, direction: int
) -> Iterator[np.ndarray]:
    """The object's displacement from each frame to the next, as fractions of the frame."""
    for source, target in pairwise(frames):
        flow = source.analysis.get_flow(direction)
        mask = downscale_image(mask, get_size(flow))
        weights = mask[..., None] / (mask.sum() + 1.0)
        yield (flow * weights).sum(axis=(0, 1)) / get_size(flow)
        mask = warp_backward(mask, target.analysis.get_flow(-direction))


def _compose_flows_to_first(greys: Sequence[Image]) -> list[Flow]:
    flows: list[Flow] = []
    for previous, current in pairwise(greys):
        flow = compute_flow(current, previous, 0, finest_scale=0, descent_iterations=12)
        flows.append(compose_flows(flow, flows[-1]) if flows else flow)
    return flows


def _warp_keyframe(image: Image, keyframe: tuple[Image, FeatureMap], flow: Flow) -> _WarpedKeyframe:
    flow = resize_flow(flow, get_size(image))
    warped, mask = (warp_backward(each, flow) for each in keyframe)
    distance = apply_box_filter(compute_colour_distance(image, warped), 3).astype(np.float32)
    return _WarpedKeyframe(mask - 0.5, distance, compute_local_colour_logits(image, warped, mask))


def _fuse_keyframes(
    first: _WarpedKeyframe, last: _WarpedKeyframe, outline: FeatureMap, fraction: float
) -> dict[str, FeatureMap]:
    """Each keyframe counts for more where it is nearer in time, and where its colours match.

    The prior `outline` counts where neither matches, as when traffic passes behind the object.
    """
    matches, reliabilities = [], []
    for side, weight in ((first, 1 - fraction), (last, fraction)):
        matches.append(weight * np.exp(side.colour_distance * (-1 / MATCH_COLOUR_SIGMA)))
        reliabilities.append(weight / np.square(apply_box_filter(side.colour_distance, 7) + 3))
    last_share = reliabilities[1] / (reliabilities[0] + reliabilities[1])
    return {
        "matched_mask": matches[0] * first.mask + matches[1] * last.mask,
        "outline": outline * (1 - matches[0] - matches[1]),
        "reliable_mask": first.mask + last_share * (last.mask - first.mask),
        "colour": cv2.addWeighted(
            first.colour_logits, 1 - fraction, last.colour_logits, fraction, 0
        ),
    }

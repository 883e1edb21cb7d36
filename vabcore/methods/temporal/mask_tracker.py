"""Propagates a stationary object's mask by the coarse flow and colour, with no flow of its own."""

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.dtypes import convert_to_float
from vabcore.imaging.filters import apply_box_filter, compute_colour_distance
from vabcore.imaging.histograms import ColourModel, compute_colour_bins, count_colours
from vabcore.imaging.local_histograms import compute_local_colour_logits
from vabcore.imaging.logits import compute_logits, convert_logits_to_mask
from vabcore.imaging.masks import (
    binarize_mask,
    compute_area,
    compute_iou,
    dilate_mask,
    has_foreground,
)
from vabcore.imaging.resizing import downscale_image, downscale_to_area, get_size
from vabcore.imaging.roi import Roi
from vabcore.imaging.smoothing import EdgeAwareSmoother
from vabcore.motion.flow import compose_flows, warp_backward
from vabcore.propagation.segmentation import Segmentation
from vabcore.propagation.tracking_features import MATCH_COLOUR_SIGMA
from vabcore.types import FeatureMap, Flow, Image, Labels, SoftMask

WEIGHTS = {
    "anchor_mask": 13.5,
    "previous_mask": 2.3,
    "anchor_colour": 0.84,
    "global_colour": 0.66,
    "motion_mask": 2.3,
}
COARSE_AREA = 214 * 120  # of the grid on which colours are counted
MOTION_WEIGHT_GAIN = 1.9  # the relative rise in the motion mask's weight, far from the anchor
SEARCH_MARGIN = 12  # coarse pixels around the predicted mask
MIN_AREA_RATIO = 0.15  # to the anchor's area; below it the object is searched for again
COLOUR_UPDATE_STRIDE = 3  # frames
COLOUR_DECAY = 0.9
ANCHOR_COLOUR_WEIGHT = 3  # in frames; the anchor's colours do not decay
MOTION_IOU_DECAY = 0.8


class MaskTracker:
    """Starts from a mask on an anchor frame; `step` takes the consecutive frames on one side.

    Each frame is given as the automatic method's `Segmentation`, whose mask is one of the features.
    """

    def __init__(self, anchor: Segmentation, mask: SoftMask) -> None:
        self.mask = self._anchor_mask = mask
        self._uncertainty = 0.0  # accumulates with every step, and faster when the area changes
        # Only proxies are kept: a whole `FrameAnalysis` would keep its full-size pixels alive.
        self._anchor_number = anchor.analysis.number
        self._anchor_proxy = self._previous_proxy = anchor.analysis.frame.proxy
        self._flow_to_anchor: Flow | None = None
        self._anchor_counts = self._counts = self._count_colours(self._anchor_proxy)
        self._colour_model = ColourModel.from_counts(self._counts)
        self._motion_iou = self._compute_motion_iou(anchor.mask)

    def step(self, automatic: Segmentation) -> SoftMask:
        proxy, offset = automatic.analysis.frame.proxy, automatic.analysis.number
        offset -= self._anchor_number
        flow = automatic.analysis.get_flow(-offset)
        previous_area = compute_area(binarize_mask(self.mask))
        self.mask = self._predict_mask(proxy, automatic.mask, flow)
        area = compute_area(binarize_mask(self.mask))
        area_change = abs(area - previous_area) / max(area, previous_area, 1)
        self._uncertainty += 0.05 + area_change + (area == 0)
        if area < MIN_AREA_RATIO * compute_area(binarize_mask(self._anchor_mask)):
            self._redetect_object(proxy, automatic.mask)
        if has_foreground(self.mask):
            motion_iou = self._compute_motion_iou(automatic.mask)
            self._motion_iou += (motion_iou - self._motion_iou) * (1 - MOTION_IOU_DECAY)
        if offset % COLOUR_UPDATE_STRIDE == 0:
            self._counts = self._counts * COLOUR_DECAY + self._count_colours(proxy)
            counts = self._counts + self._anchor_counts * ANCHOR_COLOUR_WEIGHT
            self._colour_model = ColourModel.from_counts(counts)
        self._previous_proxy = proxy
        return self.mask

    def _predict_mask(self, proxy: Image, motion_mask: SoftMask, flow: Flow) -> SoftMask:
        to_anchor = self._flow_to_anchor
        self._flow_to_anchor = to_anchor = (
            flow if to_anchor is None else compose_flows(flow, to_anchor)
        )
        predicted = warp_backward(downscale_image(self.mask, get_size(flow)), flow)
        roi = Roi.from_mask(predicted > 60, SEARCH_MARGIN, get_size(proxy))
        if roi is None:
            return np.zeros_like(self.mask)
        image = roi.crop(proxy)
        # The anchor is warped once by the composed flow, so that it is never blurred repeatedly.
        anchor = roi.warp_backward(self._anchor_proxy, to_anchor)
        anchor_mask = convert_to_float(roi.warp_backward(self._anchor_mask, to_anchor))
        previous = roi.warp_backward(self._previous_proxy, flow)
        previous_mask = convert_to_float(roi.warp_backward(self.mask, flow))
        anchor_logits = compute_local_colour_logits(image, anchor, anchor_mask)
        motion_weight = self._motion_iou * (1 + MOTION_WEIGHT_GAIN * min(self._uncertainty / 3, 1))
        features = {
            "anchor_mask": (anchor_mask - 0.5) * _compute_match_weight(image, anchor),
            "previous_mask": (previous_mask - 0.5) * _compute_match_weight(image, previous),
            "anchor_colour": anchor_logits / (1 + self._uncertainty),
            "global_colour": roi.crop(self._colour_model.logits.take(_compute_coarse_bins(proxy))),
            "motion_mask": (convert_to_float(roi.crop(motion_mask)) - 0.5) * motion_weight,
        }
        logits = EdgeAwareSmoother(image, 8).smooth(compute_logits(features, WEIGHTS), 10)
        return roi.uncrop(convert_logits_to_mask(logits))

    def _redetect_object(self, proxy: Image, motion_mask: SoftMask) -> None:
        """Adopt the moving components that have the anchor's colours: the object may be back."""
        if not self._anchor_mask.any():
            return
        count, labels = cv2.connectedComponents(binarize_mask(motion_mask).view(np.uint8))
        logits = ColourModel.from_counts(self._anchor_counts).logits.take(
            _compute_coarse_bins(proxy)
        )
        logits = cv2.resize(logits, get_size(proxy))
        is_similar = np.bincount(labels.ravel(), np.clip(logits, -2, 2).ravel() - 1, count) > 0
        is_similar[0] = False
        self.mask = np.where(is_similar[labels], motion_mask, self.mask)

    def _compute_motion_iou(self, motion_mask: SoftMask) -> float:
        """How well the automatic method finds this object, which sets that feature's weight."""
        mask = binarize_mask(self.mask)
        return compute_iou(mask, binarize_mask(motion_mask) & dilate_mask(mask, 10))

    def _count_colours(self, proxy: Image) -> ndarray:
        bins = _compute_coarse_bins(proxy)
        return count_colours(bins, convert_to_float(downscale_image(self.mask, get_size(bins))))


def _compute_match_weight(image: Image, warped: Image) -> FeatureMap:
    distance = apply_box_filter(compute_colour_distance(image, warped), 3)
    return np.exp(distance * np.float32(-1 / MATCH_COLOUR_SIGMA))


def _compute_coarse_bins(proxy: Image) -> Labels:
    return compute_colour_bins(downscale_to_area(proxy, COARSE_AREA))

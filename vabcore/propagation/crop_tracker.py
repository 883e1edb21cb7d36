"""Tracks one object by optical flow, colour and a background plate, in a crop that follows it.

The crop removes most of the object's motion, which a flow solver would blur, and makes the cost
independent of the frame's size. Three labelled images are warped onto it: the previous frame and
the anchor by their flows, and a template of the whole object as a rigid body.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.dtypes import convert_to_float
from vabcore.imaging.filters import apply_box_filter
from vabcore.imaging.histograms import compare_histograms
from vabcore.imaging.masks import (
    binarize_mask,
    compute_iou,
    convert_to_soft_mask,
    dilate_mask,
    find_connected_components,
    has_foreground,
)
from vabcore.propagation.object_search import LOST_FRACTION, ObjectSearch, Prediction
from vabcore.propagation.propagator import TrackedMask, TrackingFrame
from vabcore.propagation.template_matching import Template
from vabcore.propagation.tracking_crop import (
    Coordinates,
    TrackingCrop,
    convert_to_planes,
    sample_image,
)
from vabcore.propagation.tracking_features import (
    CropImage,
    Features,
    Plate,
    compute_colour_features,
    compute_colour_tables,
    compute_distance_feature,
    compute_flow_features,
    compute_match_features,
    compute_plate_features,
    compute_warp_features,
)
from vabcore.types import Image, Probability, SoftMask

COLOUR_UPDATE_STRIDE, COLOUR_DECAY = 2, 0.8
MOTION_IOU_DECAY, HISTORY_DECAY = 0.8, 0.9
UNCERTAINTY_STEP = 0.05  # on each frame, to which the relative change in area is added
MAX_CANDIDATES = 4  # moving components that are compared with a lost object
MIN_COLOUR_SIMILARITY = 0.65
MAX_DISTRACTOR_SCORE = 0.5  # above it, colours cannot tell the object from something else


class Observation(NamedTuple):
    image: CropImage
    features: Features
    prediction: Prediction
    plate: Plate
    anchor_offsets: Coordinates


class CropTracker:
    """On each frame call `observe`, and then `update` with the mask that its features give."""

    def __init__(self, anchor: TrackingFrame, mask: SoftMask) -> None:
        self._anchor, self._anchor_grey = (
            Template(anchor.proxy, mask),
            _convert_to_grey(anchor.proxy),
        )
        self._uncertainty, self._frame_count = 0.0, 0
        image, probability = _crop_object(self._anchor, anchor)
        self._restart(self._anchor, image, probability)
        self._counts = image.count_colours(probability)
        self._anchor_tables = self.colour_tables = compute_colour_tables(self._counts)
        self._motion_iou = _compute_motion_iou(anchor, image.crop, probability)

    def observe(self, previous: TrackingFrame, frame: TrackingFrame) -> Observation:
        if self._search.is_lost:
            self._redetect_by_motion(previous)
        search, anchor = self._search, self._anchor
        prediction = displacement, match = search.predict(previous, frame)
        corners = [search.template.corners + match.offset]
        if search.previous:
            corners.append(search.previous.corners + displacement)
        crop = TrackingCrop(np.concatenate(corners), frame.size)
        image = CropImage(crop, frame.proxy)
        flow, anchor_offsets = self._compute_flows(image, previous.proxy, displacement)
        matches = crop.coordinates + flow
        estimate = frame.motion.analysis.get_estimate(previous.number - frame.number)
        camera_flow = crop.resample_flow(estimate.camera_mesh)
        plate = self._plate.warp(crop, camera_flow, previous.proxy)
        template = (
            crop.resample(each, -match.offset)
            for each in (search.template.image, search.template.mask)
        )
        flows = (flow, camera_flow, convert_to_planes(-displacement))
        features: dict[str, Any] = {
            **compute_warp_features("previous", image, previous.proxy, self._mask, matches),
            **compute_warp_features(
                "anchor", image, anchor.image, anchor.mask, crop.coordinates + anchor_offsets
            ),
            **compute_match_features("template", image, *template),
            **compute_colour_features("anchor", image, self._anchor_tables),
            **compute_colour_features("recent", image, self.colour_tables),
            **compute_plate_features(image, plate),
            **compute_flow_features(*(each * (1 / crop.pixel_size) for each in flows)),
            "history": sample_image(self._history, self._plate.crop.convert_to_local(matches)),
            "rigid_label": convert_to_float(crop.resample(self._mask, -displacement)),
            "template_score": np.float32(match.score),
        }
        motion, previous_motion = (
            convert_to_float(crop.resample(each.motion.mask)) for each in (frame, previous)
        )
        previous_motion = sample_image(previous_motion, crop.convert_to_local(matches))
        features |= self._derive_features(features, motion, previous_motion)
        return Observation(image, features, prediction, plate, anchor_offsets)

    def update(self, frame: TrackingFrame, observation: Observation, mask: SoftMask) -> TrackedMask:
        image, search = observation.image, self._search
        before = search.previous.area if search.previous else 0
        search.update(frame.proxy, mask, observation.prediction.template_match)
        area = search.previous.area if search.previous else 0
        self._uncertainty += UNCERTAINTY_STEP + (
            abs(area - before) / max(area, before) if area else 1
        )
        self._frame_count += 1
        probability = convert_to_float(image.crop.resample(mask))
        self._mask, self._anchor_offsets = mask, observation.anchor_offsets
        self._plate = observation.plate.update(image, probability)
        history = observation.features["history"]
        self._history = cv2.addWeighted(history, HISTORY_DECAY, probability, 1 - HISTORY_DECAY, 0)
        if not search.is_lost:
            motion_iou = _compute_motion_iou(frame, image.crop, probability)
            self._motion_iou += (motion_iou - self._motion_iou) * (1 - MOTION_IOU_DECAY)
            if self._frame_count % COLOUR_UPDATE_STRIDE == 0:
                self._counts = self._counts * COLOUR_DECAY + image.count_colours(probability)
                self.colour_tables = compute_colour_tables(self._counts)
        return TrackedMask(mask, self._uncertainty)

    def _restart(self, start: Template, image: CropImage, probability: Probability) -> None:
        self._search, self._mask, self._history = ObjectSearch(start), start.mask, probability
        self._plate = Plate.from_image(image, probability)
        offset = convert_to_planes((self._anchor.corners - start.corners).mean(axis=0))
        self._anchor_offsets = np.zeros_like(image.crop.coordinates) + offset

    def _compute_flows(
        self, image: CropImage, previous: Image, displacement: ndarray
    ) -> tuple[Coordinates, Coordinates]:
        """The flows to the `previous` frame and to the anchor."""
        crop, grey = image.crop, _convert_to_grey(image.pixels)
        previous_grey = _convert_to_grey(crop.resample(previous, -displacement))
        flow = crop.compute_flow(grey, previous_grey) - convert_to_planes(displacement)
        matches = self._plate.crop.follow_offsets(self._anchor_offsets, crop.coordinates + flow)
        # A second solve, against the warped anchor, removes the drift of the composed flows.
        drift = crop.compute_flow(grey, sample_image(self._anchor_grey, matches))
        matches = crop.follow_offsets(matches - crop.coordinates, crop.coordinates + drift)
        return flow, matches - crop.coordinates

    def _derive_features(
        self, features: Features, motion: Probability, previous_motion: Probability
    ) -> dict[str, Any]:
        label, anchor_label = features["previous_label"], features["anchor_label"]
        anchor_distance = compute_distance_feature(anchor_label)
        anchor_score = cv2.mean(features["anchor_similarity"], (anchor_label > 0).view(np.uint8))[0]
        distractor = previous_motion * (1 - label) / 2  # what moves, and was not the object
        scalars = {
            "anchor_score": anchor_score,
            "anchor_recency": 1 / (1 + self._frame_count / 5),
            "area_change": np.tanh(np.log(self._search.expected_area / self._anchor.area)),
            "motion_iou": self._motion_iou,
            "visible_fraction": self._search.visible_fraction,
        }
        return {name: np.float32(value) for name, value in scalars.items()} | {
            "object_distance": compute_distance_feature(label),
            "anchor_distance": anchor_distance,
            "trusted_anchor": (anchor_label - anchor_distance) * anchor_score,
            "motion": motion,
            "trusted_motion": (2 * motion - 1) * self._motion_iou**2,
            "distractor": distractor,
            "regional_distractor": apply_box_filter(distractor, 21),
        }

    def _redetect_by_motion(self, frame: TrackingFrame) -> None:
        """Restart from a moving component of the object's colours: its shape may have changed."""
        if self._anchor.distractor_score > MAX_DISTRACTOR_SCORE:
            return
        motion = binarize_mask(frame.motion.mask)
        min_area = LOST_FRACTION * self._search.expected_area * motion.size / self._mask.size
        for component in find_connected_components(motion, 1, min_area)[:MAX_CANDIDATES]:
            mask = cv2.resize(convert_to_soft_mask(component), frame.size)
            if not has_foreground(mask):
                continue
            candidate = Template(frame.proxy, mask)
            image, probability = _crop_object(candidate, frame)
            counts = image.count_colours(probability)[0]
            foreground, background = (compare_histograms(counts, each) for each in self._counts)
            if foreground > max(MIN_COLOUR_SIMILARITY, background):
                self._restart(candidate, image, probability)
                return


def _crop_object(template: Template, frame: TrackingFrame) -> tuple[CropImage, Probability]:
    crop = TrackingCrop(template.corners, frame.size)
    return CropImage(crop, frame.proxy), convert_to_float(crop.resample(template.mask))


def _compute_motion_iou(
    frame: TrackingFrame, crop: TrackingCrop, probability: Probability
) -> float:
    """How well the automatic method finds this object."""
    mask, motion = probability > 0.5, binarize_mask(crop.resample(frame.motion.mask))
    return compute_iou(mask, motion & dilate_mask(mask, 10))


def _convert_to_grey(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)

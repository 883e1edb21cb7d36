"""The features from which the flow tracker classifies each pixel of a crop."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.dtypes import convert_to_float
from vabcore.imaging.filters import apply_box_filter, apply_tent_filter, compute_colour_distance
from vabcore.imaging.histograms import BIN_COUNT, compute_colour_bins, smooth_histogram
from vabcore.imaging.local_histograms import compute_local_colour_logits
from vabcore.imaging.smoothing import EdgeAwareSmoother
from vabcore.propagation.tracking_crop import Coordinates, TrackingCrop, sample_image
from vabcore.types import FeatureMap, Image, Labels, Logits, Probability, SoftMask

MATCH_COLOUR_SIGMA = 12  # a warped label's weight falls by 1/e at this colour distance
MIN_COLOUR_FREQUENCY = 2e-5
PLATE_DECAY = 0.97  # of the validity of the background behind the object, on each frame
_SIMILARITIES = np.exp(np.arange(256, dtype=np.float32) / -MATCH_COLOUR_SIGMA)
_LABELS = np.linspace(-1, 1, 256, dtype=np.float32)

type Features = dict[str, FeatureMap]  # each is H x W, or a NumPy scalar for the whole crop


class CropImage:
    """A frame's pixels in a crop."""

    def __init__(self, crop: TrackingCrop, frame_image: Image) -> None:
        self.crop, self.pixels = crop, crop.resample(frame_image)

    @cached_property
    def bins(self) -> Labels:
        return compute_colour_bins(self.pixels).astype(np.intp)

    @cached_property
    def smoother(self) -> EdgeAwareSmoother:
        return EdgeAwareSmoother(self.pixels, 8)

    def compute_similarity(self, other: Image) -> FeatureMap:
        """From 1 where the colours of `other` are equal, to 0."""
        distance = apply_box_filter(compute_colour_distance(self.pixels, other), 3)
        return cv2.LUT(distance, _SIMILARITIES)

    def count_colours(self, probability: Probability) -> ndarray:
        """The foreground's histogram, and the background's."""
        counts = (
            np.bincount(self.bins.ravel(), weights.ravel() ** 2, BIN_COUNT).astype(np.float32)
            for weights in (probability, 1 - probability)
        )
        return np.array(list(map(smooth_histogram, counts)))


@dataclass(frozen=True, eq=False)
class Plate:
    """The background in a crop, including what the object now covers."""

    crop: TrackingCrop
    pixels: Image  # RGBA, with an alpha of 255
    validity: FeatureMap  # 0 where the background has never been visible

    @classmethod
    def from_image(cls, image: CropImage, probability: Probability) -> Plate:
        pixels = cv2.cvtColor(image.pixels, cv2.COLOR_RGB2RGBA)
        return cls(image.crop, pixels, np.zeros_like(probability)).update(image, probability)

    def warp(self, crop: TrackingCrop, camera_flow: Coordinates, previous: Image) -> Plate:
        """Move to `crop`. `camera_flow` points to the `previous` frame, which fills new areas."""
        local = self.crop.convert_to_local(crop.coordinates + camera_flow)
        warped = sample_image(self.pixels, local, cv2.BORDER_CONSTANT)
        pixels = crop.resample(previous, camera_flow[:, ::8, ::8].mean(axis=(1, 2)))
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
        cv2.copyTo(warped, (warped[..., 3] == 255).view(np.uint8), pixels)
        return Plate(crop, pixels, sample_image(self.validity, local))

    def update(self, image: CropImage, probability: Probability) -> Plate:
        is_covered = cv2.dilate((probability > 0.3).view(np.uint8), None, iterations=2)
        pixels = cv2.copyTo(self.pixels, is_covered, cv2.cvtColor(image.pixels, cv2.COLOR_RGB2RGBA))
        return Plate(self.crop, pixels, np.maximum(self.validity * PLATE_DECAY, is_covered ^ 1))


def compute_colour_tables(counts: ndarray) -> ndarray:
    """For each bin, the log of its frequency in the foreground, and in the background."""
    totals = counts.sum(axis=1, keepdims=True) + 1e-3
    return _compress(counts * (1 / MIN_COLOUR_FREQUENCY / totals)) / 2


def compute_colour_features(name: str, image: CropImage, tables: ndarray) -> Features:
    foreground, background = (table.take(image.bins) for table in tables)
    return {f"{name}_colour": foreground - background, f"{name}_foreground_colour": foreground}


def compute_match_features(name: str, image: CropImage, other: Image, mask: SoftMask) -> Features:
    """The evidence of an `other` frame and its `mask`, which are warped onto `image`."""
    label, similarity = cv2.LUT(mask, _LABELS), image.compute_similarity(other)
    return {
        f"{name}_label": label,
        f"{name}_similarity": similarity,
        f"{name}_matched_label": (matched_label := label * similarity),
        f"{name}_regional_label": apply_box_filter(matched_label, 11),
    }


def compute_warp_features(
    name: str, image: CropImage, other: Image, mask: SoftMask, matches: Coordinates
) -> Features:
    """The evidence of an `other` frame and its `mask`, given each pixel's `matches` in them."""
    other, mask = sample_image(other, matches), sample_image(mask, matches)
    colour = compute_local_colour_logits(image.pixels, other, convert_to_float(mask))
    return compute_match_features(name, image, other, mask) | {f"{name}_local_colour": colour / 4}


def compute_plate_features(image: CropImage, plate: Plate) -> Features:
    similarity = image.compute_similarity(plate.pixels[..., :3])
    evidence = plate.validity * (1 - 2 * np.sqrt(similarity))
    return {
        "plate_validity": plate.validity,
        "plate_similarity": similarity,
        "plate_evidence": evidence,
        "plate_regional_evidence": apply_box_filter(evidence, 9),
    }


def compute_flow_features(
    flow: Coordinates, camera_flow: Coordinates, object_flow: Coordinates
) -> Features:
    """How far each pixel's flow is from the camera's, and from the whole object's."""
    return {
        "camera_flow_distance": _compress(cv2.magnitude(*(flow - camera_flow))),
        "object_flow_distance": _compress(cv2.magnitude(*(flow - object_flow))),
        "object_speed": _compress(cv2.magnitude(*(camera_flow - object_flow))),
    }


def compute_context_features(image: CropImage, logits: Logits) -> Features:
    """Summaries of a first estimate over each pixel's neighbourhood."""
    estimate = logits / (2 + np.abs(logits))  # from -1 to 1
    is_foreground = logits > 0
    labels = cv2.connectedComponents(is_foreground.view(np.uint8))[1]
    areas = np.bincount(labels[is_foreground], minlength=1).astype(np.float32)
    side = max(int(np.sqrt(areas.sum()) / 4), 3)
    wide_mean = apply_tent_filter(estimate, side | 1)
    return {
        "estimate": estimate,
        "near_estimate": image.smoother.smooth(estimate, 12),
        "far_estimate": image.smoother.smooth(estimate, 300),
        "mean_estimate": apply_box_filter(estimate, 7),
        "wide_mean_estimate": wide_mean,
        # Shadows and reflections lie below an object.
        "vertical_gradient": cv2.Sobel(wide_mean, -1, 0, 1, scale=side / 8),
        "component_size": np.sqrt(areas / np.maximum(areas.max(), 1)).take(labels),
    }


def compute_distance_feature(label: FeatureMap) -> FeatureMap:
    """The distance to the pixels at which `label` is positive."""
    distance = cv2.distanceTransform((label <= 0).view(np.uint8), cv2.DIST_L1, 3)
    return _compress(np.minimum(distance, 50))


def _compress(values: FeatureMap) -> FeatureMap:
    return cv2.log(values + 1) / 2

"""Refines a coarse probability map into a mask at the proxy's size."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from vabcore.concurrency import Window, iterate_windows, map_in_order
from vabcore.imaging.filters import apply_box_filter, apply_tent_filter, compute_local_contrast
from vabcore.imaging.histograms import compute_colour_bins
from vabcore.imaging.local_histograms import compute_local_colour_logits
from vabcore.imaging.logits import compute_logits, convert_logits_to_mask
from vabcore.imaging.roi import Roi
from vabcore.imaging.smoothing import EdgeAwareSmoother
from vabcore.methods.temporal.clean_plate import (
    BackgroundPlate,
    PlateDifference,
    align_plates,
    compute_plate_difference,
)
from vabcore.methods.temporal.motion_probability import FrameProbability
from vabcore.methods.temporal.shape_features import compute_shape_features
from vabcore.motion.flow import warp_backward
from vabcore.types import FeatureMap, Probability, SoftMask

ROI_MARGIN = 4  # coarse pixels
SMOOTHING_STRENGTH, SMOOTHER_COLOUR_SIGMA = 8, 11
COARSE_WEIGHTS = {
    "local_mean": 5.25,
    "horizontal_mean": -2.2,
    "vertical_mean": -1.22,
    "ground_shadow": -6.66,
    "component_bottom": 1.11,
    "component_top": 1.33,
    "component_confidence": 0.46,
    "component_warp_error": 0.3,
    "component_overlay": -30.0,
    "component_border": -3.0,
    "regional_mean": 0.81,
    "neighbour_probability": -1.87,
    "bias": 2.85,
}
FINE_WEIGHTS = {
    "plate_validity": -0.98,
    "plate_distance": 0.99,
    "plate_distance_over_noise": 1.97,
    "plate_chroma": 1.36,
    "plate_chroma_over_noise": -1.02,
    "plate_ghost": -3.8,
    "plate_shadow": -7.06,
    "global_colour": 0.66,
    "local_colour": 0.13,
    "local_colour_without_plate": 0.69,
    "local_contrast": -0.52,
    "border_with_plate": 2.33,
}

type _Context = tuple[Window[FrameProbability], Window[BackgroundPlate]]


def refine_boundaries(
    estimates: Iterable[FrameProbability], plate_offsets: tuple[int, ...]
) -> Iterator[tuple[FrameProbability, SoftMask]]:
    """Yield each estimate with its mask. The clean plate uses the frames at `plate_offsets`."""

    def iterate_contexts() -> Iterator[_Context]:
        # Only the plates of past frames are kept, as they are far smaller than the estimates.
        past_plates: deque[BackgroundPlate] = deque(maxlen=-min(plate_offsets))
        pairs = ((each, BackgroundPlate(each.analysis, each.probability)) for each in estimates)
        for window in iterate_windows(pairs, 1, max(plate_offsets)):
            neighbours, plates = zip(*window.items, strict=True)
            plates = plates[window.index :]
            yield (
                Window(neighbours, window.index),
                Window((*past_plates, *plates), len(past_plates)),
            )
            past_plates.append(plates[0])

    def refine_context(context: _Context) -> tuple[FrameProbability, SoftMask]:
        return context[0].centre, _refine_boundary(*context, plate_offsets)

    return map_in_order(refine_context, iterate_contexts())


def _refine_boundary(
    estimates: Window[FrameProbability],
    plates: Window[BackgroundPlate],
    plate_offsets: tuple[int, ...],
) -> SoftMask:
    estimate = estimates.centre
    analysis, probability = estimate.analysis, estimate.probability
    roi = Roi.from_mask(probability > 0.3, ROI_MARGIN, analysis.proxy_size)
    if roi is None:
        return np.zeros(analysis.proxy_size[::-1], np.uint8)
    colour_model = estimate.colour_model
    assert colour_model is not None
    image, neighbour_probability = roi.crop(analysis.proxy_rgba), _warp_neighbours(estimates)
    shape = compute_shape_features(probability, estimate.motion)
    regional_mean = apply_tent_filter((neighbour_probability + probability) / 2, 15)
    coarse = shape | {
        "component_border": shape["component_border"] * colour_model.ambiguity,
        "regional_mean": np.log(regional_mean + 0.01),
        # Its weight is negative, because `regional_mean` and `local_colour` both include it.
        "neighbour_probability": neighbour_probability,
    }
    plate = compute_plate_difference(image, align_plates(plates, plate_offsets, roi))
    # Labelled by the neighbours: the frame's own probability would only confirm its errors.
    local_colour = compute_local_colour_logits(image, image, roi.crop(neighbour_probability))
    contrast = compute_local_contrast(image)
    bottom = roi.crop(shape["component_bottom"])
    fine = _compute_plate_features(plate, roi.crop(probability), bottom) | {
        "global_colour": colour_model.logits.take(compute_colour_bins(image, contrast)),
        "local_colour": local_colour,
        "local_colour_without_plate": local_colour * (1 - plate.validity),
        "local_contrast": np.log(contrast + np.float32(4)),
        "border_with_plate": plate.validity * roi.crop(shape["component_border"]),
    }
    logits = roi.crop(compute_logits(coarse, COARSE_WEIGHTS)) + compute_logits(fine, FINE_WEIGHTS)
    logits = EdgeAwareSmoother(image, SMOOTHER_COLOUR_SIGMA).smooth(logits, SMOOTHING_STRENGTH)
    return roi.uncrop(convert_logits_to_mask(logits))


def _compute_plate_features(
    plate: PlateDifference, probability: Probability, component_bottom: FeatureMap
) -> dict[str, FeatureMap]:
    validity, chroma = plate.validity, plate.chroma_distance
    noise = _estimate_plate_noise(plate, probability)
    distance = validity * np.clip(np.log((plate.min_distance + 2) / noise / 2), -2, 1.5)
    brightness = validity * np.clip(np.log(plate.brightness_ratio), -1, 1)
    return {
        "plate_validity": validity,
        "plate_distance": distance,
        # A low-noise plate, as from a static camera, is stronger evidence.
        "plate_distance_over_noise": distance * 4 / noise,
        "plate_chroma": validity * (np.log(chroma + 3) - 2),
        "plate_chroma_over_noise": validity * np.clip(np.log((chroma + 2) / noise), -1, 1.5),
        # Ground that is in shadow on the plate, and lit in this frame.
        "plate_ghost": np.maximum(brightness, 0) * (1 - probability),
        "plate_shadow": np.clip(brightness * -4, 0, 1) * np.exp(chroma / -8) * component_bottom,
    }


def _warp_neighbours(estimates: Window[FrameProbability]) -> Probability:
    """The mean of the two adjacent frames' probabilities, warped onto the centre frame."""
    warped = [
        warp_backward(neighbour.probability, estimates.centre.analysis.get_flow(direction))
        for direction in (1, -1)
        if (neighbour := estimates.get(direction))
    ] or [estimates.centre.probability]
    return (warped[0] + warped[-1]) / 2


def _estimate_plate_noise(plate: PlateDifference, probability: Probability) -> FeatureMap:
    """The local mean distance between true background and the plate, in levels."""
    weights = plate.validity * (probability < 0.15)
    total = apply_box_filter(np.minimum(plate.min_distance, 60) * weights, 81)
    return (total + 0.05) / (apply_box_filter(weights, 81) + 0.01) + 1.5

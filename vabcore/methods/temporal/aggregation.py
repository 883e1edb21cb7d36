"""Temporal aggregation: of probability along the flow, and of colour over the shot."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy import ndarray

from vabcore.concurrency import iterate_windows
from vabcore.imaging.filters import apply_box_filter, approximate_median
from vabcore.imaging.histograms import ColourModel, count_colours
from vabcore.imaging.logits import apply_sigmoid, compute_logits
from vabcore.methods.temporal.motion_probability import FrameProbability
from vabcore.motion.flow import warp_backward
from vabcore.types import FeatureMap, Probability

PROBABILITY_DECAY = 0.8  # per frame
COLOUR_DECAY = 0.985
FEEDBACK_WEIGHT = 0.5  # of the result in the running sum; more would reinforce its errors
FILL_STRENGTH = 1400  # enough smoothing to fill a textureless subject from its moving edges
SMOOTHING_STRENGTH = 11
COLOUR_COUNT_STRIDE = 2  # frames; neighbours have nearly the same colours
LOOKAHEAD_STRIDE = 4  # frames that share one pass over the lookahead
WEIGHTS = {
    "aggregated": 2.07,
    "aggregated_if_ambiguous": 10.76,
    "current_if_ambiguous": -6.65,
    "colour": 0.76,
    "colour_fraction": 0.51,
    "border_colour": -0.16,
    "barrier": 0.39,
    "m_layer": -0.48,
    "m_layer_median": -1.47,
    "bias": 0.43,
}


def aggregate_over_time(
    estimates: Iterable[FrameProbability], lookahead: int
) -> Iterator[FrameProbability]:
    """Combine each frame with the exponentially decaying past, and `lookahead` future frames."""
    past_sum: FeatureMap = np.zeros(0, np.float32)
    past_weight = 0.0
    future_sums: list[tuple[FeatureMap, float]] = []
    for window, colour_model in _attach_colour_models(estimates, lookahead):
        estimate, analysis = window[0], window[0].analysis
        current = estimate.probability
        if analysis.backward:
            past_sum = warp_backward(past_sum, analysis.backward.flow)
        else:
            past_sum = np.zeros_like(current)
        if not future_sums or analysis.number % LOOKAHEAD_STRIDE == 0:
            future_sums = _accumulate_backwards(window)
        future_sum, future_weight = future_sums.pop()
        neighbour_weight = 0.5 / max(past_weight + future_weight, 1)
        aggregated = cv2.addWeighted(current, 0.5, past_sum + future_sum, neighbour_weight, 0)
        result = _classify_pixels(estimate, aggregated, colour_model)
        feedback = current + (result - current) * FEEDBACK_WEIGHT
        past_sum = cv2.scaleAdd(past_sum, PROBABILITY_DECAY, feedback)
        past_weight = past_weight * PROBABILITY_DECAY + 1
        yield FrameProbability(estimate.motion, result, colour_model)


def _classify_pixels(
    estimate: FrameProbability, aggregated: Probability, colour_model: ColourModel
) -> Probability:
    motion, smoother = estimate.motion, estimate.analysis.smoother
    bins = estimate.analysis.colour_bins
    filled = np.log(smoother.smooth(aggregated, FILL_STRENGTH) + 0.02)
    m_layer_median = approximate_median(motion.m_layer[::4, ::4])
    features = {
        "aggregated": filled,
        # Where colour is ambiguous, persistent motion weighs more and transient motion less.
        "aggregated_if_ambiguous": aggregated * colour_model.ambiguity,
        "current_if_ambiguous": estimate.probability * colour_model.ambiguity,
        "colour": apply_box_filter(colour_model.logits.take(bins), 3),
        "colour_fraction": colour_model.log_foreground_fraction.take(bins),
        "border_colour": colour_model.log_border_frequency.take(bins),
        "barrier": motion.barrier,
        # A large difference compensates for weak motion, as on a limb too fast for the flow.
        "m_layer": filled * np.log(motion.m_layer + np.float32(3)),
        # On water every pixel differs, so more evidence is needed.
        "m_layer_median": np.full_like(aggregated, np.log1p(m_layer_median)),
    }
    return apply_sigmoid(smoother.smooth(compute_logits(features, WEIGHTS), SMOOTHING_STRENGTH))


def _attach_colour_models(
    estimates: Iterable[FrameProbability], lookahead: int
) -> Iterator[tuple[list[FrameProbability], ColourModel]]:
    """Yield each estimate followed by its lookahead, and the colour model of the shot so far."""
    past_counts = np.zeros(1, np.float32)
    for window in iterate_windows(map(_attach_colour_counts, estimates), 0, lookahead):
        estimate, counts = window.centre
        if _is_on_stride(estimate, LOOKAHEAD_STRIDE):
            future_counts = (
                later * COLOUR_DECAY**distance
                for distance, (_, later) in enumerate(window.items)
                if later is not None
            )
            colour_model = ColourModel.from_counts(sum(future_counts, past_counts))
        if counts is not None:
            past_counts = (past_counts + counts) * COLOUR_DECAY**COLOUR_COUNT_STRIDE
        yield [each for each, _ in window.items], colour_model


def _attach_colour_counts(estimate: FrameProbability) -> tuple[FrameProbability, ndarray | None]:
    if not _is_on_stride(estimate, COLOUR_COUNT_STRIDE):
        return estimate, None
    return estimate, count_colours(estimate.analysis.colour_bins, estimate.probability)


def _is_on_stride(estimate: FrameProbability, stride: int) -> bool:
    """True on a shot's first frame, and on frame numbers that are multiples of `stride`."""
    return estimate.analysis.backward is None or estimate.analysis.number % stride == 0


def _accumulate_backwards(estimates: list[FrameProbability]) -> list[tuple[FeatureMap, float]]:
    """For each frame, last first: the decaying sum of the later probabilities, and its weight."""
    total, weight = np.zeros_like(estimates[0].probability), 0.0
    sums = [(total, weight)]
    for earlier, later in zip(estimates[-2::-1], estimates[:0:-1], strict=True):
        total = cv2.scaleAdd(total, PROBABILITY_DECAY, later.probability)
        total = warp_backward(total, earlier.analysis.get_flow(1))
        weight = weight * PROBABILITY_DECAY + 1
        sums.append((total, weight))
    return sums

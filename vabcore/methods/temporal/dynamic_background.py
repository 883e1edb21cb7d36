"""Detects a subject on a background that moves everywhere, such as rough water.

The subject's flow is steady over time, and its colours are absent from the image's border.
"""

import numpy as np

from vabcore.imaging.filters import apply_box_filter, approximate_median
from vabcore.imaging.histograms import compute_histogram, compute_novelty
from vabcore.methods.temporal.motion_features import MotionFeatures, get_border_proximity
from vabcore.motion.analysis import FrameAnalysis
from vabcore.motion.flow import compute_flow_magnitude
from vabcore.types import BinaryMask, FeatureMap

MIN_BORDER_PROXIMITY = 0.25
DYNAMIC_FRACTION_RANGE = (0.38, 0.5)  # of the border; the model's weight rises from 0 to 1
MIN_DYNAMIC_SPEED = 0.25  # coarse pixels per frame
MAX_CAMERA_SPEED = 3.0  # the flow fails everywhere in a faster pan, whatever the background
FRACTION_DECAY, COLOUR_DECAY = 0.9, 0.985
MIN_SALIENCY_SCALE = 1.0
SMOOTHING_STRENGTH = 17


class DynamicBackgroundModel:
    """Call `update` on each frame of a shot, in order."""

    def __init__(self) -> None:
        self._fraction_sum = self._frame_count = 0.0  # both decay
        self._border_histogram = np.zeros(1, np.float32)

    def update(self, motion: MotionFeatures) -> MotionFeatures:
        self._fraction_sum = self._fraction_sum * FRACTION_DECAY + _measure_dynamic_fraction(motion)
        self._frame_count = self._frame_count * FRACTION_DECAY + 1
        fraction = self._fraction_sum / self._frame_count
        weight = float(np.interp(fraction, DYNAMIC_FRACTION_RANGE, (0, 1)))
        if weight == 0:
            return motion
        analysis, bins = motion.analysis, motion.analysis.colour_bins
        histogram = compute_histogram(bins[_get_border_mask(bins.shape)])
        self._border_histogram = self._border_histogram * COLOUR_DECAY + histogram
        reference = self._border_histogram / self._border_histogram.sum()
        novelty = compute_novelty(compute_histogram(bins), reference).take(bins)
        saliency = analysis.smoother.smooth(
            novelty * _measure_steadiness(analysis), SMOOTHING_STRENGTH
        )
        scale = max(apply_box_filter(saliency, 7).max(), MIN_SALIENCY_SCALE)
        saliency = np.minimum(saliency / scale, 1)
        return motion.blend_maps(weight, saliency=saliency, barrier=np.log1p(saliency * 20))


def _get_border_mask(shape: tuple[int, ...]) -> BinaryMask:
    return get_border_proximity(*shape) > MIN_BORDER_PROXIMITY


def _measure_dynamic_fraction(motion: MotionFeatures) -> float:
    """The fraction of the border that moves in a way that the flow does not explain."""
    camera_speed = motion.analysis.camera_speed
    if camera_speed >= MAX_CAMERA_SPEED:
        return 0
    min_speed = MIN_DYNAMIC_SPEED + 0.03 * camera_speed**2
    is_moving = compute_flow_magnitude(motion.residual_flow) > min_speed
    is_dynamic = is_moving & (apply_box_filter(motion.warp_error, 5) > 1)
    return float(is_dynamic[_get_border_mask(is_dynamic.shape)].mean())


def _measure_steadiness(analysis: FrameAnalysis) -> FeatureMap | float:
    """Near 1 where acceleration is low, as it is on a solid object and is not on a ripple."""
    if not (analysis.forward and analysis.backward):
        return 0.5
    acceleration = compute_flow_magnitude(analysis.forward.flow + analysis.backward.flow)
    acceleration = apply_box_filter(acceleration, 5)
    return 1 / (1 + 3 * acceleration / (approximate_median(acceleration) + 0.01))

"""Detects a subject too slow to show between adjacent frames, by comparing distant frames."""

import numpy as np

from vabcore.concurrency import Window
from vabcore.methods.temporal.motion_features import FlowPath, MotionFeatures, measure_motion
from vabcore.motion.analysis import FlowConfig, FrameAnalysis, estimate_flow
from vabcore.motion.flow import compute_flow_magnitude, warp_backward
from vabcore.types import FeatureMap

BASELINE = 5  # frames in each direction; also the stride, as little changes in a slow shot
# The weight falls from 1 to 0 across each of these ranges. Speeds are in coarse pixels per frame.
SALIENCY_RANGE = (1.3, 2.6)  # a long baseline amplifies parallax too, so clear motion disables it
SUBJECT_SPEED_RANGE = (0.5, 1.0)  # a faint but fast subject would leave a trail
CAMERA_SPEED_RANGE = (1.2, 2.0)  # the flow cannot span a long pan
MIN_SALIENCY_SCALE = 1.8
BLENDED_MAPS = ("saliency", "barrier", "m_layer", "warp_error")


class LongBaselineSaliency:
    """Call `update` on each frame of a shot, in order."""

    def __init__(self, config: FlowConfig) -> None:
        self._config = config
        self._maps: dict[str, FeatureMap] = {}

    def update(
        self, motion: MotionFeatures, window: Window[FrameAnalysis], peak_saliency: float
    ) -> MotionFeatures:
        analysis, weight = motion.analysis, _ramp_down(peak_saliency, SALIENCY_RANGE)
        if weight:
            speeds = compute_flow_magnitude(motion.residual_flow)
            speed = np.average(speeds, weights=np.square(motion.saliency) + 1e-6)
            camera_weight = _ramp_down(analysis.camera_speed, CAMERA_SPEED_RANGE)
            weight *= _ramp_down(speed, SUBJECT_SPEED_RANGE) * camera_weight
        if weight == 0 or len(window.items) <= BASELINE:
            self._maps = {}
            return motion
        if self._maps and analysis.backward and analysis.number % BASELINE:
            flow = analysis.backward.flow
            self._maps = {name: warp_backward(each, flow) for name, each in self._maps.items()}
        else:
            self._maps = self._measure_maps(window)
        return motion.blend_maps(weight, **self._maps)

    def _measure_maps(self, window: Window[FrameAnalysis]) -> dict[str, FeatureMap]:
        analysis = window.centre
        references = {direction: window.get_clamped(direction * BASELINE) for direction in (1, -1)}
        paths = [
            FlowPath(direction, [estimate_flow(analysis, reference, self._config)], reference)
            for direction, reference in references.items()
            if abs(reference.number - analysis.number) > BASELINE / 2
        ]
        motion = measure_motion(analysis, paths)
        motion = motion.normalise_saliency(max(motion.peak_saliency, MIN_SALIENCY_SCALE))
        return {name: getattr(motion, name) for name in BLENDED_MAPS}


def _ramp_down(value: float, limits: tuple[float, float]) -> float:
    return float(np.interp(value, limits, (1, 0)))

"""The `temporal` method: the VabCut idea, with evidence shared between neighbouring frames.

1. Separate each frame's optical flow from the camera's.
2. Take as foreground the motion that the flow explains better than the camera does.
3. Aggregate that probability along the flow, and its colours over the shot.
4. Refine the boundary against a clean plate made from other frames, and stabilise it.
5. Track the objects that have stopped moving.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import cv2

from vabcore.concurrency import MAP_DELAY
from vabcore.methods import Method
from vabcore.methods.temporal.aggregation import aggregate_over_time
from vabcore.methods.temporal.boundary import refine_boundaries
from vabcore.methods.temporal.motion_probability import (
    MOTION_DELAY,
    FrameProbability,
    estimate_motion_probabilities,
)
from vabcore.methods.temporal.stabilisation import stabilise_mask
from vabcore.methods.temporal.stationary_objects import StationaryObjectTracker
from vabcore.motion.analysis import FlowConfig, FrameAnalysis
from vabcore.propagation.segmentation import MOTION_OBJECT, Segmentation
from vabcore.settings import Clip, Preset, Settings
from vabcore.types import Image


@dataclass(frozen=True)
class TemporalConfig:
    proxy_area: int
    flow: FlowConfig
    lookahead: int  # future frames that are aggregated
    plate_offsets: tuple[int, ...]  # the frames that the clean plate is made from


CONFIGS = {
    Preset.FAST: TemporalConfig(256 * 144, FlowConfig(112 * 63, 0, 12), 5, (-8, 2)),
    Preset.BALANCED: TemporalConfig(320 * 180, FlowConfig(128 * 72, 1, 12), 9, (-32, -12, -4, 3)),
    Preset.BEST: TemporalConfig(
        640 * 360,
        FlowConfig(160 * 90, 5, bidirectional=True),
        32,
        (-32, -16, -8, -4, -2, 2, 4, 8, 16),
    ),
}


class TemporalSegmenter:
    history = 64

    def __init__(self, config: TemporalConfig) -> None:
        self._config = config
        self.proxy_area = config.proxy_area
        self.flow_config: FlowConfig | None = config.flow
        self.delay = MOTION_DELAY + config.lookahead + max(config.plate_offsets) + MAP_DELAY

    def segment_shot(self, analyses: Iterator[FrameAnalysis]) -> Iterator[Segmentation]:
        config = self._config
        estimates = estimate_motion_probabilities(analyses, config.flow)
        estimates = aggregate_over_time(estimates, config.lookahead)
        stationary_objects, mask = StationaryObjectTracker(), None
        for estimate, refined in refine_boundaries(estimates, config.plate_offsets):
            mask = stabilise_mask(refined, mask, estimate.analysis.backward)
            draw_stages = partial(_draw_stages, estimate)
            moving = Segmentation(estimate.analysis, {MOTION_OBJECT: mask}, draw_stages)
            with_stationary = stationary_objects.update(moving, estimate.motion.residual_flow)
            yield replace(moving, objects={MOTION_OBJECT: with_stationary})


def _draw_stages(estimate: FrameProbability) -> dict[str, Image]:
    motion = estimate.motion
    magnitude, angle = cv2.cartToPolar(*cv2.split(motion.residual_flow), angleInDegrees=True)
    hue = cv2.convertScaleAbs(angle, alpha=0.5)
    value = cv2.convertScaleAbs(magnitude**0.5, alpha=160)
    return {
        "residual flow": cv2.cvtColor(cv2.merge([hue, value | 255, value]), cv2.COLOR_HSV2RGB),
        "M-layer": cv2.convertScaleAbs(motion.m_layer, alpha=4),
        "aggregated motion and colour": cv2.convertScaleAbs(estimate.probability, alpha=255),
    }


def create_method(settings: Settings, clip: Clip) -> Method:
    return Method(TemporalSegmenter(CONFIGS[settings.preset]))

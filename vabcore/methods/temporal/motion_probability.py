"""Each frame's foreground probability from its motion alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from vabcore.concurrency import MAP_DELAY, Window, iterate_windows, map_in_order
from vabcore.imaging.filters import apply_box_filter
from vabcore.imaging.histograms import ColourModel
from vabcore.imaging.logits import apply_sigmoid, compute_logits
from vabcore.methods.temporal.dynamic_background import DynamicBackgroundModel
from vabcore.methods.temporal.long_baseline import BASELINE, LongBaselineSaliency
from vabcore.methods.temporal.motion_features import (
    MotionFeatures,
    find_adjacent_paths,
    get_border_proximity,
    measure_motion,
)
from vabcore.motion.analysis import FlowConfig, FrameAnalysis
from vabcore.types import Probability

MOTION_DELAY = BASELINE + MAP_DELAY
MIN_SALIENCY_SCALE = 1.2  # saliency is never normalised by less, so that a static frame stays empty
MIN_SCALE_RATIO = 0.3  # to the running mean, or a pause in the subject's motion would amplify noise
SCALE_DECAY = 0.97
WEIGHTS = {"saliency": 6.11, "local_energy": -1.67, "barrier": 0.29, "border": -2.0, "bias": 3.6}


@dataclass(eq=False)
class FrameProbability:
    """The foreground probability of one frame, on the coarse grid."""

    motion: MotionFeatures
    probability: Probability
    colour_model: ColourModel | None = None  # set by `aggregate_over_time`

    @property
    def analysis(self) -> FrameAnalysis:
        return self.motion.analysis


def estimate_motion_probabilities(
    analyses: Iterable[FrameAnalysis], config: FlowConfig
) -> Iterator[FrameProbability]:
    long_baseline, dynamic_background = LongBaselineSaliency(config), DynamicBackgroundModel()
    mean_peak = 0.0
    windows = iterate_windows(analyses, BASELINE, BASELINE)
    for window, motion in map_in_order(_measure_window, windows):
        peak = motion.peak_saliency
        mean_peak = mean_peak * SCALE_DECAY + peak * (1 - SCALE_DECAY)
        scale = max(peak, MIN_SCALE_RATIO * mean_peak, MIN_SALIENCY_SCALE)
        motion = long_baseline.update(
            motion.normalise_saliency(scale), window, max(peak, mean_peak)
        )
        motion = dynamic_background.update(motion)
        features = {
            "saliency": np.log(motion.saliency + 0.05),
            # Normalises by the surroundings, which keeps weak, thin parts and suppresses a halo.
            "local_energy": np.log(apply_box_filter(np.square(motion.saliency), 7) + 0.01),
            "barrier": motion.barrier,
            "border": get_border_proximity(*motion.saliency.shape),
        }
        yield FrameProbability(motion, apply_sigmoid(compute_logits(features, WEIGHTS)))


def _measure_window(window: Window[FrameAnalysis]) -> tuple[Window[FrameAnalysis], MotionFeatures]:
    return window, measure_motion(window.centre, find_adjacent_paths(window))

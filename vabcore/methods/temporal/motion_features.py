"""Features of one frame's motion relative to the camera, measured against frames on both sides."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import cv2
import numpy as np

from vabcore.concurrency import Window
from vabcore.imaging.filters import apply_box_filter, approximate_median, compute_colour_distance
from vabcore.imaging.resizing import get_size
from vabcore.methods.temporal.barrier import compute_barrier_distance
from vabcore.motion.analysis import FlowEstimate, FrameAnalysis
from vabcore.motion.camera import apply_gain
from vabcore.motion.duplicates import select_distinct
from vabcore.motion.flow import compose_flows, compute_flow_magnitude, warp_backward
from vabcore.types import FeatureMap, Flow

MAX_PATH_LENGTH = 3  # frames: two steps, and room to skip a duplicate frame
MAX_DUPLICATE_RATIO = 0.2
WARP_ERROR_WEIGHT = 1.25  # the flow must explain a pixel this much better than the camera does
MIN_EXPLAINED_LEVELS = 8  # a difference that is below this everywhere shows no motion
MAX_NOISE_FLOOR = 0.6  # of saliency
SMOOTHING_STRENGTH = 17


class FlowPath(NamedTuple):
    """Consecutive flows from one frame to a reference frame."""

    direction: int  # 1 or -1
    steps: list[FlowEstimate]
    reference: FrameAnalysis


@dataclass(eq=False)
class MotionFeatures:
    """All maps are on the coarse grid."""

    analysis: FrameAnalysis
    residual_flow: Flow  # the flow minus the camera's, averaged over both directions
    m_layer: FeatureMap  # colour distance to the references, aligned by the camera's flow
    warp_error: FeatureMap  # the same, aligned by the full flow
    saliency: FeatureMap
    barrier: FeatureMap  # log of the barrier distance over its noise level
    overlay: FeatureMap  # the likelihood of a logo or burnt-in text

    @property
    def peak_saliency(self) -> float:
        return float(apply_box_filter(self.saliency, 7).max())

    def normalise_saliency(self, scale: float) -> MotionFeatures:
        """A copy whose saliency is divided by `scale` and clamped to 1."""
        return replace(self, saliency=np.minimum(self.saliency / scale, 1))

    def blend_maps(self, weight: float, **maps: FeatureMap) -> MotionFeatures:
        """A copy whose named fields are interpolated by `weight` towards the given maps."""
        blended: dict[str, Any] = {
            name: cv2.addWeighted(getattr(self, name), 1 - weight, other, weight, 0)
            for name, other in maps.items()
        }
        return replace(self, **blended)


@lru_cache(maxsize=8)
def get_border_proximity(height: int, width: int) -> FeatureMap:
    """0 at the image's centre, rising steeply to 1 at its border."""
    y, x = (np.abs(np.linspace(-1, 1, side, dtype=np.float32)) for side in (height, width))
    return np.maximum(y[:, None], x) ** 4


def measure_motion(analysis: FrameAnalysis, paths: list[FlowPath]) -> MotionFeatures:
    image = analysis.coarse
    if not paths:
        zeros, levels = (np.zeros(image.shape[:2], dtype) for dtype in (np.float32, np.uint8))
        zero_flow = np.zeros((*image.shape[:2], 2), np.float32)
        return MotionFeatures(analysis, zero_flow, levels, levels, zeros, zeros, zeros)
    residuals, differences, warp_errors, unaligned_differences = [], [], [], []
    for direction, steps, reference in paths:
        residuals.append((steps[0].flow - steps[0].camera_flow) * direction)
        camera_flow = reduce(compose_flows, [step.camera_flow for step in steps])
        gain = math.prod(step.gain for step in steps)
        aligned = apply_gain(warp_backward(reference.coarse, camera_flow), gain)
        differences.append(compute_colour_distance(image, aligned))
        warp_errors.append(steps[0].warp_error)
        unaligned_differences.append(compute_colour_distance(image, reference.coarse))
    # Flow bleeds past a boundary, and a difference leaves a ghost, each in one direction only.
    speed = cv2.min(compute_flow_magnitude(residuals[0]), compute_flow_magnitude(residuals[-1]))
    m_layer = cv2.min(differences[0], differences[-1])
    warp_error = cv2.min(warp_errors[0], warp_errors[-1])
    # Water, spray and flicker differ from their references too, but no flow explains them.
    explained = cv2.addWeighted(m_layer, 1, warp_error, -WARP_ERROR_WEIGHT, 0)
    if apply_box_filter(explained, 5).max() < MIN_EXPLAINED_LEVELS:
        # A uniformly coloured subject differs from each reference at one end only.
        max_difference = cv2.max(differences[0], differences[-1])
        max_error = cv2.max(warp_errors[0], warp_errors[-1])
        explained = cv2.max(explained, cv2.addWeighted(max_difference, 0.1, max_error, -0.25, -1))
    residual = (residuals[0] + residuals[-1]) / 2
    barrier = cv2.resize(compute_barrier_distance(cv2.pyrDown(residual)), get_size(image))
    saliency = np.sqrt(np.sqrt(speed * barrier) * cv2.boxFilter(explained, cv2.CV_32F, (3, 3)))
    unaligned_difference = cv2.max(unaligned_differences[0], unaligned_differences[-1])
    overlay = _detect_overlays(unaligned_difference, m_layer)
    saliency *= 1 - overlay
    barrier = np.log1p(np.minimum(barrier / (approximate_median(barrier[::4, ::4]) + 0.03), 20))
    saliency = analysis.smoother.smooth(saliency, SMOOTHING_STRENGTH)
    noise_floor = min(2 * approximate_median(saliency[::4, ::4]), MAX_NOISE_FLOOR)
    saliency = np.maximum(saliency - noise_floor, 0)
    return MotionFeatures(analysis, residual, m_layer, warp_error, saliency, barrier, overlay)


def find_adjacent_paths(window: Window[FrameAnalysis]) -> list[FlowPath]:
    """In each direction, the path of the next two steps that do not lead to a duplicate frame."""
    candidates: dict[tuple[int, int], tuple[FlowEstimate, FrameAnalysis]] = {}
    for direction in (1, -1):
        for distance in range(MAX_PATH_LENGTH):
            source = window.get(direction * distance)
            target = window.get(direction * (distance + 1))
            if source and target and (step := source.forward if direction > 0 else source.backward):
                candidates[direction, distance] = step, target
    changes = {key: step.max_difference for key, (step, _) in candidates.items()}
    distinct = select_distinct(changes, MAX_DUPLICATE_RATIO)
    return [
        FlowPath(direction, [step for step, _ in path], path[-1][1])
        for direction in (1, -1)
        if (path := [candidates[key] for key in distinct if key[0] == direction][:2])
    ]


def _detect_overlays(unaligned_difference: FeatureMap, m_layer: FeatureMap) -> FeatureMap:
    """Logos and burnt-in text are near the border, and static on screen while the scene moves."""
    on_screen, in_scene = (
        cv2.boxFilter(each, cv2.CV_32F, (5, 5)) for each in (unaligned_difference, m_layer)
    )
    return np.clip(2 - 4 * on_screen / (in_scene + 1), 0, 1) * _get_overlay_prior(*m_layer.shape)


@lru_cache(maxsize=8)
def _get_overlay_prior(height: int, width: int) -> FeatureMap:
    return np.clip(get_border_proximity(height, width) * 8 - 0.8, 0, 1)

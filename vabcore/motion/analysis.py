"""`FrameAnalysis`: a frame with its flows, computed once and passed along with every result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np

from vabcore.concurrency import MAP_DELAY, Window, iterate_windows, map_in_order
from vabcore.imaging.filters import approximate_median, compute_colour_distance
from vabcore.imaging.histograms import compute_colour_bins
from vabcore.imaging.resizing import downscale_to_area, get_size
from vabcore.imaging.smoothing import EdgeAwareSmoother
from vabcore.motion.camera import (
    apply_gain,
    estimate_gain,
    find_textureless_pixels,
    fit_camera_flow,
    measure_letterbox,
)
from vabcore.motion.flow import (
    compute_flow,
    compute_flow_magnitude,
    invert_flow,
    resize_flow,
    warp_backward,
)
from vabcore.motion.preprocessing import Frame
from vabcore.types import BinaryMask, FeatureMap, Flow, Image, Labels, Size

FLOW_DELAY = MAP_DELAY + 1
SMOOTHER_COLOUR_SIGMA = 8
CAMERA_MESH_SIZE = (48, 27)


@dataclass(frozen=True)
class FlowConfig:
    area: int  # of the coarse grid, on which all motion is computed
    refinement_iterations: int
    descent_iterations: int = 25
    bidirectional: bool = False  # solve the backward flow too, instead of inverting the forward one


@dataclass(eq=False)
class FlowEstimate:
    """The motion from one frame to another, on the coarse grid."""

    flow: Flow
    camera_flow: Flow
    warp_error: FeatureMap  # colour distance to the other frame, warped by `flow`
    gain: float  # matches the other frame's brightness to this one's
    max_difference: float  # of any patch, before warping; near 0 for a duplicate frame

    @cached_property
    def camera_mesh(self) -> Flow:
        """The camera's flow on a grid so small that composing many costs almost nothing."""
        return resize_flow(self.camera_flow, CAMERA_MESH_SIZE)


@dataclass(eq=False)
class FrameAnalysis:
    """The flows are None at the ends of a shot, and if the method needs none."""

    frame: Frame
    coarse_area: int = 0
    forward: FlowEstimate | None = None
    backward: FlowEstimate | None = None

    @property
    def number(self) -> int:
        return self.frame.number

    @property
    def proxy_size(self) -> Size:
        return get_size(self.frame.proxy)

    @cached_property
    def proxy_rgba(self) -> Image:
        """OpenCV warps four channels faster than three."""
        return cv2.cvtColor(self.frame.proxy, cv2.COLOR_RGB2RGBA)

    @cached_property
    def coarse(self) -> Image:
        return downscale_to_area(self.proxy_rgba, self.coarse_area)

    @cached_property
    def coarse_grey(self) -> Image:
        return cv2.cvtColor(self.coarse, cv2.COLOR_RGBA2GRAY)

    @cached_property
    def colour_bins(self) -> Labels:
        return compute_colour_bins(self.coarse)

    @cached_property
    def smoother(self) -> EdgeAwareSmoother:
        return EdgeAwareSmoother(self.coarse, SMOOTHER_COLOUR_SIGMA)

    @cached_property
    def textureless(self) -> BinaryMask:
        return find_textureless_pixels(self.coarse_grey)

    @cached_property
    def camera_speed(self) -> float:
        """In coarse pixels per frame."""
        estimate = self.forward or self.backward
        if estimate is None:
            return 0.0
        return approximate_median(compute_flow_magnitude(estimate.camera_flow[::8, ::8].copy()))

    def get_estimate(self, direction: int) -> FlowEstimate:
        """The motion to the next frame if `direction` is positive, else to the previous one."""
        estimate = self.forward if direction > 0 else self.backward
        assert estimate is not None
        return estimate

    def get_flow(self, direction: int) -> Flow:
        return self.get_estimate(direction).flow

    def compact(self) -> FrameAnalysis:
        """A copy for long-term storage: no cached values, and the camera's flows as meshes."""
        forward, backward = (
            estimate and replace(estimate, camera_flow=estimate.camera_mesh)
            for estimate in (self.forward, self.backward)
        )
        return FrameAnalysis(replace(self.frame), self.coarse_area, forward, backward)


def analyse_shot(frames: Iterable[Frame], config: FlowConfig | None) -> Iterator[FrameAnalysis]:
    """With a `config`, both flows are computed and the delay is `FLOW_DELAY`."""
    if config is None:
        return map(FrameAnalysis, frames)
    analyses = map(partial(_create_analysis, config=config), frames)
    linked = map_in_order(
        partial(_link_to_previous, config=config), iterate_windows(analyses, 1, 0)
    )
    # A frame's forward flow is set by the task of the next frame.
    return (window.centre for window in iterate_windows(linked, 0, 1))


def estimate_flow(source: FrameAnalysis, target: FrameAnalysis, config: FlowConfig) -> FlowEstimate:
    solve = partial(
        compute_flow,
        refinement_iterations=config.refinement_iterations,
        finest_scale=0,
        descent_iterations=config.descent_iterations,
    )
    flow, camera_flow = _solve_with_camera(source, target, solve)
    warped = warp_backward(target.coarse, flow)
    gain = estimate_gain(source.coarse, warped)
    warp_error = compute_colour_distance(source.coarse, apply_gain(warped, gain))
    difference = cv2.blur(compute_colour_distance(source.coarse, target.coarse), (5, 5))
    return FlowEstimate(flow, camera_flow, warp_error, gain, float(difference.max()))


def _create_analysis(frame: Frame, config: FlowConfig) -> FrameAnalysis:
    analysis = FrameAnalysis(frame, config.area)
    _ = analysis.coarse_grey  # cached now, or two concurrent tasks would each compute it
    return analysis


def _link_to_previous(window: Window[FrameAnalysis], config: FlowConfig) -> FrameAnalysis:
    previous, current = window.get(-1), window.centre
    if previous is not None:
        previous.forward = estimate_flow(previous, current, config)
        if config.bidirectional:
            current.backward = estimate_flow(current, previous, config)
        else:
            current.backward = _invert_estimate(previous.forward)
    return current


def _invert_estimate(estimate: FlowEstimate) -> FlowEstimate:
    camera_flow = -warp_backward(estimate.camera_flow, -estimate.camera_flow)
    flow = invert_flow(estimate.flow, cv2.blur(estimate.warp_error, (3, 3)), camera_flow)
    warp_error = warp_backward(estimate.warp_error, flow)
    return FlowEstimate(flow, camera_flow, warp_error, 1 / estimate.gain, estimate.max_difference)


def _solve_with_camera(
    source: FrameAnalysis, target: FrameAnalysis, solve: Callable[[Image, Image], Flow]
) -> tuple[Flow, Flow]:
    """The flow and the camera's flow. Letterbox bars and blank backdrops move with the camera."""
    top, bottom, left, right = bars = measure_letterbox(source.coarse_grey)
    height, width = source.coarse_grey.shape
    content = np.s_[top : height - bottom, left : width - right]
    flow = solve(source.coarse_grey[content], target.coarse_grey[content])
    textureless = source.textureless[content] & target.textureless[content]
    camera_flow = fit_camera_flow(flow, textureless)
    cv2.copyTo(camera_flow, _select_border_components(textureless), flow)
    if any(bars):
        flow, camera_flow = (
            cv2.copyMakeBorder(each, *bars, cv2.BORDER_REPLICATE) for each in (flow, camera_flow)
        )
    return flow, camera_flow


def _select_border_components(mask: BinaryMask) -> Image:
    """1 on the components that touch the border: a blank backdrop, not a subject's interior."""
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1)
    return cv2.floodFill(padded, None, (0, 0), 2)[1][1:-1, 1:-1] >> 1

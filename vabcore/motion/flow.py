"""Dense optical flow, and warping by it."""

import threading

import cv2
import numpy as np
from numpy import ndarray

from vabcore.imaging.resizing import get_size
from vabcore.kernels import kernel
from vabcore.types import FeatureMap, Flow, Image, Size

MIN_SIDE = 32  # DIS needs room for its patches at the finest scale
_thread_state = threading.local()


def compute_flow(
    source: Image,
    target: Image,
    refinement_iterations: int = 5,
    finest_scale: int = 1,
    descent_iterations: int = 25,
) -> Flow:
    """DIS flow (Kroeger et al., 2016) between grey images, down to pyramid level `finest_scale`."""
    height, width = source.shape
    if min(height, width) < MIN_SIDE:
        padding = (0, max(MIN_SIDE - height, 0), 0, max(MIN_SIDE - width, 0))
        source, target = (
            cv2.copyMakeBorder(image, *padding, cv2.BORDER_REPLICATE) for image in (source, target)
        )
    if not hasattr(_thread_state, "solver"):
        _thread_state.solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    solver = _thread_state.solver
    solver.setPatchSize(8)  # the solver changes its own parameters on small images
    solver.setFinestScale(finest_scale)
    solver.setPatchStride(4)
    solver.setGradientDescentIterations(descent_iterations)
    solver.setVariationalRefinementIterations(refinement_iterations)
    flow = solver.calc(np.ascontiguousarray(source), np.ascontiguousarray(target), None)
    return np.ascontiguousarray(flow[:height, :width])


def warp_backward(target: Image, flow: Flow) -> Image:
    """Sample `target` at the end of each flow vector, replicating its border."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(target, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)


def compose_flows(first: Flow, second: Flow) -> Flow:
    """The flow that follows `first` and then `second`."""
    return first + warp_backward(second, first)


def compute_flow_magnitude(flow: Flow) -> FeatureMap:
    return np.abs(flow.view(np.complex64)[..., 0])


def resize_flow(flow: Flow, size: Size) -> Flow:
    if get_size(flow) == size:
        return flow
    scale = (size[0] / flow.shape[1], size[1] / flow.shape[0])
    return cv2.resize(cv2.transform(flow, np.diag(scale)), size)


def invert_flow(flow: Flow, warp_error: FeatureMap, fallback: Flow) -> Flow:
    """The flow in the opposite direction, by forward splatting, which is far cheaper than a solve.

    Where several pixels collide, the one with the lowest `warp_error` wins. Disoccluded pixels
    take their flow from `fallback`.
    """
    inverse = fallback.copy()
    _splat_flow(flow, warp_error, inverse, np.full(warp_error.shape, 255, np.uint8))
    return inverse


@kernel
def _splat_flow(flow: ndarray, error: ndarray, inverse: ndarray, min_error: ndarray) -> None:
    height, width = min_error.shape
    for y in range(height):
        for x in range(width):
            u, v = flow[y, x, 0], flow[y, x, 1]
            # A footprint slightly over one pixel leaves no holes where the flow diverges.
            for j in range(max(int(y + v + 0.35), 0), min(int(y + v + 1.65), height)):
                for i in range(max(int(x + u + 0.35), 0), min(int(x + u + 1.65), width)):
                    if error[y, x] < min_error[j, i]:
                        min_error[j, i] = error[y, x]
                        inverse[j, i, 0], inverse[j, i, 1] = -u, -v

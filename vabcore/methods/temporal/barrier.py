"""The minimum barrier distance (Zhang et al., 2015) of a flow field from the image's border."""

import numpy as np
from numpy import ndarray

from vabcore.kernels import kernel
from vabcore.types import FeatureMap, Flow

SCAN_COUNT = 3


def compute_barrier_distance(flow: Flow) -> FeatureMap:
    """The smallest range of values on any path from the border, summed over both components.

    It is large across a subject's discontinuity in the flow, and small on a ramp of parallax.
    """
    distance = np.zeros(flow.shape[:2], np.float32)
    distance[1:-1, 1:-1] = 1e9
    _run_raster_scans(flow, distance, flow.copy(), flow.copy())
    return distance


@kernel(fastmath={"nnan", "nsz"})
def _run_raster_scans(flow: ndarray, distance: ndarray, low: ndarray, high: ndarray) -> None:
    height, width = distance.shape
    for scan in range(SCAN_COUNT):
        step = 1 - 2 * (scan % 2)
        for row in range(1, height - 1):
            y = row if step > 0 else height - 1 - row
            for column in range(1, width - 1):
                x = column if step > 0 else width - 1 - column
                u, v = flow[y, x, 0], flow[y, x, 1]
                for is_vertical in range(2):
                    j, i = y - step * is_vertical, x - step * (1 - is_vertical)
                    if distance[j, i] >= distance[y, x]:
                        continue
                    low_u, high_u = min(low[j, i, 0], u), max(high[j, i, 0], u)
                    low_v, high_v = min(low[j, i, 1], v), max(high[j, i, 1], v)
                    barrier = high_u - low_u + high_v - low_v
                    if barrier < distance[y, x]:
                        distance[y, x] = barrier
                        low[y, x, 0], high[y, x, 0] = low_u, high_u
                        low[y, x, 1], high[y, x, 1] = low_v, high_v

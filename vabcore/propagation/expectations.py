"""Where the flow expects a tracked object on another keyframe."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vabcore.imaging.masks import (
    binarize_mask,
    compute_area,
    compute_coverage,
    dilate_mask,
    find_connected_components,
)
from vabcore.propagation.keyframes import Keyframe, TrackedObject, warp_mask
from vabcore.propagation.segmentation import Segmentation
from vabcore.types import BinaryMask

NEIGHBOURHOOD_RADIUS = 9  # proxy pixels

# For each source keyframe, the nearest first, the frames from it to the target.
type Paths = Mapping[Keyframe, Sequence[Segmentation]]


class Expectation(NamedTuple):
    mask: BinaryMask  # the sources' masks, warped by the flow
    region: BinaryMask  # where to search


def compute_expectation(tracked: TrackedObject, paths: Paths, target: Keyframe) -> Expectation:
    """The region also has nearby motion of similar size, which the flow may have missed."""
    sources = [(each.masks[tracked], path) for each, path in paths.items() if tracked in each.masks]
    originals = [binarize_mask(mask) for mask, _ in sources]
    previous, area = np.logical_or.reduce(originals), max(map(compute_area, originals))
    warped = np.logical_or.reduce([binarize_mask(warp_mask(*source)) for source in sources])
    region = warped if compute_area(warped) > area / 2 else warped | previous
    neighbourhood = dilate_mask(previous | warped, NEIGHBOURHOOD_RADIUS)
    for component in find_connected_components(target.motion, 2, area / 10):
        if compute_area(component) < 3 * area and compute_coverage(component, neighbourhood) > 0.3:
            region = region | component
    return Expectation(warped, target.snap_region(region))

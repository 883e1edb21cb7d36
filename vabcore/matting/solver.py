"""Solves a shot's alpha from its masks.

1. Repair the mask, and collect a clean plate, from the background that nearby frames reveal.
2. Predict alpha from colour, mask and that plate, in a band around the mask's boundary.
3. Average it over nearby frames where the image is unchanged, and deblock it.
4. Upsample it to full size, guided by colour.

Every step reads a bounded window of frames, so any frame can be solved by random access.
"""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from vabcore.concurrency import Window, iterate_windows
from vabcore.imaging.resizing import get_size
from vabcore.imaging.roi import Roi
from vabcore.matting.colour_solver import solve_alpha_from_colour
from vabcore.matting.config import MattingConfig, get_matting_config
from vabcore.matting.deblocking import deblock_alpha
from vabcore.matting.estimation import AlphaEstimate, estimate_alpha
from vabcore.matting.stabilisation import stabilise_alpha
from vabcore.matting.upsampling import upsample_alpha
from vabcore.matting.working_frame import WorkingFrame
from vabcore.propagation.context import compute_detail_area
from vabcore.propagation.segmentation import Segmentation
from vabcore.settings import Clip, Settings
from vabcore.types import Alpha, Image


class _LazyEstimate:
    """Computed once, by the first of the threads that need it."""

    def __init__(self, window: Window[WorkingFrame], config: MattingConfig) -> None:
        self.frame = window.centre
        self._lock, self._config = threading.Lock(), config
        self._state: Window[WorkingFrame] | AlphaEstimate = window

    def get_estimate(self) -> AlphaEstimate:
        with self._lock:
            if isinstance(self._state, Window):
                self._state = estimate_alpha(self._state, self._config)
            return self._state


def attach_alpha_solvers(
    shot: Iterable[Segmentation], settings: Settings, clip: Clip
) -> Iterator[Segmentation]:
    """Set `solve_alpha` on consecutive frames of a shot. The delay is `get_window_radius`.

    No work is done until a solver is called, and those of nearby frames share theirs.
    """
    config = get_matting_config(settings)
    if config is None:
        for each in shot:
            yield replace(each, solve_alpha=partial(solve_alpha_from_colour, each, clip.linear))
        return
    pending: deque[Segmentation] = deque()

    get_detail_area = cache(partial(compute_detail_area, settings.hints))

    def create_frame(segmentation: Segmentation) -> WorkingFrame:
        pending.append(segmentation)
        area = max(config.area, get_detail_area(get_size(segmentation.analysis.frame.pixels)))
        return WorkingFrame(segmentation, area, clip.linear)

    windows = iterate_windows(map(create_frame, shot), config.plate_radius, config.plate_radius)
    estimates = (_LazyEstimate(window, config) for window in windows)
    for window in iterate_windows(estimates, config.smoothing_radius, config.smoothing_radius):
        each = pending.popleft()
        yield replace(each, solve_alpha=partial(_solve_alpha, window, each.analysis.frame.pixels))


def _solve_alpha(
    window: Window[_LazyEstimate], pixels: Image, margin: int
) -> tuple[Roi, Alpha] | None:
    # The latest comes first, since the tasks of earlier frames are computing the others.
    neighbours = [
        (each.frame.image, each.get_estimate())
        for each in reversed(window.items)
        if each is not window.centre
    ]
    frame, estimate = window.centre.frame, window.centre.get_estimate()
    (width, height), size = frame.size, get_size(pixels)
    alpha = stabilise_alpha(frame.image, estimate, neighbours)
    deblock_alpha(frame.image, alpha)
    alpha = alpha[:height, :width]
    working_margin = 1 + math.ceil(margin * max(width / size[0], height / size[1]))
    roi = Roi.from_mask(alpha > 0, working_margin, size)
    return (
        None
        if roi is None
        else (roi, upsample_alpha(frame, pixels, alpha, estimate.detail_models, roi))
    )

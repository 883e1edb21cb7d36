"""Shot boundary detection, with compensation for flashes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise, starmap
from operator import itemgetter

import cv2
import numpy as np

from vabcore.concurrency import iterate_windows
from vabcore.imaging.filters import apply_box_filter
from vabcore.imaging.resizing import downscale_to_area
from vabcore.motion.dissolves import mark_dissolves
from vabcore.motion.flow import compute_flow, warp_backward
from vabcore.motion.preprocessing import Frame
from vabcore.types import Image

SHOT_DELAY = 2  # also the longest flash, in frames
THUMBNAIL_AREA = 106 * 60
MIN_CUT_DIFFERENCE = 6.0  # mean absolute difference in levels; less is neither a cut nor a flash
MIN_CUT_RATIO = 1.6  # to the adjacent differences, which are equally large in a whip pan
MIN_SCENE_CORRELATION = 0.4  # of high frequencies, after motion compensation
MIN_FLASH_STEP = 10.0  # levels of mean brightness
JUMP_CUT_HISTORY = 6  # frames; more than a run of duplicates, whose end resembles a jump cut
MIN_JUMP_CUT_RATIO = 3.0  # to every nearby difference
MAX_JUMP_CUT_CORRELATION = 0.85  # a camera jolt or a change of lighting leaves more


def split_shots(frames: Iterable[Frame], extended: bool = False) -> Iterator[Iterator[Frame]]:
    """Yield each shot's frames. The proxy of a flash is matched to the previous frame's.

    If `extended`, jump cuts and gradual transitions start a shot too, which adds `DISSOLVE_DELAY`.
    """
    marked = _mark_cuts(frames, include_jump_cuts=extended)
    if extended:
        marked = mark_dissolves(marked)
    for _, shot in groupby(_assign_shot_indices(marked), itemgetter(0)):
        yield map(itemgetter(1), shot)


def _assign_shot_indices(frames: Iterable[tuple[Frame, bool]]) -> Iterator[tuple[int, Frame]]:
    shot_index = 0
    for frame, starts_shot in frames:
        shot_index += starts_shot
        yield shot_index, frame


def _mark_cuts(frames: Iterable[Frame], include_jump_cuts: bool) -> Iterator[tuple[Frame, bool]]:
    """Yield each frame, and whether a hard cut precedes it."""
    recent_differences: list[float] = []
    previous_proxy = previous = None
    thumbnails = ((frame, _make_thumbnail(frame.proxy)) for frame in frames)
    for window in iterate_windows(thumbnails, 0, SHOT_DELAY):
        frame, *_ = window.centre
        current, *following = (thumbnail for _, thumbnail in window.items)
        is_cut = False
        if previous is not None and previous_proxy is not None:
            difference = _compute_difference(previous, current)
            if difference <= MIN_CUT_DIFFERENCE:
                pass
            elif _is_flash(previous, current, following):
                frame = replace(frame, proxy=_match_exposure(frame.proxy, previous_proxy))
                current = _make_thumbnail(frame.proxy)
                difference = _compute_difference(previous, current)
            elif _is_outlier(difference, recent_differences[-2:], [current, *following]):
                is_cut = not _is_same_scene(previous, current) or (
                    include_jump_cuts
                    and _is_jump_cut(previous, [current, *following], recent_differences)
                )
            recent_differences = [*recent_differences, difference][-JUMP_CUT_HISTORY:]
        previous_proxy, previous = frame.proxy, current
        yield frame, is_cut


def _make_thumbnail(proxy: Image) -> Image:
    return downscale_to_area(proxy, THUMBNAIL_AREA)


def _compute_difference(first: Image, second: Image) -> float:
    return cv2.norm(first, second, cv2.NORM_L1) / first.size


def _is_outlier(difference: float, recent_differences: list[float], following: list[Image]) -> bool:
    """Whether the frame differences are much smaller on at least one side of `difference`."""
    next_differences = list(map(_compute_difference, following, following[1:], strict=False))
    maxima = [max(side) for side in (recent_differences, next_differences) if side]
    return difference > MIN_CUT_RATIO * min(maxima, default=0)


def _is_jump_cut(previous: Image, following: list[Image], recent_differences: list[float]) -> bool:
    """Whether `following` starts with an isolated change that is not motion or lighting."""
    difference, *next_differences = starmap(_compute_difference, pairwise([previous, *following]))
    return (
        len(recent_differences) == JUMP_CUT_HISTORY
        and difference > MIN_JUMP_CUT_RATIO * max(recent_differences + next_differences)
        and float(abs(following[0].mean() - previous.mean())) < difference / 2
        and _correlate_details(previous, following[0]) < MAX_JUMP_CUT_CORRELATION
    )


def _is_flash(previous: Image, current: Image, following: list[Image]) -> bool:
    """Whether brightness steps at `current`, and the same scene returns within `following`."""
    step = float(abs(current.mean() - previous.mean()))
    return step > MIN_FLASH_STEP and any(
        abs(later.mean() - previous.mean()) < step / 3 and _is_same_scene(previous, later)
        for later in following
    )


def _is_same_scene(first: Image, second: Image) -> bool:
    """Compare two thumbnails, regardless of camera motion and lighting."""
    return (
        _compute_difference(first, second) <= MIN_CUT_DIFFERENCE
        or _correlate_details(first, second) > MIN_SCENE_CORRELATION
    )


def _correlate_details(first: Image, second: Image) -> float:
    first, second = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (first, second))
    # Smoothed heavily, because an unconstrained flow can align any two images.
    flow = apply_box_filter(compute_flow(first, second, refinement_iterations=0, finest_scale=0), 9)
    details = []
    for grey in (first, warp_backward(second, flow)):
        detail = grey.astype(np.float32) - apply_box_filter(grey.astype(np.float32), 5)
        # Contrast is normalised, so that letterbox bars and captions, which span a cut, weigh less.
        details.append(detail / (apply_box_filter(np.abs(detail), 7) + 1))
    norms = cv2.norm(details[0]) * cv2.norm(details[1])
    return float((details[0] * details[1]).sum() / (norms + 1e-6))


def _match_exposure(flash: Image, reference: Image) -> Image:
    """Match each channel's histogram. Returns `reference` itself if `flash` is too clipped."""
    flash_clipped, reference_clipped = (
        np.mean((image == 0) | (image >= 250)) for image in (flash, reference)
    )
    if flash_clipped > 0.3 + reference_clipped:
        return reference
    channels = []
    for pair in zip(cv2.split(flash), cv2.split(reference), strict=True):
        source_cdf, target_cdf = (np.bincount(c.ravel(), minlength=256).cumsum() for c in pair)
        channels.append(cv2.LUT(pair[0], np.searchsorted(target_cdf, source_cdf).astype(np.uint8)))
    matched = cv2.merge(channels)
    is_match = _is_same_scene(_make_thumbnail(reference), _make_thumbnail(matched))
    return matched if is_match else reference

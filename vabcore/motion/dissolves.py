"""Detection of gradual transitions: cross-dissolves, and dips through black or white.

Motion, smoke and changes of focus or lighting decorrelate a block of the image step by step, so for
three frames in order, corr(before, after) is about corr(before, middle) * corr(middle, after). In a
dissolve the middle frame correlates with both of the others, which do not correlate at all.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from operator import attrgetter

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vabcore.concurrency import Window, iterate_windows
from vabcore.imaging.filters import apply_box_filter
from vabcore.imaging.resizing import downscale_image
from vabcore.motion.preprocessing import Frame
from vabcore.types import FeatureMap, Image

MAX_LOOKBACK, MAX_LOOKAHEAD = 30, 11
# The frame offsets of (before, middle, after), for each of several dissolve lengths.
TRIPLETS = ((-3, 0, 3), (-6, 0, 6), (-12, 0, MAX_LOOKAHEAD), (-MAX_LOOKBACK, -8, MAX_LOOKAHEAD))
MAX_DETECTION_GAP = 16  # frames; detections this close together belong to one transition
CUT_RADIUS = 4  # frames; a hard cut this close to a detection is the same transition
DISSOLVE_DELAY = MAX_LOOKAHEAD + 1  # a detection needs the next frame's phase
DISSOLVE_HISTORY = MAX_LOOKBACK + MAX_DETECTION_GAP

THUMBNAIL_SIZE = WIDTH, HEIGHT = 48, 27
BLOCK_SIZE = 9
CHANNEL_WEIGHTS = np.array([1, 3, 3], np.float32)  # of Y, Cr and Cb; chroma has less contrast
NOISE_VARIANCE = 0.1  # in squared levels; keeps the correlations of a flat block near 0
DISPLACEMENT_PENALTY = 0.5 / WIDTH  # correlation per pixel, against chance matches far away
MAX_ENERGY_RATIO = 0.85  # of the middle frame to the others; an even mixture has 0.5
MIN_MIXTURE_SCORE = 0.065  # an even mixture of static scenes approaches 0.5

DIP_REGION = np.s_[4:-4]  # excludes letterbox bars, which can stay black in a dip through white
MAX_DIP_RATIO = 0.65  # of contrast, and of the distance from black or white, to the full image's
MAX_FULL_DIP_RATIO = 0.15  # of contrast; so deep a dip is a transition even within one scene
MAX_CHANCE_CORRELATION = 0.55  # the mean over matched blocks, between different scenes
MAX_BLANK_CONTRAST = 2.0  # levels
MIN_CONTRAST = 0.4  # levels; less is rounding error


@dataclass(frozen=True)
class _Thumbnail:
    detail: FeatureMap  # band-passed YCrCb
    energy: float  # the mean square of `detail`
    brightness: float  # the mean of luma
    contrast: float  # its standard deviation


class _Phase(IntEnum):
    """Which half of a transition a frame is in."""

    NONE = 0
    FIRST_HALF = 1
    SECOND_HALF = 2


def mark_dissolves(frames: Iterable[tuple[Frame, bool]]) -> Iterator[tuple[Frame, bool]]:
    """Given whether each frame starts a shot, also start one near the middle of each transition.

    The result for a frame depends only on `DISSOLVE_HISTORY` frames before it, and `DISSOLVE_DELAY`
    frames after it.
    """
    frames_since_detection, frames_since_cut = MAX_DETECTION_GAP, 0
    for window in iterate_windows(_classify_frames(frames), 0, 1):
        frame, is_cut, is_cut_ahead, phase = window.centre
        frames_since_cut = 0 if is_cut else frames_since_cut + 1
        frames_since_detection += 1
        is_middle = False
        if phase == _Phase.SECOND_HALF or (phase and not window.get_clamped(1)[-1]):
            is_near_cut = is_cut_ahead or frames_since_cut <= CUT_RADIUS
            is_middle = frames_since_detection > MAX_DETECTION_GAP and not is_near_cut
            frames_since_detection = 0
        yield frame, is_cut or is_middle


def _classify_frames(
    frames: Iterable[tuple[Frame, bool]],
) -> Iterator[tuple[Frame, bool, bool, _Phase]]:
    """Yield each frame, whether it is a cut, whether one follows closely, and its phase."""
    past: deque[_Thumbnail] = deque(maxlen=MAX_LOOKBACK)  # holds no full-size pixels
    items = ((frame, is_cut, _make_thumbnail(frame.proxy)) for frame, is_cut in frames)
    for window in iterate_windows(items, 0, MAX_LOOKAHEAD):
        (frame, *_), cuts, following = zip(*window.items, strict=True)
        thumbnails = Window((*past, *following), len(past))
        phase = _Phase.SECOND_HALF if _is_dip(thumbnails) else _find_dissolve_phase(thumbnails)
        past.append(thumbnails.centre)
        yield frame, cuts[0], any(cuts[1 : CUT_RADIUS + 1]), phase


def _make_thumbnail(proxy: Image) -> _Thumbnail:
    image = cv2.cvtColor(downscale_image(proxy, THUMBNAIL_SIZE), cv2.COLOR_RGB2YCrCb)
    smoothed = cv2.GaussianBlur(image * CHANNEL_WEIGHTS, (3, 3), 0.5)
    detail = smoothed - apply_box_filter(smoothed, 5)
    mean, deviation = cv2.meanStdDev(image[DIP_REGION])
    energy = cv2.norm(detail, cv2.NORM_L2SQR) / detail.size + 1
    return _Thumbnail(detail, energy, float(mean[0, 0]), float(deviation[0, 0]))


def _is_dip(thumbnails: Window[_Thumbnail]) -> bool:
    """Whether an image fades in from the centre frame, to which another has faded out."""
    previous, current, following = map(thumbnails.get_clamped, (-1, 0, 1))
    if current.contrast > min(previous.contrast, following.contrast):
        return False
    sides = thumbnails.items[: thumbnails.index + 1], thumbnails.items[thumbnails.index :]
    before, after = (max(side, key=attrgetter("contrast")) for side in sides)
    colour = 0 if current.brightness < after.brightness else 255
    if abs(current.brightness - colour) > MAX_DIP_RATIO * abs(after.brightness - colour):
        return False
    # After a long hold on a blank frame, the fade-out is no longer in the window.
    is_blank = current.contrast < MAX_BLANK_CONTRAST
    reference = after.contrast if is_blank else min(before.contrast, after.contrast)
    if max(current.contrast, MIN_CONTRAST) < MAX_FULL_DIP_RATIO * reference:
        return True
    # A dip that is short, or made in linear light, can reach its colour between two frames.
    return (
        current.contrast < MAX_DIP_RATIO * reference
        and _is_scene_change(previous, following)
        and not _is_scene_change(previous, thumbnails.get_clamped(-3))
        and not _is_scene_change(following, thumbnails.get_clamped(3))
    )


def _is_scene_change(first: _Thumbnail, second: _Thumbnail) -> bool:
    blocks = _extract_blocks(first.detail)[_GRID_INDICES]
    return bool(np.vecdot(blocks, _match_blocks(blocks, second)).mean() < MAX_CHANCE_CORRELATION)


def _find_dissolve_phase(thumbnails: Window[_Thumbnail]) -> _Phase:
    for offsets in TRIPLETS:
        before, middle, after = map(thumbnails.get_clamped, offsets)
        # Mixing uncorrelated images loses energy. This spares most frames the block matching.
        if middle.energy > MAX_ENERGY_RATIO * (before.energy + after.energy) / 2:
            continue
        # Each side is matched separately, since the two scenes move independently.
        blocks = _extract_blocks(middle.detail)[_GRID_INDICES]
        first, last = _match_blocks(blocks, before), _match_blocks(blocks, after)
        backward, forward = np.vecdot(blocks, first), np.vecdot(blocks, last)
        direct = np.vecdot(first, last)
        scores = (backward * forward - direct) * (1 - direct)
        # A passing object can raise the mean, but only a dissolve mixes most of the blocks.
        if scores.mean() > MIN_MIXTURE_SCORE and np.median(scores) > MIN_MIXTURE_SCORE / 2:
            return _Phase.SECOND_HALF if forward.sum() > backward.sum() else _Phase.FIRST_HALF
    return _Phase.NONE


def _extract_blocks(detail: FeatureMap) -> FeatureMap:
    """One row for each block position, normalised so that a dot product is a correlation."""
    windows = sliding_window_view(detail, (BLOCK_SIZE, BLOCK_SIZE, 3))
    blocks = windows.reshape(len(_POSITIONS), -1)
    blocks /= np.sqrt(np.vecdot(blocks, blocks) + NOISE_VARIANCE * BLOCK_SIZE**2)[:, None]
    return blocks


def _match_blocks(blocks: FeatureMap, target: _Thumbnail) -> FeatureMap:
    candidates = _extract_blocks(target.detail)
    return candidates[(blocks @ candidates.T - _PENALTIES).argmax(axis=1)]


# The top left corner of every block, and the subset of them that covers the thumbnail.
_POSITIONS = np.array(list(np.ndindex(HEIGHT - BLOCK_SIZE + 1, WIDTH - BLOCK_SIZE + 1)))
_GRID_INDICES = np.flatnonzero((_POSITIONS % (6, 7) == (0, 2)).all(axis=1))
_PENALTIES = DISPLACEMENT_PENALTY * np.linalg.norm(
    _POSITIONS[_GRID_INDICES, None] - _POSITIONS, axis=2
).astype(np.float32)

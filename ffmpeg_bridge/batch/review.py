"""Flags doubtful frames from a clip's mattes, and adds the engine's own flags."""

import json
from base64 import b64encode
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffmpeg_bridge.batch.thumbnails import load_flags, load_jpegs, load_mattes, load_notices
from ffmpeg_bridge.models import needs_models
from ffmpeg_bridge.readers.source import Source
from vabcore import Settings
from vabcore.concurrency import iterate_windows
from vabcore.types import Alpha

EMPTY_AREA = 0.0001  # as a fraction of the frame
JUMP_CHANGE = 0.3  # 1 - IoU with the previous matte, above the median of its neighbours
JUMP_GROWTH = 1.25  # the ratio of two consecutive areas
MIN_AREA = 0.001  # smaller areas are clamped to this, which damps their changes
FLICKER_CHANGE = 0.15  # 1 - IoU with each neighbour, above that between the neighbours
NEIGHBOUR_COUNT = 4  # on each side, for the median change
STATIONARY_IOU = 0.8  # of all the mattes in one second
MIN_WINDOW_LENGTH, MAX_WINDOW_LENGTH = 12, 120  # frames that count as one second
MAX_PREVIEWS = 150
STATIONARY_NOTICE = (
    "The subject stays in one position, so motion may have found only part of it. "
    "--method sam2 finds whole subjects."
)


def get_previews_path(record_path: Path) -> Path:
    return record_path.with_suffix(".previews")


def review_clip(
    thumbnail_paths: list[Path], source: Source, settings: Settings, notices: list[str]
) -> tuple[dict[str, Any], bytes]:
    """Return a clip's review, and its previews as JSON, from its chunks' thumbnail files."""
    frame_range = source.frame_range
    areas, flags = measure_mattes(chain.from_iterable(map(load_mattes, thumbnail_paths)))
    if not needs_models(settings) and not settings.hints:  # so motion alone chose the subject
        mattes = chain.from_iterable(map(load_mattes, thumbnail_paths))
        subjects = map(np.invert, mattes) if settings.invert else mattes
        if indices := find_stationary_frames(subjects, source.timeline.rate):
            flags["stationary"], notices = indices, [*notices, STATIONARY_NOTICE]
    for frame_number, kind in chain.from_iterable(map(load_flags, thumbnail_paths)):
        flags.setdefault(kind, []).append(frame_range.index(frame_number))
    flagged = sorted(set(chain.from_iterable(flags.values())))
    preview_indices = set(choose_previews(range(len(areas)), flagged, MAX_PREVIEWS))
    previews = {
        frame_range[index]: b64encode(jpeg.data).decode()
        for index, jpeg in enumerate(chain.from_iterable(map(load_jpegs, thumbnail_paths)))
        if index in preview_indices
    }
    review = {
        "first_frame": frame_range.start,
        "frames": len(frame_range),
        "flagged_share": round(len(flagged) / len(frame_range), 5),
        "unsteadiness": round(float(_compute_log_growth(areas).mean()), 5),
        "flags": {
            kind: [frame_range[index] for index in indices] for kind, indices in flags.items()
        },
        "notices": list(dict.fromkeys(chain(notices, *map(load_notices, thumbnail_paths)))),
        "area": [round(area, 5) for area in areas],
    }
    return review, json.dumps(previews).encode()


def measure_mattes(mattes: Iterable[Alpha]) -> tuple[list[float], dict[str, list[int]]]:
    """Return each uint8 matte's area as a fraction of the frame, and the flagged indices."""
    areas, changes, flickers = [], [], []
    for index, window in enumerate(iterate_windows(mattes, 1, 1)):
        before, matte, after = window.get_clamped(-1), window.centre, window.get_clamped(1)
        areas.append(float(matte.mean()) / 255)
        changes.append(_compute_change(before, matte))
        if (
            min(changes[-1], _compute_change(matte, after)) - _compute_change(before, after)
            > FLICKER_CHANGE
        ):
            flickers.append(index)
    flicker_edges = {index + step for index in flickers for step in (0, 1)}
    excess_changes = [
        w.centre - np.median(w.items)
        for w in iterate_windows(changes, NEIGHBOUR_COUNT, NEIGHBOUR_COUNT)
    ]
    is_jump = (np.array(excess_changes) > JUMP_CHANGE) | (
        _compute_log_growth(areas) > np.log(JUMP_GROWTH)
    )
    jumps = [index for index in np.flatnonzero(is_jump).tolist() if index not in flicker_edges]
    empty = [index for index, area in enumerate(areas) if area < EMPTY_AREA]
    return areas, {"empty": empty, "jump": jumps, "flicker": flickers}


def find_stationary_frames(mattes: Iterable[Alpha], rate: Fraction) -> list[int]:
    """Return the indices of every second in which the matte keeps its position and shape.

    Motion finds only the moving parts of such a subject, such as the head of a seated speaker.
    """
    length = min(max(round(rate), MIN_WINDOW_LENGTH), MAX_WINDOW_LENGTH)
    indices: set[int] = set()
    for index, window in enumerate(iterate_windows(mattes, 0, length - 1)):
        stack = np.array(window.items)
        if len(stack) == length and stack.min(0).sum() > STATIONARY_IOU * stack.max(0).sum():
            indices.update(range(index, index + length))
    return sorted(indices)


def choose_previews(frames: Sequence[int], flagged: Sequence[int], limit: int) -> list[int]:
    """Choose at most `limit` frames: up to half from `flagged`, and the rest evenly spaced."""
    if len(frames) <= limit:
        return list(frames)
    flagged_sample = _sample_evenly(flagged, limit // 2)
    return sorted({*flagged_sample, *_sample_evenly(frames, limit - len(flagged_sample))})


def _sample_evenly(frames: Sequence[int], limit: int) -> list[int]:
    indices = np.linspace(0, len(frames) - 1, min(limit, len(frames)))
    return [frames[round(index)] for index in indices]


def _compute_change(first: Alpha, second: Alpha) -> float:
    """One minus intersection over union."""
    union, intersection = int(np.maximum(first, second).sum()), int(np.minimum(first, second).sum())
    return (union - intersection) / max(union, MIN_AREA * 255 * first.size)


def _compute_log_growth(areas: list[float]) -> NDArray[np.float64]:
    """Return the absolute difference in log area between each frame and the previous one."""
    logs = np.log(np.maximum(areas, MIN_AREA))
    return np.abs(np.diff(logs, prepend=logs[0]))

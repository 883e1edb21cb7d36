"""Bisects the interval between two keyframes until the flow can bridge each part."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from vabcore.imaging.masks import binarize_mask, compute_iou, has_foreground
from vabcore.imaging.resizing import downscale_image
from vabcore.propagation.crossings import CROSSING_STRIDE, is_mostly_hidden
from vabcore.propagation.keyframes import Keyframe, Role, TrackedObject, warp_mask
from vabcore.propagation.object_tracks import (
    Insertion,
    ObjectTrack,
    propagate_to_insertions,
    propagate_tracks,
)


def insert_keyframes(
    keyframes: Iterable[Keyframe],
    get_max_error: Callable[[Keyframe], float],
) -> Iterator[Keyframe]:
    """Yield `keyframes`, and more between any two whose estimated error exceeds the limit."""
    first: Keyframe | None = None
    for last in keyframes:
        results = _detach_inner_keyframes(first, last) if first else [last]
        pairs = list(pairwise([first, *results])) if first else []
        while first and pairs:
            insertions, halves = [], []
            for left, right in pairs:
                if len(right.interval) > 2 and _estimate_error(left, right) > get_max_error(right):
                    middle = len(right.interval) // 2
                    keyframe = right.create_keyframe(right.interval[: middle + 1])
                    right.interval = right.interval[middle:]
                    # A track that only one end has gets the nearer half.
                    nearer = first if 2 * keyframe.number <= first.number + last.number else last
                    insertions.append(
                        Insertion(left, keyframe, right, _select_tracks(nearer, left, right))
                    )
                    halves += [(left, keyframe), (keyframe, right)]
                    results.append(keyframe)
            propagate_to_insertions(insertions)
            pairs = halves
        yield from sorted(results, key=lambda each: each.number)
        first = last


def _detach_inner_keyframes(first: Keyframe, last: Keyframe) -> list[Keyframe]:
    """A crossing's keyframes become ordinary ones, and get the tracks that took no part in it."""
    inner = last.inner
    for source, target in ((first, last), (last, first)) if inner else ():
        tracks = _select_tracks(source, source)
        if missing := [each for each in tracks if any(each not in k.masks for k in inner)]:
            propagate_tracks(missing, source, target, stop=target)
    if inner:
        last.interval, last.inner = last.interval[inner[-1].number - first.number :], []
    return [*inner, last]


def _select_tracks(nearer: Keyframe, *ends: Keyframe) -> list[ObjectTrack]:
    visible = {each for end in ends for each, mask in end.masks.items() if has_foreground(mask)}
    tracks = (each for each in nearer.masks if isinstance(each, ObjectTrack))
    return [each for each in tracks if each in visible and _is_visible(each)]


def _is_visible(tracked: TrackedObject) -> bool:
    return tracked.role is not Role.DISTRACTOR


def _estimate_error(left: Keyframe, right: Keyframe) -> float:
    """The disagreement of the two ends' masks at the midpoint, times the number of steps.

    It is squared, because interpolation repairs a small disagreement by colour.
    """
    frames, middle = right.interval, len(right.interval) // 2
    if len(frames) <= CROSSING_STRIDE + 1 and is_mostly_hidden(left) and is_mostly_hidden(right):
        return sys.float_info.max  # the flow cannot follow the slivers that remain
    forward, backward = (
        binarize_mask(
            warp_mask(
                downscale_image(end.merge_masks(_is_visible), path[0].analysis.proxy_size), path
            )
        )
        for end, path in ((left, frames[: middle + 1]), (right, frames[middle:][::-1]))
    )
    disagreement = 1 - compute_iou(forward, backward) if (forward | backward).any() else 0
    return disagreement**2 * (len(frames) - 1)

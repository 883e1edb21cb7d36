"""The order in which hints apply, the frames that each may change, and what they all share."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from operator import attrgetter

from vabcore.imaging.dtypes import convert_to_display
from vabcore.imaging.masks import binarize_mask, compute_area
from vabcore.prompts import Box, Freeze, Hint, Mask, Remove, Rename
from vabcore.propagation.propagator import Propagator
from vabcore.propagation.shot_cache import ShotCache
from vabcore.types import Size

MIN_OBJECT_AREA, MAX_DETAIL_AREA = 100, 1920 * 1080  # in the pixels of masks


@dataclass(frozen=True)
class HintGroup:
    """Hints on one frame that apply together."""

    hints: tuple[Hint, ...]
    first: int  # the first frame that they may change
    # The last frame that may be read before the result for `first` is due; infinite for a file.
    horizon: float

    @property
    def frame(self) -> int:
        return self.hints[0].frame

    @property
    def has_whole_mask(self) -> bool:
        return any(isinstance(hint, Mask) and hint.object is None for hint in self.hints)

    @staticmethod
    def count_common(old: Sequence[HintGroup], new: Sequence[HintGroup]) -> int:
        return len([*takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))])


def group_hints(
    hints: Sequence[Hint], start: int, lookback: float, is_automatic_name: Callable[[str], bool]
) -> tuple[list[HintGroup], list[HintGroup]]:
    """The selections from frame `start` on, by frame; and the corrections, in the order given.

    A correction reads the result of the groups before it on its own frame. So their `lookback`
    counts against its own, which keeps a stream's delay within `lookback`.
    """
    selections, corrections = list[Hint](), list[Hint]()
    for hint in (each for each in hints if each.frame >= start and not isinstance(each, Rename)):
        is_selection = isinstance(hint, Box | Mask) and not is_automatic_name(hint.object or "")
        (selections if is_selection else corrections).append(hint)
    get_frame = attrgetter("frame")
    groups: list[HintGroup] = []
    for frame, members in groupby(sorted(selections, key=get_frame), get_frame):
        horizon = frame if lookback < math.inf else math.inf
        groups.append(HintGroup(tuple(members), int(max(frame - lookback, start)), horizon))
    selection_count = len(groups)
    for (frame, separate_hint), members in groupby(corrections, _get_group_key):
        if isinstance(separate_hint, Freeze):
            continue
        first, horizon = start, math.inf
        if lookback < math.inf:
            horizon = max([frame, *(each.horizon for each in groups if each.first <= frame)])
            first = int(max(min(horizon - lookback, frame), start))
        groups.append(HintGroup(tuple(members), first, horizon))
    return groups[:selection_count], groups[selection_count:]


def _get_group_key(hint: Hint) -> tuple[int, Hint | None]:
    return hint.frame, hint if isinstance(hint, Freeze | Remove) else None


def compute_detail_area(hints: Iterable[Hint], frame_size: Size) -> int:
    """The image area at which the smallest selected object is large enough to track.

    It affects every frame, so the hints after a freeze do not change it.
    """
    frame_area = smallest = math.prod(frame_size)
    for hint in takewhile(lambda each: not isinstance(each, Freeze), hints):
        if isinstance(hint, Box):
            smallest = min(smallest, hint.width * hint.height)
        elif isinstance(hint, Mask):
            smallest = min(smallest, _measure_mask(hint) or smallest)
    # A power of two, so that most new hints leave it unchanged.
    divisor = 2 ** max(int(math.log2(smallest / MIN_OBJECT_AREA)), 0)
    return min(int(frame_area / divisor), MAX_DETAIL_AREA)


def _measure_mask(hint: Mask) -> int:
    return compute_area(binarize_mask(convert_to_display(hint.pixels)))


@dataclass(frozen=True)
class PromptContext:
    shot: ShotCache
    propagator: Propagator
    frame_size: Size  # the full size, in which hints are given

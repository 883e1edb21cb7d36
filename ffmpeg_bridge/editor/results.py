"""The latest matte of each frame, and whether it still follows from the current hints."""

import math
import tempfile
import threading
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import count
from pathlib import Path
from typing import Any

from ffmpeg_bridge.editor.images import encode_matte, measure_objects
from vabcore import Freeze, Hint, Rename
from vabcore.imaging.resizing import get_size
from vabcore.prompts import count_applicable_hints
from vabcore.propagation.context import compute_detail_area
from vabcore.propagation.frame_cache import CachePool
from vabcore.propagation.shot_cache import FrameObjects
from vabcore.types import Alpha, Size

MEMORY_BUDGET = 64 << 20  # bytes of encoded frames and of masks; the rest is in a temporary file
MIN_WORKING_AREA = 480 * 270  # of any preset, so a smaller detail area changes nothing
EMPTY_FLAG = "the matte is empty"


class Quality(IntEnum):
    FRAME = 0  # from the frame on its own
    WINDOW = 1  # from the few seconds around it
    EXACT = 2  # as in an export


class HintSet:
    """One state of a clip's hints."""

    _ids = count()

    def __init__(self, hints: Iterable[Hint], frame_size: Size) -> None:
        self.hints, self.id = tuple(hints), next(self._ids)
        self._detail_area = max(compute_detail_area(self.hints, frame_size), MIN_WORKING_AREA)
        self._has_freeze = any(isinstance(hint, Freeze) for hint in self.hints)
        self._keys: dict[Hashable, object] = {}

    def get_applicable_hints(self, number: int) -> tuple[Hint, ...]:
        if not self._has_freeze:
            return self.hints
        return self.hints[: count_applicable_hints(self.hints, number)]

    def get_key(self, number: int, shot: tuple[float, float]) -> object:
        """Equal for two sets that give the frame the same matte. `shot` is a start and a stop."""
        hints = self.get_applicable_hints(number)
        if (len(hints), shot) not in self._keys:
            kept = [hint for hint in hints if not isinstance(hint, Rename)]
            indices = [
                index
                for index, hint in enumerate(kept)
                if shot[0] <= hint.frame < shot[1] and not isinstance(hint, Freeze)
            ]
            # Any hint between two others keeps them from applying together.
            span = kept[indices[0] : indices[-1] + 1] if indices else []
            self._keys[len(hints), shot] = self._detail_area, span
        return self._keys[len(hints), shot]


@dataclass(frozen=True, eq=False)
class Result:
    hint_set: HintSet
    quality: Quality
    flags: tuple[str, ...]
    boxes: dict[str, list[int]]  # by object

    @property
    def stamp(self) -> int:
        return self.hint_set.id * len(Quality) + self.quality


class ResultStore:
    """Any thread may call any method."""

    def __init__(self, hint_set: HintSet, directory: Path, on_change: Callable[[], None]) -> None:
        self.hint_set, self._on_change = hint_set, on_change
        self.cuts: list[int] = []
        self._lock = threading.RLock()
        self._scratch = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
        self._pool = CachePool(MEMORY_BUDGET, self._scratch)
        self._results: dict[int, Result] = {}
        self._qualities: dict[int, Quality] = {}  # of the results that are not stale

    def close(self) -> None:
        with self._lock:
            self._results, self._qualities, self._pool = {}, {}, CachePool(0)
            self._scratch.close()

    def set_hints(self, hint_set: HintSet) -> None:
        with self._lock:
            self.hint_set = hint_set
            self._update_qualities()

    def set_cuts(self, cuts: list[int]) -> None:
        with self._lock:
            if len(cuts) > len(self.cuts):
                self.cuts = cuts
                self._update_qualities()

    def has_quality(self, number: int, minimum: Quality) -> bool:
        return self._qualities.get(number, -1) >= minimum

    def add_result(
        self, number: int, hint_set: HintSet, quality: Quality, objects: FrameObjects, alpha: Alpha
    ) -> None:
        """It does not replace a better one."""
        png, boxes = encode_matte(alpha), measure_objects(objects.objects, get_size(alpha))
        flags = [*map(str, sorted(objects.flags)), *([] if boxes else [EMPTY_FLAG])]
        result = Result(hint_set, quality, tuple(flags), boxes)
        with self._lock:
            is_current = self._is_current(number, result)
            if number in self._results and (not is_current or self.has_quality(number, quality)):
                return
            self._pool.discard(number)
            self._pool[number], self._results[number] = (png, objects), result
            if is_current:
                self._qualities[number] = quality
        self._on_change()

    def get_result(self, number: int) -> tuple[Result, bytes, FrameObjects] | None:
        """With its matte as a PNG, and its masks."""
        with self._lock:
            if number not in self._results:
                return None
            png, objects = self._pool[number]
            return self._results[number], png, objects

    def get_or_encode_frame(self, number: int, encode: Callable[[], bytes]) -> bytes:
        key = "frame", number
        with self._lock:
            jpeg: bytes | None = self._pool[key] if key in self._pool else None
        if jpeg is None:
            jpeg = encode()
            with self._lock:
                self._pool.get_or_compute(key, lambda: jpeg)
        return jpeg

    def list_frame_runs(self) -> list[list[Any]]:
        """The first and last frame, kind and stamp of each run of frames that have a matte."""
        kinds = {None: "stale", Quality.EXACT: "ready"}
        with self._lock:
            return merge_runs(
                (number, (kinds.get(self._qualities.get(number), "preview"), result.stamp))
                for number, result in self._results.items()
            )

    def list_flags(self) -> list[tuple[int, tuple[str]]]:
        with self._lock:
            ready = (each for each in self._qualities if self.has_quality(each, Quality.EXACT))
            return [(number, (flag,)) for number in ready for flag in self._results[number].flags]

    def list_object_ids(self) -> set[str]:
        """Of the frames that are not stale or, while there are none, of all."""
        with self._lock:
            numbers = self._qualities or self._results
            return {key for number in numbers for key in self._results[number].boxes}

    def _update_qualities(self) -> None:
        self._qualities = {
            number: result.quality
            for number, result in self._results.items()
            if self._is_current(number, result)
        }
        self._on_change()

    def _is_current(self, number: int, result: Result) -> bool:
        index, cuts = bisect_right(self.cuts, number), self.cuts
        shot = cuts[index - 1] if index else 0, cuts[index] if index < len(cuts) else math.inf
        return result.hint_set.get_key(number, shot) == self.hint_set.get_key(number, shot)


def merge_runs(items: Iterable[tuple[int, Sequence[Any]]]) -> list[list[Any]]:
    """Merge consecutive frame numbers that have equal values, into `[first, last, *values]`."""

    def generate_runs() -> Iterator[list[Any]]:
        latest: dict[Sequence[Any], list[Any]] = {}
        for number, values in sorted(items):
            if values in latest and latest[values][1] >= number - 1:
                latest[values][1] = number
            else:
                latest[values] = [number, number, *values]
                yield latest[values]

    return list(generate_runs())

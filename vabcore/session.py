"""`Session`: random access to a clip's mattes, with hints that can be added and removed."""

import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any, Self

from vabcore.concurrency import map_in_order
from vabcore.errors import VabError
from vabcore.frame_sources import SequenceSource
from vabcore.matting.config import get_window_radius
from vabcore.matting.freezing import attach_solvers_by_freeze
from vabcore.matting.objects import finish_object_matte, render_object_mattes
from vabcore.matting.rendering import render_cutout, render_matte
from vabcore.pipeline import SegmentationPipeline
from vabcore.prompts import Hint, check_hints_fit, check_hints_in_clip
from vabcore.propagation.context import compute_detail_area
from vabcore.propagation.engine import PromptEngine
from vabcore.propagation.frame_cache import CachePool
from vabcore.propagation.segmentation import Segmentation
from vabcore.settings import Clip, Settings
from vabcore.types import Alpha, Image

DEFAULT_MEMORY_BUDGET = 768 << 20
# The budget's shares. Analyses and masks move to a file; embeddings and images are computed again.
RESULT_SHARE, MODEL_SHARE, IMAGE_SHARE = 0.3, 0.4, 0.3


@dataclass(frozen=True)
class Edit:
    """The outcome of adding or removing a prompt."""

    prompt_id: int
    segmentation: Segmentation  # of the prompt's frame
    stale_frames: range  # no other frame's result has changed


class _Cancelled(Exception):
    pass


class Session:
    """Gives the mattes that `mattes` would for the same frames, settings and hints.

    Results are computed when first asked for, and cached. Any thread may call any method; the
    calls take turns, and `propagate` takes one for each frame.
    """

    def __init__(
        self,
        frames: Sequence[Image],
        settings: Settings | None = None,
        clip: Clip | None = None,
        *,
        memory_budget: int = DEFAULT_MEMORY_BUDGET,
        scratch_directory: Path | None = None,
        **overrides: Any,
    ) -> None:
        """`frames` needs only `len` and indexing, so it may decode on demand.

        Of `clip`, `first_frame` and `linear` describe the frames. `memory_budget` is in bytes;
        what exceeds it moves to a temporary file in `scratch_directory`.
        """
        self._settings = settings = replace(settings or Settings(), **overrides)
        self._clip = replace(clip or Clip(), wanted=None)
        if memory_budget < 0:
            raise VabError(f"memory_budget is a number of bytes, not {memory_budget}.")
        self._budget, self._lock = memory_budget, threading.RLock()
        self._source = SequenceSource(frames, self._clip, int(IMAGE_SHARE * memory_budget))
        self.frame_range = self._source.frame_range
        self._check_hints(settings.hints)
        self._prompt_ids = count()
        self._prompts = {next(self._prompt_ids): hint for hint in settings.hints}
        self._pipeline = SegmentationPipeline(settings, self._clip, is_editable=True)
        self._propagator = self._pipeline.create_propagator(int(MODEL_SHARE * memory_budget))
        self._cancel: threading.Event | None = None
        self._scratch = tempfile.TemporaryFile(dir=scratch_directory)  # noqa: SIM115
        self._engines: list[PromptEngine]
        self._shots: Iterator[Iterator[Segmentation]]
        self._solvable: Iterator[Segmentation]
        self._next_solvable = 0
        self._reset_caches()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Delete the temporary file."""
        with self._lock:
            self._engines, self._shots, self._solvable = [], iter(()), iter(())
            self._scratch.close()

    @property
    def prompts(self) -> Mapping[int, Hint]:
        """By identifier, in the order in which they apply."""
        return dict(self._prompts)

    @property
    def settings(self) -> Settings:
        """With the current prompts as its hints."""
        return self._settings

    @property
    def shots(self) -> list[range]:
        """Those that have been analysed so far. The last one may still grow."""
        return [range(each.shot.start, each.shot.stop) for each in self._engines]

    def set_prompts(self, prompts: Sequence[Hint]) -> None:
        """Replace them all, and compute nothing. The work before the first difference is kept."""
        self._check_hints(prompts)
        with self._lock:
            if tuple(prompts) != self._settings.hints:
                self._set_prompts({next(self._prompt_ids): prompt for prompt in prompts})

    def add_prompt(self, prompt: Hint) -> Edit:
        self._check_hints([prompt])
        with self._lock:
            prompt_id = next(self._prompt_ids)
            return self._edit_prompts(self._prompts | {prompt_id: prompt}, prompt_id, prompt.frame)

    def remove_prompt(self, prompt_id: int) -> Edit:
        with self._lock:
            prompts = dict(self._prompts)
            if prompt_id not in prompts:
                raise VabError(f"There is no prompt {prompt_id!r}.")
            return self._edit_prompts(prompts, prompt_id, prompts.pop(prompt_id).frame)

    def propagate(
        self, frame_range: Iterable[int] | None = None, cancel: threading.Event | None = None
    ) -> Iterator[Segmentation]:
        """Yield the result for each frame number, in the order given; by default, for all.

        It ends early once `cancel` is set. The work so far is kept for the next call.
        """
        return self._map_frames(self._segment_frame, frame_range, cancel)

    def generate_mattes(
        self, frame_range: Iterable[int] | None = None, cancel: threading.Event | None = None
    ) -> Iterator[tuple[Segmentation, Alpha]]:
        """As `propagate`, with each frame's alpha. Consecutive frames are the quickest."""
        settings = self._settings
        with self._pipeline.limit_threads():
            yield from map_in_order(
                lambda each: (each, render_matte(each, settings, self._clip)),
                self._map_frames(self._prepare_matting, frame_range, cancel),
            )

    def render_matte(self, frame_number: int, object_id: str | None = None) -> Alpha:
        """The frame's alpha, or one object's, which is empty where the object is absent."""
        with self._lock, self._pipeline.limit_threads():
            segmentation, settings = self._prepare_matting(frame_number), self._settings
            if object_id is None:
                return render_matte(segmentation, settings, self._clip)
            alpha = render_object_mattes(segmentation, settings, self._clip).get(object_id)
        pixels = segmentation.analysis.frame.pixels
        return finish_object_matte(None, pixels, settings) if alpha is None else alpha

    def render_cutout(self, frame_number: int) -> Image:
        with self._lock, self._pipeline.limit_threads():
            return render_cutout(self._prepare_matting(frame_number), self._settings, self._clip)

    def _map_frames(
        self,
        compute: Callable[[int, threading.Event | None], Segmentation],
        frame_range: Iterable[int] | None,
        cancel: threading.Event | None,
    ) -> Iterator[Segmentation]:
        with suppress(_Cancelled):
            for number in self.frame_range if frame_range is None else frame_range:
                yield compute(number, cancel)

    def _check_hints(self, hints: Sequence[Hint]) -> None:
        for hint in hints:
            if not isinstance(hint, Hint):
                raise VabError(f"A prompt is a Box, Keep, Drop or other hint, not {hint!r}.")
        check_hints_in_clip(hints, self.frame_range.start, self.frame_range.stop - 1)
        check_hints_fit(hints, *self._source.frame_size)

    def _edit_prompts(self, prompts: dict[int, Hint], prompt_id: int, number: int) -> Edit:
        """If the frame's result fails, the prompts stay as they were."""
        previous = self._prompts
        try:
            is_resized = self._set_prompts(prompts)
            segmentation = self._segment_frame(number)
        except BaseException:
            self._set_prompts(previous)
            raise
        shot = self._find_engine(number).shot
        stop = shot.stop if shot.is_complete else self.frame_range.stop
        return Edit(
            prompt_id, segmentation, self.frame_range if is_resized else range(shot.start, stop)
        )

    def _set_prompts(self, prompts: dict[int, Hint]) -> bool:
        """Returns whether a tiny object has changed the resolution, and so every result."""
        previous_area = self._compute_mask_area()
        self._settings = replace(self._settings, hints=tuple(prompts.values()))
        self._prompts = prompts
        is_resized = self._compute_mask_area() != previous_area
        if is_resized:
            self._reset_caches()
        self._solvable = iter(())
        for engine in self._engines:
            engine.set_hints(self._settings.hints)
        return is_resized

    def _compute_mask_area(self) -> int:
        detail_area = compute_detail_area(self._settings.hints, self._source.frame_size)
        return max(self._propagator.mask_area, detail_area)

    def _reset_caches(self) -> None:
        pipeline, source = self._pipeline, self._source
        source.set_image_area(
            pipeline.compute_image_area(self._propagator, self._settings.hints, source.frame_size)
        )
        self._scratch.truncate(0)
        self._pool = CachePool(int(RESULT_SHARE * self._budget), self._scratch)
        # Motion needs only the proxies, so its delay holds no full-size frames.
        frames = (replace(each, pixels=each.proxy) for each in pipeline.preprocess(source))
        self._shots = pipeline.segment_motion(frames)
        self._engines, self._solvable = [], iter(())

    def _segment_frame(self, number: int, cancel: threading.Event | None = None) -> Segmentation:
        self._check_frame_number(number)
        with self._acquire_engine(cancel):
            return self._create_segmentation(number)

    def _prepare_matting(self, number: int, cancel: threading.Event | None = None) -> Segmentation:
        """The frame's result with its solver. Consecutive frames share their matting's work."""
        self._check_frame_number(number)
        with self._acquire_engine(cancel):
            segmentation = next(self._solvable, None) if number == self._next_solvable else None
            if segmentation is None:
                shot = self._find_engine(number).shot
                start = max(number - get_window_radius(self._settings), shot.start)
                results = map(self._create_segmentation, takewhile(shot.has_frame, count(start)))
                self._solvable = attach_solvers_by_freeze(results, self._settings, self._clip)
                segmentation = next(islice(self._solvable, number - start, None))
            self._next_solvable = number + 1
            return segmentation

    def _check_frame_number(self, number: int) -> None:
        if number not in self.frame_range:
            first, last = self.frame_range[0], self.frame_range[-1]
            raise VabError(f"Frame {number} is outside the clip, whose frames are {first}-{last}.")

    def _create_segmentation(self, number: int) -> Segmentation:
        engine = self._find_engine(number)
        return self._pipeline.segment_frame(engine, number, self._source.get_pixels(number))

    @contextmanager
    def _acquire_engine(self, cancel: threading.Event | None) -> Iterator[None]:
        with self._lock, self._pipeline.limit_threads():
            if self._scratch.closed:
                raise VabError("The session is closed.")
            self._cancel = cancel
            try:
                self._check_cancelled()
                yield
            except _Cancelled:
                raise
            except BaseException:
                self._reset_caches()  # a stage that has raised cannot be resumed
                raise
            finally:
                self._cancel = None

    def _check_cancelled(self) -> None:
        if self._cancel and self._cancel.is_set():
            raise _Cancelled

    def _find_engine(self, number: int) -> PromptEngine:
        while not any(engine.shot.has_frame(number) for engine in self._engines):
            shot = self._pipeline.create_shot(
                next(self._shots), self._source, self._pool, self._check_cancelled
            )
            self._engines.append(
                self._pipeline.create_engine(
                    shot, self._propagator, self._settings.hints, self._source.frame_size
                )
            )
        return next(engine for engine in self._engines if engine.shot.has_frame(number))

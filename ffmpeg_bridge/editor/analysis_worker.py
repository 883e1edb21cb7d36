"""Computes exact mattes in the background, outwards from the user's frame.

An exact matte needs the clip's analysis from its start. While that is far behind, a session over
only the nearby frames gives approximate ones first.
"""

import shutil
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

import vabcore
from ffmpeg_bridge.editor.context import ClipContext
from ffmpeg_bridge.editor.frames import FrameSequence, RandomAccessReader
from ffmpeg_bridge.editor.images import encode_frame
from ffmpeg_bridge.editor.results import HintSet, Quality
from ffmpeg_bridge.editor.synchronisation import Abandoned
from ffmpeg_bridge.errors import format_error
from ffmpeg_bridge.system import release_memory
from vabcore import Clip, Freeze, Hint
from vabcore.concurrency import set_checkpoint
from vabcore.prompts import select_mask_hints
from vabcore.propagation.shot_cache import FrameObjects

MAX_DISTANCE = 3000  # frames from the cursor; farther ones would only fill the disk
MAX_LAG = 288  # frames that the exact analysis may be behind, without a window's mattes first
WINDOW_ALIGNMENT, WINDOW_LENGTH = 12, 168  # frames; a window starts 12 to 23 before the cursor
MIN_RUN_LENGTH, MAX_RUN_LENGTH = 12, 96  # each run repeats some matting, and may need a seek
MEMORY_BUDGETS = {Quality.EXACT: 256 << 20, Quality.WINDOW: 64 << 20}
READER_BUDGET, DECODER_COUNT = 128 << 20, 3  # the engine reads at several positions
SCRATCH_BYTES_PER_FRAME, MIN_FREE_BYTES = 1 << 20, 1 << 30


@dataclass(frozen=True)
class _Task:
    quality: Quality
    frame_range: range
    session_range: range


class AnalysisWorker:
    def __init__(self, context: ClipContext) -> None:
        self._context = context
        self._reader = RandomAccessReader(context.source, DECODER_COUNT, READER_BUDGET)
        self._work_range = context.source.frame_range
        self._cursor = self._work_range.start
        self._cancel = threading.Event()
        self._task: _Task | None = None
        self._sessions: dict[Quality, vabcore.Session] = {}
        self.shots: list[range] = []  # those that have been analysed
        self._has_garbage = False  # a session has ended, or has discarded results
        self.is_idle = False
        self.error: str | None = None  # it then waits for `restart`
        self.notice: str | None = None

    def set_cursor(self, number: int, work_range: range) -> None:
        self._cursor, self._work_range, task = number, work_range, self._task
        is_ready = self._context.store.has_quality(number, Quality.EXACT)
        if task and not is_ready and number not in task.frame_range:
            self._cancel.set()

    def restart(self) -> None:
        """After a change of hints, or an error."""
        self.error, self.is_idle, self._has_garbage = None, False, True
        self._cancel.set()
        self._context.coordinator.notify_change()

    def run(self) -> None:
        """Until the clip is closed."""
        coordinator = self._context.coordinator
        set_checkpoint(coordinator.yield_to_urgent_work)
        with suppress(Abandoned), closing(self._reader):
            while not coordinator.is_closed:
                self._cancel.clear()
                version = coordinator.version
                try:
                    self._task = None if self.error else self._select_task()
                    if self.is_idle != (self._task is None):
                        self.is_idle = self._task is None
                        coordinator.notify_change()
                    if self._task:
                        self._run_task(self._task, self._context.store.hint_set)
                    else:
                        coordinator.wait_for_change(version)
                except Exception as error:
                    self.error = format_error(error)
        for quality in Quality:
            self._close_session(quality)
        release_memory()

    def _close_session(self, quality: Quality) -> None:
        if session := self._sessions.pop(quality, None):
            session.close()
            self._has_garbage = True

    def _select_task(self) -> _Task | None:
        cursor = min(max(self._cursor, self._work_range.start), self._work_range.stop - 1)
        nearby = _intersect(range(cursor - MAX_DISTANCE, cursor + MAX_DISTANCE), self._work_range)
        # The user's frame comes first, even outside the work range.
        own_range = range(self._cursor, self._cursor + 1)
        exact = self._find_run(
            Quality.EXACT, self._cursor, nearby if cursor in own_range else own_range
        )
        exact = exact or self._find_run(Quality.EXACT, cursor, nearby)
        analysed_stop = (
            self.shots[-1].stop if self.shots else self._context.source.frame_range.start
        )
        lag = self._find_last_needed_frame(exact.frame_range) - analysed_stop if exact else 0
        if lag > MAX_LAG:
            window = self._select_window()
            if task := self._find_run(Quality.WINDOW, self._cursor, window):
                return task
        else:
            self._close_session(Quality.WINDOW)
        return exact if exact and self._check_disk_space(lag) else None

    def _find_last_needed_frame(self, frame_range: range) -> int:
        """A hint propagates backwards, unless a cut comes first."""
        store, last = self._context.store, frame_range[-1]
        stop = next(
            (cut for cut in store.cuts if cut > last), self._context.source.frame_range.stop
        )
        frames = (hint.frame for hint in select_mask_hints(store.hint_set.hints))
        return max([last, *(each for each in frames if each < stop)])

    def _select_window(self) -> range:
        session, clip_range = self._sessions.get(Quality.WINDOW), self._context.source.frame_range
        if session and self._cursor in session.frame_range:
            return session.frame_range
        start = (self._cursor // WINDOW_ALIGNMENT - 1) * WINDOW_ALIGNMENT
        return _intersect(range(start, start + WINDOW_LENGTH), clip_range)

    def _find_run(self, quality: Quality, cursor: int, limits: range) -> _Task | None:
        """Consecutive frames below `quality`, from the nearest. Later frames are more urgent."""
        store = self._context.store

        def find_pending(numbers: range) -> int | None:
            return next((each for each in numbers if not store.has_quality(each, quality)), None)

        after = find_pending(range(cursor, limits.stop))
        before = find_pending(range(cursor - 1, limits.start - 1, -1))
        pending = [each for each in (after, before) if each is not None]
        if not pending:
            return None
        nearest = min(pending, key=lambda each: max(each - cursor, 2 * (cursor - each)))
        direction = 1 if nearest >= cursor else -1
        length = min(max(abs(nearest - cursor), MIN_RUN_LENGTH), MAX_RUN_LENGTH)
        end = nearest
        for end in range(nearest, nearest + direction * length, direction):
            if end + direction not in limits or store.has_quality(end + direction, quality):
                break
        session_range = self._context.source.frame_range if quality is Quality.EXACT else limits
        return _Task(quality, range(min(nearest, end), max(nearest, end) + 1), session_range)

    def _check_disk_space(self, frame_count: int) -> bool:
        directory = self._context.scratch_directory
        required = max(frame_count, 0) * SCRATCH_BYTES_PER_FRAME + MIN_FREE_BYTES
        has_space = shutil.disk_usage(directory).free > required
        self.notice = None
        if not has_space:
            self.notice = (
                f"Exact mattes here need {required / 1e9:.1f} GB of free space in {directory}, "
                "so only previews are shown."
            )
        return has_space

    def _run_task(self, task: _Task, hint_set: HintSet) -> None:
        store, session = self._context.store, self._get_session(task)
        session.set_prompts(_select_hints(hint_set.hints, session.frame_range))
        if self._has_garbage:
            self._has_garbage = False
            self._context.coordinator.yield_to_urgent_work()
            release_memory()
        for segmentation, alpha in session.generate_mattes(task.frame_range, self._cancel):
            number, pixels = segmentation.number, segmentation.analysis.frame.pixels
            if task.quality is Quality.EXACT:
                self.shots = session.shots
                store.set_cuts([shot.start for shot in self.shots[1:]])
            encode = partial(encode_frame, pixels, self._context.source.colour)
            store.get_or_encode_frame(number, encode)
            size, flags = segmentation.analysis.proxy_size, segmentation.flags
            objects = FrameObjects(dict(segmentation.objects), size, flags)
            store.add_result(number, hint_set, task.quality, objects, alpha)

    def _get_session(self, task: _Task) -> vabcore.Session:
        context, session = self._context, self._sessions.get(task.quality)
        frame_range = task.session_range
        if session and session.frame_range == frame_range:
            return session
        self._close_session(task.quality)
        session = self._sessions[task.quality] = vabcore.Session(
            FrameSequence(self._reader, frame_range),
            context.settings,
            Clip(frame_range.start, linear=context.source.colour.linear, copy_frames=False),
            memory_budget=MEMORY_BUDGETS[task.quality],
            scratch_directory=context.scratch_directory,
        )
        return session


def _select_hints(hints: Iterable[Hint], frame_range: range) -> list[Hint]:
    start = frame_range.start
    clamped = (
        replace(hint, frame=start)
        if isinstance(hint, Freeze) and hint.covers_frame(start)
        else hint
        for hint in hints
    )
    return [hint for hint in clamped if hint.frame in frame_range]


def _intersect(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))

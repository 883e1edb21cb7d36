"""Gives the frame on which the user has paused a quick matte, and prepares it for clicks."""

from collections.abc import Sequence

from ffmpeg_bridge.editor.context import ClipContext
from ffmpeg_bridge.editor.frames import FrameSequence, RandomAccessReader
from ffmpeg_bridge.editor.results import HintSet, Quality
from ffmpeg_bridge.editor.synchronisation import Abandoned
from ffmpeg_bridge.errors import format_error
from vabcore import Drop, Hint
from vabcore.concurrency import set_checkpoint
from vabcore.prompts import select_mask_hints
from vabcore.propagation.shot_cache import FrameObjects
lazy from vabcore.preview import MOTION_FRAME_COUNT, FramePreview, Previewer

HISTORY_LENGTH = 32


class PreviewWorker:
    def __init__(self, context: ClipContext, reader: RandomAccessReader) -> None:
        self._context, self._reader = context, reader
        self.error: str | None = None  # on the latest frame
        self._target: int | None = None
        self._shown: tuple[int | None, HintSet] | None = None  # the last request that has a matte
        self._preview: FramePreview | None = None
        # The results that its frame has had, each with its hints, so that an undo is quick too.
        self._history: list[tuple[list[Hint], FrameObjects]] = []
        self._is_warm = False

    def set_frame(self, number: int | None) -> None:
        self._target = number
        self._context.coordinator.notify_change()

    def is_up_to_date(self) -> bool:
        return self._shown == self._get_request()

    def run(self, previewer: Previewer) -> None:
        """Until the clip is closed."""
        coordinator = self._context.coordinator
        while not coordinator.is_closed:
            number, _ = request = self._get_request()
            try:
                if number is not None:
                    with coordinator.prioritise():
                        self._update_frame(previewer, number)
                self.error = None
            except Abandoned:
                self._preview = None
                continue
            except Exception as error:
                self._preview, self.error = None, format_error(error)
            self._report_shown(request)
            coordinator.wait_until(lambda: self._get_request() != request)  # noqa: B023

    def _get_request(self) -> tuple[int | None, HintSet]:
        return self._target, self._context.store.hint_set

    def _report_shown(self, request: tuple[int | None, HintSet]) -> None:
        self._shown = request
        self._context.coordinator.notify_change()

    def _update_frame(self, previewer: Previewer, number: int) -> None:
        context = self._context

        def check_frame_needed() -> None:
            if self._target != number or context.coordinator.is_closed:
                raise Abandoned

        set_checkpoint(check_frame_needed)
        if not self._preview or self._preview.number != number:
            stop = min(number + MOTION_FRAME_COUNT, context.source.frame_range.stop)
            frames = list(FrameSequence(self._reader, range(number, stop)))
            self._preview, self._history = previewer.create_preview(number, frames), []
        preview = self._preview
        if stored := context.store.get_result(number):
            result, _, objects = stored
            self._remember(result.hint_set.get_applicable_hints(number), objects)
        else:
            objects = preview.estimate_objects()
            self._remember((), objects)
        hint_set = context.store.hint_set  # a click may have come meanwhile
        if not context.store.has_quality(number, Quality.FRAME):
            self._apply_hints(preview, hint_set, is_required=stored is None)
        self._report_shown((number, hint_set))
        preview.prepare_prompts(objects)
        if not self._is_warm:  # a network's first run is slow
            source, self._is_warm = context.source, True
            preview.apply_hints(objects, (), [Drop(number, source.width // 2, source.height // 2)])

    def _remember(self, hints: Sequence[Hint], objects: FrameObjects) -> None:
        self._history = [*self._history[-HISTORY_LENGTH:], (select_mask_hints(hints), objects)]

    def _apply_hints(self, preview: FramePreview, hint_set: HintSet, is_required: bool) -> None:
        """The frame stays stale if only propagation can update it, unless a matte `is_required`."""
        hints = select_mask_hints(hint_set.get_applicable_hints(preview.number))
        bases = [each for each in self._history if each[0] == hints[: len(each[0])]]
        if not bases:
            return
        base_hints, objects = max(reversed(bases), key=lambda each: len(each[0]))
        new_hints = [hint for hint in hints[len(base_hints) :] if hint.frame == preview.number]
        if new_hints:
            objects = preview.apply_hints(objects, base_hints, new_hints)
        if new_hints or is_required or base_hints == hints:
            alpha = preview.render_matte(objects, hints)
            self._context.store.add_result(preview.number, hint_set, Quality.FRAME, objects, alpha)

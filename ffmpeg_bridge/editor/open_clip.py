"""One clip in the editor: its hints, its mattes, the workers that compute them, and its export."""

import threading
from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from ffmpeg_bridge.editor.analysis_worker import AnalysisWorker
from ffmpeg_bridge.editor.catalogue import ClipEntry
from ffmpeg_bridge.editor.context import ClipContext
from ffmpeg_bridge.editor.document import APPLICATION_NAME, HintDocument
from ffmpeg_bridge.editor.edits import AUTOMATIC_ID, AnyEdit, AppendHint, EditContext, HistoryStep
from ffmpeg_bridge.editor.export import ExportOptions
from ffmpeg_bridge.editor.exporter import Exporter
from ffmpeg_bridge.editor.frames import RandomAccessReader
from ffmpeg_bridge.editor.images import adjust_matte, encode_frame
from ffmpeg_bridge.editor.preview_worker import PreviewWorker
from ffmpeg_bridge.editor.results import HintSet, ResultStore, merge_runs
from ffmpeg_bridge.editor.synchronisation import Coordinator
from ffmpeg_bridge.errors import format_error
from ffmpeg_bridge.hint_files import ADJUSTMENT_NAMES, get_entry_kind
from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.media.formats import OUTPUT_FORMATS
from ffmpeg_bridge.models import load_models, needs_models
from ffmpeg_bridge.readers import open_source
from vabcore import Remove, Settings, VabError
from vabcore.prompts import get_output_name
lazy from vabcore.models.downloads import needs_download
lazy from vabcore.preview import Previewer

READER_BUDGET = 48 << 20
PREVIEW_TIMEOUT = 10  # seconds that an edit's answer waits for its frame's matte


class OpenClip:
    """Any thread may call any method."""

    def __init__(self, entry: ClipEntry, options: dict[str, Any], hint_file: Path | None) -> None:
        """`options` are those of `vabcut` that determine the matte, by name."""
        self._entry = entry
        fields = {name: value for name, value in options.items() if name != "fps"}
        self._settings = Settings(**fields)
        rate = Fraction(options["fps"]) if "fps" in options else None
        # Located again, since the files may have changed since they were listed.
        self._source = source = open_source(find_footage(entry.footage.path), rate)
        self._lock, self.coordinator = threading.RLock(), Coordinator()
        self._document = HintDocument(hint_file or source.footage.hint_file, source)
        self._shown_document: tuple[str, str | None] | None = None
        self._initial_revision = self._document.revision
        directory = user_cache_path(APPLICATION_NAME, ensure_exists=True)
        self._store = ResultStore(
            self._create_hint_set(), directory, self.coordinator.notify_change
        )
        settings = replace(self._settings, grow=0, feather=0, harden=0)
        self._context = ClipContext(source, settings, self._store, self.coordinator, directory)
        self._reader = RandomAccessReader(source, 1, READER_BUDGET)
        self._previews = PreviewWorker(self._context, self._reader)
        self._analysis = AnalysisWorker(self._context)
        self.exporter = Exporter(
            source.footage, options, self._document, self.coordinator.notify_change
        )
        self._is_paused = True
        self._loading_status: str | None = None  # until the models are loaded
        self._loading_error: str | None = None
        self._start_workers()

    def close(self) -> None:
        self.coordinator.close()
        self.exporter.cancel_export()
        self._reader.close()
        self._store.close()

    def retry_work(self) -> None:
        with self._lock:
            if self._loading_error:
                self._start_workers()
            self._analysis.restart()

    def describe_clip(self) -> dict[str, Any]:
        source, numbers = self._source, self._source.frame_range
        formats = {each.codec: each for each in reversed(OUTPUT_FORMATS.values())}
        return {
            "name": self._entry.name,
            "width": source.width,
            "height": source.height,
            "pixel_aspect": float(source.pixel_aspect),
            "first_frame": numbers.start,
            "frame_count": len(numbers),
            "rate": float(source.timeline.rate),
            "times": [round(float(source.get_start_time(n)), 5) for n in (*numbers, numbers.stop)],
            "formats": [
                {"suffix": each.suffix, "is_movie": each.is_movie, "has_alpha": each.has_alpha}
                for each in OUTPUT_FORMATS.values()
                if each in formats.values()
            ],
            "output_stem": self.exporter.suggest_output_stem(),
        }

    def describe_state(self) -> dict[str, Any]:
        version, document, store = self.coordinator.version, self._document, self._store
        error = self._loading_error or self._analysis.error or self._previews.error
        status = self._loading_status or ("idle" if self._analysis.is_idle else "analysing")
        with self._lock:
            return {
                "version": version,
                "status": "error" if error else status,
                "error": error,
                "frames": store.list_frame_runs(),
                "cuts": store.cuts,
                "flags": merge_runs([*store.list_flags(), *self._list_batch_flags()]),
                "objects": [
                    {"id": key, "name": name} for key, name in self._name_objects().items()
                ],
                "hints": [
                    {
                        "frame": entry["frame"],
                        "kind": (kind := get_entry_kind(entry)),
                        "object": hint.object,
                        "value": entry[kind],
                    }
                    for entry, hint in zip(
                        document.document["hints"], document.content.hints, strict=True
                    )
                ],
                "adjustments": {name: getattr(self._settings, name) for name in ADJUSTMENT_NAMES}
                | document.content.adjustments,
                "revision": document.revision,
                "can_undo": document.can_undo,
                "can_redo": document.can_redo,
                "hint_file": str(document.path),
                "notice": document.notice or self._analysis.notice,
                "export": self.exporter.describe_state(),
            }

    def get_frame(self, number: int) -> bytes:
        """As a JPEG."""

        def decode_frame() -> bytes:
            with self.coordinator.prioritise():
                return encode_frame(self._reader.read_frame(number), self._source.colour)

        if self._is_paused:  # so the user is scrubbing; playback would starve the analysis
            self.coordinator.defer_background_work()
        return self._store.get_or_encode_frame(self._check_frame_number(number), decode_frame)

    def get_matte(
        self, number: int, adjustments: dict[str, Any], hidden_ids: Collection[str]
    ) -> tuple[bytes, dict[str, list[int]]] | None:
        """As a PNG, with each object's box."""
        stored = self._store.get_result(self._check_frame_number(number))
        if stored is None:
            return None
        result, png, objects = stored
        if hidden_ids or any(adjustments.values()):
            png = adjust_matte(png, objects.objects, Settings(**adjustments), hidden_ids)
        return png, result.boxes

    def set_cursor(self, number: int, is_paused: bool, limits: tuple[int, int] | None) -> None:
        first, last = limits or (self._source.frame_range[0], self._source.frame_range[-1])
        first, last = sorted(map(self._check_frame_number, (first, last)))
        self._analysis.set_cursor(self._check_frame_number(number), range(first, last + 1))
        self._is_paused = is_paused
        self._previews.set_frame(number if is_paused else None)

    def reload_hints(self) -> None:
        """If another program has changed the hint file."""
        with self._lock:
            self._document.reload_if_changed()
            self._adopt_hints()

    def apply_edit(self, edit: AnyEdit) -> None:
        """Returns once it is saved, and the user's frame shows it."""
        source, document = self._source, self._document
        with self.coordinator.prioritise():
            with self._lock:
                try:
                    if isinstance(edit, HistoryStep):
                        (document.undo if edit.action == "undo" else document.redo)(edit.revision)
                    else:
                        size, names = (source.width, source.height), self._name_objects()
                        context = EditContext(
                            size, source.frame_range[0], names, self._analysis.shots
                        )
                        document.apply_edit(edit.revision, lambda each: edit.apply(each, context))
                        if isinstance(edit, AppendHint) and edit.is_on_paused_frame:
                            self._previews.set_frame(edit.frame)
                finally:
                    self._adopt_hints()
            self.coordinator.wait_until(
                lambda: self._loading_status or self._previews.is_up_to_date(), PREVIEW_TIMEOUT
            )

    def describe_export(self, options: ExportOptions) -> dict[str, Any]:
        with self._lock:
            names = list(self._name_objects().values())
            return self.exporter.describe_command(options, self._analysis.shots, names)

    def start_export(self, options: ExportOptions) -> None:
        with self._lock:
            self.reload_hints()
            self.exporter.start_export(options, self._analysis.shots)

    def _start_workers(self) -> None:
        self._loading_status, self._loading_error = "loading", None
        threading.Thread(target=self._run_workers, daemon=True).start()

    def _run_workers(self) -> None:
        settings = self._context.settings
        try:
            if needs_models(settings) and needs_download(settings):
                self._loading_status = "downloading"
                self.coordinator.notify_change()
            load_models(settings)
            previewer = Previewer(settings, self._source.colour.linear)
            self._loading_status = None
        except Exception as error:
            self._loading_error = format_error(error)
            return
        finally:
            self.coordinator.notify_change()
        with previewer.limit_threads():  # for both workers, so that neither changes the counts
            threading.Thread(target=self._analysis.run, daemon=True).start()
            self._previews.run(previewer)

    def _create_hint_set(self) -> HintSet:
        return HintSet(self._document.content.hints, (self._source.width, self._source.height))

    def _adopt_hints(self) -> None:
        if tuple(self._document.content.hints) != self._store.hint_set.hints:
            self._store.set_hints(self._create_hint_set())
            self._analysis.restart()
        if self._shown_document != (shown := (self._document.revision, self._document.notice)):
            self._shown_document = shown
            self.coordinator.notify_change()

    def _check_frame_number(self, number: int) -> int:
        if number not in self._source.frame_range:
            raise VabError(f"Frame {number} is outside the clip.")
        return number

    def _name_objects(self) -> dict[str, str]:
        """By identifier. Those that the user has added come last."""
        hints = self._document.content.hints
        last_hints = {hint.object: hint for hint in hints if hint.object}
        hinted_ids = [key for key, hint in last_hints.items() if not isinstance(hint, Remove)]
        object_ids = sorted(
            {*self._store.list_object_ids(), *hinted_ids},
            key=lambda key: (not AUTOMATIC_ID.fullmatch(key), key),
        )
        return {key: get_output_name(key, hints) for key in object_ids}

    def _list_batch_flags(self) -> list[tuple[int, tuple[str]]]:
        """Those of the batch's review, until the first edit."""
        flags = self._entry.review.get("flags", {})
        if self._document.revision != self._initial_revision:
            return []
        return [(n, (f"batch: {kind.replace('_', ' ')}",)) for kind in flags for n in flags[kind]]

"""The editor's clips, of which one at a time is open, since each needs much memory."""

import threading
from pathlib import Path
from typing import Any

from ffmpeg_bridge.editor.catalogue import ClipEntry
from ffmpeg_bridge.editor.document import ConflictError
from ffmpeg_bridge.editor.open_clip import OpenClip
from vabcore import VabError

SAM2_OPTIONS = ("subject", "model", "detector")


class Workspace:
    def __init__(
        self, entries: list[ClipEntry], options: dict[str, Any], hint_file: Path | None
    ) -> None:
        """`options` replace those with which a batch ran."""
        self._entries, self._options, self._hint_file = entries, options, hint_file
        self._lock = threading.Lock()
        self._open: dict[int, OpenClip] = {}

    def describe_clips(self) -> dict[str, Any]:
        return {
            "is_batch": len(self._entries) > 1 or bool(self._entries[0].review),
            "clips": [
                {
                    "index": index,
                    "name": entry.name,
                    "flagged_share": entry.review.get("flagged_share"),
                    "notices": entry.review.get("notices", []),
                    "has_hints": (self._hint_file or entry.footage.hint_file).exists(),
                }
                for index, entry in enumerate(self._entries)
            ],
        }

    def open_clip(self, index: int) -> OpenClip:
        with self._lock:
            if index in self._open:
                self._open[index].retry_work()
                return self._open[index]
            if index >= len(self._entries):
                raise VabError(f"There is no clip {index}.")
            if any(clip.exporter.is_running for clip in self._open.values()):
                raise ConflictError("Another clip is being exported; wait for it, or cancel it.")
            entry = self._entries[index]
            clip = OpenClip(entry, self._merge_options(entry.options), self._hint_file)
            self.close()
            self._open = {index: clip}
            return clip

    def get_clip(self, index: int) -> OpenClip:
        if clip := self._open.get(index):
            return clip
        raise ConflictError("Another clip has been opened, in another tab; reload to return here.")

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _merge_options(self, batch_options: dict[str, Any]) -> dict[str, Any]:
        """The options of a batch's method go with it."""
        if self._options.get("method") not in (None, batch_options.get("method", "sam2")):
            excluded = (*SAM2_OPTIONS, "variant")
            batch_options = {k: v for k, v in batch_options.items() if k not in excluded}
        return batch_options | self._options

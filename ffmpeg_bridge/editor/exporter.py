"""Builds the `vabcut` command that gives the editor's mattes, and runs one at a time."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ffmpeg_bridge.command_lines import format_options
from ffmpeg_bridge.editor.document import HintDocument
from ffmpeg_bridge.editor.export import Export, ExportOptions, format_export_command
from ffmpeg_bridge.media.footage import Footage
from vabcore import VabError


class Exporter:
    def __init__(
        self,
        footage: Footage,
        matte_options: dict[str, Any],
        document: HintDocument,
        on_change: Callable[[], None],
    ) -> None:
        self._footage, self._matte_options = footage, matte_options
        self._document, self._on_change = document, on_change
        self._export: Export | None = None

    @property
    def is_running(self) -> bool:
        return bool(self._export and self._export.is_running)

    def describe_state(self) -> dict[str, Any] | None:
        return self._export.describe_state(self._document.revision) if self._export else None

    def suggest_output_stem(self) -> str:
        """It has no pattern or placeholder, and no byte that the page could not send back."""
        name = re.sub(r"[#%{}\ud800-\udfff]", "_", self._footage.stem) + "-cutout"
        directory = self._get_output_directory()
        return str(directory / name) if str(directory).isprintable() else name

    def describe_command(
        self, options: ExportOptions, shots: list[range], object_names: list[str]
    ) -> dict[str, Any]:
        """`shots` are those that the editor has analysed."""
        return {
            "existing": options.list_existing_paths(self._get_output_directory(), object_names),
            "command": format_export_command(self._list_arguments(options, shots)),
        }

    def start_export(self, options: ExportOptions, shots: list[range]) -> None:
        if self._document.error:
            raise VabError(self._document.error)
        if self.is_running:
            raise VabError("An export is running; wait for it, or cancel it.")
        self._export = Export(
            self._list_arguments(options, shots),
            options.get_output_path(self._get_output_directory()),
            self._document.revision,
            self._on_change,
        )
        self._on_change()

    def cancel_export(self) -> None:
        if self._export:
            self._export.cancel()

    def _get_output_directory(self) -> Path:
        return self._footage.path.parent if self._document.is_writable() else Path.home()

    def _list_arguments(self, options: ExportOptions, shots: list[range]) -> list[str]:
        document, footage, directory = self._document, self._footage, self._get_output_directory()
        # The hint file's adjustments replace those of the options.
        excluded = {*document.content.adjustments, *([] if footage.images else ["fps"])}
        # The viewer has then shown mattes that depend on all earlier frames.
        is_analysed = options.range and any(options.range[0] in shot for shot in shots)
        return [
            str(footage.path),
            *options.list_arguments(directory),
            *(["--from-start"] if is_analysed else []),
            *format_options({k: v for k, v in self._matte_options.items() if k not in excluded}),
            *(["--hints", str(document.path)] if document.is_saved else []),
        ]

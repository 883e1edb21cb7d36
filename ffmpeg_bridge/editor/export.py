"""An export's options, and its `vabcut` process."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ffmpeg_bridge.command_lines import quote_command
from ffmpeg_bridge.media.formats import Content, Target, parse_target
from ffmpeg_bridge.media.object_targets import check_frame_number_separated, parse_template
from ffmpeg_bridge.progress import PROGRESS_LINE
from vabcore import VabError

MAX_LISTED_PATHS, MAX_MESSAGES = 5, 20
MESSAGE_PREFIX = re.compile(r"vabcut: (note: )?")


class ExportOptions(BaseModel):
    output: Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
    content: Literal["cutout", "matte", "background", "blur"] = "cutout"
    background: Annotated[str, Field(pattern=r"^#[0-9A-Fa-f]{6}$")] = "#000000"  # never a file
    blur: Annotated[float, Field(gt=0)] = 24
    layers: bool = False
    despill: bool = False
    invert: bool = False
    range: tuple[int, int] | None = None
    overwrite: bool = False

    def get_output_path(self, directory: Path) -> Path:
        """A relative path is from `directory`."""
        return directory / os.path.expanduser(self.output.strip())  # noqa: PTH111

    def list_arguments(self, directory: Path) -> list[str]:
        arguments = ["-o", str(self.parse_target(directory))]
        arguments += {
            "cutout": [],
            "matte": ["--matte"],
            "background": ["--background", self.background],
            "blur": ["--blur-background", f"{self.blur:g}"],
        }[self.content]
        if self.range:
            arguments += ["--frames", f"{self.range[0]}-{self.range[1]}"]
        flags = ("layers", "despill", "invert", "overwrite")
        return arguments + [f"--{name}" for name in flags if getattr(self, name)]

    def parse_target(self, directory: Path) -> Target:
        path = self.get_output_path(directory)
        if path.is_dir() or not path.suffix:
            raise VabError(f"{path} is not a file's name; end it with a format, such as .mov.")
        target = parse_target(path, Content.CUTOUT if self.content == "cutout" else Content.MATTE)
        check_frame_number_separated(target)
        return target

    def list_existing_paths(self, directory: Path, object_names: list[str]) -> list[str]:
        """A few of the files that would be replaced."""
        target = self.parse_target(directory)
        template = parse_template(target.path)
        targets = [template.expand(target, name) for name in object_names] if template else [target]
        frame_range = self.range and range(self.range[0], self.range[1] + 1)
        paths = [each for target in targets for each in target.list_existing_paths(frame_range)]
        return list(map(str, paths[:MAX_LISTED_PATHS]))


def format_export_command(arguments: list[str]) -> str:
    return quote_command(["vabcut", *arguments])


class Export:
    def __init__(
        self, arguments: list[str], output: Path, revision: str, on_change: Callable[[], None]
    ) -> None:
        """Starts at once. `revision` is the hint file's."""
        self._revision, self._on_change = revision, on_change
        self._state: dict[str, Any] = {
            "status": "running",
            "command": format_export_command(arguments),
            "output": str(output),
            "label": "",
            "completed": 0,
            "total": 0,
            "messages": [],
        }
        self._is_cancelled = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", "-m", "ffmpeg_bridge.commands.vabcut", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
        self._thread = threading.Thread(target=self._follow_process, daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return bool(self._state["status"] == "running")

    def describe_state(self, revision: str) -> dict[str, Any]:
        return self._state | {"is_outdated": revision != self._revision}

    def cancel(self) -> None:
        """Returns once the command has removed its partial output."""
        self._is_cancelled = True
        self._process.terminate()
        self._thread.join()

    def _follow_process(self) -> None:
        with self._process as process:
            for line in map(str.rstrip, process.stderr or ()):
                if match := PROGRESS_LINE.fullmatch(line):
                    self._update(label=match[1], completed=int(match[2]), total=int(match[3]))
                elif line:
                    messages = [*self._state["messages"], MESSAGE_PREFIX.sub("", line, 1)]
                    self._update(messages=messages[-MAX_MESSAGES:])
        failure = "cancelled" if self._is_cancelled else "failed"
        self._update(status=failure if process.returncode else "done")

    def _update(self, **changes: Any) -> None:
        self._state = self._state | changes
        self._on_change()

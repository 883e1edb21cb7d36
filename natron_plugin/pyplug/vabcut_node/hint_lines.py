"""The Hints parameter: one hint per line, in command-line syntax (`keep left@12:40,30`)."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from . import NodeError

COORDINATE_COUNTS = {"keep": 2, "drop": 2, "box": 4, "mask": 0, "scribble": 0}
LINE_PATTERN = re.compile(
    r"(?:--)?(?P<kind>[A-Za-z]+)\s+(?:(?P<name>\S.*)@\s*)?(?P<frame>\d+)"
    r"(?:\s*:\s*(?P<coordinates>-?\d+(?:\s*,\s*-?\d+)*))?"
)


class HintLine(NamedTuple):
    kind: str
    frame: int
    coordinates: tuple[int, ...] = ()  # empty for an image hint, which comes from the Hint input
    object_name: str = ""

    def __str__(self) -> str:
        prefix = f"{self.object_name}@" if self.object_name else ""
        value = f"{self.frame}:{','.join(map(str, self.coordinates))}".rstrip(":")
        return f"{self.kind} {prefix}{value}"

    def to_json(self) -> dict[str, Any]:
        """Return the entry of the engine's hint file."""
        image_name = f"{self.kind}.{self.frame:04d}.png"
        entry = {"frame": self.frame, self.kind: list(self.coordinates) or image_name}
        return {**entry, "object": self.object_name} if self.object_name else entry


def parse_hints(text: str) -> list[HintLine]:
    """Keep the order of the lines, and remove duplicates."""
    lines = filter(None, map(str.strip, text.splitlines()))
    return list(dict.fromkeys(map(_parse_line, lines)))


def format_hints(hints: list[HintLine]) -> str:
    return "\n".join(map(str, dict.fromkeys(hints)))


def _parse_line(line: str) -> HintLine:
    match = LINE_PATTERN.fullmatch(line)
    if match:
        kind, values = match["kind"].lower(), match["coordinates"]
        coordinates = tuple(map(int, values.split(","))) if values else ()
        if COORDINATE_COUNTS.get(kind) == len(coordinates):
            return HintLine(kind, int(match["frame"]), coordinates, (match["name"] or "").strip())
    raise NodeError(
        f'The hint "{line}" is not keep FRAME:X,Y, drop FRAME:X,Y, box FRAME:X,Y,W,H, '
        "mask FRAME or scribble FRAME. NAME@ may precede FRAME."
    )

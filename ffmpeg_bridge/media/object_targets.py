"""Output paths with `{object}`, which stand for one `Target` for each object."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from ffmpeg_bridge.media.formats import Target
from vabcore import VabError

PLACEHOLDER = "{object}"


@dataclass(frozen=True)
class ObjectTemplate:
    """The components of a target's path in which `{object}` is a placeholder.

    In any other, such as the working directory or a name taken from an input, it is text.
    """

    root: Path  # the directory before the first placeholder
    parts: tuple[str, ...]  # the components after `root`

    def expand(self, target: Target, name: str) -> Target:
        """The pattern is not parsed again, so a `#` or `%d` in `name` is text."""
        path = self.root.joinpath(*self.parts)
        expanded = self.root.joinpath(*(part.replace(PLACEHOLDER, name) for part in self.parts))
        expanded /= target.path.relative_to(path)
        pattern = target.pattern and replace(target.pattern, directory=expanded.parent)
        if pattern and target.path == path:
            head, tail = (text.replace(PLACEHOLDER, name) for text in (pattern.head, pattern.tail))
            pattern = replace(pattern, head=head, tail=tail)
        return Target(expanded, pattern)


def parse_template(path: Path) -> ObjectTemplate | None:
    """Return None if `path` has no placeholder."""
    index = next((i for i, part in enumerate(path.parts) if PLACEHOLDER in part), None)
    if index is None:
        return None
    if os.pardir in path.parts[index:]:
        raise VabError(f"{path} has {os.pardir} after {PLACEHOLDER}; write the path without it.")
    return ObjectTemplate(Path(*path.parts[:index]), path.parts[index:])


def check_frame_number_separated(target: Target) -> None:
    """Frame 10001 of `person-1` would be frame 1 of `person-11`."""
    placeholder = re.escape(PLACEHOLDER)
    if target.pattern and (
        re.search(rf"{placeholder}\d*$", target.pattern.head)
        or re.match(rf"\d*{placeholder}", target.pattern.tail)
    ):
        raise VabError(
            f"{target} joins an object's number to the frame number; separate them, "
            f"as in {PLACEHOLDER}.####{target.path.suffix}."
        )

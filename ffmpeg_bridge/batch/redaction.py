"""Removes absolute paths from the text that a batch stores in its output directory."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

PATH_START = r"""(?<![^\s"'(\[:=])"""
# The directories of any absolute path. A space is part of a name unless it ends a clause.
DIRECTORY_NAME = r"[^\s/\\]+(?:(?<![,;:.]) +[^\s/\\]+)*"
ABSOLUTE_DIRECTORY = rf"(?:/|[A-Za-z]:[/\\]+|\\\\+)(?:{DIRECTORY_NAME}[/\\]+)+"


class PathRedactor:
    """Makes a path relative to its input directory or, if it has none, to a known directory.

    `input_directories` maps each to the relative path that replaces it. Any other absolute path
    is reduced to its file name, by a pattern that cannot match every name; hence `directories`.
    """

    def __init__(self, input_directories: dict[Path, Path], directories: Iterable[Path]) -> None:
        self._replacements: dict[str, str] = {}
        for group in (input_directories, {path.absolute(): Path() for path in directories}):
            for directory in sorted(group, key=lambda path: -len(path.parts)):
                replacement = f"{group[directory].as_posix()}/".removeprefix("./")
                self._replacements.setdefault(str(directory).rstrip(os.sep) + os.sep, replacement)
        # Below a root directory, a path would still be complete.
        prefixes = [re.escape(text) for text in self._replacements if Path(text).name]
        self._pattern = re.compile(f"{PATH_START}(?:{'|'.join([*prefixes, ABSOLUTE_DIRECTORY])})")

    def get_relative_name(self, path: Path) -> str:
        for prefix, replacement in self._replacements.items():
            if Path(prefix).name and str(path).startswith(prefix):
                return replacement + path.relative_to(prefix).as_posix()
        return path.name

    def redact(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._replacements.get(match[0], ""), text)

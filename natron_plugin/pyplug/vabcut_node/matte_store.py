"""Mattes on disk: one directory per analysis, in a store directory beside the project."""

from __future__ import annotations

import hashlib
import json
import os
import re
import secrets
import shutil
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import NodeError

STORE_NAME = "vabcut_mattes"
MATTE_PATTERN = "matte.####.png"
RECORD_NAME = "record.json"
RECORD_VERSION = 1
SUPERSEDED_MARKER = "superseded"
STAGING_SUFFIX, PLATE_SUFFIX = ".part", ".plate"
DIRECTORY_NAME_PATTERN = re.compile(r"\w+-[0-9a-f]{12}(\.part|\.plate)?")
# An idle directory with one of these suffixes was left by a crash, or is another process's cache.
TEMPORARY_MAX_IDLE_SECONDS = {STAGING_SUFFIX: 24 * 3600, PLATE_SUFFIX: 3600}
UNSAVED_MAX_IDLE_SECONDS = 30 * 24 * 3600


def get_user_directory() -> Path:
    return Path.home() / ".vabcut"


def get_store(project_directory: Path | None) -> Path:
    """An unsaved project uses the home directory, since a reboot can clear a temporary one."""
    return (project_directory or get_user_directory()) / STORE_NAME


def generate_matte_directory(store: Path, node_name: str) -> Path:
    return store / f"{node_name}-{secrets.token_hex(6)}"


@contextmanager
def create_staging_directory(directory: Path) -> Iterator[Path]:
    """Yield a temporary sibling of `directory`, from which a rename creates it atomically."""
    staging = directory.with_name(directory.name + STAGING_SUFFIX)
    staging.mkdir(parents=True)
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def fold_name(name: str) -> str:
    """The engine treats two object names with the same result as one."""
    return unicodedata.normalize("NFC", name).casefold()


def get_matte_pattern(object_name: str) -> str:
    """The name is hashed, so that Natron never parses it as a path. "" is the whole matte."""
    if not object_name:
        return MATTE_PATTERN
    digest = hashlib.sha256(ascii(fold_name(object_name)).encode()).hexdigest()
    return f"object-{digest[:12]}.####.png"


def move_object_mattes(source: Path, target: Path, frames: range) -> list[str]:
    """Move the mattes from each subdirectory of `source` to `target`, and return those names."""
    names = []
    for directory in source.glob("*"):
        name = os.fsencode(directory.name).decode("utf-8", "replace")
        pattern = get_matte_pattern(name)
        for frame in frames:
            path = directory / _format_filename(MATTE_PATTERN, frame)
            path.rename(target / _format_filename(pattern, frame))
        names.append(name)
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda match: match[0].zfill(9), name))


def _format_filename(pattern: str, frame: int) -> str:
    return pattern.replace("####", f"{frame:04d}")


def find_missing_frames(directory: Path, frames: range, pattern: str = MATTE_PATTERN) -> list[int]:
    names = {path.name for path in directory.glob("*")}
    return [frame for frame in frames if _format_filename(pattern, frame) not in names]


def write_record(directory: Path, record: dict[str, Any]) -> None:
    (directory / RECORD_NAME).write_text(
        json.dumps({"version": RECORD_VERSION, **record}, indent=1)
    )


def read_record(directory: Path) -> dict[str, Any]:
    """Return the inputs of the analysis that produced `directory`."""
    try:
        record = dict(json.loads((directory / RECORD_NAME).read_bytes()))
    except (OSError, ValueError, TypeError):
        raise NodeError(f"{directory / RECORD_NAME} is missing or damaged.") from None
    if record.get("version") != RECORD_VERSION:
        raise NodeError("The mattes were made by a newer VabCut.")
    return record


def copy_into_store(store: Path, directory: Path) -> Path:
    """Mattes are immutable, so stores on one file system share them as hard links."""
    target = store / directory.name
    if not target.exists():
        with create_staging_directory(target) as staging:
            for path in directory.iterdir():
                if path.name != SUPERSEDED_MARKER and path.is_file():
                    _link_or_copy(path, staging / path.name)
            staging.rename(target)
    return target


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def mark_superseded(directory: Path) -> None:
    """Allow deletion. An unmarked directory may belong to unsaved edits in another process."""
    if directory.is_dir():
        (directory / SUPERSEDED_MARKER).touch()


def delete_unreferenced(store: Path, referenced: set[Path]) -> None:
    """Delete expired directories that are neither in `referenced` nor named in a saved project."""
    directories = [path for path in store.glob("*") if DIRECTORY_NAME_PATTERN.fullmatch(path.name)]
    expired = [
        path for path in directories if _is_expired(path) and path.resolve() not in referenced
    ]
    for project in store.parent.glob("*.[nN][tT][pP]*"):  # includes backups and auto-saves
        if expired and project.is_file():
            content = project.read_bytes()
            expired = [path for path in expired if path.name.encode() not in content]
    for path in expired:
        shutil.rmtree(path, ignore_errors=True)


def _is_expired(directory: Path) -> bool:
    if directory.suffix in TEMPORARY_MAX_IDLE_SECONDS:
        idle_seconds = _get_idle_seconds([directory, *directory.iterdir()])
        return idle_seconds > TEMPORARY_MAX_IDLE_SECONDS[directory.suffix]
    is_unsaved = directory.parent == get_store(None)
    if is_unsaved and _get_idle_seconds([directory]) > UNSAVED_MAX_IDLE_SECONDS:
        return True
    return (directory / SUPERSEDED_MARKER).exists()


def _get_idle_seconds(paths: list[Path]) -> float:
    return time.time() - max(path.stat().st_mtime for path in paths)

"""Keep exported plates between analyses, until their project closes or the process exits."""

from __future__ import annotations

import atexit
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .matte_node import MatteNode
from .matte_store import PLATE_SUFFIX
from .source_digest import read_file_version

MAX_PLATE_COUNT = 3
SourceKey = tuple[int, str]


@dataclass(frozen=True)
class _CachedPlate:
    directory: Path
    fingerprint: list[Any]
    file_versions: dict[str, Any]


_plates: dict[SourceKey, _CachedPlate] = {}  # the least recently used comes first
_load_count = 0


def get_source_key(node: MatteNode) -> SourceKey:
    """Nodes that have the same source share a plate."""
    return node.app.getAppID(), f"{_load_count}:{node.get_source().full_name}"


def take_plate(key: SourceKey, fingerprint: list[Any], directory: Path) -> bool:
    """Move the plate to `directory` if it is intact and has this `fingerprint`, else delete it."""
    plate = _plates.get(key)
    if plate is not None and plate.fingerprint == fingerprint:
        with suppress(OSError):  # it was deleted, or is on another file system
            plate.directory.rename(directory)
            if _read_file_versions(directory) != plate.file_versions:
                shutil.rmtree(directory)
    _delete_plate(key)
    return directory.exists()


def store_plate(key: SourceKey, fingerprint: list[Any], directory: Path) -> None:
    """Move `directory` out of its staging directory, unless less than its size is free."""
    _delete_plate(key)
    with suppress(OSError):  # the next analysis exports it again
        size = sum(path.stat().st_size for path in directory.iterdir())
        if shutil.disk_usage(directory).free >= size:
            target = directory.parent.with_suffix(PLATE_SUFFIX)
            _plates[key] = _CachedPlate(target, fingerprint, _read_file_versions(directory))
            os.utime(directory.rename(target))  # its idle time starts now
    for oldest_key in list(_plates)[:-MAX_PLATE_COUNT]:
        _delete_plate(oldest_key)


def list_plate_directories() -> set[Path]:
    return {plate.directory for plate in _plates.values()}


def delete_unused_plates(nodes: Iterable[MatteNode]) -> None:
    """Delete each plate that is not the source of one of `nodes`."""
    used_keys = {get_source_key(node) for node in nodes if node.graph_node.get_input(0)}
    for key in _plates.keys() - used_keys:
        _delete_plate(key)


def invalidate_plates() -> None:
    """Loading a project rewinds the edit counts from which Natron computes its cache hashes."""
    global _load_count
    _load_count += 1
    delete_unused_plates([])


def _delete_plate(key: SourceKey) -> None:
    if key in _plates:
        shutil.rmtree(_plates.pop(key).directory, ignore_errors=True)


def _read_file_versions(directory: Path) -> dict[str, Any]:
    return {path.name: read_file_version(path) for path in directory.iterdir()}


atexit.register(invalidate_plates)

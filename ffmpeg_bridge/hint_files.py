"""Parses hints from options (`--box left@12:40,30,200,160`) and from versioned JSON files."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from ffmpeg_bridge.media.file_types import check_regular_file
from vabcore import Box, Drop, Freeze, Hint, Keep, Remove, Rename, Scribble, Settings, VabError
from vabcore.settings import check_size
from vabcore.types import Image
lazy from ffmpeg_bridge.hint_images import draw_stroke, read_hint_image

VERSION = 3
MAX_FILE_BYTES = 16 << 20
HINT_FORMATS = {"box": "X,Y,W,H", "keep": "X,Y", "drop": "X,Y", "mask": "FILE", "scribble": "FILE"}
FILE_ONLY_KINDS = ("stroke", "freeze", "remove", "rename")
ADJUSTMENT_NAMES = ("grow", "feather", "harden")
# The first version that has each key. Any other has been there since version 1.
MIN_VERSIONS = {"object": 2} | dict.fromkeys((*FILE_ONLY_KINDS, "adjustments"), 3)
MAX_STROKE_RADIUS = 1000
GEOMETRIC_HINT_TYPES = {"box": Box, "keep": Keep, "drop": Drop}
FRAME_AND_VALUE = re.compile(r"\s*(\d{1,15})\s*:(.+)", re.DOTALL)
OBJECT_PREFIX = re.compile(r"(.*?)@(?=\s*\d{1,15}\s*:)", re.DOTALL)
NUMBER = re.compile(r"\s*[-+]?\d{1,9}(\.\d*)?\s*")


type Document = dict[str, Any]  # a hint file's JSON, whose hints' values are not yet validated
type Entry = dict[str, Any]  # one of its hints


class HintFile(NamedTuple):
    hints: list[Hint]
    adjustments: dict[str, float]  # by field of `Settings`; only those that the file gives


def parse_hint(kind: str, text: str) -> Hint:
    """Parse `text`, the value of the option `--kind`."""
    # A name ends at the first `@FRAME:`, and a file name may contain more of them.
    match = None if FRAME_AND_VALUE.fullmatch(text) else OBJECT_PREFIX.match(text)
    hint = _parse_frame_and_value(kind, text[match.end() :] if match else text)
    if hint is None:
        syntax = f"{'NAME@' * ('@' in text)}FRAME:{HINT_FORMATS[kind]}"
        raise VabError(f"--{kind} {text} is not {syntax}{_describe_size_constraint(kind)}.")
    try:
        return replace(hint, object=match[1]) if match else hint
    except VabError as error:
        raise VabError(f"--{kind} {text}: {error}") from None


def _parse_frame_and_value(kind: str, text: str) -> Hint | None:
    match = FRAME_AND_VALUE.fullmatch(text)
    if match and kind not in GEOMETRIC_HINT_TYPES:
        # Shells do not expand a tilde after a colon. Path.expanduser fails on "~notes.png".
        name = os.path.expanduser(match[2])  # noqa: PTH111
        return read_hint_image(kind, int(match[1]), Path(name))
    if match and all(NUMBER.fullmatch(part) for part in match[2].split(",")):
        return _create_geometric_hint(kind, int(match[1]), list(map(float, match[2].split(","))))
    return None


def read_hint_file(path: Path) -> HintFile:
    return parse_document(decode_document(read_hint_bytes(path), path), path)


def list_hint_images(path: Path) -> list[Path]:
    """Return the image paths in the hint file `path`, without opening the images."""
    return [
        resolve_image_path(path.parent, entry[kind])
        for entry in decode_document(read_hint_bytes(path), path)["hints"]
        if (kind := get_entry_kind(entry)) in HINT_FORMATS and _is_path(entry[kind])
    ]


def read_hint_bytes(path: Path) -> bytes:
    # A shell's pipes, such as /dev/stdin and `<(command)`, have a writer and so do not block.
    if not (path.is_fifo() and path.parts[:2] in (("/", "dev"), ("/", "proc"))):
        check_regular_file(path)
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise VabError(f"The hint file {path} cannot be read: {error.strerror}.") from None


def decode_document(data: bytes, path: Path) -> Document:
    """Check the structure of `data`, which is from `path`."""
    if len(data) > MAX_FILE_BYTES:
        raise VabError(f"{path} is past the limit of {MAX_FILE_BYTES >> 20} MB for a hint file.")
    try:
        document = json.loads(data, object_pairs_hook=_reject_duplicate_keys)
    except (ValueError, RecursionError) as error:
        raise VabError(f"{path} is not valid JSON: {error}.") from None
    version = document.get("version") if isinstance(document, dict) else None
    if _is_number(version) and version > VERSION:
        raise VabError(
            f'{path} has "version": {version}, from a later release of VabCut; upgrade this one, '
            f"which reads versions up to {VERSION}."
        )
    if not isinstance(document, dict) or not isinstance(document.get("hints"), list):
        raise VabError(
            f'{path} is not a hint file, of the form {{"version": {VERSION}, "hints": [...]}}.'
        )
    if version not in range(1, VERSION + 1):
        raise VabError(f'{path} has "version": {json.dumps(version)}; it must be 1 to {VERSION}.')
    _check_key_versions(document.keys() & {"adjustments"}, version, str(path))
    all_kinds = [*HINT_FORMATS, *FILE_ONLY_KINDS]
    for entry_number, entry in enumerate(document["hints"], 1):
        kinds = list(entry.keys() - {"frame", "object"}) if isinstance(entry, dict) else []
        if len(kinds) != 1 or kinds[0] not in all_kinds or "frame" not in entry:
            raise VabError(
                f"{path}, hint {entry_number}: {json.dumps(entry, ensure_ascii=False)[:80]} "
                f'must have "frame" and exactly one of {", ".join(all_kinds)}.'
            )
        _check_key_versions(entry, version, f"{path}, hint {entry_number}")
    return document


def _check_key_versions(keys: Iterable[str], version: Any, label: str) -> None:
    for key in (each for each in keys if MIN_VERSIONS.get(each, 1) > version):
        raise VabError(f'{label}: "{key}" requires "version": {MIN_VERSIONS[key]}.')


def encode_document(document: Document) -> bytes:
    """In the current version, with one hint on each line."""
    header = {"version": VERSION} | {
        k: v for k, v in document.items() if k not in ("version", "hints")
    }
    lines = ",".join(f"\n  {json.dumps(entry, ensure_ascii=False)}" for entry in document["hints"])
    text = f'{json.dumps(header, ensure_ascii=False)[:-1]}, "hints": [{lines}\n]}}\n'
    return text.encode(errors="backslashreplace")


def get_entry_kind(entry: Entry) -> str:
    return next(key for key in entry if key not in ("frame", "object"))


def parse_document(
    document: Document, path: Path, parse: Callable[[Entry, Path], Hint] | None = None
) -> HintFile:
    """`parse` replaces `parse_entry`, for a caller that caches its results."""
    hints = []
    for entry_number, entry in enumerate(document["hints"], 1):
        try:
            hints.append((parse or parse_entry)(entry, path))
        except VabError as error:
            raise VabError(f"{path}, hint {entry_number}: {error}") from None
    adjustments = document.get("adjustments", {})
    if not isinstance(adjustments, dict) or not all(
        name in ADJUSTMENT_NAMES and _is_number(value) for name, value in adjustments.items()
    ):
        raise VabError(f'{path}: "adjustments" takes numbers for {", ".join(ADJUSTMENT_NAMES)}.')
    try:
        Settings(**adjustments)
    except VabError as error:
        raise VabError(f'{path}, "adjustments": {error}') from None
    return HintFile(hints, {name: float(value) for name, value in adjustments.items()})


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """By default, `json` silently keeps only the last value of a duplicate key."""
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f'"{max(keys, key=keys.count)}" occurs twice in one object')
    return dict(pairs)


def parse_entry(entry: Entry, path: Path) -> Hint:
    """`path` is that of its hint file."""
    kind = get_entry_kind(entry)
    name: Any = entry.get("object")
    frame, value = _parse_frame_number(entry, "frame"), entry[kind]
    if kind == "freeze":
        return Freeze(frame, _parse_frame_number(entry, kind), object=name)
    if kind in ("remove", "rename"):
        if name is None:
            raise VabError(f'"{kind}" requires "object".')
        if kind == "remove" and value is not True:
            raise VabError(f'"remove" must be true, not {json.dumps(value)}.')
        return Remove(frame, object=name) if kind == "remove" else Rename(frame, value, object=name)
    if kind == "stroke":
        return Scribble(frame, _parse_stroke(value), str(path), object=name, is_exact=True)
    if kind not in GEOMETRIC_HINT_TYPES:
        if not _is_path(value):
            raise VabError(f'"{kind}" must be the path of an image, not {json.dumps(value)}.')
        image_path = resolve_image_path(path.parent, value)
        return replace(read_hint_image(kind, frame, image_path), object=name)
    if _is_number_list(value) and (hint := _create_geometric_hint(kind, frame, value)):
        return replace(hint, object=name)
    raise VabError(
        f'"{kind}" must be [{HINT_FORMATS[kind]}]{_describe_size_constraint(kind)}, '
        f"not {json.dumps(value)}."
    )


def _parse_frame_number(entry: Entry, key: str) -> int:
    value = entry[key]
    if not _is_number(value) or value < 0 or value != int(value):
        raise VabError(f'"{key}" must be a non-negative integer, not {json.dumps(value)}.')
    return int(value)


def _parse_stroke(value: Any) -> Image:
    match value:
        case {"size": [int(width), int(height)], "points": [_, *_] as points} if (
            value.keys() == {"size", "points", "radius", "keep"}
            and isinstance(value["keep"], bool)
            and _is_number(value["radius"])
            and 0 < value["radius"] <= MAX_STROKE_RADIUS
            and all(_is_number_list(each) and len(each) == 2 for each in points)
        ):
            check_size(width, height)
            return draw_stroke((width, height), points, value["radius"], value["keep"])
    raise VabError(
        '"stroke" must be {"size": [W, H], "points": [[X, Y], ...], "radius": up to '
        f'{MAX_STROKE_RADIUS}, "keep": true or false}}.'
    )


def _is_number_list(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_number, value))


def resolve_image_path(directory: Path, name: str) -> Path:
    """Accept backslash separators, which hint files written on Windows contain."""
    return directory / name.replace("\\", "/")


def _is_path(value: Any) -> bool:
    """Reject control characters and lone surrogates, but not spaces such as U+202F."""
    return isinstance(value, str) and not re.search(r"[\x00-\x1f\ud800-\udfff]", value)


def _is_number(value: Any) -> TypeGuard[float]:
    return type(value) in (int, float) and abs(value) < 1e15


def _describe_size_constraint(kind: str) -> str:
    return ", with a width and a height above 0" if kind == "box" else ""


def _create_geometric_hint(kind: str, frame: int, numbers: list[float]) -> Hint | None:
    """Round `numbers` down to pixels. Return None if their count or the size is invalid."""
    pixels = [math.floor(number) for number in numbers]
    if len(pixels) != len(HINT_FORMATS[kind].split(",")) or any(side < 1 for side in pixels[2:]):
        return None
    hint: Hint = GEOMETRIC_HINT_TYPES[kind](frame, *pixels)
    return hint

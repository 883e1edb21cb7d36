"""A clip's hint file as the editor holds it: every change is on disk before it takes effect."""

import errno
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path, user_data_path

from ffmpeg_bridge.hint_files import (
    VERSION,
    Document,
    Entry,
    HintFile,
    decode_document,
    encode_document,
    get_entry_kind,
    parse_document,
    parse_entry,
    read_hint_bytes,
    resolve_image_path,
)
from ffmpeg_bridge.readers.source import Source
from ffmpeg_bridge.writers.staging import (
    check_writable,
    compute_short_hash,
    translate_write_errors,
    write_atomically,
)
from vabcore import Hint, Settings, VabError
from vabcore.prompts import check_hints_fit, check_hints_in_clip

APPLICATION_NAME = "vabcut"
READ_ONLY_ERRORS = (errno.EACCES, errno.EPERM, errno.EROFS)
IMAGE_KINDS = ("mask", "scribble")
OUTSIDE_CHANGE_NOTICE = "The hint file was changed by another program, and has been loaded again."


class ConflictError(VabError):
    """The page has not seen the current state."""


@dataclass(frozen=True)
class _State:
    document: Document
    content: HintFile


class HintDocument:
    """The caller makes its calls take turns."""

    def __init__(self, path: Path, source: Source) -> None:
        """A file that is not valid is reported in `error`, and is never overwritten."""
        self.path = self._original_path = path.absolute()
        self._source = source
        self.error: str | None = None
        self._data: bytes | None = None  # the file's, when it was last read or written
        self._state = _State({"version": VERSION, "hints": []}, HintFile([], {}))
        self._undo_stack: list[_State] = []
        self._redo_stack: list[_State] = []
        self._hints_by_entry: dict[str, Hint] = {}  # image hints compare by identity
        self._has_outside_change = False
        if self._has_alternative_file():
            self.path = self._get_alternative_path()
        self.reload_if_changed()
        self._has_outside_change = False

    @property
    def document(self) -> Document:
        return self._state.document

    @property
    def content(self) -> HintFile:
        return self._state.content

    @property
    def revision(self) -> str:
        return sha256(self._data or b"").hexdigest()[:16]

    @property
    def is_saved(self) -> bool:
        return self._data is not None

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_stack)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo_stack)

    @property
    def notice(self) -> str | None:
        if self.error:
            return f"{self.error} Correct the file to go on editing."
        if self._has_outside_change:
            return OUTSIDE_CHANGE_NOTICE
        if self.path != self._original_path:
            return (
                f"{self._original_path} was read-only, so hints are saved in {self.path}. For a "
                "batch to read them, copy that file beside the clip."
            )
        return None

    def reload_if_changed(self) -> bool:
        """Returns whether anything has changed."""
        previous = self._data, self.error
        try:
            data = read_hint_bytes(self.path) if self.path.exists() else None
            if data != self._data or self.error:
                self._load_data(data)
        except VabError as error:
            self.error = str(error)
        return previous != (self._data, self.error)

    def apply_edit(self, revision: str, edit: Callable[[Document], Document]) -> None:
        self._check_revision(revision)
        previous, state = self._state, self._parse(edit(self.document))
        if state.document != previous.document:
            self._save(state)
            self._undo_stack.append(previous)
            self._redo_stack.clear()

    def undo(self, revision: str) -> None:
        self._restore(revision, self._undo_stack, self._redo_stack)

    def redo(self, revision: str) -> None:
        self._restore(revision, self._redo_stack, self._undo_stack)

    def _restore(self, revision: str, stack: list[_State], opposite_stack: list[_State]) -> None:
        self._check_revision(revision)
        if stack:
            previous = self._state
            self._save(stack[-1])
            stack.pop()
            opposite_stack.append(previous)

    def _load_data(self, data: bytes | None) -> None:
        self._data, self._hints_by_entry = data, {}
        self._undo_stack, self._redo_stack, self._has_outside_change = [], [], True
        empty = {"version": VERSION, "hints": []}
        self._state = self._parse(empty if data is None else decode_document(data, self.path))
        self.error = None

    def _parse(self, document: Document) -> _State:
        def parse_new_entry(entry: Entry, path: Path) -> Hint:
            key = json.dumps(entry)
            hint = self._hints_by_entry.get(key) or parse_entry(entry, path)
            return self._hints_by_entry.setdefault(key, hint)

        content, source = parse_document(document, self.path, parse_new_entry), self._source
        check_hints_in_clip(content.hints, source.frame_range[0], source.frame_range[-1])
        check_hints_fit(content.hints, source.width, source.height)
        Settings(hints=tuple(content.hints))
        return _State(document, content)

    def _check_revision(self, revision: str) -> None:
        self.reload_if_changed()
        if self.error:
            raise ConflictError(self.notice)
        if revision != self.revision:
            raise ConflictError(
                "The hints were changed in another tab or program, so this edit was not made. "
                "They are now shown; make it again if it is still needed."
            )

    def _save(self, state: _State) -> None:
        path = self.path
        if path == self._original_path and not self.is_writable():
            path = self._get_alternative_path()
        data = encode_document(self._relocate_images(state.document, path))
        decode_document(data, path)  # for the limit of size
        with translate_write_errors(path), FileLock(self._get_lock_path()):
            self._check_revision(self.revision)  # against another editor on the same clip
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path.resolve(), data, is_durable=True)
        self.path, self._data, self._state, self._has_outside_change = path, data, state, False

    def _relocate_images(self, document: Document, path: Path) -> Document:
        """Images' relative paths are from the original file's directory."""
        directory = self._original_path.parent

        def relocate_entry(entry: Entry) -> Entry:
            kind = get_entry_kind(entry)
            if path == self._original_path or kind not in IMAGE_KINDS:
                return entry
            return entry | {kind: str(resolve_image_path(directory, entry[kind]))}

        return document | {"hints": list(map(relocate_entry, document["hints"]))}

    def is_writable(self) -> bool:
        path = self._original_path.resolve()
        try:
            check_writable(path.parent, path.name)
        except OSError as error:
            if error.errno in READ_ONLY_ERRORS:
                return False
        return not path.exists() or os.access(path, os.W_OK)

    def _has_alternative_file(self) -> bool:
        """One that an earlier run saved, unless the user has replaced the original since."""
        original, alternative = self._original_path, self._get_alternative_path()
        return alternative.exists() and not (
            original.exists()
            and original.stat().st_mtime >= alternative.stat().st_mtime
            and self.is_writable()
        )

    def _get_alternative_path(self) -> Path:
        directory_name = compute_short_hash(str(self._original_path.parent.resolve()))
        return user_data_path(APPLICATION_NAME) / directory_name / self._original_path.name

    def _get_lock_path(self) -> Path:
        return user_cache_path(APPLICATION_NAME, ensure_exists=True) / "hints.lock"

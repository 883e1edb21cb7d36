"""Atomic output: files are written to a staging directory and renamed when complete."""

import errno
import hashlib
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor

from ffmpeg_bridge.media.file_types import check_regular_file
from ffmpeg_bridge.media.formats import Target
from vabcore import VabError

type FileIdentity = tuple[int, int] | Path


def compute_short_hash(text: str) -> str:
    """Return a fixed-length file name for `text`. Stored batch state depends on this hash."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:20]


def get_file_identities(paths: Iterable[Path]) -> set[FileIdentity]:
    """Return each file's device and inode, which all of its names and links share.

    Some Windows network drives report inode 0 for every file; the resolved path is used there.
    """
    statuses = ((path, path.stat()) for path in paths if path.exists())
    return {
        (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
        for path, status in statuses
    }


def check_not_input(target: Target, inputs: set[FileIdentity]) -> None:
    if not inputs.isdisjoint(get_file_identities(target.list_existing_paths())):
        raise VabError(f"{target} is also an input, which is never overwritten; choose another -o.")


def check_overwrite_allowed(replaced: list[Path], overwrite: bool) -> None:
    for path in replaced:
        if path.is_dir():
            raise VabError(f"{path} is a directory; choose another name.")
        if not overwrite:
            raise VabError(f"{path} exists already; choose another name, or add --overwrite.")


def check_distinct_outputs(targets: Iterable[Target]) -> None:
    """Raise if symbolic links to directories give two of `targets` the same files."""
    targets_by_path: dict[Path, Target] = {}
    for target in targets:
        path = target.path.parent.resolve() / target.path.name
        if (other := targets_by_path.setdefault(path, target)) is not target:
            raise VabError(f"{other} and {target} are the same file; choose another -o.")


def find_existing_ancestor(directory: Path) -> Path:
    """Return `directory` itself if it exists."""
    return next(path for path in (directory, *directory.parents) if os.path.lexists(path))


def check_writable(directory: Path, name: str) -> None:
    """Raise an OSError if a file `name` cannot be created in `directory`, which may not exist."""
    ancestor = find_existing_ancestor(directory)
    # os.access is unreliable on network shares and Windows, so create a file.
    probe_path = ancestor / f".vabcut-{uuid.uuid4().hex}.partial"
    probe_path.touch()
    probe_path.unlink()
    for part in (*directory.relative_to(ancestor).parts, name):
        with suppress(FileNotFoundError):  # any other error means that the name is invalid
            (ancestor / part).lstat()


@contextmanager
def acquire_lock(path: Path, busy_message: str) -> Iterator[None]:
    """Hold an exclusive lock, which the operating system releases if the process dies."""
    check_regular_file(path)
    with path.open("a") as lock_file:
        with suppress(OSError):  # some network shares do not support locks
            if not lock_descriptor(lock_file.fileno(), blocking=False):
                raise VabError(busy_message)
        yield


@contextmanager
def create_staging_directory(target: Target, output_range: range | None) -> Iterator[Path]:
    """Yield an empty hidden directory beside `target`, removing any left by a killed run."""
    directory = target.path.parent
    key = f"{directory.resolve().name} {target.path.name} {output_range if target.pattern else ''}"
    if target.pattern and not directory.exists():
        directory = directory.parent  # so that one rename publishes the whole sequence
    staging_root = directory / f".vabcut-{compute_short_hash(key)}.partial"
    staging_root.mkdir(parents=True, exist_ok=True)
    lock_path, files_directory = staging_root / "lock", staging_root / "files"
    try:
        with acquire_lock(lock_path, f"Another vabcut is writing {target}; wait for it to finish."):
            try:
                yield reset_directory(files_directory)
            finally:
                shutil.rmtree(files_directory, ignore_errors=True)
                # On POSIX, a lock file that is deleted after release may be another run's.
                if sys.platform != "win32":
                    lock_path.unlink(missing_ok=True)
    finally:
        with suppress(OSError):  # another run is using the directory
            if sys.platform == "win32":  # where a file can be deleted only while it is not open
                lock_path.unlink(missing_ok=True)
            staging_root.rmdir()


def write_atomically(
    path: Path, data: bytes, temporary_directory: Path | None = None, is_durable: bool = False
) -> None:
    """If `is_durable`, `path` survives a loss of power, and keeps its permissions."""
    temporary_path = (temporary_directory or path.parent) / f".{uuid.uuid4().hex}.partial"
    try:
        with temporary_path.open("wb") as file:
            file.write(data)
            if is_durable:
                with suppress(OSError):  # a new file, or a file system without permissions
                    shutil.copymode(path, temporary_path)
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def reset_directory(directory: Path) -> Path:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return directory


def publish_files(files: list[Path], target: Target, replaced: list[Path]) -> None:
    """Move `files`, which must be their directory's only entries, to their final paths."""
    directory = target.path.parent
    if target.pattern and not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # a run for another frame range created the directory
            files[0].parent.rename(directory)
            return
    if target.pattern:
        # Delete old frames first, so that a kill cannot leave old and new ones mixed.
        for path in replaced:
            path.unlink(missing_ok=True)
    else:
        with files[0].open("r+b") as file:
            os.fsync(file.fileno())
    directory.mkdir(parents=True, exist_ok=True)
    # The first frame is moved last, so its presence means that the sequence is complete.
    for path in reversed(files):
        path.replace(directory / path.name)


@contextmanager
def translate_write_errors(target: Target | Path) -> Iterator[None]:
    """Convert an OSError to a VabError that names `target` instead of a staging file."""
    try:
        yield
    except OSError as error:
        advice = "free some space" if error.errno == errno.ENOSPC else "choose another location"
        raise VabError(f"{target} could not be written: {error.strerror}; {advice}.") from None

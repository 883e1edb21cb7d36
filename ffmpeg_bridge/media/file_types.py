"""Checks a directory entry's type before it is opened: opening a FIFO or device can block."""

import stat
from pathlib import Path

from vabcore import VabError

FILE_TYPE_NAMES = {
    stat.S_IFDIR: "directory",
    stat.S_IFIFO: "pipe",
    stat.S_IFSOCK: "socket",
    stat.S_IFCHR: "device",
    stat.S_IFBLK: "device",
}


def describe_irregular_file(path: Path) -> str | None:
    """Return the type of `path`, such as "a pipe", or None if it is a regular file or missing."""
    try:
        file_type = stat.S_IFMT(path.stat().st_mode)
    except OSError:
        return "a broken symbolic link" if path.is_symlink() else None
    if file_type == stat.S_IFREG:
        return None
    return f"a {FILE_TYPE_NAMES.get(file_type, 'special file')}"


def check_regular_file(path: Path) -> None:
    """Raise if `path` exists but is not a regular file or a symbolic link to one."""
    if description := describe_irregular_file(path):
        raise VabError(f"{path} is {description}, not a regular file.")

"""Detecting that a file was modified, replaced or removed since an earlier `stat`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class FileState:
    size: int
    mtime_ns: int
    inode: int
    ctime_ns: int

    def is_current(self, path: Path) -> bool:
        current = read_file_state(path)
        if current is None or (current.size, current.mtime_ns) != (self.size, self.mtime_ns):
            return False
        # A replacement changes both. Alone, the inode is unstable on FAT and network file
        # systems, and ctime changes with permissions and extended attributes.
        return current.inode == self.inode or current.ctime_ns == self.ctime_ns


def read_file_state(path: Path) -> FileState | None:
    """Return None if `path` is missing or inaccessible."""
    try:
        status = path.stat()
    except OSError:
        return None
    return FileState(status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)

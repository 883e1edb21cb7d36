"""Resolves an input path to a movie, an image sequence or a still image."""

from dataclasses import dataclass, field
from pathlib import Path

from ffmpeg_bridge.media.file_state import FileState, read_file_state
from ffmpeg_bridge.media.file_types import check_regular_file
from ffmpeg_bridge.media.image_probe import is_animated_image
from ffmpeg_bridge.media.patterns import (
    Pattern,
    find_sequences,
    is_image_path,
    list_visible_entries,
    parse_pattern,
)
from vabcore import VabError

HINT_FILE_SUFFIX = ".hints.json"


@dataclass(frozen=True)
class Footage:
    """An input that has been located but not opened."""

    path: Path  # for a sequence, its pattern
    images: dict[int, Path] = field(default_factory=dict)  # by frame number; empty for a movie
    pattern: Pattern | None = None
    # Of each file when it was located, so that every chunk of a batch reads the same version.
    file_states: dict[Path, FileState | None] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        states = {path: read_file_state(path) for path in self.files}
        object.__setattr__(self, "file_states", states)

    def __str__(self) -> str:
        return str(self.path)

    @classmethod
    def from_sequence(cls, pattern: Pattern, images: dict[int, Path]) -> Footage:
        return cls(Path(str(pattern)), images, pattern)

    @property
    def stem(self) -> str:
        return self.pattern.stem if self.pattern else self.path.stem

    @property
    def files(self) -> list[Path]:
        return list(self.images.values()) or [self.path]

    @property
    def hint_file(self) -> Path:
        """The path of its sidecar hint file, which may not exist."""
        return self.path.with_name(self.stem + HINT_FILE_SUFFIX)


def find_footage(path: Path) -> Footage:
    """An existing file takes precedence over reading its name as a pattern."""
    if path.is_file():
        is_still = is_image_path(path) and not is_animated_image(path)
        return Footage(path, {0: path} if is_still else {})
    if path.is_dir():
        return _find_single_sequence(path)
    if path.is_fifo() or path.is_char_device():
        raise VabError(f"{path} is not a regular file; for a pipe, use vabfilter.")
    check_regular_file(path)
    pattern = parse_pattern(path)
    if pattern is None:
        raise VabError(f"{path} does not exist; check the name.")
    if images := pattern.find_files(ignore_suffix_case=True):
        return Footage.from_sequence(pattern, images)
    raise VabError(f"No file matches {path}; check the name and the number of digits.")


def _find_single_sequence(directory: Path) -> Footage:
    sequences = find_sequences(list_visible_entries(directory))
    sequences = {
        pattern: files for pattern, files in sequences.items() if len(files) > 1
    } or sequences
    if len(sequences) == 1:
        return Footage.from_sequence(*sequences.popitem())
    names = ", ".join(Path(str(pattern)).name for pattern in list(sequences)[:4])
    contents = f"several sequences ({names})" if sequences else "no numbered images"
    raise VabError(
        f"{directory} contains {contents}; name one clip, or set -o to a directory for a batch."
    )

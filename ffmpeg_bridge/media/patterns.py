"""File name patterns of image sequences: `plate.%04d.exr` and `plate.####.exr`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ffmpeg_bridge.media.file_types import check_regular_file
from vabcore import VabError
from vabcore.prompts import fold_name

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".dpx", ".exr", ".jp2", ".jpeg", ".jpg", ".png", ".ppm", ".pgm"}
    | {".sgi", ".tga", ".tif", ".tiff", ".webp"}
)
# A placeholder followed by a letter or digit, as in `50%done` or `take#2`, is literal text.
PLACEHOLDER = re.compile(r"(.*)(?:%(0?[1-9]|0[1-9][0-9])?d|(?<!#)(#+))(?![^\W_]|#)(.*)", re.DOTALL)
NUMBER = re.compile(r"([0-9]+)")
MAX_FRAME_DIGITS = 7  # a longer number that is not the last in a name is taken for a date


def is_image_path(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


@dataclass(frozen=True)
class Pattern:
    directory: Path
    head: str  # the text before the frame number
    padding: int  # the minimum digit count
    tail: str  # the text after the frame number, including the extension

    def __str__(self) -> str:
        return str(self.directory / f"{self.head}{'#' * self.padding}{self.tail}")

    @property
    def stem(self) -> str:
        """`plate` for `plate.####.exr`; the directory's name for `####.exr`."""
        stem = self.head.rstrip("._- ") + self.tail.rpartition(".")[0]
        return stem.strip("._- ") or self.directory.resolve().name

    def format_name(self, frame_number: int) -> str:
        return f"{self.head}{frame_number:0{self.padding}}{self.tail}"

    def parse_frame_number(self, name: str) -> int | None:
        """Return None if the file name `name` does not match the pattern."""
        digits = name[len(self.head) : len(name) - len(self.tail)]
        is_number = digits.isascii() and digits.isdigit()
        return int(digits) if is_number and self.format_name(int(digits)) == name else None

    def find_files(self, ignore_suffix_case: bool = False) -> dict[int, Path]:
        """Return the existing files, keyed and sorted by frame number."""
        files = {}
        suffix = Path(f"x{self.tail}").suffix
        folded_pattern = replace(self, head=fold_name(self.head), tail=fold_name(self.tail))
        for path in self.directory.iterdir() if self.directory.is_dir() else ():
            number = folded_pattern.parse_frame_number(fold_name(path.name))
            if number is None:
                continue
            name = self.format_name(number)
            if path.name == name:
                files[number] = path
            # On a case-insensitive file system, `name` may be another spelling of this file.
            elif (ignore_suffix_case and path.stem + suffix == name) or path.with_name(
                name
            ).exists():
                files.setdefault(number, path)
        return dict(sorted(files.items()))


def parse_pattern(path: Path) -> Pattern | None:
    """Parse the last placeholder in the file name of an image path."""
    match = PLACEHOLDER.fullmatch(path.name)
    if match is None or not is_image_path(path):
        return None
    head, width, hashes, tail = match.groups()
    return Pattern(path.parent, head, len(hashes) if hashes else int(width or 1), tail)


def find_sequences(files: Iterable[Path]) -> dict[Pattern, dict[int, Path]]:
    """Group the numbered images of one directory into sequences of one or more frames."""
    paths_by_text: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in filter(is_image_path, files):
        paths_by_text[*NUMBER.split(path.stem)[::2], path.suffix.lower()].append(path)
    sequences = {}
    for _, paths in sorted(paths_by_text.items()):
        if NUMBER.search(paths[0].stem):
            sequences.update(_group_by_frame_number(paths))
    return sequences


def _group_by_frame_number(paths: list[Path]) -> dict[Pattern, dict[int, Path]]:
    """Group names that differ only in their numbers, choosing which one is the frame number.

    It is the last, unless an earlier one gives fewer runs of consecutive frames and either has
    more digits (`f_0001_cam1`, `f_0001_cam2`) or the last gives no sequence (`f_0001_v2`).
    """
    *earlier_numbers, last_number = NUMBER.findall(paths[0].stem)
    candidates = [_group_by_number_at(paths, len(earlier_numbers))]
    has_sequence = len(candidates[0]) < len(paths)
    min_digit_count = len(last_number) + 1 if has_sequence else 1
    for index, number in reversed(list(enumerate(earlier_numbers))):
        if min_digit_count <= len(number) <= MAX_FRAME_DIGITS:
            candidates.append(_group_by_number_at(paths, index))
    return min(candidates, key=_count_runs)


def _count_runs(sequences: dict[Pattern, dict[int, Path]]) -> int:
    return sum(number - 1 not in frames for frames in sequences.values() for number in frames)


def _group_by_number_at(paths: list[Path], number_index: int) -> dict[Pattern, dict[int, Path]]:
    groups: dict[tuple[str, str], list[tuple[str, Path]]] = defaultdict(list)
    for path in paths:
        match = list(NUMBER.finditer(path.stem))[number_index]
        head, tail = path.stem[: match.start()], path.stem[match.end() :] + path.suffix.lower()
        groups[head, tail].append((match[0], path))
    sequences: dict[Pattern, dict[int, Path]] = defaultdict(dict)
    for (head, tail), members in sorted(groups.items()):
        min_digit_count = min(len(digits) for digits, _ in members)
        for digits, path in sorted(members, key=lambda member: int(member[0])):
            padding = len(digits) if digits.startswith("0") else min_digit_count
            sequences[Pattern(path.parent, head, padding, tail)][int(digits)] = path
    return dict(sequences)


def list_visible_entries(directory: Path) -> list[Path]:
    """List `directory` without hidden entries, such as macOS's `._` AppleDouble files."""
    return sorted(path for path in directory.iterdir() if not path.name.startswith("."))


def check_no_gaps(pattern: Pattern, frame_numbers: Iterable[int], files: dict[int, Path]) -> None:
    """Raise unless each of `frame_numbers` has a regular file in `files`."""
    for number in frame_numbers:
        if number not in files:
            raise VabError(
                f"{pattern.directory / pattern.format_name(number)} is missing from its sequence; "
                "restore it, or select frames on one side of the gap with --frames."
            )
        check_regular_file(files[number])


def parse_range(text: str) -> range:
    """Parse an inclusive `FIRST-LAST` range, or a single frame number."""
    match = re.fullmatch(r"\s*(\d{1,15})\s*(?:[-\N{EN DASH}]\s*(\d{1,15})\s*)?", text)
    if match is None or int(match[2] or match[1]) < int(match[1]):
        raise VabError(f"--frames {text} is not FIRST-LAST, such as 1001-1048.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)

"""The user's prompts, called hints in the public API.

Coordinates are pixels from the top left of the displayed image.
"""

import ntpath
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from vabcore.errors import VabError
from vabcore.types import Image, Size

MAX_NAME_BYTES = 120  # in UTF-8; a file name or an EXR channel name holds 255
# Path separators, what Windows reserves, control characters, line breaks, characters that reverse
# the direction of the text around them, and bytes that were not valid in the locale's encoding.
INVALID_NAME_CHARACTER = re.compile(
    r'[/\\:*?"<>|\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]'
)


@dataclass(frozen=True, eq=False)
class FrameHint:
    frame: int
    object: str | None = field(default=None, kw_only=True)  # the name of the object it is about

    option: ClassVar[str]

    def __post_init__(self) -> None:
        if self.object is not None:
            object.__setattr__(self, "object", normalise_object_name(self.object))

    def fits_image(self, width: int, height: int) -> bool:
        return True

    def _format_option(self, value: str) -> str:
        prefix = "" if self.object is None else f"{self.object}@"
        return f"{self.option} {prefix}{self.frame}:{value}"


@dataclass(frozen=True)
class Box(FrameHint):
    """The subject is the object in this box, moving or not."""

    x: int
    y: int
    width: int
    height: int

    option = "--box"

    def __str__(self) -> str:
        return self._format_option(f"{self.x},{self.y},{self.width},{self.height}")

    def fits_image(self, width: int, height: int) -> bool:
        return 0 <= self.x < self.x + self.width <= width and (
            0 <= self.y < self.y + self.height <= height
        )

    def scale(self, source_size: Size, target_size: Size) -> Box:
        """The smallest box that covers this one in an image of `target_size`."""
        (source_width, source_height), (width, height) = source_size, target_size
        x, y = self.x * width // source_width, self.y * height // source_height
        right = -(-(self.x + self.width) * width // source_width)
        bottom = -(-(self.y + self.height) * height // source_height)
        return replace(self, x=x, y=y, width=right - x, height=bottom - y)


@dataclass(frozen=True)
class Point(FrameHint):
    x: int
    y: int

    def __str__(self) -> str:
        return self._format_option(f"{self.x},{self.y}")

    def fits_image(self, width: int, height: int) -> bool:
        return 0 <= self.x < width and 0 <= self.y < height

    def scale(self, source_size: Size, target_size: Size) -> Self:
        (source_width, source_height), (width, height) = source_size, target_size
        return replace(self, x=self.x * width // source_width, y=self.y * height // source_height)


class Keep(Point):
    """Add the object under this point."""

    option = "--keep"


class Drop(Point):
    """Remove the object under this point."""

    option = "--drop"


@dataclass(frozen=True, eq=False)
class ImageHint(FrameHint):
    pixels: Image
    name: str = "image"  # identifies the hint in error messages

    channel_shape: ClassVar[tuple[int, ...]] = ()

    def __str__(self) -> str:
        return self._format_option(self.name)

    def fits_image(self, width: int, height: int) -> bool:
        return self.pixels.shape[:2] == (height, width)


class Mask(ImageHint):
    """The frame's exact matte: `pixels` is H x W, in uint8, uint16 or float32."""

    option = "--mask"


@dataclass(frozen=True, eq=False)
class Scribble(ImageHint):
    """Brush strokes: `pixels` is H x W x 2, grey and alpha. White keeps and black drops."""

    # If so, a stroke never stands for the object that it lies on.
    is_exact: bool = field(default=False, kw_only=True)

    option = "--scribble"
    channel_shape = (2,)


@dataclass(frozen=True)
class Freeze(FrameHint):
    """Frames `frame` to `last_frame`, inclusive, ignore the hints that are listed after this."""

    last_frame: int

    def __post_init__(self) -> None:
        if self.object is not None:
            raise VabError(f"A freeze applies to all objects, not only to {self.object!r}.")
        if self.last_frame < self.frame:
            raise VabError(f"{self} ends before it starts.")

    def __str__(self) -> str:
        return f"The freeze of frames {self.frame}-{self.last_frame}"

    def covers_frame(self, number: int) -> bool:
        return self.frame <= number <= self.last_frame


@dataclass(frozen=True)
class ObjectHint(FrameHint):
    object: str = field(kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "object", normalise_object_name(self.object))


class Remove(ObjectHint):
    """Remove `object` from the shot that contains `frame`."""

    def __str__(self) -> str:
        return f"The removal of {self.object} at frame {self.frame}"


@dataclass(frozen=True)
class Rename(ObjectHint):
    """Outputs use `name` for `object`, in every shot. Hints still refer to it as `object`."""

    name: str

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "name", normalise_object_name(self.name))

    def __str__(self) -> str:
        return f"The renaming of {self.object} at frame {self.frame}"


PixelHint = Box | Keep | Drop | Mask | Scribble
Hint = PixelHint | Freeze | Remove | Rename


def select_mask_hints(hints: Iterable[Hint]) -> list[Hint]:
    """Those that can change a mask."""
    return [hint for hint in hints if not isinstance(hint, Freeze | Rename)]


def count_applicable_hints(hints: Sequence[Hint], number: int) -> int:
    """How many of `hints`, from the first, apply to frame `number`: all, unless it is frozen."""
    for index, hint in enumerate(hints):
        if isinstance(hint, Freeze) and hint.covers_frame(number):
            return index
    return len(hints)


def list_hint_counts(hints: Sequence[Hint]) -> list[int]:
    """Every value that `count_applicable_hints` may have, in increasing order."""
    return [*(index for index, hint in enumerate(hints) if isinstance(hint, Freeze)), len(hints)]


def check_frames_not_frozen(hints: Sequence[Hint]) -> None:
    freezes: list[Freeze] = []
    for hint in hints:
        if isinstance(hint, Freeze):
            freezes.append(hint)
        elif not isinstance(hint, Rename):
            for freeze in (each for each in freezes if each.covers_frame(hint.frame)):
                raise VabError(
                    f"Frame {hint.frame} cannot take a hint, since frames {freeze.frame}-"
                    f"{freeze.last_frame} are frozen; unfreeze them first."
                )


def sort_selections_first(hints: Iterable[Hint]) -> list[Hint]:
    """The order in which a frame's hints apply: boxes and masks, then their corrections."""
    return sorted(hints, key=lambda hint: not isinstance(hint, Box | Mask))


def fold_name(name: str) -> str:
    """Return a key that is equal for names that macOS or Windows treats as the same file."""
    return unicodedata.normalize("NFC", name).casefold()


def normalise_object_name(name: str) -> str:
    """Return `name` in NFC, or raise unless it is a valid file name on every platform."""
    if not isinstance(name, str):
        raise VabError(f"An object's name must be a string, not {name!r:.80}.")
    name = unicodedata.normalize("NFC", name).strip()
    if not name:
        raise VabError("An object's name is empty.")
    if match := INVALID_NAME_CHARACTER.search(name):
        cause = f"contains {match[0]!r}"
    elif len(name.encode()) > MAX_NAME_BYTES:
        cause = f"is past the limit of {MAX_NAME_BYTES} bytes in UTF-8"
    elif name != name.strip("."):
        cause = "starts or ends with a dot"
    elif ntpath.isreserved(name):
        cause = "is reserved on Windows"
    else:
        return name
    raise VabError(f"The object name {name[:80]!r} {cause}, so it cannot be part of a file name.")


def list_object_names(hints: Sequence[Hint]) -> list[str]:
    """The output names of the objects that hints define or correct."""
    names = _map_output_names(hints)
    object_ids = (hint.object for hint in hints if isinstance(hint, PixelHint))
    return list(dict.fromkeys(names[each] for each in object_ids if each))


def _map_output_names(hints: Sequence[Hint]) -> dict[str, str]:
    names = {hint.object: hint.object for hint in hints if hint.object}
    return names | {hint.object: hint.name for hint in hints if isinstance(hint, Rename)}


def check_names_distinct(hints: Sequence[Hint]) -> None:
    names_by_key: dict[str, str] = {}
    for name in _map_output_names(hints).values():
        other = names_by_key.get(fold_name(name))
        if other == name:
            raise VabError(f"Two objects are named {name!r}; choose another name for one.")
        if other:
            raise VabError(
                f"The object names {other!r} and {name!r} differ only in case; use one spelling "
                "for one object, or rename the other."
            )
        names_by_key[fold_name(name)] = name


def get_output_name(object_id: str, hints: Sequence[Hint]) -> str:
    """The name of an object that no hint mentions differs by more than case from all theirs."""
    names = _map_output_names(hints)
    if object_id in names:
        return names[object_id]
    name, used_keys = object_id, set(map(fold_name, names.values()))
    while fold_name(name) in used_keys:
        name += "-automatic"
    return name


def check_hints_fit(hints: Iterable[Hint], width: int, height: int) -> None:
    """Reject a hint outside the image, or a hint image of another size."""
    for hint in hints:
        if isinstance(hint, ImageHint) and (
            hint.pixels.shape[2:] != hint.channel_shape
            or hint.pixels.dtype.name not in ("uint8", "uint16", "float32")
        ):
            shape = " x ".join(map(str, ("H", "W", *hint.channel_shape)))
            raise VabError(f"{hint} must be an {shape} array of uint8, uint16 or float32.")
        if hint.fits_image(width, height):
            continue
        if isinstance(hint, ImageHint):
            rows, columns = hint.pixels.shape[:2]
            raise VabError(f"{hint} is {columns}x{rows}, but the frame is {width}x{height}.")
        raise VabError(f"{hint} does not lie inside the frame, which is {width}x{height}.")


def check_hints_in_clip(hints: Iterable[Hint], first: int, last: int) -> None:
    """Reject a hint on a frame outside `first` to `last`, inclusive."""
    for hint in hints:
        if not first <= hint.frame <= last:
            frames = f"whose frames are {first}-{last}" if last >= first else "which has no frames"
            raise VabError(f"{hint} is outside the clip, {frames}.")

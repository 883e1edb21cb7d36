"""The edits that the page can make, each a function from one hint document to the next."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count, filterfalse
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field, TypeAdapter

from ffmpeg_bridge.hint_files import Document, Entry
from vabcore import VabError
from vabcore.prompts import fold_name, normalise_object_name
from vabcore.types import Size

# An added object has a name of the automatic form, so that a box for it leaves the others.
FIRST_ADDED_OBJECT_NUMBER = 1001
AUTOMATIC_ID = re.compile(r".+-\d{1,3}")


@dataclass(frozen=True)
class EditContext:
    frame_size: Size
    first_frame: int
    object_names: dict[str, str]  # by identifier
    shots: list[range]  # those that have been analysed


class Edit(BaseModel):
    revision: str


class HistoryStep(Edit):
    action: Literal["undo", "redo"]


class AppendHint(Edit):
    frame: int
    object: str | None = None

    is_on_paused_frame: ClassVar[bool] = True

    def get_value(self, context: EditContext) -> Entry:
        raise NotImplementedError

    def apply(self, document: Document, context: EditContext) -> Document:
        target = {"object": self.object} if self.object else {}
        entry = {"frame": self.frame, **target, **self.get_value(context)}
        return document | {"hints": [*document["hints"], entry]}


class Click(AppendHint):
    action: Literal["keep", "drop"]
    point: tuple[int, int]

    def get_value(self, context: EditContext) -> Entry:
        return {self.action: list(self.point)}


class DrawBox(AppendHint):
    action: Literal["box"]
    box: tuple[int, int, int, int]

    def get_value(self, context: EditContext) -> Entry:
        return {"box": list(self.box)}


class DrawStroke(AppendHint):
    action: Literal["stroke"]
    points: list[tuple[int, int]]
    radius: float
    is_kept: bool

    def get_value(self, context: EditContext) -> Entry:
        brush = {"size": list(context.frame_size), "radius": self.radius, "keep": self.is_kept}
        return {"stroke": brush | {"points": list(map(list, self.points))}}


class FreezeRange(AppendHint):
    action: Literal["freeze"]
    last: int

    is_on_paused_frame = False

    def get_value(self, context: EditContext) -> Entry:
        return {"freeze": self.last}


class DeleteObject(AppendHint):
    action: Literal["delete_object"]
    object: str

    def get_value(self, context: EditContext) -> Entry:
        return {"remove": True}

    def apply(self, document: Document, context: EditContext) -> Document:
        """Its hints go too, unless a frozen range depends on them.

        An automatic name is another object's in another shot.
        """
        entries, is_automatic = document["hints"], AUTOMATIC_ID.fullmatch(self.object)
        shots = (each for each in context.shots if self.frame in each)
        shot, start = next(shots, [self.frame]), _find_last_freeze(entries) + 1

        def is_deleted(entry: Entry) -> bool:
            is_in_shot = entry["frame"] in shot and "rename" not in entry
            return entry.get("object") == self.object and (is_in_shot or not is_automatic)

        remaining = [*entries[:start], *filterfalse(is_deleted, entries[start:])]
        document = document | {"hints": remaining}
        if is_automatic or any(each.get("object") == self.object for each in remaining):
            return super().apply(document, context)
        return document


class DeleteHint(Edit):
    action: Literal["delete_hint"]
    index: int

    def apply(self, document: Document, context: EditContext) -> Document:
        entries = list(document["hints"])
        if self.index not in range(len(entries)):
            raise VabError(f"There is no hint {self.index}.")
        if self.index < _find_last_freeze(entries) and entries[self.index].keys().isdisjoint(
            ("rename", "freeze")
        ):
            raise VabError("A frozen range depends on this hint; unfreeze the range first.")
        del entries[self.index]
        return document | {"hints": entries}


class NameObject(Edit):
    """Without `object`, it adds one, which the hints that follow define."""

    action: Literal["add_object", "rename_object"]
    object: str | None = None
    name: str

    def apply(self, document: Document, context: EditContext) -> Document:
        entries, name = document["hints"], normalise_object_name(self.name)
        object_id = self.object or _create_object_id([each.get("object") for each in entries])
        for other_id, other_name in context.object_names.items():
            if other_id != object_id and fold_name(other_name) == fold_name(name):
                raise VabError(f"Another object is named {other_name!r}; choose another name.")
        entries = [each for each in entries if "rename" not in each or each["object"] != object_id]
        entry = {"frame": context.first_frame, "object": object_id, "rename": name}
        return document | {"hints": [*entries, entry]}


class Adjust(Edit):
    action: Literal["adjust"]
    grow: float
    feather: float
    harden: float

    def apply(self, document: Document, context: EditContext) -> Document:
        return document | {"adjustments": self.model_dump(exclude={"action", "revision"})}


type AnyEdit = (
    HistoryStep
    | Click
    | DrawBox
    | DrawStroke
    | FreezeRange
    | DeleteObject
    | DeleteHint
    | NameObject
    | Adjust
)
EDIT_ADAPTER = TypeAdapter[AnyEdit](Annotated[AnyEdit, Field(discriminator="action")])


def _find_last_freeze(entries: list[Entry]) -> int:
    return max((index for index, entry in enumerate(entries) if "freeze" in entry), default=-1)


def _create_object_id(used_ids: Collection[str | None]) -> str:
    object_ids = (f"object-{number}" for number in count(FIRST_ADDED_OBJECT_NUMBER))
    return next(each for each in object_ids if each not in used_ids)

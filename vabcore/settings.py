"""The parameters of a matte (`Settings`) and the properties of its input (`Clip`).

NumPy is not imported here, so that the commands can declare their options without loading it.
"""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import IO
lazy import logging

from vabcore.errors import VabError
from vabcore.prompts import Hint, check_frames_not_frozen, check_names_distinct
from vabcore.types import Image

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4320
MAX_EDGE_ADJUSTMENT = 200
AUTO_SUBJECT, MOVING_SUBJECT = "auto", "moving"


class MethodName(StrEnum):
    TEMPORAL = "temporal"
    VABCUT = "vabcut"
    NCUT = "ncut"
    SAM2 = "sam2"


class Variant(StrEnum):
    """The columns of the VabCut paper's Table 1."""

    EM_5F = "em-5f"
    KM_5F = "km-5f"
    KM_3F = "km-3f"
    KM_FLOW = "km-flow"
    GRABCUT_3F = "grabcut-3f"


class Preset(StrEnum):
    FAST = "fast"
    BALANCED = "balanced"
    BEST = "best"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


class QualityFlag(StrEnum):
    """A reason to review a frame's matte. The value is its description."""

    LOW_CONFIDENCE = "the model's confidence is low"
    LOST_SUBJECT = "a subject is lost"
    PARTIAL_PERSON = "the matte covers only part of a person"


_METHOD_OF_FIELD = {
    "variant": MethodName.VABCUT,
    "model": MethodName.SAM2,
    "subject": MethodName.SAM2,
    "detector": MethodName.SAM2,
}


@dataclass(frozen=True)
class Settings:
    """Everything that determines the matte, besides the frames. Names may be plain strings."""

    method: MethodName = MethodName.SAM2
    preset: Preset = Preset.BALANCED
    variant: Variant | None = None  # `vabcut` only; em-5f if not given
    model: str | None = None  # `sam2` only: a name on the hub, or a directory
    hints: tuple[Hint, ...] = ()
    grow: float = 0.0  # pixels; negative shrinks
    feather: float = 0.0  # pixels
    harden: float = 0.0  # 0 keeps the soft edge, 1 is a hard cut
    invert: bool = False
    clean_colour: bool = False  # remove the old background from every pixel that is not opaque
    premultiply: bool = False
    # `sam2` only. One or several of `auto`, `moving` and the detector's classes.
    subject: Sequence[str] = (AUTO_SUBJECT,)
    detector: str | None = None  # `sam2` only: a name on the hub, or a directory
    device: Device = Device.AUTO  # on which `sam2` runs its networks
    despill: bool = False  # remove a green or blue screen's cast from the subject
    blur_background: float = 0.0  # pixels; a cut-out becomes opaque, and blurred outside the matte

    def __post_init__(self) -> None:
        enums = {"method": MethodName, "preset": Preset, "variant": Variant, "device": Device}
        for name, choices in enums.items():
            value = getattr(self, name)
            if value is None and name == "variant":
                continue
            if value not in list(choices):
                raise VabError(f"There is no {name} {value!r}; choose from {', '.join(choices)}.")
            object.__setattr__(self, name, choices(value))
        object.__setattr__(self, "hints", tuple(self.hints))
        check_names_distinct(self.hints)
        check_frames_not_frozen(self.hints)
        subjects = [self.subject] if isinstance(self.subject, str) else self.subject
        names = {" ".join(str(name).lower().split()) for name in subjects or [AUTO_SUBJECT]}
        object.__setattr__(self, "subject", tuple(sorted(names)))
        for name, method in _METHOD_OF_FIELD.items():
            if getattr(self, name) != getattr(Settings, name) and self.method != method:
                raise VabError(f"--{name} belongs to --method {method}, not to {self.method}.")
        for name, minimum, maximum in (
            ("grow", -MAX_EDGE_ADJUSTMENT, MAX_EDGE_ADJUSTMENT),
            ("feather", 0, MAX_EDGE_ADJUSTMENT),
            ("harden", 0, 1),
            ("blur_background", 0, MAX_EDGE_ADJUSTMENT),
        ):
            if not minimum <= (value := getattr(self, name)) <= maximum:
                option = name.replace("_", "-")
                raise VabError(f"--{option} goes from {minimum} to {maximum}, not {value:g}.")


def _log_notice(message: str) -> None:
    logging.getLogger("vabcore").warning(message)


@dataclass(frozen=True)
class Clip:
    """What the caller knows about the frames, and the resources that it provides."""

    first_frame: int = 0  # the number of the first frame given
    wanted: range | None = None  # frame numbers to output; the others are handles
    linear: bool = False  # scene-linear floats, to be analysed through a display curve
    # Returns the same frames again. With it, hints propagate back through their whole shot.
    replay: Callable[[], Iterable[Image]] | None = None
    # Holds the proxies that wait for a later hint. A temporary file keeps memory constant.
    scratch: IO[bytes] = field(default_factory=io.BytesIO)
    notify: Callable[[str], None] = _log_notice  # receives notes on empty or doubtful shots
    # False if no frame's buffer is ever modified after it is yielded, which saves a copy.
    copy_frames: bool = True
    # False if the caller composites or premultiplies the cut-outs, which does the same.
    clear_transparent: bool = True
    # Receives an output frame's number and each flag on it, before that frame's result is yielded.
    flag_frame: Callable[[int, QualityFlag], None] = lambda number, flag: None
    # With `blur_background`: the opaque colour has the matte, not white, as its fourth channel.
    keep_matte_channel: bool = False


def check_size(width: int, height: int) -> None:
    """Reject an image that is empty, or larger than 8K."""
    if min(width, height) < 1:
        raise VabError(f"An image of {width}x{height} has no pixels.")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise VabError(f"{width}x{height} is past the limit of 8K (8192x4320); scale it down.")

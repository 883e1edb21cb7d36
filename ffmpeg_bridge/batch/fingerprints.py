"""The hashes that decide whether a finished clip is up to date.

Users' records store these hashes, so every key, omitted value and serialisation here is frozen:
changing one makes every finished clip pending. None is derived from a name or default elsewhere.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, assert_never

from ffmpeg_bridge.hint_files import list_hint_images
from ffmpeg_bridge.media.file_types import check_regular_file
from ffmpeg_bridge.media.footage import Footage
from ffmpeg_bridge.media.formats import Content
from ffmpeg_bridge.render import RenderOptions
from ffmpeg_bridge.writers.staging import compute_short_hash
from vabcore import Box, Drop, Freeze, Hint, Keep, Mask, Remove, Rename, Scribble

SAMPLE_BYTES = 1 << 16  # hashed at each end of an input, as a copy may preserve size and mtime


class SettingSchema(NamedTuple):
    key: str  # the name in the hashed text
    omitted_value: object  # not hashed; for a new setting, the value that keeps old results


# By attribute of `Settings`. `device` is absent, as it changes only rounding.
SETTINGS_SCHEMA = {
    "method": SettingSchema("method", "temporal"),
    "preset": SettingSchema("preset", "balanced"),
    "variant": SettingSchema("variant", None),
    "model": SettingSchema("model", None),
    "hints": SettingSchema("hints", ()),
    "grow": SettingSchema("grow", 0.0),
    "feather": SettingSchema("feather", 0.0),
    "harden": SettingSchema("harden", 0.0),
    "invert": SettingSchema("invert", False),
    "clean_colour": SettingSchema("clean_colour", False),
    "premultiply": SettingSchema("premultiply", False),
    "subject": SettingSchema("subject", ("auto",)),
    "detector": SettingSchema("detector", None),
    "despill": SettingSchema("despill", False),
    "blur_background": SettingSchema("blur_background", 0.0),
}
CONTENT_KEYS = {Content.CUTOUT: "cutout", Content.MATTE: "matte", Content.COMPOSITE: "composite"}


def get_file_signature(path: Path) -> str:
    """Return the name, size and mtime. Moving the file to another directory preserves them."""
    status = path.stat()
    return f"{path.name} {status.st_size} {status.st_mtime_ns}"


def get_file_signatures(paths: Iterable[Path]) -> list[str]:
    return [get_file_signature(path) for path in paths if path.exists()]


def compute_input_fingerprint(footage: Footage) -> str:
    """Hash the file signatures and both ends of the input, which is fast at any size."""
    files = footage.files
    for path in files:
        check_regular_file(path)
    digest = hashlib.sha256(ascii([get_file_signature(path) for path in files]).encode())
    for path, from_end in ((files[0], False), (files[-1], True)):
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - SAMPLE_BYTES, 0) if from_end else 0)
            digest.update(file.read(SAMPLE_BYTES))
    return digest.hexdigest()


def compute_input_digest(footage: Footage) -> str:
    """Hash the input's frame numbers and entire content, but no name or mtime."""
    digest = hashlib.sha256(repr(list(footage.images)).encode())
    for path in footage.files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"{_count_bytes(footage)} {digest.hexdigest()}"


def matches_input_digest(footage: Footage, digest: str) -> bool:
    """The input is read only if its size matches."""
    return digest.startswith(f"{_count_bytes(footage)} ") and digest == compute_input_digest(
        footage
    )


def compute_job_fingerprint(
    input_fingerprint: str, footage: Footage, serialised_options: str, rate: Fraction | None
) -> str:
    """Hash everything that determines the output of `footage`, apart from the output format."""
    hint_file, hints = footage.hint_file, None
    check_regular_file(hint_file)
    if hint_file.exists():
        image_signatures = get_file_signatures(list_hint_images(hint_file))
        hints = hint_file.read_bytes(), image_signatures
    return compute_short_hash(
        repr((input_fingerprint, hints, serialised_options, rate if footage.images else None))
    )


def serialise_options(options: RenderOptions) -> str:
    settings = sorted(
        (key, list(map(_serialise_hint, value)) if key == "hints" else str(value))
        for attribute, (key, omitted_value) in SETTINGS_SCHEMA.items()
        if (value := getattr(options.settings, attribute)) != omitted_value
    )
    background = options.background
    colour = None if background is None or isinstance(background, Footage) else tuple(background)
    files = get_file_signatures(options.files)
    layers = ["layers"] if options.has_layers else []
    return repr((settings, CONTENT_KEYS[options.content], colour, files, *layers))


def serialise_legacy_options(options: RenderOptions, hint_option_count: int) -> str:
    """As release 0.1.0 did, which grouped the hint options by kind, after any from a file."""
    hints, kinds = options.settings.hints, [Box, Keep, Drop, Mask, Scribble]
    start = len(hints) - hint_option_count
    grouped = (*hints[:start], *sorted(hints[start:], key=lambda hint: kinds.index(type(hint))))
    return serialise_options(replace(options, settings=replace(options.settings, hints=grouped)))


def _count_bytes(footage: Footage) -> int:
    return sum(path.stat().st_size for path in footage.files)


def _serialise_hint(hint: Hint) -> str:
    prefix = f"{hint.frame}" if hint.object is None else f"{hint.object}@{hint.frame}"
    match hint:
        case Box():
            return f"--box {prefix}:{hint.x},{hint.y},{hint.width},{hint.height}"
        case Keep():
            return f"--keep {prefix}:{hint.x},{hint.y}"
        case Drop():
            return f"--drop {prefix}:{hint.x},{hint.y}"
        case Mask():
            return f"--mask {prefix}:{hint.name}"
        case Scribble():
            return f"{'stroke' if hint.is_exact else '--scribble'} {prefix}:{hint.name}"
        case Freeze():
            return f"freeze {prefix}:{hint.last_frame}"
        case Remove():
            return f"remove {prefix}"
        case Rename():
            return f"rename {prefix}:{hint.name}"
    assert_never(hint)

"""SMPTE 12M timecode, as EXR and DPX store it. Above 30 fps it counts pairs of frames."""

import re
from fractions import Fraction

MAX_UNPAIRED_RATE = 30
DROP_FRAME_BIT, FIELD_PHASE_BIT = 1 << 6, 1 << 15
DIGITS_MASK = 0x3F7F7F3F  # hours, minutes, seconds and frames, in binary-coded decimal


def unpack_timecode(packed: int, rate: Fraction) -> str | None:
    """Return HH:MM:SS:FF, with a semicolon for drop-frame, or None if `packed` is invalid."""
    match = re.fullmatch(r"([01]\d|2[0-3])([0-5]\d)([0-5]\d)(\d\d)", f"{packed & DIGITS_MASK:08x}")
    if match is None:
        return None
    frame = int(match[4])
    if rate > MAX_UNPAIRED_RATE and 2 * frame < rate:
        frame = 2 * frame + bool(packed & FIELD_PHASE_BIT)
    return f"{match[1]}:{match[2]}:{match[3]}{';' if packed & DROP_FRAME_BIT else ':'}{frame:02}"


def split_timecode(timecode: str, rate: Fraction) -> dict[str, int]:
    """Return the fields of `timecode` by OpenEXR's names, or none if `rate` is above 60."""
    if rate > 2 * MAX_UNPAIRED_RATE:
        return {}
    hours, minutes, seconds, frame = map(int, re.split("[:;]", timecode))
    frame, field_phase = divmod(frame, 2 if rate > MAX_UNPAIRED_RATE else 1)
    return {
        "hours": hours,
        "minutes": minutes,
        "seconds": seconds,
        "frame": frame,
        "dropFrame": ";" in timecode,
        "fieldPhase": bool(field_phase),
    }

"""Exact frame rates, timestamps and timecode. Time is an integer count of a rational unit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from vabcore import VabError

DEFAULT_RATE = Fraction(24)
MAX_RATE = 1000
MIN_TIMESCALE = 10_000  # as in ffmpeg's MOV muxer; a delayed start is accurate to 0.05 ms


@dataclass(frozen=True)
class Timeline:
    rate: Fraction  # only nominal, if the frames are not evenly spaced
    timescale: int  # ticks per second
    boundaries: Sequence[int]  # each frame's start time in ticks, then the last frame's end time

    def get_start_time(self, index: int) -> Fraction:
        return Fraction(self.boundaries[index], self.timescale)


def convert_to_fraction(rational: Any) -> Fraction:
    """Convert a PyAV rational to a `Fraction`."""
    return Fraction(rational.numerator, rational.denominator)


def convert_to_microseconds(seconds: Fraction) -> int:
    return round(seconds * 1_000_000)


def snap_to_standard_rate(rate: Fraction) -> Fraction:
    """Replace a rounded NTSC rate, such as 29.97, with its exact fraction."""
    ntsc_rate = Fraction(round(rate * Fraction(1001, 1000)) * 1000, 1001)
    return ntsc_rate if abs(ntsc_rate - rate) < rate / 5000 else rate


def parse_rate(text: str) -> Fraction:
    if re.fullmatch(r"\s*\d{1,9}(\.\d{1,6}|/0*[1-9]\d{0,8})?\s*", text):
        rate = Fraction(text)
        if Fraction(1, MAX_RATE) <= rate <= MAX_RATE:
            return snap_to_standard_rate(rate).limit_denominator(1001)
    raise VabError(f"--fps {text} is not a rate up to {MAX_RATE}, such as 25, 29.97 or 24000/1001.")


def build_constant_timeline(rate: Fraction, count: int, start: Fraction = Fraction(0)) -> Timeline:
    timescale = rate.numerator
    while timescale < MIN_TIMESCALE:
        timescale *= 2
    step, first = int(timescale / rate), round(start * timescale)
    return Timeline(rate, timescale, range(first, first + (count + 1) * step, step))


def build_timeline(
    timestamps: Sequence[int], last_duration: int, time_base: Fraction, rates: Iterable[Fraction]
) -> Timeline:
    """Build a timeline, restoring one of `rates` if `timestamps` were rounded from it."""
    rates = [rate for rate in rates if 0 < rate <= MAX_RATE] or [DEFAULT_RATE]
    boundaries = [
        timestamp * time_base.numerator
        for timestamp in (*timestamps, timestamps[-1] + last_duration)
    ]

    def compute_deviation(rate: Fraction) -> Fraction:
        """Compute the largest difference between `timestamps` and a constant `rate`, in ticks."""
        step, scale = (1 / rate / time_base).as_integer_ratio()
        max_deviation = max(
            abs((timestamp - timestamps[0]) * scale - n * step)
            for n, timestamp in enumerate(timestamps)
        )
        return Fraction(max_deviation, scale)

    for rate in rates:
        if len(timestamps) > 1 and compute_deviation(rate) == 0:
            boundaries[-1] = (
                boundaries[-1] if last_duration else 2 * boundaries[-2] - boundaries[-3]
            )
            return Timeline(rate, time_base.denominator, boundaries)
    for rate in map(snap_to_standard_rate, rates):
        if compute_deviation(rate) < 1:
            return build_constant_timeline(rate, len(timestamps), timestamps[0] * time_base)
    if not last_duration:
        boundaries[-1] += max(round(time_base.denominator / rates[0]), 1)
    return Timeline(snap_to_standard_rate(rates[0]), time_base.denominator, boundaries)


def advance_timecode(timecode: str, frame_offset: int, rate: Fraction) -> str | None:
    """Add `frame_offset` frames. A semicolon marks drop-frame timecode. None if it is invalid."""
    match = re.fullmatch(r"(\d+):(\d\d):(\d\d)([:;.])(\d+)", timecode.strip())
    nominal_rate = round(rate)
    if match is None or nominal_rate == 0:
        return None
    hours, minutes, seconds, frame = (int(match[group]) for group in (1, 2, 3, 5))
    dropped = nominal_rate // 15 if match[4] != ":" and nominal_rate % 30 == 0 else 0
    minutes += 60 * hours
    count = (
        (minutes * 60 + seconds) * nominal_rate
        + frame
        - dropped * (minutes - minutes // 10)
        + frame_offset
    )
    # Drop-frame timecode skips the first frame numbers of every minute but each tenth.
    ten_minute_blocks, remainder = divmod(count, 600 * nominal_rate - 9 * dropped)
    count += dropped * (
        9 * ten_minute_blocks + max(remainder - dropped, 0) // (60 * nominal_rate - dropped)
    )
    seconds, frame = divmod(count, nominal_rate)
    clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}{';' if dropped else ':'}{frame:02}"

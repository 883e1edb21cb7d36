"""Frame rate snapping and timecode arithmetic."""

from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from ffmpeg_bridge.media.timing import advance_timecode, build_timeline, parse_rate
from tests.ffmpeg_bridge.strategies import seeded

NTSC = [Fraction(base * 1000, 1001) for base in (24, 30, 48, 60, 120)]


@seeded
@given(
    st.sampled_from([*NTSC, Fraction(25), Fraction(30)]),
    st.sampled_from([600, 1000, 90000]),
    st.integers(2, 400),
)
def test_rounded_timestamps_snap_to_their_exact_rate(rate, timescale, count):
    ticks = [round(n / rate * timescale) for n in range(count)]
    timeline = build_timeline(ticks, 0, Fraction(1, timescale), [rate])
    assert [timeline.get_start_time(n) for n in range(count + 1)] == [
        n / rate for n in range(count + 1)
    ]
    assert parse_rate(f"{float(rate):.2f}") == rate


def test_drop_frame_timecode_matches_an_enumeration():
    labels = [
        f"00:{minute:02}:{second:02};{frame:02}"
        for minute in range(21)
        for second in range(60)
        for frame in range(30)
        if second or frame > 1 or minute % 10 == 0
    ]
    for start in (0, 1799, 17981):
        later = [advance_timecode(labels[start], n, NTSC[1]) for n in range(len(labels) - start)]
        assert later == labels[start:]
    assert advance_timecode("23:59:59:23", 2, NTSC[0]) == "00:00:00:01"

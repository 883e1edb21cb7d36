"""Frame rates, timestamps and timecode in movie outputs."""

from fractions import Fraction

import av
import numpy as np
import pytest

from tests.ffmpeg_bridge.media import (
    H264,
    MOVIE_OUTPUTS,
    VARIABLE_RATE,
    assert_frame_times,
    convert_to_fraction,
    encode_frames,
    generate_scene,
    read_frame_times,
)


@pytest.mark.parametrize(
    ("source", "rate", "output"),
    [("in.mp4", "24000/1001", output) for output in MOVIE_OUTPUTS]
    + [(name, "30000/1001", "out.mov") for name in ("in.mkv", "in.ts", "in.avi", "in.h264")]
    + [("in.mkv", "60000/1001", "out.mov"), ("in.flv", "24000/1001", "out.mov")],
)
def test_rate_is_the_exact_fraction_and_no_frame_is_gained_or_lost(vabcut, source, rate, output):
    encode_frames(source, frames=generate_scene(11)[0], rate=rate)
    vabcut(f"{source} -o {output}")
    name = output.split()[0]
    assert_frame_times(name, [n / Fraction(rate) for n in range(11)])
    with av.open(name) as movie:
        assert convert_to_fraction(movie.streams.video[0].average_rate) == Fraction(rate)
        assert movie.duration / 1e6 == pytest.approx(11 / Fraction(rate), abs=0.001)


@pytest.mark.parametrize("output", MOVIE_OUTPUTS)
def test_variable_rate_keeps_every_timestamp(vabcut, output):
    times = read_frame_times(encode_frames("in.mp4", f"{VARIABLE_RATE} {H264}"))
    assert len(set(np.diff(times))) > 3
    vabcut(f"in.mp4 -o {output}")
    assert_frame_times(output.split()[0], times)
    with av.open("in.mp4") as source, av.open(output.split()[0]) as result:
        assert result.duration == pytest.approx(source.duration, abs=1000)


def test_a_long_last_frame_keeps_its_duration(vabcut):
    long_last_frame = "-bf 0 -bsf:v setts=duration=if(eq(N\\,7)\\,2/TB\\,DURATION)"
    encode_frames("in.mp4", f"{H264} {long_last_frame}")
    vabcut("in.mp4 -o out.mov")
    with av.open("in.mp4") as source, av.open("out.mov") as result:
        assert result.duration == source.duration == 2_280_000


@pytest.mark.parametrize(
    ("source", "rate", "timecode", "output"),
    [("in.mov", "30000/1001", "10:20:30;12", output) for output in MOVIE_OUTPUTS]
    + [
        ("in.mxf", "25", "23:59:59:24", "out.mov"),
        ("in.mp4", "24000/1001", "01:00:00:23", "out.mov"),
        ("in.mov", "60000/1001", "01:00:00;58", "out.mov"),
    ],
)
def test_timecode_is_kept(vabcut, source, rate, timecode, output):
    encode_frames(source, f"-c:v mpeg2video -timecode {timecode}", rate=rate)
    vabcut(f"{source} -o {output}")
    with av.open(output.split()[0]) as movie:
        tags = {key.lower(): value for key, value in movie.streams.video[0].metadata.items()}
    assert tags["timecode"] == timecode


def test_reel_name_is_kept(vabcut):
    encode_frames("in.mov", f"{H264} -timecode 01:00:00:00 -metadata:s:v reel_name=A001")
    vabcut("in.mov -o out.mov")
    with av.open("out.mov") as movie:
        assert movie.streams.data[0].metadata["reel_name"] == "A001"


@pytest.mark.parametrize(("option", "rate"), [("", 24), ("--fps 29.97", Fraction(30000, 1001))])
def test_a_sequence_takes_the_rate_that_it_is_given(vabcut, option, rate):
    encode_frames("f.%04d.png", "")
    vabcut(f"f.####.png -o out.mov {option}")
    assert_frame_times("out.mov", [Fraction(n) / rate for n in range(8)])

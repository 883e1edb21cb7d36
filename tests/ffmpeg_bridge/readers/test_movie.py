"""Reading movies: frame indexing and seeking."""

import os
import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.readers import open_source
from tests.ffmpeg_bridge.media import (
    H264,
    assert_frame_times,
    decode_audio,
    decode_frames,
    encode_frames,
    generate_scene,
    read_frame_times,
    run_ffmpeg,
)
from vabcore import VabError


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("in.mp4", f"{H264} -g 12 -x264-params open-gop=1"),
        ("in.ts", f"{H264} -g 12"),
        ("in.mkv", "-c:v libx265 -preset ultrafast -pix_fmt yuv420p -x265-params keyint=12"),
        ("in.avi", "-c:v mpeg4 -bf 2 -q:v 2"),
        ("in.mpg", "-c:v mpeg2video -bf 2 -q:v 2"),
        ("in.mxf", "-c:v mpeg2video -bf 2 -q:v 2"),
    ],
)
def test_any_range_of_frames_can_be_read_by_number(name, codec):
    source = open_source(find_footage(encode_frames(name, codec, generate_scene(70)[0])))
    all_frames = np.stack([*source.read_frames(source.resolve_output_range(None))])
    assert abs(all_frames.astype(int) - decode_frames(name, "rgb24")).mean(axis=(1, 2, 3)).max() < 1
    for start in (1, 10, 11, 12, 13, 59, 67):
        assert np.array_equal(
            [*source.read_frames(range(start, start + 3))], all_frames[start : start + 3]
        )


def test_frames_that_an_edit_list_hides_are_not_frames(vabcut):
    encode_frames("long.mp4", f"{H264} -g 10", generate_scene(30)[0])
    run_ffmpeg("-ss 0.52 -i long.mp4 -c copy in.mp4")
    vabcut("in.mp4 -o out.mov")
    assert_frame_times("out.mov", [Fraction(n, 25) for n in range(17)])


def test_a_recording_that_starts_between_key_frames(vabcut):
    recording = encode_frames("long.ts", f"{H264} -g 10 -bf 0", generate_scene(30)[0])
    with av.open(recording) as movie:
        start = [packet.pos for packet in movie.demux()][4]
    Path("in.ts").write_bytes(recording.read_bytes()[: 3 * 188] + recording.read_bytes()[start:])
    vabcut("in.ts -o out.mov")
    assert len(read_frame_times("out.mov")) == 20


def test_concatenated_recordings_keep_every_frame(vabcut):
    Path("in.ts").write_bytes(encode_frames("one.ts").read_bytes() * 2)
    vabcut("in.ts -o out.mov")
    assert_frame_times("out.mov", [Fraction(n, 25) for n in range(16)])


@pytest.mark.parametrize("codec", ["png", "mjpeg"])
def test_an_oversized_movie_is_refused_from_its_header(codec):
    """The container and bitstream headers are patched to declare 16000x12000."""
    data = encode_frames("in.mov", f"-c:v {codec}", generate_scene(1, 98, 66)[0]).read_bytes()
    data = data.replace(struct.pack(">HH", 98, 66), struct.pack(">HH", 16000, 12000))
    data = data.replace(struct.pack(">HH", 66, 98), struct.pack(">HH", 12000, 16000))
    data = data.replace(struct.pack(">II", 98, 66), struct.pack(">II", 16000, 12000))
    Path("in.mov").write_bytes(data)
    with pytest.raises(VabError, match=r"in.mov: .*16000x12000.*8192x4320"):
        open_source(find_footage(Path("in.mov")))


def test_names_that_are_not_utf8_reach_ffmpeg(vabcut):
    name = os.fsdecode(b"caf\xe9 [1];'a',b")
    encode_frames(f"{name}.mp4", inputs="-f lavfi -i sine=d=0.3")
    vabcut([f"{name}.mp4", "-o", f"{name}.mov"])
    Path(f"{name}.mov").rename("out.mov")
    assert decode_audio("out.mov").any()

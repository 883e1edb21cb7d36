"""A truncated movie is refused, and a whole one never is, in every container."""

from pathlib import Path

import av
import pytest

from ffmpeg_bridge.media.footage import find_footage
from ffmpeg_bridge.readers import open_source
from tests.ffmpeg_bridge.media import H264, run_ffmpeg
from vabcore import VabError

FRAME_COUNT = 12
# By muxer: the options, and whether a file declares its length or marks its end.
CONTAINERS = {
    "apng": ("-an", True),
    "asf": ("-c:v wmv2 -q:v 2 -c:a wmav2", True),
    "avi": ("-c:v mpeg4 -bf 2", True),
    "dv": ("-s 720x576 -pix_fmt yuv420p -ac 2", False),
    "flv": (f"{H264} -c:a aac", True),
    "gif": ("-an", True),
    "ivf": ("-an -c:v libvpx -deadline realtime", True),
    "matroska": (f"{H264} -c:a aac -cluster_time_limit 100", True),
    "mov": ("-c:v mjpeg -c:a pcm_s16le -movflags +frag_keyframe+empty_moov", False),
    "mp4": (f"{H264} -movflags +faststart", True),
    "mpegts": (H264, False),
    "mxf": ("-c:v mpeg2video -bf 2", True),
    "nut": ("-c:v mjpeg -c:a mp2 -write_index 0", False),
    "ogg": ("-c:v libtheora -page_duration 40000", True),
    "rm": ("-an", True),
    "swf": ("-an", True),
    "vob": ("-g 1 -q:v 1", False),
    "yuv4mpegpipe": ("-an -pix_fmt yuv420p", False),
}


def encode_movie(muxer, is_streamed=False, audio_duration=0.48):
    inputs = "-f lavfi -i testsrc2=s=96x64:d=0.48,noise=alls=40:allf=t"
    inputs += f" -f lavfi -i sine=r=48000:d={audio_duration}"
    output = f"{CONTAINERS[muxer][0]} -f {muxer} {'-' if is_streamed else 'whole.bin'}"
    return run_ffmpeg(inputs, output) or Path("whole.bin").read_bytes()


def count_frames(data):
    Path("in.bin").write_bytes(data)
    source = open_source(find_footage(Path("in.bin")))
    return len(list(source.read_frames(source.resolve_output_range(None))))


def assert_truncated(data):
    with pytest.raises(VabError, match=r"in.bin is damaged (or truncated )?at frame \d+"):
        count_frames(data)


@pytest.mark.parametrize("muxer", CONTAINERS)
def test_a_truncated_file_is_refused(muxer):
    data = encode_movie(muxer)
    assert count_frames(data) == FRAME_COUNT
    for percent in (41, 63, 84):
        assert_truncated(data[: len(data) * percent // 100 | 1])
    if CONTAINERS[muxer][1]:
        with av.open("whole.bin") as movie:
            offsets = sorted({packet.pos for packet in movie.demux(video=0) if packet.pos})
        for offset in offsets[-3:]:
            assert_truncated(data[:offset])


@pytest.mark.parametrize("muxer", sorted(CONTAINERS.keys() - {"mp4", "rm", "swf"}))
def test_a_streamed_file_with_longer_audio_is_whole(muxer):
    assert count_frames(encode_movie(muxer, is_streamed=True, audio_duration=1.5)) == FRAME_COUNT


@pytest.mark.parametrize("muxer", ["asf", "avi", "flv", "matroska", "mxf"])
def test_a_truncated_streamed_file_is_refused(muxer):
    data = encode_movie(muxer, is_streamed=True)
    assert_truncated(data[: len(data) * 63 // 100])


@pytest.mark.parametrize("muxer", ["asf", "avi", "flv", "gif", "matroska", "mp4", "mxf", "ogg"])
def test_trailing_padding_is_not_truncation(muxer):
    assert count_frames(encode_movie(muxer) + bytes(1001)) == FRAME_COUNT


@pytest.mark.parametrize(("muxer", "index_id"), [("avi", b"idx1"), ("matroska", b"\x1cS\xbbk")])
def test_a_partial_index_loses_no_frames(muxer, index_id):
    data = encode_movie(muxer)
    assert count_frames(data[: data.rindex(index_id) + 20]) == FRAME_COUNT


@pytest.mark.parametrize("muxer", ["matroska", "mp4"])
def test_truncation_in_trailing_audio_is_refused(muxer):
    assert_truncated(encode_movie(muxer, audio_duration=2)[:-2000])

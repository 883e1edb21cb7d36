"""Audio tracks in movie outputs: every one is kept, complete and in sync."""

from fractions import Fraction

import av
import numpy as np
import pytest

from tests.ffmpeg_bridge.media import (
    CLICK,
    H264,
    MOVIE_OUTPUTS,
    assert_frame_times,
    decode_audio,
    encode_frames,
    generate_scene,
    read_frame_times,
    run_ffmpeg,
)
from tests.ffmpeg_bridge.writers.helpers import rewrite_movie


def find_onset(samples):
    return np.argmax(abs(samples) > 0.3) / 48000


@pytest.mark.parametrize("output", MOVIE_OUTPUTS)
def test_all_audio_tracks_stay_in_sync(vabcut, output):
    inputs = f"{CLICK.format(0.1, 0.32)} -itsoffset 0.12 {CLICK.format(0.1, 0.2)}"
    tracks = "-map 0 -map 1 -map 2 -c:a:0 aac -c:a:1 pcm_s16le -metadata:s:a:1 language=fra"
    encode_frames("in.mov", f"{tracks} {H264}", inputs=inputs)
    vabcut(f"in.mov -o {output}")
    name = output.split()[0]
    assert read_frame_times(name)[0] == 0
    for track, click in enumerate((0.1, 0.22)):
        assert find_onset(decode_audio(name, track)) == pytest.approx(click, abs=0.0015)
    with av.open(name) as movie:
        assert [stream.type for stream in movie.streams] == ["video", "audio", "audio"]
        assert movie.streams.audio[1].language == "fra"
    if name == "out.mov":
        for track in (0, 1):
            assert np.array_equal(decode_audio(name, track), decode_audio("in.mov", track))
    if name != "out.webm":
        packets = "-map 0:a:0 -c copy -f data -"
        assert run_ffmpeg("-i", name, packets) == run_ffmpeg("-i in.mov", packets)


@pytest.mark.parametrize("source", ["in.mkv", "in.ts"])
def test_delayed_video_keeps_its_delay(vabcut, source):
    codec = "pcm_s16le" if source == "in.mkv" else "s302m -ac 2 -strict -2"
    options = f"-vf setpts=PTS+5 -fps_mode passthrough {H264} -c:a {codec}"
    encode_frames(source, options, inputs=CLICK.format(0.3, 0.52))
    vabcut(f"{source} -o out.mov")
    assert_frame_times("out.mov", [Fraction(5 + n, 25) for n in range(8)])
    assert find_onset(decode_audio("out.mov")) == pytest.approx(0.3, abs=0.001)


def test_surround_audio_fits_in_webm(vabcut):
    encode_frames("in.mov", f"{H264} -c:a ac3", inputs="-f lavfi -i anullsrc=cl=5.1(side):d=0.3")
    vabcut("in.mov -o out.webm")
    with av.open("out.webm") as movie:
        assert movie.streams.audio[0].cctx.layout.nb_channels == 6


def test_a_frame_range_has_sample_accurate_audio_and_an_advanced_timecode(vabcut):
    options = f"{H264} -c:a aac -timecode 00:00:59;26"
    encode_frames("in.mov", options, generate_scene(16)[0], "30000/1001", CLICK.format(0.25, 0.6))
    vabcut("in.mov -o out.mov --frames 5-14")
    assert_frame_times("out.mov", [n * Fraction(1001, 30000) for n in range(10)])
    assert np.allclose(decode_audio("out.mov"), decode_audio("in.mov")[8008:24024], atol=1e-4)
    with av.open("out.mov") as movie:
        assert movie.streams.video[0].metadata["timecode"] == "00:01:00;03"


def encode_tones(name, layout, channel_count, sample_rate, codec):
    """Encode a movie whose audio has a different frequency in each channel."""
    frequencies = 500 + 50 * np.arange(channel_count)
    times = np.arange(int(sample_rate * 0.32))[:, None] / sample_rate
    (0.2 * np.sin(2 * np.pi * frequencies * times)).astype(np.float32).tofile("audio.raw")
    raw = f"-guess_layout_max 0 -f f32le -ar {sample_rate} -ch_layout {layout} -i audio.raw"
    encode_frames(name, f"{H264} -bf 0 -c:a {codec}", inputs=raw)
    return frequencies


@pytest.mark.parametrize(
    ("name", "layout", "channel_count", "sample_rate", "codec"),
    [
        ("in.mkv", "16C", 16, 48000, "pcm_s16le"),
        ("in.mkv", "8C", 8, 48000, "pcm_s24le"),
        ("in.mkv", "6C", 6, 48000, "pcm_s16le"),
        ("in.mov", "2.1", 3, 48000, "pcm_s16le"),
        ("in.mov", "6.1", 7, 192000, "pcm_s24le"),
        ("in.mov", "FL", 1, 7000, "pcm_s16le"),
        ("in.avi", "mono", 1, 11025, "libmp3lame"),
    ],
)
def test_every_channel_is_kept_in_every_container(name, layout, channel_count, sample_rate, codec):
    expected = encode_tones(name, layout, channel_count, sample_rate, codec)
    outputs = [(f"out{suffix}", None) for suffix in (".mp4", ".webm", ".mov", ".mkv")]
    for output, frame_range in [*outputs, ("part.mp4", range(3, 8))]:
        rewrite_movie(name, output, frame_range=frame_range)
        data = run_ffmpeg(f"-guess_layout_max 0 -i {output} -map 0:a -ar 8000 -f f32le -")
        samples = np.frombuffer(data, np.float32).reshape(-1, channel_count)
        assert samples.std(axis=0).min() > 0.05, output
        peaks = abs(np.fft.rfft(samples, 8000, axis=0)).argmax(axis=0)
        assert peaks == pytest.approx(expected, abs=5), output


def test_batch_chunks_are_joined_with_sixteen_channels(vabcut):
    encode_tones("in.mkv", "16C", 16, 48000, "pcm_s16le")
    vabcut("in.mkv -o out/ --format mp4 --matte --piece-frames 4 --jobs 1")
    with av.open("out/in.mp4") as movie:
        assert movie.streams.audio[0].cctx.layout.nb_channels == 16


@pytest.mark.parametrize("output", ["out.mp4", "out.webm", "out.mov", "out.mkv"])
def test_an_empty_track_does_not_stop_the_video(output):
    encode_frames("in.mkv", f"{H264} -c:a ac3 -af atrim=start=9", inputs="-f lavfi -i sine=d=0.3")
    rewrite_movie("in.mkv", output)
    assert len(read_frame_times(output)) == 8

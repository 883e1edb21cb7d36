"""Rotation, pixel aspect, field order and stream selection of movies."""

import av
import numpy as np
import pytest

from tests.ffmpeg_bridge.media import (
    H264,
    decode_frames,
    encode_frames,
    generate_scene,
    run_ffmpeg,
)
from tests.ffmpeg_bridge.media.images import (
    decode_first_frame,
    generate_gradient,
)


@pytest.mark.parametrize(
    "display_options",
    [
        "-display_rotation 90",
        "-display_rotation 180",
        "-display_rotation 270",
        "-display_hflip",
        "-display_rotation 90 -display_vflip",
    ],
)
def test_rotation_is_applied(vabcut, display_options):
    encode_frames("plain.mov", "-c:v png", generate_scene(2)[0])
    run_ffmpeg(display_options, "-i plain.mov -c copy in.mov")
    size = (64, 96) if "90" in display_options or "270" in display_options else (96, 64)
    vabcut("in.mov -o out.mkv --keep-colour")
    assert np.array_equal(
        decode_frames("out.mkv", "rgb24", size), decode_frames("in.mov", "rgb24", size)
    )
    assert decode_first_frame("out.mkv").width == size[0]


def test_hints_use_display_coordinates(vabcut):
    encode_frames("plain.mp4")
    run_ffmpeg("-display_rotation 90 -i plain.mp4 -c copy in.mp4")
    vabcut("in.mp4 -o out.mov --keep 0:30,80")
    assert "64x96" in vabcut.expect_error("in.mp4 -o other.mov --keep 0:80,30")


@pytest.mark.parametrize("output", ["out.mov", "out.mkv", "out.webm", "out.mp4 --matte"])
def test_odd_size_and_pixel_aspect_are_kept(vabcut, output):
    encode_frames(
        "in.mkv", "-vf setsar=4/3 -c:v ffv1 -pix_fmt yuv420p", generate_scene(3, 97, 63)[0]
    )
    vabcut(f"in.mkv -o {output}")
    with av.open(output.split()[0]) as movie:
        video = movie.streams.video[0]
        assert (video.cctx.width, video.cctx.height) == (97, 63)
        assert float(video.sample_aspect_ratio) == pytest.approx(4 / 3, abs=0.5 / 97)


@pytest.mark.parametrize("output", ["out.mov", "out.mkv", "out.mp4 --matte"])
@pytest.mark.parametrize("order", ["tff", "bff"])
@pytest.mark.parametrize("source", ["in.ts", "in.mov"])
def test_field_order_is_kept(vabcut, source, order, output):
    codec = H264 if source == "in.ts" else "-c:v prores_ks"
    encode_frames(source, f"-vf setfield={order} -flags +ildct+ilme {codec}")
    vabcut(f"{source} -o {output}")
    name = output.split()[0]
    y4m_header = run_ffmpeg("-i", name, "-frames:v 1 -pix_fmt yuv420p -f yuv4mpegpipe -")
    assert f" I{order[0]} ".encode() in y4m_header[:80]
    assert len(decode_frames(name)) == 8


def test_main_video_stream_is_selected(vabcut):
    encode_frames("cover.png", "-update 1", generate_gradient(200, 200))
    encode_frames("small.mp4", frames=generate_scene(8, 32, 32)[0])
    encode_frames("main.mp4")
    maps = "-map 0 -map 1 -map 2 -c copy -disposition:v:0 attached_pic"
    run_ffmpeg(f"-i cover.png -i small.mp4 -i main.mp4 {maps} in.mp4")
    vabcut("in.mp4 -o out.mov")
    assert decode_frames("out.mov").shape == (8, 64, 96, 4)

"""Damaged input is reported by file name and frame number."""

from pathlib import Path

import pytest

from tests.ffmpeg_bridge.media import (
    H264,
    decode_frames,
    encode_frames,
    generate_scene,
    list_tree,
)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "exr"])
@pytest.mark.parametrize("damage", ["size", "cut", "empty"])
def test_a_bad_frame_is_named_and_nothing_is_written(vabcut, suffix, damage):
    encode_frames(f"in/f.%04d.{suffix}", "")
    bad = Path(f"in/f.0006.{suffix}")
    if damage == "size":
        encode_frames(bad, "-update 1", generate_scene(1, 64, 64)[0])
    else:
        bad.write_bytes(bad.read_bytes()[: bad.stat().st_size * 2 // 3 if damage == "cut" else 0])
    before = list_tree(".")
    assert str(bad) in vabcut.expect_error("in -o out/o.####.png")
    assert list_tree(".") == before


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.mp4", f"{H264} -movflags +faststart"),
        ("in.mov", "-c:v prores_aw -movflags +faststart"),
        ("in.mkv", H264),
        ("in.avi", "-c:v mjpeg"),
        ("in.mxf", "-c:v mpeg2video"),
    ],
)
def test_a_truncated_movie_reports_the_frame_and_a_usable_range(vabcut, name, options):
    data = encode_frames(name, options, generate_scene(40)[0]).read_bytes()
    Path(name).write_bytes(data[: len(data) * 3 // 4])
    error = vabcut.expect_error(f"{name} -o out.mov")
    assert list_tree(".") == [name]
    assert name in error
    frame = int(error.split("at frame ")[1].split(";")[0])
    assert 0 < frame < 40
    vabcut(f"{name} -o out.mov --frames {error.split('--frames ')[1].rstrip('.')}")
    assert len(decode_frames("out.mov")) == frame


@pytest.mark.parametrize("codec", [f"{H264} -g 1", "-c:v prores_aw", "-c:v mjpeg"])
def test_a_corrupt_frame_is_reported_by_number(vabcut, codec):
    import av

    data = bytearray(encode_frames("in.mov", codec, generate_scene(20)[0]).read_bytes())
    with av.open("in.mov") as movie:
        position, size = [(packet.pos, packet.size) for packet in movie.demux()][13]
    data[position + size // 8 : position + size] = bytes(size - size // 8)
    Path("in.mov").write_bytes(data)
    assert "in.mov is damaged or truncated at frame 13" in vabcut.expect_error("in.mov -o out.mov")
    assert list_tree(".") == ["in.mov"]
    vabcut("in.mov -o out.mov --frames 0-12")

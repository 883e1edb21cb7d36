"""The installed `vabfilter`, on real pipes."""

import signal
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

import vabcore
from tests.ffmpeg_bridge.media import (
    CLICK,
    H264,
    LOSSLESS,
    TEMPORAL,
    VABCUT,
    VABFILTER,
    VARIABLE_RATE,
    decode_audio,
    decode_frames,
    encode_frames,
    generate_scene,
    read_frame_times,
    run_ffmpeg,
)

FRAMES = generate_scene()[0]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
TO_NUT = "-fps_mode passthrough -enc_time_base:v demux -c:v rawvideo -c:a copy -f nut -"


def run_vabfilter(options, input_data, status=0):
    result = subprocess.run(
        [VABFILTER, *TEMPORAL, *options.split()], input=input_data, capture_output=True
    )
    assert result.returncode == status, result.stderr.decode()
    return result.stdout, result.stderr.decode()


def test_every_interface_gives_the_same_matte(vabcut):
    options = "--preset fast --keep 2:20,28 --grow 1 --feather 1"
    settings = vabcore.Settings(
        "temporal", "fast", hints=[vabcore.Keep(2, 20, 28)], grow=1, feather=1
    )
    expected = np.stack([*vabcore.mattes(FRAMES, settings)])
    assert expected.any()
    raw = run_ffmpeg("-i", encode_frames("in.mkv", LOSSLESS), "-f rawvideo -pix_fmt rgb24 -")
    cutouts, _ = run_vabfilter(f"--size 96x64 {options}", raw)
    assert cutouts == np.concatenate([FRAMES, expected[..., None]], axis=3).tobytes()
    vabcut(f"in.mkv -o out.mkv {options}")
    assert np.array_equal(decode_frames("out.mkv")[..., 3], expected)


def test_nut_carries_timestamps_and_audio_and_yuv_gives_vabcuts_matte(vabcut):
    encode_frames("in.mov", f"{VARIABLE_RATE} {H264} -c:a pcm_s16le", inputs=CLICK.format(0.1, 1.5))
    Path("out.nut").write_bytes(run_vabfilter("", run_ffmpeg("-i in.mov", TO_NUT))[0])
    assert read_frame_times("out.nut") == read_frame_times("in.mov")
    assert np.array_equal(decode_audio("out.nut"), decode_audio("in.mov"))
    vabcut("in.mov -o out.mkv --keep-colour")
    assert np.array_equal(decode_frames("out.nut"), decode_frames("out.mkv"))


def test_10_bit_nut_gives_a_16_bit_matte_with_the_same_pixel_aspect():
    nut = run_ffmpeg("-i", encode_frames("in.mp4"), "-vf setsar=2 -pix_fmt yuv422p10le", TO_NUT)
    Path("out.nut").write_bytes(run_vabfilter("--matte", nut)[0])
    with av.open("out.nut") as movie:
        video = movie.streams.video[0]
        assert (video.cctx.pix_fmt, video.sample_aspect_ratio) == ("gray16le", 2)
    assert decode_frames("out.nut", "gray16le").max() == 65535


def test_float_in_gives_float_out():
    planes = (FRAMES / 100).astype(np.float32).transpose(0, 3, 1, 2)[:, [1, 2, 0]]
    output, _ = run_vabfilter("--size 96x64 --pix-fmt gbrpf32le --linear", planes.tobytes())
    result = np.frombuffer(output, np.float32).reshape(8, 4, 64, 96)
    assert np.array_equal(result[:, :3], planes)
    assert (result[:, 3].min(), result[:, 3].max()) == (0, 1)


def test_input_that_ends_mid_frame_gets_every_whole_frame_and_then_the_byte_counts():
    output, error = run_vabfilter("--size 96x64 --matte", FRAMES.tobytes()[:-432], status=1)
    assert len(output) == 7 * 96 * 64
    assert "frame 7: its 147,024 bytes are 7 frames of 18,432 (96x64 rgb24) and 18,000" in error


def test_nut_that_ends_mid_frame_gets_every_whole_frame():
    nut = run_ffmpeg("-i", encode_frames("in.mkv", LOSSLESS), "-pix_fmt rgb24", TO_NUT)
    output, error = run_vabfilter("", nut[:-5000], status=1)
    Path("out.nut").write_bytes(output)
    assert np.array_equal(decode_frames("out.nut", "rgb24"), FRAMES[:7])
    assert "at frame 7" in error


def test_no_frames_in_gives_none_out():
    assert run_vabfilter("--size 96x64", b"") == (b"", "")


@pytest.mark.parametrize(
    ("options", "input_data", "expected_message"),
    [
        ("--size 16000x9000", None, "8K"),
        ("--size 0x10", None, "no pixels"),
        ("--size 1920", None, "WIDTHxHEIGHT"),
        ("--size 96x64 --pix-fmt rgb", None, "rgb48le"),
        ("--size 96x64 --keep 0:96,1", None, "--keep 0:96,1"),
        ("--pix-fmt rgba", None, "--size"),
        ("", bytes(99999), "--size"),
        ("--size 96x64", b"nut/multimedia container\0" + bytes(99999), "leave out --size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_are_one_line_and_do_not_wait_for_frames(
    start_process, options, input_data, expected_message
):
    process = start_process(VABFILTER, *TEMPORAL, *options.split(), **PIPES)
    if input_data is None:
        process.wait(timeout=60)
    output, error = process.communicate(input_data, timeout=60)
    assert (process.returncode, output, error.count(b"\n")) == (1, b"", 1)
    assert expected_message in error.decode()


@pytest.mark.parametrize("is_nut", [False, True])
def test_a_closed_pipe_ends_it_quietly(start_process, is_nut):
    input_data = run_ffmpeg("-i", encode_frames("in.mp4"), TO_NUT) if is_nut else FRAMES.tobytes()
    process = start_process(VABFILTER, *TEMPORAL, *([] if is_nut else ["--size", "96x64"]), **PIPES)
    process.stdout.close()
    assert process.communicate(input_data, timeout=120)[1] == b""
    assert process.returncode == 141


def test_frames_come_out_while_the_input_is_open_and_ctrl_c_ends_it(start_process):
    process = start_process(VABFILTER, *TEMPORAL, "--size", "48x32", "--matte", **PIPES)
    process.stdin.write(generate_scene(100, 48, 32)[0].tobytes())
    process.stdin.flush()
    assert len(process.stdout.read(48 * 32 * 10)) == 48 * 32 * 10
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 130
    assert process.stderr.read() == b""


@pytest.mark.parametrize("command", [VABCUT, VABFILTER], ids=lambda path: path.name)
def test_help_and_version_import_no_heavy_modules(command):
    profiled_command = [sys.executable, "-X", "importtime", command]
    result = subprocess.run(
        [*profiled_command, "--help"], capture_output=True, text=True, check=True
    )
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "cv2", "av", "ffmpeg", "rich", "tqdm"}
    assert "--scribble [NAME@]FRAME:FILE" in result.stdout
    assert subprocess.check_output([command, "--version"]).startswith(b"VabCut 0.")


def test_ctrl_c_ends_it_while_it_waits_for_a_nut_header(start_process):
    process = start_process(VABFILTER, *TEMPORAL, **PIPES)
    process.stdin.write(bytes(4 << 20))  # returns once the demuxer is searching for a header
    process.stdin.flush()
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 130
    assert process.stderr.read() == b""


def test_truncated_h264_in_nut_is_an_error():
    nut = run_ffmpeg(
        "-i", encode_frames("in.mp4", f"{H264} -g 1"), "-c copy -write_index 0 -f nut -"
    )
    assert "truncated or corrupt at frame 7" in run_vabfilter("", nut[:-400], status=1)[1]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("-c copy", "changes shape from 96x64 to 128x64 at frame 4"),
        ("-noautoscale -fps_mode passthrough -c:v rawvideo", "9,216 to 12,288 bytes, at frame 4"),
    ],
)
def test_a_size_change_in_nut_is_an_error_after_the_earlier_frames(options, expected_message):
    segments = [
        encode_frames(f"{width}.h264", f"{H264} -bf 0", generate_scene(4, width)[0]).read_bytes()
        for width in (96, 128)
    ]
    nut = run_ffmpeg(f"-f h264 -i - {options} -f nut -", feed=b"".join(segments))
    output, error = run_vabfilter("", nut, status=1)
    assert expected_message in error
    Path("out.nut").write_bytes(output)
    assert len(read_frame_times("out.nut")) == 4

"""Progress output, and that signals or a dead encoder leave no partial file or process."""

import os
import pty
import re
import signal
import subprocess
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from tests.ffmpeg_bridge.media import (
    TEMPORAL,
    VABCUT,
    decode_frames,
    encode_frames,
    have_exited,
    list_descendants,
    list_tree,
    run_ffmpeg,
    wait_until,
)


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    directory = tmp_path_factory.mktemp("long")
    run_ffmpeg(
        "-stream_loop 2000 -i",
        encode_frames(directory / "short.mp4"),
        "-c copy",
        directory / "long.mp4",
    )
    return directory / "long.mp4"


def start_writing(start_process, clip, output):
    process = start_process(
        VABCUT, *TEMPORAL, clip, "-o", output, stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: list(Path().rglob(f"*{Path(output).suffix}")))
    return process, list_descendants(process)


@pytest.mark.parametrize(
    ("signal_number", "output"),
    [(signal.SIGINT, "out.mov"), (signal.SIGTERM, "out.mov"), (signal.SIGINT, "out/f.####.png")],
)
def test_a_signal_leaves_nothing(start_process, long_clip, signal_number, output):
    process, children = start_writing(start_process, long_clip, output)
    process.send_signal(signal_number)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + signal_number
    assert list_tree(".") == []
    assert have_exited(children)


def test_a_kill_leaves_no_output_and_the_next_run_cleans_up(start_process, vabcut, long_clip):
    process, children = start_writing(start_process, long_clip, "out.mov")
    assert "Another vabcut is writing" in vabcut.expect_error([long_clip, "-o", "out.mov"])
    process.kill()
    assert children
    wait_until(lambda: have_exited(children))
    assert not Path("out.mov").exists()
    vabcut([long_clip.with_name("short.mp4"), "-o", "out.mov"])
    assert list_tree(".") == ["out.mov"]


def test_a_dead_encoder_is_an_error(start_process, long_clip):
    process, (encoder,) = start_writing(start_process, long_clip, "out.mov")
    encoder.kill()
    last_line = process.communicate(timeout=60)[1].splitlines()[-1]
    assert "out.mov could not be written: the encoder was stopped" in last_line
    assert (process.returncode, list_tree(".")) == (1, [])


def test_progress_is_plain_lines_on_a_pipe(start_process, long_clip):
    process = start_process(
        VABCUT, *TEMPORAL, long_clip, "-o", "out.mov", stderr=subprocess.PIPE, text=True
    )
    lines = (line for line in process.stderr if "/16008 frames" in line)
    assert re.fullmatch(r"long.mp4: \d+/16008 frames, [\d.]+ fps, [\d:]+ left\n", next(lines))


def test_progress_is_a_bar_on_a_terminal(start_process):
    master, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    process = start_process(
        VABCUT, *TEMPORAL, encode_frames("in.mp4"), "-o", "out.mov", stderr=terminal
    )
    os.close(terminal)
    terminal_output = b""
    with suppress(OSError), os.fdopen(master, "rb", buffering=0) as stream:
        while chunk := stream.read(4096):
            terminal_output += chunk
    assert process.wait() == 0
    assert re.search(r"in.mp4: 100%.* 8/8 \[\S+<\S+ .*frames", terminal_output.decode())
    assert b"Warning" not in terminal_output
    assert len(decode_frames("out.mov")) == 8

"""How a command reads its arguments and reports an unexpected error."""

import pickle
from pathlib import Path

from ffmpeg_bridge.commands.options import create_command
from ffmpeg_bridge.commands.runner import expand_wildcards, run_command
from tests.ffmpeg_bridge.media import VABCUT, decode_frames, encode_frames


def test_an_eof_error_is_reported_with_its_cause(capsys):
    app = create_command(lambda shared: pickle.loads(b""))
    assert run_command(app, "vabcut", []) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(
        "vabcut: An input or cache file is truncated (EOFError in test_runner.py"
    )


def test_only_wildcards_are_expanded():
    for name in ("take1.mp4", "take[1].mp4"):
        Path(name).touch()
    arguments = ["take[1].mp4", "~", "*.mp4", "take[1].m?4", "*.mov"]
    expected = ["take[1].mp4", "~", "take1.mp4", "take[1].mp4", "take[1].mp4", "*.mov"]
    assert expand_wildcards(arguments) == expected


def test_closed_standard_streams_do_not_stop_a_run(start_process):
    encode_frames("in.mp4")
    process = start_process("sh", "-c", '"$0" in.mp4 -o out.mov --method temporal >&- 2>&-', VABCUT)
    assert process.wait() == 0
    assert len(decode_frames("out.mov")) == 8

"""Batches whose processes are killed, locally and on a cluster."""

import os
import random
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from tests.ffmpeg_bridge.batch.helpers import QUIET, get_output_mtimes, start_cluster
from tests.ffmpeg_bridge.media import (
    TEMPORAL,
    VABCUT,
    compute_iou,
    decode_frames,
    encode_frames,
    generate_scene,
    have_exited,
    list_descendants,
    read_frame_times,
    wait_until,
)
from vabcore.types import MASK_THRESHOLD


def list_saved_chunks():
    with suppress(FileNotFoundError):  # a worker removed a directory during the scan
        return list(Path("out/.vabcut/work").glob("*/*/*.npz"))
    return []


def kill_at_random(start_process, kill_count, seed):
    """Kill a batch repeatedly; every third time, kill its workers and encoders too."""
    rng = random.Random(seed)
    lengths = {f"clip{n}": rng.choice([6, 10, 30]) for n in range(2 * kill_count)}
    for name, length in lengths.items():
        encode_frames(f"in/{name}.mp4", frames=generate_scene(length)[0])
    command = [
        VABCUT,
        *TEMPORAL,
        "in",
        "-o",
        "out",
        "--jobs",
        "1",
        "--piece-frames",
        "10",
        "--matte",
    ]
    finished = {}
    for iteration in range(kill_count):
        start_time = time.time()
        process = start_process(*command, **QUIET)
        wait_until(lambda: has_progress(start_time))  # noqa: B023
        time.sleep(rng.uniform(0, 0.3))
        descendants = list_descendants(process)
        process.kill()
        for member in descendants if iteration % 3 == 0 else ():
            with suppress(psutil.NoSuchProcess):
                member.kill()
        assert process.wait() == -signal.SIGKILL
        wait_until(lambda: have_exited(descendants))  # noqa: B023
        mtimes = get_output_mtimes()
        assert finished.items() <= mtimes.items()
        for name in mtimes.keys() - finished.keys():
            assert len(read_frame_times(f"out/{name}")) == lengths[Path(name).stem]
        finished = mtimes
    assert start_process(*command, **QUIET).wait() == 0
    assert finished.items() <= get_output_mtimes().items()
    assert {Path(n).stem: len(read_frame_times(f"out/{n}")) for n in get_output_mtimes()} == lengths


def has_progress(since):
    """Whether a worker has updated a frame counter after the time `since`."""
    with suppress(FileNotFoundError):
        counters = Path("out/.vabcut/progress").glob("*.[0-9]*")
        return any(path.stat().st_mtime > since for path in counters if path.name[0] != ".")


def test_random_kills_leave_no_partial_output_and_redo_no_finished_clip(start_process):
    kill_at_random(start_process, kill_count=20, seed=20)


def test_ctrl_c_stops_all_workers_and_a_long_clip_resumes(start_process, vabcut):
    encode_frames("in/long.mp4", frames=generate_scene(280)[0])
    command_line = "in -o out --format mkv --matte --piece-frames 40"
    process = start_process(
        VABCUT, *TEMPORAL, *command_line.split(), stderr=subprocess.PIPE, text=True
    )
    wait_until(lambda: len(list_saved_chunks()) >= 2)
    assert "Another batch" in vabcut.expect_error(command_line)
    descendants = list_descendants(process)
    for member in (process, *descendants):  # as a terminal does
        with suppress(psutil.NoSuchProcess):
            member.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, get_output_mtimes()) == (130, {})
    wait_until(lambda: have_exited(descendants))
    list_saved_chunks()[0].write_bytes(b"PK")  # a damaged chunk is rendered again
    saved = 40 * (len(list_saved_chunks()) - 1)
    assert f"All clips: {280 - saved}/{280 - saved} frames" in vabcut(command_line)
    vabcut("in/long.mp4 -o unchunked.mkv --matte")
    assert_boundaries_match("out/long.mkv", "unchunked.mkv", range(40, 280, 40))


def assert_boundaries_match(chunked, unchunked, boundaries):
    chunked, unchunked = (
        decode_frames(chunked, "gray") > MASK_THRESHOLD,
        decode_frames(unchunked, "gray") > MASK_THRESHOLD,
    )
    assert len(chunked) == len(unchunked)
    assert (
        min(
            compute_iou(chunked[n], unchunked[n])
            for boundary in boundaries
            for n in (boundary - 1, boundary)
        )
        >= 0.95
    )


def test_a_dead_worker_fails_only_its_own_clip(start_process):
    encode_frames("in/long.mp4", frames=generate_scene(400)[0])
    encode_frames("in/short.mp4")
    command_line = "in -o out --jobs 1 --piece-frames 10"
    process = start_process(
        VABCUT, *TEMPORAL, *command_line.split(), stderr=subprocess.PIPE, text=True
    )
    wait_until(list_saved_chunks)
    children = psutil.Process(process.pid).children()
    (worker,) = (child for child in children if "spawn_main" in " ".join(child.cmdline()))
    worker.kill()
    assert re.search(r"Failed: .*long.mp4: Its worker died", process.communicate(timeout=120)[1])
    assert (process.returncode, list(get_output_mtimes())) == (1, ["short.mov"])


def test_a_cluster_that_loses_a_worker_matches_a_local_run(start_process, vabcut):
    encode_frames("in/long.mp4", frames=generate_scene(240)[0], inputs="-f lavfi -i sine=d=9")
    encode_frames("in/short.mp4")
    Path("in/junk.mp4").write_text("junk")
    command_line = "in --format mkv --matte --piece-frames 40"
    with start_cluster(start_process, [["--no-nanny"]] * 2) as (address, workers):
        batch = start_process(
            VABCUT,
            *TEMPORAL,
            *command_line.split(),
            "-o",
            "out",
            "--scheduler",
            address,
            stderr=subprocess.PIPE,
        )
        wait_until(list_saved_chunks)
        wait_until(lambda: list_descendants(workers[0]))  # it has an encoder running
        workers[0].kill()
        assert b"2 clips made, 0 done before, 1 failed" in batch.communicate(timeout=240)[1]
    vabcut(command_line, "-o", "local", status=1)
    assert (
        get_output_mtimes().keys() == get_output_mtimes("local").keys() == {"long.mkv", "short.mkv"}
    )
    assert np.array_equal(
        decode_frames("out/short.mkv", "gray"), decode_frames("local/short.mkv", "gray")
    )
    assert read_frame_times("out/long.mkv") == read_frame_times("local/long.mkv")
    assert_boundaries_match("out/long.mkv", "local/long.mkv", range(40, 240, 40))


def test_a_clip_that_kills_cluster_workers_fails_alone(start_process, vabcut):
    encode_frames("in/crash.mp4", frames=generate_scene(10)[0])
    encode_frames("in/healthy.mp4")
    Path("crash_hook.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda event, arguments: event == 'open'"
        " and str(arguments[0]).endswith('crash.mp4') and os._exit(9))"
    )
    environment = {**os.environ, "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    with start_cluster(start_process, [["--preload", "crash_hook.py"]], environment) as (
        address,
        _,
    ):
        messages = vabcut("in -o out --scheduler", address, status=1)
    assert list(get_output_mtimes()) == ["healthy.mov"]
    assert re.search(r"Failed: .*crash.mp4: Its worker died on every attempt", messages)


def test_an_invalid_scheduler_address_is_an_error(vabcut):
    encode_frames("in/a.mp4")
    assert "No Dask scheduler" in vabcut.expect_error("in -o out --scheduler nonsense://")

"""Helpers shared by the batch tests."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from distributed import Client

from tests.ffmpeg_bridge.media import SCRIPTS, list_tree

QUIET = {"stderr": subprocess.DEVNULL}
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def start_cluster(start_process, worker_options, scheduler_environment=None, **popen_options):
    """Start a scheduler, and a worker for each list in `worker_options`.

    Yield the scheduler's address and the workers' processes.
    """
    scheduler_file = str(Path("scheduler.json").absolute())
    options = [*LOOPBACK_OPTIONS, "--scheduler-file", scheduler_file]
    dask = SCRIPTS / "dask"
    start_process(dask, "scheduler", *options, "--port", "0", env=scheduler_environment, **QUIET)
    options += ["--nthreads", "1", "--local-directory", "."]
    workers = [
        start_process(dask, "worker", *options, *each, **QUIET, **popen_options)
        for each in worker_options
    ]
    with Client(scheduler_file=scheduler_file, timeout=120) as client:
        client.wait_for_workers(len(workers), timeout=120)
        yield client.scheduler.address, workers


def get_output_mtimes(directory="out"):
    """Return the mtime of each output file by name, excluding state and review files."""
    files = [name for name in list_tree(directory) if not name.startswith((".vabcut", "review."))]
    return {n: Path(directory, n).stat().st_mtime_ns for n in files if Path(directory, n).is_file()}


def write_hints(path, *hints):
    Path(path).write_text(json.dumps({"version": 1, "hints": hints}))

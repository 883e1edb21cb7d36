"""An Executor that runs a batch's tasks on a Dask cluster."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ffmpeg_bridge.errors import format_error
from ffmpeg_bridge.progress import print_message
from vabcore import VabError

CONNECT_TIMEOUT_SECONDS = 10


def is_killed_worker(error: BaseException) -> bool:
    """Whether Dask gave up on a task because the workers that it was assigned to kept dying."""
    return type(error).__name__ == "KilledWorker"  # by name, as Dask is optional


@contextmanager
def connect_to_cluster(
    address: str, state_directory: Path, initializer: Callable[[], None] | None
) -> Iterator[Executor]:
    """`initializer` runs on each worker that has joined or, if none has, on the first that does."""
    try:
        from distributed import Client
    except ImportError:
        raise VabError("--scheduler needs Dask; install VabCut with its `cluster` extra.") from None
    # The client would log a lost connection with a traceback; the batch reports it in one line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise VabError(
            f"No Dask scheduler responds at {address}; start one with `dask scheduler`."
        ) from None
    with client:
        has_access = client.run(os.path.isdir, str(state_directory))
        if not has_access:
            print_message(f"Waiting for workers to join {address}.")
        for worker in has_access:
            if not has_access[worker]:
                raise VabError(
                    f"The worker {worker} cannot access {state_directory}; mount it at that path."
                )
        if initializer:
            _initialize_workers(client, initializer, list(has_access))
        yield client.get_executor(pure=False)


def _initialize_workers(client: Any, initializer: Callable[[], None], workers: list[str]) -> None:
    # Not `client.run`, which would block each worker's event loop and so its heartbeat.
    # `allow_other_workers` keeps the task of a worker that dies from waiting for ever.
    futures = {
        f"The worker {worker}": client.submit(
            initializer, workers=[worker], allow_other_workers=True, pure=False
        )
        for worker in workers
    } or {"The first worker": client.submit(initializer, pure=False)}
    for label, future in futures.items():
        try:
            future.result()
        except Exception as error:  # the task's own, or Dask's for a lost worker or scheduler
            raise VabError(f"{label} cannot start: {format_error(error)}") from None

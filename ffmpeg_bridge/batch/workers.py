"""An Executor that runs a batch's tasks in local worker processes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import vabcore
from ffmpeg_bridge.errors import format_error, install_signal_handlers
from ffmpeg_bridge.models import needs_models
from ffmpeg_bridge.system import get_memory_limit, tune_process
from vabcore import Settings, VabError
from vabcore.concurrency import get_cpu_count

CORES_PER_JOB = 2  # one clip keeps about this many busy
BASE_BYTES, BYTES_PER_PIXEL = 400 << 20, 330  # a job's peak memory at 16 bits or more
# With `sam2`, whose networks run on several cores, and which buffers the frames of its delay.
CORES_PER_MODEL_JOB = 8
MODEL_BYTES, BYTES_PER_BUFFERED_PIXEL = 700 << 20, 8
SHUTDOWN_TIMEOUT_SECONDS = 5.0


def choose_worker_count(pixel_count: int, settings: Settings) -> int:
    """Return as many workers as the cores and memory allow for frames of `pixel_count` pixels."""
    job_cores, job_bytes = CORES_PER_JOB, BASE_BYTES + BYTES_PER_PIXEL * pixel_count
    if needs_models(settings):
        buffer_bytes = vabcore.delay_of(settings) * BYTES_PER_BUFFERED_PIXEL * pixel_count
        job_cores, job_bytes = CORES_PER_MODEL_JOB, job_bytes + MODEL_BYTES + buffer_bytes
    # One extra worker uses the cores that are idle while another clip starts or finishes.
    core_limit = get_cpu_count() // job_cores + 1
    return max(min(core_limit, get_memory_limit() * 3 // 4 // job_bytes), 1)


class LocalWorkers(Executor):
    """A pool of long-lived processes.

    Unlike in a ProcessPoolExecutor, one that dies fails only its own task.
    """

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._thread_state = threading.local()
        self._processes: list[Any] = []
        self._start_lock = threading.Lock()
        self._is_closed = False

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **unused: Any) -> Future[Any]:
        return self._threads.submit(self._run_task, task, arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop immediately. The next run resumes unfinished clips."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._start_lock:
            self._is_closed = True
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            process.join(SHUTDOWN_TIMEOUT_SECONDS)
            process.kill()
        self._threads.shutdown()

    def _run_task(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if not hasattr(self._thread_state, "process") or not self._thread_state.process.is_alive():
            self._start_process()
        try:
            self._thread_state.connection.send((task, arguments))
            result = self._thread_state.connection.recv()
        except EOFError, OSError:
            self._thread_state.process.join()
            status = self._thread_state.process.exitcode
            cause = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise VabError(
                f"Its worker died ({cause}); run the batch again, with fewer --jobs "
                "if memory ran out."
            ) from None
        if isinstance(result, VabError):
            raise result
        return result

    def _start_process(self) -> None:
        context = multiprocessing.get_context("spawn")
        with self._start_lock:
            if self._is_closed:
                raise VabError("The batch was stopped.")
            self._thread_state.connection, child_connection = context.Pipe()
            self._thread_state.process = context.Process(
                target=_serve_tasks, args=(child_connection,)
            )
            self._thread_state.process.start()
            self._processes.append(self._thread_state.process)
            child_connection.close()


def _serve_tasks(connection: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent process handles Ctrl-C
    install_signal_handlers()
    tune_process()
    sys.stdout = sys.stderr  # for OpenEXR's warnings
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        while True:
            task, arguments = connection.recv()
            try:
                result = task(*arguments)
            except Exception as error:
                result = VabError(format_error(error))
            connection.send(result)
    finally:
        os._exit(1)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)

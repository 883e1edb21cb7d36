"""Sliding windows and parallel maps over streams, in bounded memory."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

lazy import cv2
lazy from threadpoolctl import ThreadpoolController

# Items that `map_in_order` has in flight, which is also what it adds to a stream's delay.
MAP_DELAY = 2
MAX_WORKERS = 8  # more threads only contend for the GIL
MAX_NETWORK_THREADS = 32  # with more, the last bits of OpenCV's results depend on the count
CLOSE_TIMEOUT = 10  # seconds


@dataclass(frozen=True)
class Window[Item]:
    """An item and its neighbours, of which there are fewer near either end of the stream."""

    items: tuple[Item, ...]
    index: int

    @property
    def centre(self) -> Item:
        return self.items[self.index]

    def get(self, offset: int) -> Item | None:
        index = self.index + offset
        return self.items[index] if 0 <= index < len(self.items) else None

    def get_clamped(self, offset: int) -> Item:
        """The item at `offset`, or the window's end item if `offset` is out of range."""
        return self.items[min(max(self.index + offset, 0), len(self.items) - 1)]


def iterate_windows[Item](items: Iterable[Item], before: int, after: int) -> Iterator[Window[Item]]:
    """Yield one window for each item, in order. The delay is `after`."""
    buffer: deque[Item] = deque(maxlen=before + 1 + after)
    pending_count = 0
    for item in items:
        buffer.append(item)
        pending_count += 1
        if pending_count > after:
            yield Window(tuple(buffer), len(buffer) - pending_count)
            pending_count -= 1
    for index in range(len(buffer) - pending_count, len(buffer)):
        start = max(index - before, 0)
        yield Window(tuple(buffer)[start:], index - start)


def map_in_order[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map` on worker threads, for a function that releases the GIL. The delay is `MAP_DELAY`.

    All maps share one thread pool, so `function` must not wait for another map.
    """
    futures: deque[Future[Result]] = deque()
    try:
        for item in items:
            run_checkpoint()
            futures.append(_get_thread_pool(os.getpid()).submit(partial(function, item)))
            if len(futures) > MAP_DELAY:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        # The garbage collector closes an abandoned stream on any thread and under any lock,
        # where a wait with no timeout can deadlock.
        wait([future for future in futures if not future.cancel()], CLOSE_TIMEOUT)


def run_in_background(task: Callable[[], object]) -> None:
    """For an optional task. Its result, and any exception, is discarded."""
    _get_thread_pool(os.getpid()).submit(task)


class _Checkpoint(threading.local):
    callback: Callable[[], None] | None = None


_checkpoint = _Checkpoint()


def set_checkpoint(callback: Callable[[], None] | None) -> None:
    """The engine calls `callback` between short steps of this thread's work, holding no network.

    It may block, to give the cores to more urgent work, or raise, to abandon the work.
    """
    _checkpoint.callback = callback


def run_checkpoint() -> None:
    if _checkpoint.callback:
        _checkpoint.callback()


def get_cpu_count() -> int:
    return os.process_cpu_count() or 1


class _ThreadPool:
    """Unlike `ThreadPoolExecutor`, it serves the threads that outlive the main thread."""

    def __init__(self, worker_count: int) -> None:
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self._unfinished: set[Future[Any]] = set()
        self._process_id = os.getpid()
        for _ in range(worker_count):
            threading.Thread(target=self._run_worker, name="vabcore", daemon=True).start()
        atexit.register(self._drain)

    def submit[Result](self, task: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._unfinished.add(future)
        self._queue.put((future, task))
        return future

    def _run_worker(self) -> None:
        while True:
            self._run_task(*self._queue.get())

    def _run_task(self, future: Future[Any], task: Callable[[], Any]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)
        self._unfinished.discard(future)

    def _drain(self) -> None:
        """Native code must not still be running when the interpreter unloads its libraries."""
        if os.getpid() == self._process_id:
            wait(self._unfinished.copy(), CLOSE_TIMEOUT)


@cache
def _get_thread_pool(process_id: int) -> _ThreadPool:
    """One pool for each process, because a fork inherits no threads."""
    return _ThreadPool(min(get_cpu_count(), MAX_WORKERS))


class _LibraryThreadLimit:
    """Thread counts are process-wide, so the last of several concurrent streams restores them."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # the garbage collector can close a stream inside it
        self._stream_count = 0
        self._restorers: dict[str, Callable[[], None]] = {}  # by library

    @contextmanager
    def __call__(self, opencv_limit: int = 1) -> Iterator[None]:
        # Searched for every stream, because a method may have loaded another BLAS since.
        libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        with self._lock:
            self._stream_count += 1
            self._limit("cv2", cv2.getNumThreads(), cv2.setNumThreads, opencv_limit)
            for library in libraries:
                self._limit(library.filepath, library.num_threads, library.set_num_threads, 1)
        try:
            yield
        finally:
            with self._lock:
                self._stream_count -= 1
                while self._restorers and not self._stream_count:
                    self._restorers.popitem()[1]()

    def _limit(
        self, name: str, thread_count: int, set_count: Callable[[int], None], limit: int
    ) -> None:
        if thread_count > limit:
            self._restorers.setdefault(name, partial(set_count, thread_count))
            set_count(limit)


# A context manager that holds BLAS, and by default OpenCV, to one thread. Whole frames are already
# spread over our own threads, and the libraries' would only spin on arrays this small.
limit_library_threads = _LibraryThreadLimit()

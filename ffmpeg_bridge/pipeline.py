"""Runs decoding, processing and encoding concurrently, with bounded queues."""

import threading
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import Self
lazy from concurrent.futures import Future, wait

# A stage blocks when its output queue reaches either limit.
MAX_QUEUE_LENGTH, MAX_QUEUE_BYTES = 4, 8 << 20
STOP_TIMEOUT_SECONDS = 2.0  # a stage that is blocked on an idle pipe never stops
SIGNAL_POLL_SECONDS = 0.25  # on Windows, Ctrl-C does not interrupt a wait without a timeout


class StageCancelled(BaseException):
    """Cancels a stage. It is a BaseException so that `except Exception` does not catch it."""


class Pipeline:
    """Runs each iterator on its own thread, and stops them all when the context exits."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._is_stopped = False
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._condition:
            self._is_stopped = True
            self._condition.notify_all()
        deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def prefetch[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Iterate `items` on a new thread. An exception is raised after the preceding items."""
        queue: deque[Item] = deque()
        outcome: list[BaseException | None] = []
        thread = threading.Thread(
            target=self._produce_items, args=(items, queue, outcome), daemon=True
        )
        thread.start()
        self._threads.append(thread)
        return self._consume_items(queue, outcome)

    def _produce_items[Item](
        self, items: Iterable[Item], queue: deque[Item], outcome: list[BaseException | None]
    ) -> None:
        exception = None
        try:
            for item in items:
                with self._condition:
                    queue.append(item)
                    del item  # release the reference before the next item is produced
                    self._condition.notify_all()
                    self._condition.wait_for(lambda: self._is_stopped or _has_capacity(queue))
                    if self._is_stopped:
                        break
            if isinstance(items, Generator):
                items.close()
        except BaseException as error:
            exception = error
        with self._condition:
            outcome.append(exception)
            self._condition.notify_all()

    def _consume_items[Item](
        self, queue: deque[Item], outcome: list[BaseException | None]
    ) -> Iterator[Item]:
        while True:
            with self._condition:
                while not (self._is_stopped or queue or outcome):
                    self._condition.wait(SIGNAL_POLL_SECONDS)
                if self._is_stopped:
                    raise StageCancelled
                if not queue:
                    break
                item = queue.popleft()
                self._condition.notify_all()
            yield item
        if outcome[0] is not None:
            raise outcome[0]


def wait_for_result[Result](future: Future[Result]) -> Result:
    """As `future.result()`, but Ctrl-C interrupts it on every platform."""
    while not future.done():
        wait([future], SIGNAL_POLL_SECONDS)
    return future.result()


def _has_capacity[Item](queue: deque[Item]) -> bool:
    return len(queue) < MAX_QUEUE_LENGTH and sum(map(_count_bytes, queue)) < MAX_QUEUE_BYTES


def _count_bytes(item: object) -> int:
    parts = item.values() if isinstance(item, dict) else [item]
    return sum(getattr(part, "nbytes", 0) for part in parts)

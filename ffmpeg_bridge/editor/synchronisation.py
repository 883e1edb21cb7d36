"""What the editor's threads share: a count of changes, and the priority of the user's requests."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

RESUME_DELAY = 0.2  # seconds, in which the browser fetches and draws a result


class Abandoned(BaseException):
    """Raised at the engine's checkpoints, for work that is no longer needed."""


class Coordinator:
    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._urgent_count, self._resume_time = 0, 0.0
        self.version = 0  # increases with every change of state
        self.is_closed = False

    def notify_change(self) -> None:
        with self._condition:
            self.version += 1
            self._condition.notify_all()

    def wait_until(self, is_done: Callable[[], object], timeout: float | None = None) -> None:
        """Also returns once closed."""
        with self._condition:
            self._condition.wait_for(lambda: self.is_closed or is_done(), timeout)

    def wait_for_change(self, version: int) -> None:
        self.wait_until(lambda: self.version != version)

    @contextmanager
    def prioritise(self) -> Iterator[None]:
        """Background work pauses at its next checkpoint, until shortly after the block ends."""
        self._count_urgent_work(1)
        try:
            yield
        finally:
            self.defer_background_work()
            self._count_urgent_work(-1)

    def defer_background_work(self) -> None:
        self._resume_time = time.monotonic() + RESUME_DELAY

    def yield_to_urgent_work(self) -> None:
        """The checkpoint of background work."""
        while not self.is_closed and (self._urgent_count or time.monotonic() < self._resume_time):
            self.wait_until(lambda: not self._urgent_count)
            time.sleep(max(self._resume_time - time.monotonic(), 0))
        if self.is_closed:
            raise Abandoned

    def close(self) -> None:
        self.is_closed = True
        self.notify_change()

    def _count_urgent_work(self, change: int) -> None:
        with self._condition:
            self._urgent_count += change
            self._condition.notify_all()

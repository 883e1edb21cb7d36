"""Rate limiting for periodic checks whose cost grows with the size of the graph."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

IDLE_TO_BUSY_RATIO = 30  # limits checks to about 3% of the elapsed time


class Throttle:
    def __init__(self, min_interval_seconds: float) -> None:
        self._min_interval_seconds, self._next_time = min_interval_seconds, 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_time

    @contextmanager
    def measure_check(self) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            end = time.monotonic()
            interval = max(self._min_interval_seconds, (end - start) * IDLE_TO_BUSY_RATIO)
            self._next_time = end + interval

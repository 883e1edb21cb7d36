"""Progress and messages on standard error: a bar on a terminal, plain lines anywhere else."""

import re
import sys
import threading
import time
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any, Self

lazy from tqdm import tqdm

LOG_INTERVAL_SECONDS = 1.0
PROGRESS_LINE = re.compile(r"(.*): (\d+)/(\d+) frames(?:, .* left)?")  # name, completed, total


def escape_unprintable(text: str) -> str:
    """Escape newlines and terminal control sequences, which file names may contain."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@cache
def configure_progress_bars() -> None:
    """Call before any use of tqdm, including a library's.

    Its default lock holds a semaphore, which Python reports as leaked after `os._exit`.
    """
    tqdm.set_lock(threading.RLock())


def print_message(message: str) -> None:
    with suppress(OSError):  # a closed stderr (EPIPE, or EINVAL on Windows) is not fatal
        if sys.stderr.isatty():
            configure_progress_bars()
            tqdm.write(escape_unprintable(message), file=sys.stderr)
        else:
            print(escape_unprintable(message), file=sys.stderr, flush=True)


class Progress:
    def __init__(self, name: str, total: int, interval: float = LOG_INTERVAL_SECONDS) -> None:
        self._name, self._total, self._interval = escape_unprintable(name), total, interval
        self._completed = 0
        self._start_time = self._last_log_time = time.monotonic()
        self._bar: Any = None
        if sys.stderr.isatty():
            configure_progress_bars()
            self._bar = tqdm(
                desc=self._name,
                total=total,
                unit=" frames",
                dynamic_ncols=True,
                smoothing=0,
                leave=None,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def update(self, completed: int, total: int | None = None) -> None:
        has_changed = completed != self._completed
        self._completed, self._total = completed, self._total if total is None else total
        if self._bar is not None:
            self._bar.total = self._total
            self._bar.update(completed - self._bar.n)
            return
        now = time.monotonic()
        if now - self._last_log_time >= self._interval or (
            has_changed and completed == self._total
        ):
            self._last_log_time = now
            print_message(self._format_line(now - self._start_time))

    def advance(self) -> None:
        self.update(self._completed + 1)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _format_line(self, elapsed: float) -> str:
        line = f"{self._name}: {self._completed}/{self._total} frames"
        if not self._completed or not elapsed:
            return line
        rate = self._completed / elapsed
        remaining = timedelta(seconds=round(max(self._total - self._completed, 0) / rate))
        return f"{line}, {rate:.1f} fps, {remaining} left"

"""Formats errors as single lines, and converts termination signals to exceptions."""

import signal
from pathlib import Path
lazy import traceback

from vabcore import VabError

# By name, as only POSIX has SIGHUP and only Windows has SIGBREAK.
TERMINATION_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


def format_error(error: BaseException) -> str:
    if isinstance(error, VabError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory; close other programs, or lower --jobs."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, EOFError):
        frames = traceback.extract_tb(error.__traceback__)
        location = f" in {Path(frames[-1].filename).name}" if frames else ""
        return f"An input or cache file is truncated (EOFError{location}: {error})."
    return f"{type(error).__name__}: {error}"


def install_signal_handlers() -> None:
    """Raise SystemExit(128 + signal number) on termination signals, so that cleanup runs."""
    numbers = [n for n in signal.Signals if n.name in TERMINATION_SIGNALS]
    # Signals that the parent process ignored, as `nohup` does, stay ignored.
    numbers = [n for n in numbers if signal.getsignal(n) != signal.SIG_IGN]

    def raise_system_exit(number: int, frame: object) -> None:
        for other in numbers:
            signal.signal(other, signal.SIG_IGN)  # a second signal must not abort the cleanup
        raise SystemExit(128 + number)

    for number in numbers:
        signal.signal(number, raise_system_exit)

"""Frame counters, through which workers report progress in files on the shared storage."""

import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ffmpeg_bridge.batch.job import Job
from ffmpeg_bridge.batch.records import STATE_DIRECTORY
from ffmpeg_bridge.writers.staging import write_atomically

SAVE_INTERVAL_SECONDS = 0.5
SAVED_LABEL = "saved"  # of the counter of frames that an earlier run saved


def get_counter_directory(root: Path) -> Path:
    return root / STATE_DIRECTORY / "progress"


class FrameCounter:
    def __init__(self, job: Job, label: str) -> None:
        self._path = get_counter_directory(job.root) / f"{job.key}.{label}"
        self._count, self._save_time = 0, 0.0

    def add(self, frame_count: int = 1) -> None:
        self._count += frame_count
        if time.monotonic() - self._save_time > SAVE_INTERVAL_SECONDS:
            self.save()

    def save(self) -> None:
        self._save_time = time.monotonic()
        with suppress(OSError):  # a progress error must not fail the clip
            write_atomically(self._path, str(self._count).encode())


def read_counters(root: Path) -> tuple[Counter[str], Counter[str]]:
    """Return the counts of frames rendered in this run and saved earlier, by job key."""
    rendered, saved = Counter[str](), Counter[str]()
    for path in get_counter_directory(root).glob("[!.]*"):
        with suppress(OSError, ValueError):
            (saved if path.suffix == f".{SAVED_LABEL}" else rendered)[path.stem] += int(
                path.read_bytes()
            )
    return rendered, saved


def delete_counters(job: Job) -> None:
    for path in get_counter_directory(job.root).glob(f"{job.key}.*"):
        with suppress(OSError):  # Windows cannot delete a file that a worker has open
            path.unlink()

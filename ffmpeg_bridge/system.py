"""The memory limit, and allocator and garbage collector settings."""

import ctypes
import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's mallopt parameters
ASSUMED_MEMORY_BYTES = 8 << 30


def tune_process() -> None:
    """Call at the start of a command or worker process, before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads busy-wait from import
    gc.set_threshold(50_000)  # by default, collection takes a tenth of the import time
    if sys.platform == "linux":
        # Reuse freed image buffers for the next frame, which avoids page faults.
        with suppress(AttributeError):  # musl has no mallopt
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(M_MMAP_THRESHOLD, 32 << 20)
            mallopt(M_TRIM_THRESHOLD, 64 << 20)


def release_memory() -> None:
    """Free cyclic garbage, which may hold frames, and return free pages to the system."""
    gc.collect()
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl has no malloc_trim
            ctypes.CDLL(None).malloc_trim(0)


def get_memory_limit() -> int:
    if sys.platform == "win32":  # which has no sysconf
        return ASSUMED_MEMORY_BYTES
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # a container's cgroup limit
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total

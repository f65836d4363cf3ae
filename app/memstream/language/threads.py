"""Threads for running models in this process."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

_MAX_THREADS = 4
_BULK_NICENESS = 5


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MAX_THREADS)


def bulk_threads(name: str) -> ThreadPoolExecutor:
    """For work that should let queries go first, those of other processes too."""
    return ThreadPoolExecutor(thread_count(), name, _lower_priority)


def _lower_priority() -> None:
    # Only Linux gives a thread a priority of its own.
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(_BULK_NICENESS)

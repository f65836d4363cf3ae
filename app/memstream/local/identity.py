"""Recognises a process later, even though pids are reused."""

import sys
from pathlib import Path

import psutil


def start_mark(pid: int) -> str | None:
    """When the process started, as opaque text. None if it is gone or a zombie."""
    try:
        process = psutil.Process(pid)
        # A process whose first thread has ended looks like a zombie while the rest hold its files.
        if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1:
            return None
        if sys.platform != "linux":
            return str(process.create_time())
        # Linux derives a start time from the wall clock, which can be set. Ticks since boot stay put.
        ticks = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19].decode()
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}+{ticks}"
    except (psutil.Error, FileNotFoundError, ProcessLookupError):
        return None


def is_alive(pid: int, mark: str) -> bool:
    return start_mark(pid) == mark

"""Log files that processes append to directly, so that they keep working if the supervisor dies."""

import os
from pathlib import Path
from typing import BinaryIO

MAX_LOG_BYTES = 5_000_000


def open_log(path: Path) -> BinaryIO:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    trim(path)
    path.touch(0o600)
    return path.open("ab")


def trim(path: Path, limit: int = MAX_LOG_BYTES) -> None:
    """Moves the end of an oversized log to NAME.1, and empties the log under its writer."""
    try:
        if path.stat().st_size <= limit:
            return
    except FileNotFoundError:
        return
    previous = path.with_name(f"{path.name}.1")
    with path.open("r+b") as log:
        log.seek(-limit, os.SEEK_END)
        end = log.read()
        log.truncate(0)
    previous.touch(0o600)
    previous.write_bytes(end)


def last_lines(path: Path, since: int = 0, count: int = 15) -> str:
    """The end of what was written after the byte offset `since`."""
    try:
        with path.open("rb") as log:
            size = log.seek(0, os.SEEK_END)
            log.seek(max(since if since <= size else 0, size - 64_000))
            lines = log.read().decode(errors="replace").splitlines()
    except FileNotFoundError:
        return ""
    # Java's stack frames would crowd out the line that names the cause.
    return "\n".join([line for line in lines if line.strip() and not line.startswith("\tat ")][-count:])

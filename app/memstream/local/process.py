"""One operating-system process, with a log and a record by which it is found if it is orphaned."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from memstream.core.errors import Misconfigured, Unavailable
from memstream.local.files import write_private
from memstream.local.identity import is_alive, start_mark
from memstream.local.logs import last_lines, open_log

GRACE_SECONDS = 40.0
_POLL_SECONDS = 0.05


class Process:
    def __init__(self, name: str, record: Path, log: Path, stop_signal: int = signal.SIGTERM) -> None:
        self.name = name
        self.log = log
        self._record = record
        self._stop_signal = stop_signal
        self._popen: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @property
    def pid(self) -> int | None:
        return self._popen.pid if self._popen and self.running else None

    @property
    def running(self) -> bool:
        return self._popen is not None and self._popen.poll() is None

    @property
    def exit_code(self) -> int | None:
        return self._popen.poll() if self._popen else None

    def spawn(self, argv: Sequence[str | Path], *, feed: bytes | None = None, **options: Any) -> None:
        """Starts it in its own session, so that Ctrl-C reaches only the supervisor, which stops in order."""
        self.stop()
        log = open_log(self.log)
        try:
            self._log_start = os.fstat(log).st_size
            stdin = subprocess.DEVNULL if feed is None else subprocess.PIPE
            self._popen = subprocess.Popen(
                argv, stdin=stdin, stdout=log, stderr=log, start_new_session=True, **options
            )
        except OSError as error:
            raise Misconfigured(f"Cannot start {self.name}: {error}") from error
        finally:
            os.close(log)
        pid = self._popen.pid
        record = {"pid": pid, "started": start_mark(pid) or "", "signal": int(self._stop_signal)}
        write_private(self._record, json.dumps(record))
        if self._popen.stdin and feed:
            with suppress(BrokenPipeError), self._popen.stdin as pipe:
                pipe.write(feed)

    def run(self, argv: Sequence[str | Path], **options: Any) -> None:
        """Runs a preparatory command to its end."""
        self.spawn(argv, **options)
        try:
            while self.running:
                time.sleep(_POLL_SECONDS)
            if self.exit_code != 0:
                raise Unavailable(self.describe("could not be set up"))
        finally:
            self.kill()

    def wait_until(self, ready: Callable[[], bool], timeout: float = 180) -> None:
        deadline = time.monotonic() + timeout
        while self.running:
            if ready():
                return
            if time.monotonic() > deadline:
                self.kill()
                raise Unavailable(self.describe(f"was not ready after {timeout:.0f} s"))
            time.sleep(2 * _POLL_SECONDS)
        raise Unavailable(self.describe(f"exited with code {self.exit_code} while starting"))

    def describe(self, what_happened: str) -> str:
        return f"{self.name} {what_happened}. From {self.log}:\n{last_lines(self.log, self._log_start)}"

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        end_recorded([self._record], grace)
        if self._popen:
            # A no-op, unless the record was deleted from under us.
            self._popen.kill()
            self._popen.wait()

    def kill(self) -> None:
        self.stop(grace=0)


def end_recorded(records: Sequence[Path], grace: float = GRACE_SECONDS) -> int:
    """Ends these processes and their descendants, killing what outlasts `grace`. Returns how many ran."""
    leaders: dict[int, str] = {}
    family: dict[int, str] = {}
    for path in records:
        # A missing or unreadable record, or a process that ends meanwhile, leaves nothing to do.
        with suppress(FileNotFoundError, ValueError, KeyError, psutil.NoSuchProcess, ProcessLookupError):
            record = json.loads(path.read_text())
            pid, mark = record["pid"], record["started"]
            if is_alive(pid, mark):
                leaders[pid] = mark
                for child in psutil.Process(pid).children(recursive=True):
                    family[child.pid] = start_mark(child.pid) or ""
                if grace > 0:
                    os.kill(pid, record["signal"])
    wait_for_exit(leaders, grace)
    everyone = leaders | family
    for pid, mark in everyone.items():
        if is_alive(pid, mark):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    wait_for_exit(everyone, GRACE_SECONDS)
    for path in records:
        path.unlink(missing_ok=True)
    return len(leaders)


def wait_for_exit(marks: dict[int, str], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while any(is_alive(pid, mark) for pid, mark in marks.items()):
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True

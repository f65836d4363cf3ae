"""Progress bars on standard error. Threads share one display."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

Report = Callable[[float, float], None]
"""Takes how much is done, and the total."""

_lock = threading.Lock()
_display = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeElapsedColumn(),
    console=Console(stderr=True),
    refresh_per_second=4,
    redirect_stdout=False,
)


@contextmanager
def progress(description: str) -> Iterator[Report]:
    """A bar, or one plain line where there is no terminal."""
    if not _display.console.is_terminal:
        say(f"{description}...")
        yield lambda done, total: None
        return
    with _lock:
        task = _display.add_task(description, total=None)
        _display.start()
    try:
        yield lambda done, total: _display.update(task, completed=done, total=total)
    finally:
        with _lock:
            _display.remove_task(task)
            if not _display.tasks:
                _display.stop()


def say(line: str) -> None:
    # The terminal may be gone, which is no reason to stop supervising.
    with suppress(OSError):
        _display.console.print(line, markup=False, highlight=False, soft_wrap=True)

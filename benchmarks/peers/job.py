"""What the drivers share. They run in a peer's own environment, and import nothing of memstream.

A driver takes two paths: the job to read, and the result to write.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def read_job() -> Any:
    return json.loads(Path(sys.argv[1]).read_text())


def write_result(**result: Any) -> None:
    Path(sys.argv[2]).write_text(json.dumps(result))


def text_of(event: dict[str, Any]) -> str:
    """Neither peer searches a speaker field, and the questions name people."""
    return f"{event['speaker']}: {event['content']}" if event.get("speaker") else event["content"]


def seconds_for(work: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def searched(search: Callable[[str, str], list[str]], queries: Sequence[str]) -> dict[str, Any]:
    search("warm-up", "What did they talk about?")
    found, milliseconds = [], []
    for query in queries:
        started = time.perf_counter()
        found.append(search("measured", query)[:10])
        milliseconds.append((time.perf_counter() - started) * 1000)
    return {"found": found, "milliseconds": milliseconds}

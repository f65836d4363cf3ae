"""What a section of the speed benchmark works with."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Literal

import numpy as np

from benchmarks.harness import bare
from benchmarks.harness.datasets import Copies, Question
from benchmarks.harness.installation import Installation, Services, installed
from benchmarks.harness.results import Figure
from benchmarks.harness.stand_in import FREE
from benchmarks.harness.usage import settle

Vectors = Literal["real", "free", "prepared"]

_USER_MESSAGES = 700
_FEWEST_QUERIES = 20


@dataclass
class Timings:
    milliseconds: list[float] = field(default_factory=list)
    degraded: int = 0

    def take(self, ask: Callable[..., Any], *arguments: Any) -> Any:
        started = time.perf_counter()
        reply = ask(*arguments)
        self.milliseconds.append((time.perf_counter() - started) * 1000)
        self.degraded += isinstance(reply, dict) and reply.get("degraded", False)
        return reply

    @property
    def p50(self) -> float:
        return float(np.median(self.milliseconds))

    @property
    def p95(self) -> float:
        return float(np.percentile(self.milliseconds, 95))

    def figures(self, key: str, label: str) -> list[Figure]:
        return [
            Figure(f"{key}_p50", f"{label}, p50", self.p50, "ms"),
            Figure(f"{key}_p95", f"{label}, p95 of {len(self.milliseconds)}", self.p95, "ms"),
        ]


def degraded(*timings: Timings) -> Figure:
    """An empty answer is quick, so a latency counts only beside this."""
    return Figure("degraded", "Degraded replies among these", sum(t.degraded for t in timings), at_most=0)


def timed(ask: Callable[[str, str], Any], user: str, queries: Iterable[str]) -> Timings:
    timings = Timings()
    for query in queries:
        timings.take(ask, user, query)
    return timings


class Bench:
    """Runs one installation at a time, since an idle one would take a share of the cores."""

    def __init__(
        self, services: Services, copies: Copies, scale: float, peers: Path | None, slow: int
    ) -> None:
        self.services, self.copies, self.peers, self.slow_queries = services, copies, peers, slow
        self.release: Path | None = None  # a checkout of an earlier release, to compare with
        self.folds: Path | None = None  # held-out weights, from tune_ranking.py
        self._scale = scale
        self._running = ExitStack()
        self._current: tuple[Vectors, Installation] | None = None
        self._names = count()
        self.user_messages = self.scaled(_USER_MESSAGES)

    def scaled(self, size: int, least: int = 1) -> int:
        return max(least, round(size * self._scale))

    def name(self, stem: str) -> str:
        return f"{stem}{next(self._names)}"

    @cached_property
    def questions(self) -> list[Question]:
        return self.copies.questions(self.user_messages)

    def queries(self, number: int) -> list[str]:
        return self.copies.queries(self.questions, self.scaled(number, _FEWEST_QUERIES))

    @cached_property
    def prepared_vectors(self) -> str:
        path = self.services.folder / "vectors.npz"
        bare.save_vectors(self.copies.history("originals", self.scaled(len(self.copies.events))), path)
        return str(path)

    @cached_property
    def prepared_readings(self) -> str:
        path = self.services.folder / "readings.pickle"
        bare.save_readings(self.copies.events, path)
        return str(path)

    def installation(
        self, vectors: Vectors, *, empty: bool = False, folds: Path | None = None
    ) -> Installation:
        """The running one if it will do. A new one has loaded its code and models before it is returned."""
        if empty or folds or self._current is None or self._current[0] != vectors:
            self.stop()
            source = self.prepared_vectors if vectors == "prepared" else FREE if vectors == "free" else None
            starting = installed(self.services, vectors=source, folds=folds)
            self._current = vectors, self._running.enter_context(starting)
            self._warm_up(self._current[1])
        settle(self._current[1])
        return self._current[1]

    def _warm_up(self, installation: Installation) -> None:
        user = self.name("warm-up")
        installation.ingest(self.copies.history(user, 100))
        for query in self.copies.queries(self.questions, 20):
            installation.http.recall(user, query)
            installation.kafka.recall(user, query)

    def load_user(self, installation: Installation, size: int) -> str:
        user = self.name("user")
        events = self.copies.history(user, size)
        installation.ingest(events)
        installation.require_complete(events)
        settle(installation)
        return user

    def stop(self, *, show_logs: bool = False) -> None:
        if show_logs and self._current:
            self._current[1].show_logs()
        self._current = None
        self._running.close()

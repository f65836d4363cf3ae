"""Keeps each session's rolling window and last activity, and emits extraction jobs and endings."""

import time
from collections.abc import Iterator, Sequence

from pydantic import TypeAdapter

from memstream.core import ids
from memstream.core.erasure import Erasure
from memstream.core.messages import Message, SessionClose
from memstream.core.payloads import read_record
from memstream.core.records import Check, read_journal_record
from memstream.core.sessions import Activity, SessionWork, Timing
from memstream.core.windows import Window
from memstream.store.erasures import markers_for
from memstream.stream.bus import Outgoing, encode
from memstream.stream.stage import Batch, Runtime, Stage, Timer
from memstream.stream.tables import SessionTable
from memstream.stream.topics import Topic

_CHECK: TypeAdapter[Check] = TypeAdapter(Check)
# With the timer's pace, a live message's job is issued well within ten seconds.
_LINGER_SECONDS = 7


def _now() -> int:
    return int(time.time() * 1000)


class Sessions(Stage):
    name = "sessions"
    table_topics = (Topic.WINDOWS, Topic.ACTIVITY)

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        settings = runtime.settings
        # Waiting saves model calls. The rules cost nothing, so with them nothing waits.
        self._timing = Timing(
            settings.session_idle_seconds, 0 if settings.llm == "rules" else _LINGER_SECONDS
        )
        self._due: dict[int, dict[str, int]] = {}  # by partition and session; read from the table on demand
        self._behind_at: dict[int, int] = {}  # the journal's time, for each partition with a backlog
        self._assigned_at = _now()

    async def start(self, tables: Sequence[SessionTable]) -> None:
        self._windows, self._activity = tables

    def reassigned(self, partitions: set[int]) -> None:
        self._due, self._behind_at, self._assigned_at = {}, {}, _now()
        for table in (self._windows, self._activity):
            for key, _ in table.live_items():
                if self.runtime.router.of_session(key) not in partitions:
                    table.drop_local(key)

    def _load_window(self, key: str) -> Window:
        return Window.model_validate_json(raw) if (raw := self._windows.get(key)) else Window()

    def _load_activity(self, key: str) -> Activity | None:
        return Activity.model_validate_json(raw) if (raw := self._activity.get(key)) else None

    def _in_partition(self, table: SessionTable, partition: int) -> Iterator[tuple[str, bytes]]:
        return (item for item in table.live_items() if self.runtime.router.of_session(item[0]) == partition)

    def _due_times(self, partition: int) -> dict[str, int]:
        if partition not in self._due:
            self._due[partition] = {
                key: self._timing.due(Activity.model_validate_json(raw))
                for key, raw in self._in_partition(self._activity, partition)
            }
        return self._due[partition]

    async def handle(self, batch: Batch) -> None:
        work = SessionWork(batch.partition, self._timing, self._load_window, self._load_activity)
        if batch.topic == Topic.JOURNAL:
            await self._follow_journal(batch, work)
        else:
            flush = any(check.flush for _, check in batch.decoded(lambda raw: read_record(_CHECK, raw)))
            now = self._clock(batch.partition)
            for key, due in self._due_times(batch.partition).items():
                if flush or due <= now:
                    work.check(key, now, flush=flush)
        await self._emit(work)
        await self._keep(work)

    async def _follow_journal(self, batch: Batch, work: SessionWork) -> None:
        records = [(record, value) for record, value in batch.decoded(_unless_tombstone) if value]
        users = (value.user_id for _, value in records if not isinstance(value, Erasure))
        markers = await markers_for(self.runtime.database, users)
        for record, value in records:
            if isinstance(value, Erasure):
                markers.add(value)
                for key in {*self._sessions_of(value, batch.partition), *work.activities}:
                    work.erase(key, value)
            elif not markers.cover(value):
                if isinstance(value, Message):
                    work.hear(value, record.offset, record.timestamp)
                else:
                    work.close(value, record.offset)
        if not self._timing.linger_seconds:
            for key in list(work.activities):
                work.flush(key)
        if batch.caught_up:
            self._behind_at[batch.partition] = 0
        else:
            self._behind_at[batch.partition] = batch.records[-1].timestamp

    def _sessions_of(self, erasure: Erasure, partition: int) -> Iterator[str]:
        if erasure.scope != "user":
            named = {*erasure.tainted, *filter(None, [erasure.session_key])}
            yield from (key for key in named if self.runtime.router.of_session(key) == partition)
            return
        for key, raw in self._in_partition(self._activity, partition):
            if erasure.user_key in map(ids.user_key, Activity.model_validate_json(raw).last.members):
                yield key

    def _clock(self, partition: int) -> int:
        if partition in self._behind_at:
            return self._behind_at[partition] or _now()
        # Nothing has been fetched since the rebalance. A backlog would have shown itself in a moment.
        return _now() if _now() - self._assigned_at > 3000 else 0

    async def _emit(self, work: SessionWork) -> None:
        router = self.runtime.router
        await self.runtime.bus.publish(
            [
                *map(router.job, work.jobs),
                *(router.consolidation(ended.user_id, ended, ended.session_key) for ended in work.endings),
            ]
        )

    async def _keep(self, work: SessionWork) -> None:
        due_times = self._due_times(work.partition)
        for key, window in work.windows.items():
            _assign(self._windows, key, encode(window) if window.recent or window.pending else None)
        for key, activity in work.activities.items():
            _assign(self._activity, key, encode(activity) if activity else None)
            if activity:
                due_times[key] = self._timing.due(activity)
            else:
                due_times.pop(key, None)
        # Windows first: an activity that says "nothing pending" must never outlive a window that has some.
        for table in (self._windows, self._activity):
            await self.runtime.bus.publish(table.unsent())
            table.mark_sent()

    async def _ask_for_checks(self, partitions: set[int]) -> None:
        """Only an agent may change a table, so the timer just reads, and writes to the agent."""
        due = [p for p in partitions if min(self._due_times(p).values(), default=2**62) <= self._clock(p)]
        await self.runtime.bus.publish(Outgoing(Topic.CHECKS, None, encode(Check()), p) for p in due)

    def timers(self) -> list[Timer]:
        return [(0.5, self._ask_for_checks)]


def _unless_tombstone(raw: bytes | None) -> Message | SessionClose | Erasure | None:
    return None if raw is None else read_journal_record(raw)


def _assign(table: SessionTable, key: str, value: bytes | None) -> None:
    if value is not None and value != table.get(key):
        table[key] = value
    elif value is None and key in table:
        del table[key]

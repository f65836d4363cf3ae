"""What consolidation reads and writes through: it always sees its own earlier findings."""

import asyncio
from collections.abc import Sequence
from weakref import WeakValueDictionary

from cachetools import TTLCache

from memstream.domain.errors import Unavailable
from memstream.providers.reader import reader_for
from memstream.reflection import Reflector, build_reflector
from memstream.store.generations import Log, read_progress
from memstream.store.visible import Embedded, read_audience_state
from memstream.stream.bus import Outgoing
from memstream.stream.runtime import Runtime

_PATIENCE_SECONDS = 10


class ConsolidationContext:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._reflectors: dict[str, Reflector] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._reached: dict[tuple[Log, int], int] = {}
        self._written: TTLCache[str, int] = TTLCache(100_000, 600)  # each user's latest findings offset

    def lock_for(self, user_id: str) -> asyncio.Lock:
        return self._locks.setdefault(user_id, asyncio.Lock())

    async def wait_for(self, log: Log, partition: int, offset: int) -> None:
        """Until the record at this offset is in Postgres."""
        pause, waited = 0.005, 0.0
        while self._reached.get((log, partition), 0) <= offset:
            self._reached = await read_progress(self.runtime.database)
            if self._reached.get((log, partition), 0) <= offset:
                if waited > _PATIENCE_SECONDS:
                    raise Unavailable(f"waiting for the {'index' if log == 'journal' else 'project'} stage")
                await asyncio.sleep(pause)
                pause, waited = min(0.1, pause * 1.5), waited + pause

    async def catch_up(self, user_id: str) -> None:
        if (offset := self._written.get(user_id)) is not None:
            await self.wait_for("findings", self.runtime.router.of_user(user_id), offset)

    async def objects_of(self, user_id: str, view: str | None) -> tuple[list[Embedded], str]:
        """The user's own objects in an agent's view, and the embedder that made their vectors."""
        state = await read_audience_state(self.runtime.database, user_id, agent_id=view)
        return [
            each for each in await self.runtime.objects.seen(state) if each[0].user_id == user_id
        ], state.embedder

    def reflector(self, embedder: str) -> Reflector:
        if embedder not in self._reflectors:
            self._reflectors[embedder] = build_reflector(
                reader_for(self.runtime.settings), self.runtime.model, self.runtime.embedders.named(embedder)
            )
        return self._reflectors[embedder]

    async def log(self, user_id: str, records: Sequence[Outgoing]) -> None:
        """Publishes to the findings topic."""
        if records:
            self._written[user_id] = max(await self.runtime.bus.publish(records))

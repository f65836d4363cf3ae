"""Stores messages, and embeds them in batches."""

import asyncio
import logging
import time
from datetime import UTC, datetime

from memstream.core.erasure import Erasure
from memstream.core.errors import Unavailable
from memstream.core.messages import Message
from memstream.core.records import SessionEnded, read_journal_record
from memstream.store.generations import read_generation, writing
from memstream.store.journal import Erased, Passage, apply_journal
from memstream.stream import vectorising
from memstream.stream.bus import Outgoing
from memstream.stream.stage import Batch, Runtime, Stage, Timer
from memstream.stream.topics import Topic

log = logging.getLogger(__name__)

# Past this, the batch is stored without vectors, so that a slow embedder cannot hide messages for long.
_EMBEDDING_SECONDS = 60
_REST_SECONDS = 5


class Index(Stage):
    name = "index"
    batch_size = 256

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._embedder = ""
        self._resting_until = 0.0

    async def handle(self, batch: Batch) -> None:
        database = self.runtime.database
        records = batch.logged(read_journal_record)
        passages = vectorising.cut(logged.record for logged in records if isinstance(logged.record, Message))
        embedder = self._embedder = self._embedder or (await read_generation(database)).embedder
        await self._embed(passages, embedder)
        async with writing(database, "journal", batch.partition) as write:
            self._embedder = write.embedder
            vectorising.require_embedder(embedder, write.embedder)
            erased = await apply_journal(write, records, passages)
            # Before the commit: after it, nothing would remember which keys to tombstone.
            await self.runtime.bus.publish(self._aftermath(erased, batch.partition))
            await write.advance(batch.next_offset)
        if any(isinstance(logged.record, Erasure) for logged in records):
            self.runtime.embedders.clear_caches()

    async def _embed(self, passages: dict[str, list[Passage]], embedder: str) -> None:
        if time.monotonic() < self._resting_until:
            return
        try:
            await asyncio.wait_for(
                vectorising.embed(passages, self.runtime.embedders.named(embedder)), _EMBEDDING_SECONDS
            )
        except (Unavailable, TimeoutError) as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            log.warning(
                "storing messages without vectors", extra={"cause": str(error) or "the embedder is slow"}
            )

    def _aftermath(self, erased: Erased, partition: int) -> list[Outgoing]:
        outgoing = [Outgoing(Topic.JOURNAL, key, None, partition) for key in erased.keys]
        for stamp, marker in erased.sessions:
            revised = SessionEnded(
                type="session.revised",
                reason="erasure",
                ended_at=datetime.fromtimestamp(marker.record.cutoff / 1000, UTC),
                arrived_at=marker.record.cutoff,
                position=0,
                journal_partition=partition,
                journal_offset=marker.offset,
                **stamp.model_dump(include={"user_id", "session_id", "session_key", "participants"}),
            )
            outgoing.append(self.runtime.router.consolidation(revised.user_id, revised, revised.session_key))
        return outgoing

    async def _backfill(self, partitions: set[int]) -> None:
        await vectorising.backfill_messages(self.runtime.database, self.runtime.embedders, partitions)

    def timers(self) -> list[Timer]:
        return [(2, self._backfill)]

"""What the stages of one process share."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from memstream.domain.findings import Finding
from memstream.domain.records import Job
from memstream.domain.scopes import tenant_of
from memstream.providers.embedders.pool import Embedders
from memstream.providers.llm.model import TOKENS_SPENT, LanguageModel
from memstream.settings import Settings
from memstream.store.database import Database
from memstream.store.visible import VisibleObjects
from memstream.stream.bus import Bus, Router
from memstream.stream.erasing import ErasureFilter
from memstream.stream.problems import Problems
from memstream.telemetry import TENANT_TOKENS

RecordT = TypeVar("RecordT", Finding, Job)

_OBJECTS_KEPT = 3000


@dataclass(frozen=True)
class Runtime:
    """`model` is the language model, if one is set and a stage of this process needs it."""

    settings: Settings
    bus: Bus
    router: Router
    database: Database
    embedders: Embedders
    model: LanguageModel | None = None

    @cached_property
    def erasures(self) -> ErasureFilter:
        return ErasureFilter(self.database)

    @cached_property
    def objects(self) -> VisibleObjects:
        """For work that comes to a user once a session, and so gains little by keeping many."""
        return VisibleObjects(self.database, _OBJECTS_KEPT)

    @cached_property
    def problems(self) -> Problems:
        return Problems(self.database)

    @property
    def calls_at_once(self) -> int:
        """How many users a stage that may ask the model should work for at a time."""
        return self.settings.llm_concurrency if self.model else 12

    @asynccontextmanager
    async def working_for(self, user_id: str) -> AsyncIterator[None]:
        """Counts the model tokens that this task spends meanwhile for the user's tenant."""
        spent = Counter[str]()
        with_spent = TOKENS_SPENT.set(spent)
        try:
            yield
        finally:
            TOKENS_SPENT.reset(with_spent)
            if spent and (tenant_id := tenant_of(user_id)):
                for direction, tokens in spent.items():
                    TENANT_TOKENS.labels(tenant_id, direction).inc(tokens)
                await self.database.run_once("add_tenant_tokens", tenant_id=tenant_id, **spent)

    async def emit(self, records: Iterable[RecordT]) -> list[tuple[int, RecordT]]:
        """Publishes those that no erasure covers, and returns them with their offsets.

        Raises Unavailable in an outage, and Refused for a record that is too large for Kafka.
        """
        kept = await self.erasures.unerased(list(records))
        offsets = await self.bus.publish(
            self.router.job(record) if isinstance(record, Job) else self.router.finding(record)
            for record in kept
        )
        return list(zip(offsets, kept, strict=True))

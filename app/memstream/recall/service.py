"""Answers a recall request. Every API calls this."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from cachetools import TTLCache

from memstream.caches import erasable
from memstream.domain import ids
from memstream.domain.audience import Audience
from memstream.domain.cleaning import clean
from memstream.domain.errors import MemstreamError
from memstream.domain.events import ChatEvent
from memstream.domain.filters import Matching
from memstream.domain.recall import Context, RecallRequest
from memstream.kinds.learning import Learning
from memstream.providers.embedders.embedder import Vector
from memstream.providers.embedders.pool import Embedders
from memstream.recall.audiences import AudienceObjects
from memstream.recall.audit import RecallLog
from memstream.recall.compose import compose, query_text
from memstream.recall.indexes import ResidentIndexes
from memstream.recall.live import PublishedTurns, unindexed_turns
from memstream.recall.resident_objects import ResidentObjects
from memstream.recall.search import MessageIndex
from memstream.recall.search.conversation import READ_CHARACTERS, LiveTurn
from memstream.settings import Settings
from memstream.store.database import Database
from memstream.store.erasures import ErasureWatch
from memstream.store.filtering import matching_messages
from memstream.store.replica import ReplicatedDatabase
from memstream.store.visible import (
    AudienceState,
    GenerationSwitched,
    read_audience_state,
)
from memstream.telemetry import CACHE_LOOKUPS, RECALL_LATENCY
from memstream.tracing import span

log = logging.getLogger(__name__)

_RESULTS_KEPT = 1024
_TURNS_EMBEDDED = 4
# More events than this at once are an import, and no recall is about to follow them.
_MOST_LIVE_EVENTS = 12
_MOST_WARMING = 4
# Of the deadline. The rest is for answering from what has loaded.
_SCAN_SHARE = 0.6


class _Asked(NamedTuple):
    """A request under its users' own ids, with what has been read for it so far."""

    request: RecallRequest
    state: AudienceState
    session_key: str | None
    published: Sequence[ChatEvent]
    embeddings: Mapping[tuple[str, str], Awaitable[Vector | None]]  # under way, by embedder and text
    began: float  # by the event loop's clock


class Recaller:
    def __init__(self, database: Database, embedders: Embedders, settings: Settings) -> None:
        self._log = RecallLog(database)
        self._preferring_replica: Callable[[], AbstractContextManager[None]] = nullcontext
        if settings.postgres_replica:
            database = ReplicatedDatabase(database.dsn, Database(settings.postgres_replica, database.schemas))
            self._preferring_replica = database.preferring_replica
        self._database, self._embedders, self._settings = database, embedders, settings
        self._objects = ResidentObjects(database, settings)
        self._indexes = erasable(ResidentIndexes(database, settings.recall_index_megabytes << 20))
        # The key holds the revisions that a result was built from, so a stale one is never found.
        self._results: TTLCache[object, Context] = erasable(
            TTLCache(_RESULTS_KEPT, settings.recall_cache_seconds)
        )
        self._erasures = ErasureWatch(database)
        self._warmed: set[str] = set()
        self._published = PublishedTurns()
        self._warming: dict[Audience, asyncio.Task[None]] = {}
        self._generation, self._embedder = "", ""  # as the latest request found them

    def expect(self, events: Sequence[ChatEvent]) -> None:
        """Takes note of what this process has published, and loads its users for the recalls that follow."""
        events = [event.qualified(tenants=self._settings.tenants) for event in events]
        self._published.add(events)
        for event in events if len(events) <= _MOST_LIVE_EVENTS else ():
            audience = Audience.of([event.user_id, *event.participants], agent_id=event.agent_id)
            is_cold = self._indexes.held(self._generation, audience) is None and audience not in self._warming
            if event.type == "message" and is_cold and len(self._warming) < _MOST_WARMING:
                self._warming[audience] = asyncio.create_task(self._warm(audience))

    async def _warm(self, audience: Audience) -> None:
        people = sorted(audience.people)
        try:
            with suppress(MemstreamError), self._preferring_replica():
                state = await read_audience_state(self._database, people[0], people, (), audience.agent_id)
                self._generation, self._embedder = state.generation, state.embedder
                self._indexes.prepare(state)
                await self._objects.current(state)
        finally:
            del self._warming[audience]

    async def recall(self, request: RecallRequest, *, recorded: bool = True) -> Context:
        """Raises Refused for a bad tenant, and nothing for an outage or a missed deadline.

        Only what may feed a prompt is `recorded`.
        """
        tenants = self._settings.tenants
        ignored = request.ignored if tenants or request.tenant_id is None else [*request.ignored, "tenant_id"]
        request = request.qualified(tenants=tenants)
        with RECALL_LATENCY.time(), span("build context") as attributes:
            try:
                async with asyncio.timeout(self._settings.recall_deadline_seconds):
                    try:
                        with self._preferring_replica():
                            context = await self._answer(request, recorded)
                    except GenerationSwitched:
                        context = await self._answer(request, recorded)
            except (MemstreamError, TimeoutError) as error:
                log.warning("recall is degraded", extra={"cause": str(error) or "the deadline passed"})
                context = Context(token_budget=request.max_tokens, degraded=True)
            attributes |= {"memstream.items": len(context.items), "memstream.degraded": context.degraded}
        return context.model_copy(update={"correlation_id": request.correlation_id, "ignored": ignored})

    async def _answer(self, request: RecallRequest, recorded: bool) -> Context:
        now, began = datetime.now(UTC), asyncio.get_running_loop().time()
        query = clean(request.query)  # it may go to a hosted embedder
        embeddings = self._embed_early(request, query)
        state = await read_audience_state(
            self._database, request.user_id, request.participants, request.about, request.agent_id
        )
        self._generation, self._embedder = state.generation, state.embedder
        if _reads_messages(request):
            self._indexes.prepare(state)
        held = await self._objects.current(state)
        if not held.enabled:
            return Context(token_budget=request.max_tokens, reason="memory_off")
        people = sorted(state.audience.people)
        session_key = request.session_id and ids.session_key(people, request.session_id)
        lapsed = held.object_index.lapsed(now)
        published = self._published.of(request)
        turns = tuple(event.message_id for event in published)
        key = state, lapsed, turns, request.model_dump_json(exclude={"correlation_id"})
        context = self._results.get(key)
        CACHE_LOOKUPS.labels("recall", "miss" if context is None else "hit").inc()
        if context is None:
            resolved = {
                "user_id": state.user_id,
                "participants": people if len(people) > 1 else [],
                "about": sorted(state.audience.about),
                "query": query,
            }
            asked = _Asked(
                request.model_copy(update=resolved), state, session_key, published, embeddings, began
            )
            context, exact = await self._search(asked, held, now)
            if exact and self._settings.recall_cache_seconds:
                self._results[key] = context
        if recorded:
            learnings = [each for each in held.object_index.all(Learning) if each.status == "active"]
            self._log.add(state.user_id, request, session_key, context, learnings, now)
        return context

    def _embed_early(
        self, request: RecallRequest, query: str
    ) -> dict[tuple[str, str], Awaitable[Vector | None]]:
        """While Postgres answers. Only in this process: it is not yet known that the user's memory is on."""
        audience = Audience.of([request.user_id, *request.participants], agent_id=request.agent_id)
        index = self._indexes.held(self._generation, audience)
        if index is None or not self._embedder.startswith("onnx:") or not query.strip():
            return {}
        text = query_text(query, index)
        return {(self._embedder, text): asyncio.create_task(self._embed(self._embedder, text))}

    async def _search(self, asked: _Asked, held: AudienceObjects, now: datetime) -> tuple[Context, bool]:
        """The context, and whether it is as good as it can be."""
        request, state, session_key = asked.request, asked.state, asked.session_key
        resident = await self._indexes.current(state) if _reads_messages(request) else MessageIndex()
        text = request.query if resident is None else query_text(request.query, resident)
        needs_vector = bool(text.strip() and (state.scopes or state.owners))
        vector = None
        if needs_vector:
            vector = await (asked.embeddings.get((state.embedder, text)) or self._embed(state.embedder, text))
        messages, matching = (
            await self._shortlist(asked, text, vector) if resident is None else (resident, None)
        )
        index = (self._indexes.newest_part(state) or MessageIndex()) if messages is None else messages
        unindexed = unindexed_turns(asked.published, session_key, index) if session_key else []
        if unindexed and vector is not None:
            unindexed = await self._with_vectors(unindexed, request.query, index, state.embedder)
        context = compose(
            request,
            vector,
            index,
            held.object_index,
            now=now,
            live_session_key=session_key,
            embedder=state.embedder,
            settings=self._settings,
            provenance=held.provenance,
            unindexed=unindexed,
            matching=matching,
        )
        lacks_vectors = needs_vector and (vector is None or state.awaits_vectors)
        context.degraded = lacks_vectors or messages is None or held.is_partial
        return context, resident is not None and not context.degraded

    async def _with_vectors(
        self, turns: Sequence[LiveTurn], query: str, index: MessageIndex, embedder: str
    ) -> list[LiveTurn]:
        """For the person's last turns. Most were queries a moment ago, so their vectors are in the cache."""
        texts = [turn.text for turn in turns if turn.role == "user"][-_TURNS_EMBEDDED:]
        texts = [text for text in texts if text != query.strip()[:READ_CHARACTERS]]
        found = await asyncio.gather(*(self._embed(embedder, query_text(text, index)) for text in texts))
        vectors = dict(zip(texts, found, strict=True))
        return [turn._replace(vector=vectors.get(turn.text)) for turn in turns]

    async def _shortlist(
        self, asked: _Asked, text: str, vector: Vector | None
    ) -> tuple[MessageIndex | None, Matching | None]:
        """No index if the scan is too slow: what has been loaded is still worth answering with."""
        state, filters, matching = asked.state, asked.request.filters, None
        with suppress(TimeoutError):
            async with asyncio.timeout_at(asked.began + self._settings.recall_deadline_seconds * _SCAN_SHARE):
                if filters:
                    people, agent_id = state.audience.people, state.audience.agent_id
                    matching = await matching_messages(self._database, people, agent_id, filters)
                among = matching.messages if matching else None
                return await self._indexes.shortlist(state, text, vector, asked.session_key, among), matching
        return None, matching

    async def _embed(self, embedder: str, text: str) -> Vector | None:
        try:
            async with asyncio.timeout(self._settings.recall_deadline_seconds / 2):
                return await self._embedders.named(embedder).embed_query(text)
        except (MemstreamError, TimeoutError) as error:
            log.warning("recall is by keyword only", extra={"cause": str(error) or "the embedder is slow"})
            return None

    async def tidy(self) -> None:
        """Work kept off the path of requests. Call it every second or so."""
        await self._log.flush()
        # So that no request pays for loading the embedder, at start or after a replay has changed it.
        for (embedder,) in await self._database.run(
            "embedders_in_use", next_schema=self._database.schemas.next
        ):
            if embedder not in self._warmed:
                self._warmed.add(embedder)
                with suppress(MemstreamError):
                    await self._embedders.named(embedder).embed_query("hello")
        await self._erasures.check()

    async def close(self) -> None:
        for warming in self._warming.values():
            warming.cancel()
        await asyncio.gather(*self._warming.values(), return_exceptions=True)
        await self._indexes.close()
        await self._objects.close()
        await self._log.close()
        if self._settings.postgres_replica:
            await self._database.close()


def _reads_messages(request: RecallRequest) -> bool:
    """Whatever kinds it asks for: a session's turns say what it is about, and filters go by messages."""
    return bool(request.session_id or request.filters) or request.kinds is None or "message" in request.kinds

"""Search indexes over the messages that an audience may see, kept in step with Postgres."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import orjson
from cachetools import TTLCache

from memstream.domain.audience import Audience
from memstream.domain.errors import MemstreamError
from memstream.domain.scopes import is_in_view
from memstream.recall.search import IndexedMessage, MessageIndex, terms
from memstream.recall.search.conversation import MOST_TURNS
from memstream.store.database import Database, Row
from memstream.store.vectors import Vector, all_from_wire, to_text
from memstream.store.visible import IDLE_SECONDS, AudienceState, Revision, read_from, read_revisions

_PAGE_MESSAGES = 1000
_ANY_NUMBER = 2**62
# A longer history takes too long to wait for, so Postgres shortlists until it is loaded.
_MOST_AWAITED_MESSAGES = 15_000
_TYPICAL_MESSAGE_BYTES = 2_500
_SHORTLIST = 200
_MOST_QUERY_TERMS = 24

_Key = tuple[str, frozenset[str], str | None]  # a generation, and an audience's people and agent


class _Stretch(NamedTuple):
    """Some revisions of one scope."""

    scope: str
    after: int
    until: int


@dataclass
class _Resident:
    agent_id: str | None
    index: MessageIndex = field(default_factory=MessageIndex)
    # By scope: the revision up to which it has every message, and up to which it has no removed one.
    loaded: dict[str, int] = field(default_factory=dict)
    pruned: dict[str, int] = field(default_factory=dict)
    # By scope, the message key of each journal record that it has read.
    records: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    loading: asyncio.Task[None] | None = None
    # Set when the load is over, or has turned out to be too long to wait for.
    released: asyncio.Event = field(default_factory=asyncio.Event)
    is_too_large: bool = False

    def rewritten(self, scopes: Sequence[Revision]) -> list[str]:
        """The scopes of which it may hold a message that has since been edited or removed."""
        rewrites = {scope.owner: scope.rewritten for scope in scopes}
        return [scope for scope, at in self.pruned.items() if rewrites.get(scope, at + 1) > at]

    def missing(self, scopes: Sequence[Revision]) -> list[_Stretch]:
        stretches = (_Stretch(each.owner, self.loaded.get(each.owner, 0), each.number) for each in scopes)
        return [stretch for stretch in stretches if stretch.after < stretch.until]

    def is_current(self, scopes: Sequence[Revision]) -> bool:
        return not (self.missing(scopes) or self.rewritten(scopes))

    def put(self, rows: Sequence[Row]) -> None:
        """Each message takes the place of its earlier version."""
        messages, shown, replaced = [], [], []
        for own in _by_message(rows):
            body = orjson.loads(own[0].body)
            self.records[own[0].scope][own[0].key] = body["message_key"]
            replaced.append(body["message_key"])
            if is_in_view(body.get("agent_id"), self.agent_id):
                messages.append(_message(body, own))
                shown += own
        self.index.remove(replaced)
        words = [(row.terms or "").split() for row in shown]
        vectors = all_from_wire([row.vector for row in shown])
        self.index.extend(messages, list(zip(words, vectors, strict=True)))


class ResidentIndexes:
    def __init__(self, database: Database, budget_bytes: int) -> None:
        self._database, self._budget = database, budget_bytes
        self._residents: TTLCache[_Key, _Resident] = TTLCache(
            budget_bytes + 1,
            IDLE_SECONDS,
            getsizeof=lambda resident: min(budget_bytes + 1, resident.index.nbytes + 4096),
        )
        self._loads: set[asyncio.Task[None]] = set()

    def held(self, generation: str, audience: Audience) -> MessageIndex | None:
        """As it stands, which may be out of date. Nothing may be shown from it."""
        resident = self._residents.get(_key(generation, audience))
        return resident.index if resident else None

    def prepare(self, state: AudienceState) -> None:
        """Starts to bring the audience's index up to date, if it is not."""
        self._prepared(state)

    def _prepared(self, state: AudienceState) -> _Resident:
        key = _key(state.generation, state.audience)
        resident = self._residents[key] = self._residents.get(key) or _Resident(state.audience.agent_id)
        if resident.loading is None and not resident.is_current(state.scopes):
            self._start(key, resident, state.scopes)
        return resident

    async def current(self, state: AudienceState) -> MessageIndex | None:
        """None while a long history is loading, and for one that is too large to keep."""
        while True:
            resident = self._prepared(state)
            if (load := resident.loading) is None or resident.is_current(state.scopes):
                return resident.index
            # The load goes on past this request's deadline, for the next request.
            await resident.released.wait()
            if resident.is_too_large or resident.loading is load:
                return None
            await asyncio.shield(load)
            if resident.is_current(state.scopes):
                return resident.index

    def newest_part(self, state: AudienceState) -> MessageIndex | None:
        """What a long load has read so far."""
        resident = self._residents.get(_key(state.generation, state.audience))
        return resident.index if resident and not resident.rewritten(state.scopes) else None

    def _start(self, key: _Key, resident: _Resident, scopes: Sequence[Revision]) -> None:
        resident.released = asyncio.Event()
        resident.loading = asyncio.create_task(self._load(key, resident, scopes))
        resident.loading.add_done_callback(self._forget_load)
        self._loads.add(resident.loading)

    def _forget_load(self, load: asyncio.Task[None]) -> None:
        self._loads.discard(load)
        if not load.cancelled():
            load.exception()  # an outage: the next request starts another load

    async def _load(self, key: _Key, resident: _Resident, scopes: Sequence[Revision]) -> None:
        is_kept = False
        try:
            await self._prune(key[0], resident, scopes)
            await self._read_missing(key[0], resident, resident.missing(scopes))
            is_kept = not resident.is_too_large
        finally:
            resident.loading = None
            resident.released.set()
            if self._residents.get(key) is resident:
                del self._residents[key]
                if is_kept:
                    self._residents[key] = resident  # so that the cache weighs it again

    async def _prune(self, generation: str, resident: _Resident, scopes: Sequence[Revision]) -> None:
        """Takes out what has left the journal, and reads again what may have changed in it."""
        if rewritten := resident.rewritten(scopes):
            gone = set()
            for row in await read_from(self._database, generation, "scope_records", scopes=rewritten):
                records = resident.records[row.scope]
                gone |= {records.pop(key) for key in records.keys() - (row.key or "").split()}
            resident.index.remove(gone)
            # Another version of a message may remain, and a passage may have been given its vector.
            doubtful = list(gone | resident.index.without_vectors())
            for at in range(0, len(doubtful), _PAGE_MESSAGES):
                resident.put(await self._read(generation, [], doubtful[at : at + _PAGE_MESSAGES]))
            for scope in set(rewritten) - {scope.owner for scope in scopes}:
                resident.index.remove(resident.records.pop(scope).values())
                del resident.pruned[scope]
                resident.loaded.pop(scope, None)
        resident.pruned |= {
            each.owner: max(each.number, resident.pruned.get(each.owner, 0)) for each in scopes
        }

    async def _read_missing(self, generation: str, resident: _Resident, missing: Sequence[_Stretch]) -> None:
        if not missing:
            return
        rows = await self._read(generation, missing, most=_PAGE_MESSAGES)
        backlog = rows[0].backlog
        if (len(resident.index) + backlog) * _TYPICAL_MESSAGE_BYTES > self._budget:
            resident.is_too_large = True
            return
        resident.put(rows)
        if backlog > _MOST_AWAITED_MESSAGES:
            resident.released.set()
        if backlog > _PAGE_MESSAGES:
            for page in _pages(missing, await self._database.run("scope_pages", **_columns(missing))):
                resident.put(await self._read(generation, page))
        resident.loaded |= {stretch.scope: stretch.until for stretch in missing}

    async def _read(
        self,
        generation: str,
        stretches: Sequence[_Stretch],
        message_keys: Collection[str] = (),
        most: int = _ANY_NUMBER,
    ) -> list[Row]:
        wanted = _columns(stretches) | {"message_keys": list(message_keys), "most": most}
        return await read_from(self._database, generation, "indexed_messages", **wanted)

    async def shortlist(
        self,
        state: AudienceState,
        query: str,
        vector: Vector | None,
        session_key: str | None,
        among: Collection[str] | None,
    ) -> MessageIndex:
        """The likeliest messages by pgvector and by keyword, as an index for one request.

        `among` are the keys of the only messages to look at.
        """
        rows = await self._database.run(
            "shortlisted_messages",
            scopes=[scope.owner for scope in state.scopes],
            vector=to_text(vector),
            terms=list(dict.fromkeys(terms(query)))[:_MOST_QUERY_TERMS],
            limit=_SHORTLIST,
            agent_id=state.audience.agent_id,
            session_key=session_key,
            turns=MOST_TURNS,
            among=None if among is None else list(among),
        )
        chosen = _Resident(state.audience.agent_id)
        chosen.put(await self._read(state.generation, [], [row.message_key for row in rows]))
        return chosen.index

    async def drop_outdated(self) -> None:
        """Takes erased messages out of the indexes, without waiting for their next use."""
        held = dict(self._residents)
        for generation in {generation for generation, *_ in held}:
            own = {key: resident for key, resident in held.items() if key[0] == generation}
            scopes = {scope for resident in own.values() for scope in resident.pruned}
            revisions: dict[str, Revision] = {}
            with suppress(MemstreamError):
                revisions = await read_revisions(self._database, generation, "messages", scopes)
            for key, resident in own.items():
                left = [revisions[scope] for scope in resident.pruned if scope in revisions]
                if resident.rewritten(left) and (resident.loading or not left):
                    self._residents.pop(key, None)
                elif resident.rewritten(left):
                    self._start(key, resident, left)

    def clear(self) -> None:
        self._residents.clear()

    async def close(self) -> None:
        for load in self._loads:
            load.cancel()
        await asyncio.gather(*self._loads, return_exceptions=True)


def _key(generation: str, audience: Audience) -> _Key:
    return generation, audience.people, audience.agent_id


def _columns(stretches: Sequence[_Stretch]) -> dict[str, object]:
    return {
        "scopes": [each.scope for each in stretches],
        "afters": [each.after for each in stretches],
        "untils": [each.until for each in stretches],
    }


def _pages(stretches: Sequence[_Stretch], counts: Sequence[Row]) -> Iterator[list[_Stretch]]:
    """The newest first. Revisions come from one sequence, so one range of them serves every scope."""
    size, newest = 0, _ANY_NUMBER
    for row in counts:
        size += row.count
        if size >= _PAGE_MESSAGES or row is counts[-1]:
            page = (
                _Stretch(s.scope, max(s.after, row.revision - 1), min(s.until, newest)) for s in stretches
            )
            yield [stretch for stretch in page if stretch.after < stretch.until]
            size, newest = 0, row.revision - 1


def _by_message(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Each message's passages, in order."""
    grouped = defaultdict(list)
    for row in rows:
        if row.key:
            grouped[row.key].append(row)
    for own in grouped.values():
        yield own if len(own) == 1 else sorted(own, key=lambda row: row.number)


def _message(body: dict[str, Any], rows: Sequence[Row]) -> IndexedMessage:
    length = len(body["content"])
    return IndexedMessage(
        message_key=body["message_key"],
        message_id=body["message_id"],
        user_id=body["user_id"],
        session_key=body["session_key"],
        session_id=body["session_id"],
        role=body["role"],
        speaker=body["speaker"],
        content=body["content"],
        created_at=datetime.fromisoformat(body["created_at"]),
        order=(body["arrived_at"], body["position"]),
        passages=[(row.first_character or 0, row.end_character or length, (), None) for row in rows],
        metadata=body.get("metadata", {}),
    )

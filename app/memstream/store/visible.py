"""What an audience may see. Recall, and every context given to a model, reads through here."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson
from cachetools import TTLCache

from memstream.caches import erasable
from memstream.domain.audience import Audience
from memstream.domain.errors import MemstreamError, Unavailable
from memstream.domain.objects import Searchable, Stored
from memstream.kinds.memory.record import MemoryRecord
from memstream.kinds.registry import stored_types
from memstream.kinds.settings import UserSettings
from memstream.store.database import Database, Row
from memstream.store.generations import REBUILDING
from memstream.store.objects import from_row
from memstream.store.vectors import Vector, from_wire

Embedded = tuple[Stored, Vector | None]
Owned = Mapping[tuple[str, str], Embedded]  # one user's objects, by type and id

_SETTINGS = UserSettings.object_type, "settings"
OBJECTS_KEPT = 30_000
_PAGE_OBJECTS = 500
_ORDINARY_CHARACTERS = 1500  # of an object as JSON
IDLE_SECONDS = 900


class GenerationSwitched(Unavailable):
    """A replay finished between two reads, which therefore do not belong together."""


class Revision(NamedTuple):
    owner: str
    number: int
    rewritten: int


@dataclass(frozen=True)
class AudienceState:
    """The state of all that an audience can see. Equal states see equal things."""

    generation: str
    embedder: str
    user_id: str
    audience: Audience
    scopes: tuple[Revision, ...]  # of messages
    owners: tuple[Revision, ...]  # of objects
    awaits_vectors: bool = False  # some of its messages can be found only by keyword for now


async def read_audience_state(
    database: Database,
    user: str,
    participants: Sequence[str] = (),
    about: Sequence[str] = (),
    agent_id: str | None = None,
) -> AudienceState:
    """Any of the names may be an alias."""
    people = [user, *participants]
    for (answer,) in await database.run("revisions_for_audience", people=people, about=list(about)):
        generation, embedder, names, scopes, owners, awaits_vectors = orjson.loads(answer)
        audience = Audience.of((names[name] for name in people), (names[name] for name in about), agent_id)
        scopes, owners = (tuple(sorted(Revision(*row) for row in rows or ())) for rows in (scopes, owners))
        return AudienceState(generation, embedder, names[user], audience, scopes, owners, awaits_vectors)
    raise Unavailable(REBUILDING)


async def read_from(database: Database, generation: str, query: str, /, **values: Any) -> list[Row]:
    """Runs a query that also checks the generation. Raises GenerationSwitched.

    Where nothing is found, there is one row, whose `key` is None.
    """
    rows = await database.run(query, generation=generation, **values)
    if not (rows and rows[0].is_current):
        raise GenerationSwitched("a replay has just finished")
    return rows


async def read_revisions(
    database: Database, generation: str, kind: Literal["messages", "objects"], owners: Iterable[str]
) -> dict[str, Revision]:
    """Without the owners who have nothing left. Raises GenerationSwitched."""
    rows = await read_from(database, generation, "revisions_of", kind=kind, owners=list(owners))
    return {row.key: Revision(row.key, row.revision, row.rewritten) for row in rows if row.key}


async def read_essentials(
    database: Database, state: AudienceState, keys: Collection[str], many: int
) -> dict[str, Owned]:
    """By owner, the objects that withhold or outdate words, and the memories of these keys, without vectors.

    Empty unless the owners have more than `many` objects, of which fewer than `many` are essential.
    """
    searched = [
        name
        for name, kind in stored_types().items()
        if issubclass(kind, Searchable) and kind is not MemoryRecord
    ]
    rows = await read_from(
        database,
        state.generation,
        "essential_objects",
        owners=[each.owner for each in state.owners],
        searched=searched,
        keys=list(keys),
        has_view=state.audience.agent_id is not None,
        many=many,
    )
    found: dict[str, dict[tuple[str, str], Embedded]] = {}
    for row in rows:
        if row.key:
            found.setdefault(row.user_id, {})[row.type, row.key] = from_row(row), None
    return dict(found)


def seen_among(owned: Owned, audience: Audience, keys: Iterable[tuple[str, str]]) -> Iterator[Embedded]:
    """As much of these objects of one owner as the audience may see."""
    settings = owned.get(_SETTINGS, (None,))[0]
    is_off = isinstance(settings, UserSettings) and not settings.memory_enabled
    for key in keys:
        if key in owned and (key == _SETTINGS or not is_off):
            stored, vector = owned[key]
            if seen := audience.view(stored):
                yield seen, vector


class Copy(NamedTuple):
    revision: int
    objects: Owned
    # What its large objects weigh beyond one ordinary object each.
    bulk: Mapping[tuple[str, str], int] = {}


_NO_COPY = Copy(0, {})


def weight(objects: int, most: int) -> int:
    """In a cache of `most` objects. Capped, or a vast user and the rest would evict each other."""
    return min(most // 2, objects + 1)


class VisibleObjects:
    """Keeps copies of recent users' objects, and fetches only what has changed in them."""

    def __init__(self, database: Database, most: int = OBJECTS_KEPT, seconds: float = IDLE_SECONDS) -> None:
        self._database = database
        self._copies: TTLCache[tuple[str, str], Copy] = TTLCache(
            most,
            seconds,
            getsizeof=lambda copy: weight(len(copy.objects) + sum(copy.bulk.values()), most),
        )
        erasable(self)

    async def seen(self, state: AudienceState) -> list[Embedded]:
        """In a fixed order."""
        owned = await self.owned(state.generation, state.owners)
        return [each for own in owned.values() for each in seen_among(own, state.audience, sorted(own))]

    async def owned(
        self, generation: str, owners: Sequence[Revision], held: Mapping[str, Copy] | None = None
    ) -> dict[str, Owned]:
        """All of each owner's objects, whoever may see them. An unchanged object is the same instance.

        `held` are the caller's copies, which spare a whole read of those that this cache has dropped.
        """
        copies = {
            owner: self._copies.get((generation, owner)) or (held or {}).get(owner, _NO_COPY)
            for owner, *_ in owners
        }
        if stale := [each for each in owners if copies[each.owner].revision < each.number]:
            for owner, copy in (await self._fetch(generation, stale, copies)).items():
                copies[owner] = copy
                if copy.revision > self._copies.get((generation, owner), _NO_COPY).revision:
                    self._copies[generation, owner] = copy
        return {owner: copy.objects for owner, copy in copies.items()}

    async def _fetch(
        self, generation: str, stale: Sequence[Revision], copies: Mapping[str, Copy]
    ) -> dict[str, Copy]:
        afters = {each.owner: copies[each.owner].revision for each in stale}
        relisted = {each.owner for each in stale if 0 < afters[each.owner] < each.rewritten}
        fresh = {owner: dict(copies[owner].objects) for owner in afters}
        bulk = {owner: dict(copies[owner].bulk) for owner in afters}
        while afters:
            rows = await read_from(
                self._database,
                generation,
                "objects_since",
                owners=list(afters),
                afters=list(afters.values()),
                relisted=[owner in relisted for owner in afters],
                most=_PAGE_OBJECTS,
            )
            for row in rows:
                if row.key:
                    fresh[row.user_id][row.type, row.key] = from_row(row), from_wire(row.vector)
                    if extra := len(row.body) // _ORDINARY_CHARACTERS:
                        bulk[row.user_id][row.type, row.key] = extra
                    afters[row.user_id] = max(row.revision, afters[row.user_id])
                elif row.user_id:
                    for gone in fresh[row.user_id].keys() - zip(row.types, row.ids, strict=True):
                        del fresh[row.user_id][gone]
                        bulk[row.user_id].pop(gone, None)
            counts = Counter(row.user_id for row in rows if row.key)
            afters = {owner: afters[owner] for owner, count in counts.items() if count >= _PAGE_OBJECTS}
            relisted.clear()
        return {each.owner: Copy(each.number, fresh[each.owner], bulk[each.owner]) for each in stale}

    async def drop_outdated(self) -> None:
        """Brings every copy up to date, so that none holds what was erased."""
        held = list(self._copies)
        for generation in {generation for generation, _ in held}:
            owners, left = {owner for each, owner in held if each == generation}, set[str]()
            with suppress(MemstreamError):
                revisions = await read_revisions(self._database, generation, "objects", owners)
                left = set(await self.owned(generation, list(revisions.values())))
            for owner in owners - left:
                self._copies.pop((generation, owner), None)

    def clear(self) -> None:
        self._copies.clear()

"""What an audience may see. Recall, and every context given to a model, reads through here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson
from cachetools import TTLCache

from memstream.caches import erasable
from memstream.domain.audience import Audience
from memstream.domain.errors import MemstreamError, Unavailable
from memstream.domain.objects import Stored
from memstream.kinds.settings import UserSettings
from memstream.store.database import Database, Row
from memstream.store.generations import REBUILDING
from memstream.store.objects import from_row
from memstream.store.vectors import Vector, from_wire

Embedded = tuple[Stored, Vector | None]
Owned = Mapping[tuple[str, str], Embedded]  # one user's objects, by type and id

_SETTINGS = UserSettings.object_type, "settings"
_OBJECTS_KEPT = 30_000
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


def seen_among(owned: Owned, audience: Audience, keys: Iterable[tuple[str, str]]) -> Iterator[Embedded]:
    """As much of these objects of one owner as the audience may see."""
    settings = owned.get(_SETTINGS, (None,))[0]
    is_off = isinstance(settings, UserSettings) and not settings.memory_enabled
    for key in keys:
        if key in owned and (key == _SETTINGS or not is_off):
            stored, vector = owned[key]
            if seen := audience.view(stored):
                yield seen, vector


class _Copy(NamedTuple):
    revision: int
    objects: Owned


_NO_COPY = _Copy(0, {})


class VisibleObjects:
    """Keeps copies of recent users' objects, and fetches only what has changed in them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._copies: TTLCache[tuple[str, str], _Copy] = TTLCache(
            _OBJECTS_KEPT, IDLE_SECONDS, getsizeof=lambda copy: min(_OBJECTS_KEPT, len(copy.objects) + 1)
        )
        erasable(self)

    async def seen(self, state: AudienceState) -> list[Embedded]:
        """In a fixed order."""
        owned = await self.owned(state.generation, state.owners)
        return [each for own in owned.values() for each in seen_among(own, state.audience, sorted(own))]

    async def owned(self, generation: str, owners: Sequence[Revision]) -> dict[str, Owned]:
        """All of each owner's objects, whoever may see them. An unchanged object is the same instance."""
        copies = {each.owner: self._copies.get((generation, each.owner), _NO_COPY) for each in owners}
        if stale := [each for each in owners if copies[each.owner].revision < each.number]:
            for owner, copy in (await self._fetch(generation, stale, copies)).items():
                copies[owner] = copy
                if copy.revision > self._copies.get((generation, owner), _NO_COPY).revision:
                    self._copies[generation, owner] = copy
        return {owner: copy.objects for owner, copy in copies.items()}

    async def _fetch(
        self, generation: str, stale: Sequence[Revision], copies: Mapping[str, _Copy]
    ) -> dict[str, _Copy]:
        relisted = {each.owner: 0 < copies[each.owner].revision < each.rewritten for each in stale}
        rows = await read_from(
            self._database,
            generation,
            "objects_since",
            owners=list(relisted),
            afters=[copies[owner].revision for owner in relisted],
            relisted=list(relisted.values()),
        )
        fresh = {owner: dict(copies[owner].objects) for owner in relisted}
        for row in rows:
            if row.body:
                fresh[row.user_id][row.type, row.key] = from_row(row), from_wire(row.vector)
            elif row.user_id:
                for gone in fresh[row.user_id].keys() - zip(row.types, row.ids, strict=True):
                    del fresh[row.user_id][gone]
        return {each.owner: _Copy(each.number, fresh[each.owner]) for each in stale}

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

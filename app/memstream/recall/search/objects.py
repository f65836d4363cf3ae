"""Everything but messages that one audience may see, arranged once for many requests."""

import math
from bisect import bisect, bisect_left, insort
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from datetime import UTC, datetime, tzinfo
from itertools import compress, count
from typing import Any, TypeVar, cast, get_args
from zlib import crc32
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from memstream.domain.objects import Identity, Searchable, Stored, identity
from memstream.domain.recall import ItemKind
from memstream.kinds.memory.filtering import source_keys, stated_at
from memstream.kinds.memory.record import MemoryRecord, Period
from memstream.kinds.settings import UserSettings
from memstream.language.terms import terms_of_each
from memstream.recall.search.citations import Citations
from memstream.recall.search.entities import Entities, Entity, names_entity
from memstream.recall.search.probes import Probes
from memstream.recall.search.texts import Floats, Mask, Rows, Texts

S = TypeVar("S", bound=Stored)
Embedded = tuple[Stored, Floats | None]
Order = Callable[[Stored], Any]
Selection = Callable[[Stored], object]

_KINDS = get_args(ItemKind)
# The share of its score that a memory can lose by doubt, and by having one vote.
_DOUBT, _FEW_VOTES = 0.3, 0.06
# After a larger change, sorting afresh is quicker than inserting.
_MOST_INSERTED = 64
_COLUMNS = np.dtype(
    [
        *((name, np.float64) for name in ("time", "event_time", "active_until")),
        *((name, np.float64, 2) for name in ("stated_at", "firmness")),
        *((name, np.intp) for name in ("kind", "checksum")),
        *((name, np.bool_) for name in ("fades", "is_memory", "is_taste")),
    ],
    align=True,
)


def holds(memory: MemoryRecord, now: datetime, as_of: datetime | None) -> bool:
    """Whether it is true now, or was at `as_of`. What a person archived is never recalled."""
    if as_of is None:
        return memory.status_at(now) == "active"
    if memory.status == "archived" or (memory.expires_at and memory.expires_at <= as_of):
        return False
    periods = memory.periods or [Period(start=memory.valid_from, end=memory.valid_to)]
    return any(period.start <= as_of and (period.end is None or as_of < period.end) for period in periods)


def _every(_: Stored) -> bool:
    return True


class ObjectIndex:
    """A findable object's row is its place in `findable` and in `table`."""

    def __init__(self, objects: Iterable[Embedded] = ()) -> None:
        self.findable: list[Searchable] = []
        self.texts = Texts()
        self.memo: dict[Hashable, Any] = {}  # for what callers derive from these objects alone
        self._held: dict[Identity, Embedded] = {}
        self._orders: dict[tuple[type[Stored], Order, Selection], list[Stored]] = {}
        # By `id`, since reading a field of thousands of objects takes milliseconds.
        self._rows: dict[int, int] = {}
        self.table = np.zeros(0, _COLUMNS)
        self.citations = Citations()
        self._sources: Citations | None = None
        self._facets: dict[Probes, Floats] = {}  # of the first rows
        self._entities: Entities | None = None
        self.update(objects)

    def __len__(self) -> int:
        return len(self._held)

    def update(self, objects: Iterable[Embedded], removed: Iterable[Identity] = ()) -> None:
        """Adds or replaces some objects and removes others. The work grows with what has changed."""
        given = {identity(each[0]): each for each in objects}
        new = {key: each for key, each in given.items() if not _is_same(each, self._held.get(key))}
        old = [self._held.pop(key)[0] for key in {*new, *removed} if key in self._held]
        if not (new or old):
            return
        self._held |= new
        self.memo.clear()
        added = [stored for stored, _ in new.values()]
        self._reorder(old, added)
        self._drop_rows([self._rows.pop(key) for key in map(id, old) if key in self._rows])
        self._add_rows(new.values())
        memories = [each for each in (*old, *added) if isinstance(each, MemoryRecord)]
        if any(map(names_entity, memories)):
            self._entities = None

    def _reorder(self, old: Sequence[Stored], added: Sequence[Stored]) -> None:
        if len(old) + len(added) > _MOST_INSERTED:
            self._orders.clear()
        for (kind, order, among), ordered in self._orders.items():
            for stored in (each for each in old if type(each) is kind and among(each)):
                del ordered[bisect_left(ordered, order(stored), key=order)]
            for stored in (each for each in added if type(each) is kind and among(each)):
                insort(ordered, stored, key=order)

    def _drop_rows(self, rows: Sequence[int]) -> None:
        if not rows:
            return
        kept = np.ones(len(self.findable), np.bool_)
        kept[rows] = False
        self.findable = list(compress(self.findable, kept.tolist()))
        self._rows = dict(zip(self._rows, count()))
        self.texts.keep(kept)
        for citations in filter(None, (self.citations, self._sources)):
            citations.keep(kept)
        self.table = self.table[kept]
        self._facets = {probes: known[kept[: len(known)]] for probes, known in self._facets.items()}

    def _add_rows(self, objects: Iterable[Embedded]) -> None:
        findable, texts, vectors = [], [], []
        for stored, vector in objects:
            if isinstance(stored, Searchable) and (text := stored.search_text()):
                findable.append(stored)
                texts.append(text)
                vectors.append(vector)
        if findable:
            found = terms_of_each([*texts, *(each.keywords() for each in findable)])
            searched = [
                ([*words, *set(keywords).difference(words)], vector)
                for words, keywords, vector in zip(found, found[len(texts) :], vectors, strict=False)
            ]
            for citations in filter(None, (self.citations, self._sources)):
                citations.add(findable, len(self.findable))
            self._rows.update(zip(map(id, findable), count(len(self.findable))))
            self.findable += findable
            self.texts.add(searched)
            self.table = np.append(self.table, np.array(list(map(_described, findable)), _COLUMNS))

    def get(self, stored: S) -> S | None:
        """This index's version of an object."""
        return cast(S | None, self._held.get(identity(stored), (None,))[0])

    def all(
        self, kind: type[S], order: Callable[[S], Any] = identity, among: Callable[[S], object] = _every
    ) -> list[S]:
        """The list is kept up to date, so both functions must last. `order` must tell all objects apart."""
        key = kind, cast(Order, order), cast(Selection, among)
        if key not in self._orders:
            alike = [each for each, _ in self._held.values() if type(each) is kind]
            self._orders[key] = sorted(filter(key[2], alike), key=key[1])
        return cast(list[S], self._orders[key])

    def zone(self, user_id: str) -> tzinfo:
        name = next((own.time_zone for own in self.all(UserSettings) if own.user_id == user_id), "UTC")
        try:
            return UTC if name == "UTC" else ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError):
            return UTC

    def lapsed(self, now: datetime) -> int:
        """How many memories have reached their expiry."""
        return bisect(self.all(MemoryRecord, _by_expiry, among=_expiry), now, key=_expiry)

    @property
    def entities(self) -> Entities:
        if self._entities is None:
            self._entities = Entities(self.all(MemoryRecord, among=names_entity))
        return self._entities

    @property
    def sources(self) -> Citations:
        """All the messages of each memory, which only a filter needs."""
        if self._sources is None:
            self._sources = Citations(source_keys)
            self._sources.add(self.findable, 0)
        return self._sources

    @property
    def stated_at(self) -> NDArray[np.float64]:
        """For each row, when it was first and last stated."""
        return self.table["stated_at"]

    @property
    def many_valued(self) -> dict[str, list[MemoryRecord]]:
        """By key, the memories of the keys that hold several values."""
        if "many" not in self.memo:
            by_key = self.memo["many"] = {}
            for memory in self.all(MemoryRecord):
                if memory.many:
                    by_key.setdefault(memory.key, []).append(memory)
        return cast(dict[str, list[MemoryRecord]], self.memo["many"])

    def row_of(self, key: Identity) -> int | None:
        return self._rows.get(id(self._held[key][0])) if key in self._held else None

    def rows_of(self, memories: Iterable[MemoryRecord]) -> Rows:
        """Of memories that this index gave."""
        return np.array([self._rows[key] for key in map(id, memories) if key in self._rows], np.intp)

    def rows_about(self, entity: Entity) -> Rows:
        """Kept, since a speaker in a long chat has hundreds."""
        if entity not in self.memo:
            self.memo[entity] = self.rows_of(entity.memories)
        return cast(Rows, self.memo[entity])

    def facets(self, probes: Probes) -> Floats:
        """For each row, the chance of each facet. Only a memory has any."""
        known = self._facets.get(probes, np.zeros((0, len(probes.wants)), np.float32))
        if len(known) < self.texts.count:
            rest = slice(len(known), self.texts.count)
            counts = self.table["is_memory"][rest] & self.texts.embedded[rest]
            facets = probes.facets_of(self.texts.vectors[rest]) * counts[:, np.newaxis]
            known = self._facets[probes] = np.concatenate([known, facets])
        return known

    def of_kinds(self, kinds: Collection[ItemKind]) -> Mask:
        wanted: Mask = np.array([kind in kinds for kind in _KINDS])[self.table["kind"]]
        return wanted

    def current(self, now: datetime, as_of: datetime | None) -> Mask:
        if as_of is None:
            return self.table["active_until"] > now.timestamp()
        return np.array(
            [
                holds(found, now, as_of) if isinstance(found, MemoryRecord) else found.time <= as_of
                for found in self.findable
            ],
            np.bool_,
        )


def _expiry(memory: MemoryRecord) -> Any:
    return memory.expires_at


def _by_expiry(memory: MemoryRecord) -> tuple[datetime | None, Identity]:
    return memory.expires_at, identity(memory)


def _is_same(one: Embedded, other: Embedded | None) -> bool:
    return other is not None and one[1] is other[1] and (one[0] is other[0] or one[0] == other[0])


def _described(found: Searchable) -> tuple[Any, ...]:
    """Its value for each of the columns. The checksum breaks ties, whatever the order of arrival."""
    memory = found if isinstance(found, MemoryRecord) else None
    time = found.time.timestamp()
    return (
        time,
        memory.occurred_at.timestamp() if memory and memory.occurred_at else time,
        _active_until(found),
        [each.timestamp() for each in stated_at(memory)] if memory else (time, time),
        _firmness(found),
        _KINDS.index(found.item_kind),
        crc32(f"{found.user_id} {found.id}".encode()),
        memory is not None and not memory.lasting,
        memory is not None,
        memory is not None and memory.kind == "preference",
    )


def _active_until(found: Searchable) -> float:
    if not isinstance(found, MemoryRecord):
        return math.inf
    if found.status != "active":
        return -math.inf
    return found.expires_at.timestamp() if found.expires_at else math.inf


def _firmness(found: Searchable) -> tuple[float, float]:
    """The factors for confidence and for votes."""
    if not isinstance(found, MemoryRecord):
        return 1, 1
    return 1 - _DOUBT * (1 - min(1.0, found.confidence)), 1 - _FEW_VOTES / max(1, found.votes)

"""Everything but messages that one audience may see, arranged once for many requests."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any, TypeVar, cast
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from memstream.core.objects import (
    DocumentSection,
    Episode,
    MemoryRecord,
    Period,
    Stored,
    Thought,
    UserSettings,
)
from memstream.core.recall import ItemKind
from memstream.core.search.matching import match
from memstream.core.search.query import Query
from memstream.core.search.ranking import relevance
from memstream.core.search.signals import closeness
from memstream.core.search.texts import Floats, Texts
from memstream.core.search.words import terms

Findable = MemoryRecord | Episode | DocumentSection | Thought
S = TypeVar("S", bound=Stored)

KINDS: dict[type[Stored], ItemKind] = {
    MemoryRecord: "memory",
    Episode: "summary",
    DocumentSection: "document",
    Thought: "thought",
}
# The meaning that a query's date adds to something from that time.
_MEANING_OF_DATE = 0.2
# The share of its score that a memory can lose by doubt, by having one vote, and by fading.
_DOUBT, _FEW_VOTES, _FADING = 0.3, 0.06, 0.35
# Relevance levels off, so this much of a score goes by how near the item is to the best match.
_STANDING = 0.5
_BYTES_PER_OBJECT = 2000


@dataclass(frozen=True, slots=True)
class ShelfHit:
    found: Findable
    score: float
    why: dict[str, float]


def time_of(found: Findable) -> datetime:
    """When it was said or written."""
    if isinstance(found, MemoryRecord):
        return found.valid_from
    if isinstance(found, Episode):
        return found.ended_at
    return found.created_at if isinstance(found, Thought) else found.updated_at


def holds(memory: MemoryRecord, now: datetime, as_of: datetime | None) -> bool:
    """Whether it is true now, or was at `as_of`. What a person archived is never recalled."""
    if as_of is None:
        return memory.status_at(now) == "active"
    if memory.status == "archived" or (memory.expires_at and memory.expires_at <= as_of):
        return False
    periods = memory.periods or [Period(start=memory.valid_from, end=memory.valid_to)]
    return any(period.start <= as_of and (period.end is None or as_of < period.end) for period in periods)


def _searched(found: Findable) -> str:
    """Keywords also look at labels: "where do I work" finds a memory whose key is work."""
    if isinstance(found, MemoryRecord):
        subject = "" if found.subject == "user" else found.subject
        labels = terms(f"{found.key} {found.value} {subject}")
        return " ".join(labels)
    if isinstance(found, Episode):
        return " ".join(terms(" ".join(found.key_points)))
    return " ".join(terms(found.path.removesuffix(".md"))) if isinstance(found, DocumentSection) else ""


class Shelf:
    def __init__(self, objects: Sequence[tuple[Stored, Floats | None]] = ()) -> None:
        self._by_type: dict[type[Stored], list[Stored]] = defaultdict(list)
        self._findable: list[Findable] = []
        self.texts = Texts()
        self.memo: dict[Hashable, Any] = {}  # for what callers derive from these objects alone
        searched = []
        for stored, vector in sorted(objects, key=lambda pair: (pair[0].user_id, pair[0].id)):
            self._by_type[type(stored)].append(stored)
            if isinstance(stored, Findable) and (text := stored.search_text()):
                words = terms(text)
                self._findable.append(stored)
                searched.append(([*words, *sorted(set(_searched(stored).split()) - set(words))], vector))
        self.texts.add(searched)
        self._count = len(objects)
        self._kinds = np.array([list(KINDS).index(type(found)) for found in self._findable], np.intp)
        self._times = np.array([time_of(found).timestamp() for found in self._findable])
        self._event_times = np.array(
            [(getattr(found, "occurred_at", None) or time_of(found)).timestamp() for found in self._findable]
        )
        self._active = np.array(
            [getattr(found, "status", "active") == "active" for found in self._findable], bool
        )
        self.expiries = sorted(m.expires_at for m in self.all(MemoryRecord) if m.expires_at)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        return self.texts.nbytes + self._count * _BYTES_PER_OBJECT

    def all(self, kind: type[S]) -> list[S]:
        """In a fixed order."""
        return cast(list[S], self._by_type.get(kind, []))

    def zone(self, user_id: str) -> tzinfo:
        name = next((own.time_zone for own in self.all(UserSettings) if own.user_id == user_id), "UTC")
        try:
            return UTC if name == "UTC" else ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError):
            return UTC

    def search(
        self,
        query: Query,
        kinds: Collection[ItemKind],
        *,
        now: datetime,
        as_of: datetime | None,
        floor: float,
    ) -> Iterator[ShelfHit]:
        """By relevance, best first. A memory's weight may then put it below one that follows."""
        wanted = np.array([kind in kinds for kind in KINDS.values()])[self._kinds]
        rows = np.flatnonzero(wanted if as_of else wanted & self._active)
        if not len(rows):
            return
        matches = match(self.texts, query.weights, query.vector, query.unrelated)
        meaning: NDArray[Any] = matches.meaning[rows]
        dated = np.maximum(
            closeness(self._times[rows], query.dates), closeness(self._event_times[rows], query.dates)
        )
        relevant = relevance(query, meaning + _MEANING_OF_DATE * dated, matches.coverage[rows], len(rows))
        strength = meaning + _MEANING_OF_DATE * dated + 0.3 * matches.keywords[rows]
        best = None
        for at in np.lexsort((-self._times[rows], -strength)):
            found = self._findable[rows[at]]
            if isinstance(found, MemoryRecord):
                if not holds(found, now, as_of):
                    continue
            elif as_of and time_of(found) > as_of:
                continue
            best = float(strength[at]) if best is None else best
            factors = {
                "relevance": float(relevant[at]),
                "standing": _STANDING ** (2 * (best - float(strength[at]))),
            }
            if isinstance(found, MemoryRecord):
                factors |= _weight(found, as_of or now)
            score = round(float(np.prod(list(factors.values()))), 4)
            if factors["relevance"] < floor / 2:
                return
            if score >= floor:
                parts = {"meaning": meaning[at], "keywords": matches.keywords[rows[at]], "date": dated[at]}
                why = factors | {name: float(part) for name, part in parts.items() if part}
                yield ShelfHit(found, score, {name: round(part, 3) for name, part in why.items()})


def _weight(memory: MemoryRecord, now: datetime) -> dict[str, float]:
    return {
        "confidence": 1 - _DOUBT * (1 - min(1.0, memory.confidence)),
        "votes": 1 - _FEW_VOTES / max(1, memory.votes),
        "freshness": 1 - _FADING * (1 - memory.freshness(now)),
    }

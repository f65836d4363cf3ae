"""Measures and ranks memories, summaries, documents and thoughts against a query."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from memstream.domain.objects import Searchable
from memstream.domain.recall import ItemKind
from memstream.kinds.memory.record import MemoryRecord
from memstream.recall.search.features import Support, closeness
from memstream.recall.search.index import MessageIndex
from memstream.recall.search.matching import match
from memstream.recall.search.objects import ObjectIndex
from memstream.recall.search.probes import Probes
from memstream.recall.search.query import Query
from memstream.recall.search.relevance import (
    BEARING_SHARE,
    MEANING_OF_DATE,
    Evidence,
    bearing,
    relevance,
    resemblance,
)
from memstream.recall.search.texts import Floats, Mask

# The share of its score that a memory can lose by fading.
_FADING = 0.35
_KEYWORD_SHARE = 0.3
# Relevance levels off near 1, so a score also halves with each such gap to the best match.
_HALVING_GAP = 0.5
# The meaning that a memory gains by being of the facet that a question asks for, and about whom it asks.
_MEANING_OF_FACET, _MEANING_OF_SUBJECT = 0.2, 0.15
_MOST_BEARING = 20
_FACTORS = ("relevance", "standing", "confidence", "votes", "freshness")
_PARTS = ("bearing", "linked", "meaning", "keywords", "date")


@dataclass(frozen=True, slots=True)
class ObjectHit:
    found: Searchable
    score: float
    why: dict[str, float]


@dataclass(frozen=True, slots=True)
class Measured:
    """How each object matches a query."""

    current: NDArray[np.bool_]  # it holds at the time that was asked about
    meaning: Floats
    keywords: Floats
    dated: NDArray[np.float64]
    resemblance: Floats
    for_bearing: dict[str, Any]
    evidence: Evidence


def _of_facets(objects: ObjectIndex, probes: Probes | None, wants: Floats | None) -> Floats:
    """For each memory, the chance that it is of a facet that is wanted."""
    if probes is None or wants is None or not probes.fit(objects.texts.vectors):
        return np.zeros(objects.texts.count, np.float32)
    chances: Floats = np.vecdot(objects.facets(probes), wants)
    return chances


def measure(
    objects: ObjectIndex, query: Query, now: datetime, as_of: datetime | None, only: Mask | None = None
) -> Measured:
    """`only` marks the rows that may be found."""
    current = objects.current(now, as_of)
    if only is not None:
        current &= only
    matches = match(objects.texts, query.weights, query.vector, query.unrelated)
    dated = closeness(objects.table["time"], query.dates)
    if query.dates:
        dated = np.maximum(dated, closeness(objects.table["event_time"], query.dates))
    facet = _of_facets(objects, query.probes, query.intent.wants)
    meaning = matches.meaning + _MEANING_OF_FACET * (1 - query.intent.advice - query.intent.idle) * facet
    if query.entities:
        meaning[np.concatenate(list(map(objects.rows_about, query.entities)))] += _MEANING_OF_SUBJECT
    conversation = query.conversation
    for_bearing = {
        "meaning": matches.meaning,
        "facet": np.sqrt(facet),
        "conversation_meaning": match(objects.texts, {}, conversation.vector, query.unrelated).meaning,
        "conversation_facet": np.sqrt(_of_facets(objects, query.probes, conversation.wants)),
        "taste": objects.table["is_taste"] * query.intent.advice,
    }
    resembling = resemblance(query, meaning, matches.coverage, dated)
    evidence = Evidence.of(
        resembling[current],
        matches.coverage[current],
        matches.meaning[current],
        float(facet[current].max(initial=0)),
    )
    return Measured(current, meaning, matches.keywords, dated, resembling, for_bearing, evidence)


def support(objects: ObjectIndex, measured: Measured, messages: MessageIndex) -> Support:
    values = measured.meaning, measured.keywords, measured.for_bearing["facet"], objects.table["is_taste"]
    return Support(*(objects.citations.best(messages, each) for each in values))


def uncited(objects: ObjectIndex, messages: MessageIndex) -> NDArray[np.bool_]:
    """For each message, whether no memory came from it."""
    return np.logical_not(objects.citations.best(messages, np.ones(len(objects.findable), np.float32)))


def rank_objects(
    objects: ObjectIndex,
    query: Query,
    measured: Measured,
    kinds: Collection[ItemKind],
    *,
    answerable: float,
    linked: Floats,
    at: datetime,
    floor: float,
) -> Iterator[ObjectHit]:
    """Best first. `linked` is the score that each object has through its link to another hit."""
    rows = np.flatnonzero(objects.of_kinds(kinds) & measured.current)
    if not len(rows):
        return
    meaning, keywords, dated = measured.meaning[rows], measured.keywords[rows], measured.dated[rows]
    strength = meaning + MEANING_OF_DATE * dated + _KEYWORD_SHARE * keywords
    factors = np.ones((len(rows), len(_FACTORS)))
    factors[:, 0] = answerable * relevance(query, measured.resemblance[rows])
    factors[:, 1] = 0.5 ** ((strength.max() - strength) / _HALVING_GAP)
    factors[:, 2:4] = objects.table["firmness"][rows]
    bears = BEARING_SHARE * bearing(query, measured.for_bearing)[rows] * objects.table["is_memory"][rows]
    bears[np.argsort(-bears, kind="stable")[_MOST_BEARING:]] = 0
    found_by = np.maximum(factors[:, 0] * factors[:, 1], np.maximum(bears, linked[rows]))
    for place in np.flatnonzero(objects.table["fades"][rows] & (found_by >= floor)).tolist():
        memory = cast(MemoryRecord, objects.findable[rows[place]])
        factors[place, 4] = 1 - _FADING * (1 - memory.freshness(at))
    scores = found_by * factors[:, 2:].prod(axis=1)
    passing = np.flatnonzero(scores >= floor)
    ties = objects.table[rows[passing]]
    ranked = passing[np.lexsort((ties["checksum"], -ties["time"], -scores[passing]))]
    parts = np.column_stack([factors, bears, linked[rows], meaning, keywords, dated])[ranked].round(3)
    for row, score, own in zip(rows[ranked].tolist(), scores[ranked].tolist(), parts, strict=True):
        found, values = objects.findable[row], own.tolist()
        why = dict(zip(_FACTORS if isinstance(found, MemoryRecord) else _FACTORS[:2], values, strict=False))
        why |= {name: part for name, part in zip(_PARTS, values[len(_FACTORS) :], strict=True) if part}
        yield ObjectHit(found, round(score, 4), why)

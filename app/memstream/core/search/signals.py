"""Shortlists messages by an exact scan, and measures each signal that the ranker weighs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstream.core.search.dates import Stretch
from memstream.core.search.index import NOBODY, MessageIndex
from memstream.core.search.matching import Matches, match
from memstream.core.search.query import Query
from memstream.core.search.texts import Floats, Rows, rarity, saturated
from memstream.core.search.traits import TRAITS

SHORTLIST = 60
# The best of the shortlist bring their neighbours along: an answer seldom repeats its question's words.
_WITH_NEIGHBOURS = 20
_DAY = 86400
# People tell of a day for a while after it.
_TOLD_WITHIN_DAYS = 7
# So that the best of a few weak keyword matches is not taken for a strong one.
_WEAK_KEYWORDS = 0.1
_THEME_PASSAGES = 8


@dataclass(frozen=True, slots=True)
class Shortlist:
    """Each array has one value for each row."""

    rows: Rows
    signals: dict[str, NDArray[Any]]
    meaning: Floats  # its own, or that of the question which it answers
    coverage: Floats
    passage_scores: Floats  # for every passage in the index


def closeness(times: NDArray[np.float64], dates: Sequence[Stretch]) -> NDArray[np.float64]:
    """1 within a named stretch, falling slowly after it and quickly before."""
    best = np.zeros(len(times))
    for start, end in dates:
        distance = np.maximum((times - end) / (_TOLD_WITHIN_DAYS * _DAY), (start - times) / (2 * _DAY))
        np.maximum(best, 1 / (1 + np.maximum(distance, 0) ** 2), out=best)
    return best


def _by_message(index: MessageIndex, values: Floats, hidden: Rows) -> Floats:
    """The best of each message's passages, and a last 0 for NOBODY."""
    best = np.zeros(len(index) + 1, np.float32)
    if len(values) == len(index):
        best[:-1] = values
    else:
        np.maximum.at(best, index.owners[: len(values)], values)
    best[hidden] = 0
    return best


def _named(index: MessageIndex, names: Sequence[Sequence[int]]) -> Floats:
    """For each speaker, and a last 0 for NOBODY: 1 if among these."""
    named = np.zeros(len(index.speakers) + 1, np.float32)
    named[[speaker for bearers in names for speaker in bearers]] = 1
    return named


def _top(scores: NDArray[Any], times: NDArray[np.float64], count: int) -> Rows:
    """The best rows in order, the later of two equals first."""
    bar = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    rows = np.flatnonzero(scores > bar)
    tied = np.flatnonzero(scores == bar)
    if len(tied) > count:
        tied = tied[np.argpartition(times[tied], -count)[-count:]]
    rows = np.concatenate([rows, tied])
    return rows[np.lexsort((-times[rows], -scores[rows]))[:count]]


def _session_keywords(index: MessageIndex, matches: Matches) -> Floats:
    """BM25 with each session as one text, as a share of the best session's."""
    count = len(index.sessions)
    scores = np.zeros(count, np.float32)
    lengths = index.session_lengths[:count] * (count / max(index.passages.total_length, 1))
    for hit in matches.hits:
        counts = np.bincount(index.column("session")[index.owners[hit.rows]], hit.counts, count)
        scores += rarity(int(np.count_nonzero(counts)), count) * saturated(counts, lengths)
    return scores / max(float(scores.max()), 1e-6)


def _spread_coverage(
    index: MessageIndex, matches: Matches, around: Rows, hidden: Rows
) -> tuple[Floats, Floats]:
    """The share of the query's terms in each whole message, and in it and its neighbours together."""
    whole, together = np.zeros((2, around.shape[1]), np.float32)
    for hit in matches.hits:
        holds = np.zeros(len(index) + 1, np.bool_)
        holds[index.owners[hit.rows]] = True
        holds[hidden] = False
        held = holds[around]
        whole += held[0] * np.float32(hit.weight)
        together += held.any(axis=0) * np.float32(hit.weight)
    return whole, together


def _theme(index: MessageIndex, query: Query, rows: Rows, best: Rows) -> Floats:
    """How close each message's opening is to what the best matches have in common."""
    vectors, first = index.passages.vectors, index.column("first_passage")
    centre = vectors[first[best[:_THEME_PASSAGES]]].mean(axis=0)
    cosines: Floats = np.vecdot(vectors[first[rows]], centre)
    return ((cosines - query.unrelated) / (1 - query.unrelated)).clip(0)


def shortlist(index: MessageIndex, query: Query, hidden: Rows, size: int = SHORTLIST) -> Shortlist:
    """At least one message must not be hidden."""
    matches = match(index.passages, query.weights, query.vector, query.unrelated)
    meaning = _by_message(index, matches.meaning, hidden)
    keywords = _by_message(index, matches.keywords, hidden)
    keyword_scale = 1 / (float(keywords.max()) + _WEAK_KEYWORDS)
    keywords *= keyword_scale
    times, speakers = index.column("time"), index.column("speaker")
    named = _named(index, query.speakers)
    held_back = not (query.about_assistant or query.overview)

    both = meaning + 0.5 * keywords
    rough = both[:-1] - index.column("assistant") * np.float32(0.25 * held_back)
    if query.speakers:
        rough += 0.2 * named[speakers]
    if query.dates:
        rough += 0.35 * closeness(times, query.dates)
    rough[hidden] = -np.inf
    best = _top(rough, times, min(size, len(index) - len(hidden)))

    earlier, later = index.column("before"), index.column("after")
    leaders = best[:_WITH_NEIGHBOURS]
    following = later[leaders]
    rows = np.unique(
        np.concatenate([best, earlier[leaders], following, later[following[following != NOBODY]]])
    )
    rows = rows[(rows != NOBODY) & (rough[rows] > -np.inf)]

    before, after = earlier[rows], later[rows]
    two_before = np.where(before == NOBODY, NOBODY, earlier[before])
    two_after = np.where(after == NOBODY, NOBODY, later[after])
    coverage, coverage_around = _spread_coverage(
        index, matches, np.stack([rows, before, after, two_before]), hidden
    )
    trait = dict(zip(TRAITS, index.column("traits")[rows].T, strict=True))
    asked = index.column("traits")[before, TRAITS.index("asks")] * (before != NOBODY)
    sessions = index.column("session")
    session_best = np.zeros(len(index.sessions), np.float32)
    np.maximum.at(session_best, sessions[rows], both[rows])
    assistant = index.column("assistant")[rows]
    person = 1 - assistant
    dated = closeness(times[rows], query.dates)
    signals = {
        "meaning": meaning[rows],
        "keywords": keywords[rows],
        "coverage": coverage,
        "coverage_around": coverage_around,
        "theme": _theme(index, query, rows, best),
        "before": both[before],
        "after": both[after],
        "two_before": both[two_before],
        "two_after": both[two_after],
        "answers": both[before] * asked * person,
        "follows_question": asked * person,
        "reply": both[before] * assistant,
        "prompt": both[after] * index.column("assistant")[after],
        "peak": np.minimum(0, both[rows] - np.maximum(both[before], both[two_before])),
        "session_keywords": _session_keywords(index, matches)[sessions[rows]],
        "session_best": session_best[sessions[rows]],
        "speaker": named[speakers[rows]],
        "first_speaker": _named(index, query.speakers[:1])[speakers[rows]],
        "date": dated,
        "date_dated": dated * trait["dated"],
        "opens_session": two_before == NOBODY,
        "question": trait["ends_asking"] * person,
        "first_person": trait["first_person"] * person,
        "second_person": trait["second_person"] * person,
        "dated": trait["dated"] * person,
        "when": trait["dated"] * query.asks_when,
        "how_many": trait["counted"] * query.asks_how_many,
        "counted": trait["counted"] * person,
        "naming": trait["naming"] * person,
        "which": trait["naming"] * query.asks_which,
        "length": trait["length"],
        "assistant": assistant * held_back,
        "assistant_asked": assistant * query.about_assistant,
        "assistant_overview": assistant * query.overview,
    }
    return Shortlist(
        rows,
        signals,
        np.maximum(meaning[rows], meaning[before] * asked),
        coverage,
        matches.meaning + (0.5 * keyword_scale) * matches.keywords,
    )

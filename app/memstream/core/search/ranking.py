"""Turns signals into scores from 0 to 1, which mean the same for every kind of item.

Two questions are kept apart. Relevance asks whether a text has to do with the query at all, and decides
whether anything is injected. The weighted signals ask which of the messages is the likeliest answer.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstream.core.search.index import IndexedMessage, MessageIndex
from memstream.core.search.query import Query
from memstream.core.search.signals import SHORTLIST, shortlist
from memstream.core.search.texts import Rows
from memstream.core.search.weights import MESSAGE_WEIGHTS, RELEVANCE_WEIGHTS

MIN_SCORE = 0.3
FULL_TEXT_SCORE = 0.5
# A message whose weighted signals are this far behind the best one's scores half as much.
_HALVING_GAP = 6.0
_SMALL_TALK_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class MessageHit:
    message: IndexedMessage
    score: float
    why: dict[str, float]
    passage: str  # the one that matched best


def relevance_signals(
    query: Query, meaning: NDArray[Any], coverage: NDArray[Any], among: int
) -> dict[str, Any]:
    """`among` is how many texts were searched: the more there are, the closer the best is by chance."""
    return {
        "base": 1.0,
        "meaning": meaning,
        "coverage": coverage,
        "personal": float(query.personal),
        "haystack": math.log(min(max(among, 1), 5000)),
    }


def relevance(query: Query, meaning: NDArray[Any], coverage: NDArray[Any], among: int) -> NDArray[np.float64]:
    signals = relevance_signals(query, meaning, coverage, among)
    odds = np.exp(sum(weight * signals[name] for name, weight in RELEVANCE_WEIGHTS.items()), dtype=np.float64)
    chance: NDArray[np.float64] = odds / (1 + odds)
    return chance * _SMALL_TALK_SHARE if query.small_talk else chance


def hidden_rows(index: MessageIndex, live_session_key: str | None, as_of: datetime | None) -> Rows:
    hidden = np.zeros(len(index), np.bool_)
    if live_session_key in index.sessions:
        hidden |= index.column("session") == index.sessions[live_session_key]
    if as_of:
        hidden |= index.column("time") > as_of.timestamp()
    return np.flatnonzero(hidden)


def rank_messages(index: MessageIndex, query: Query, hidden: Rows, wanted: int) -> Iterator[MessageHit]:
    """Best first. The order does not depend on `wanted` while that is below the shortlist's size."""
    if len(hidden) == len(index):
        return
    found = shortlist(index, query, hidden, max(SHORTLIST, wanted))
    parts = np.array([found.signals[name] for name in MESSAGE_WEIGHTS], np.float64).T
    parts *= list(MESSAGE_WEIGHTS.values())
    totals = parts.sum(axis=1).round(5)
    order = sorted(range(len(totals)), key=lambda at: index.sequence(int(found.rows[at])), reverse=True)
    ranked = np.array(order)[np.argsort(-totals[order], kind="stable")]
    relevant = relevance(query, found.meaning, found.coverage, index.passages.count)[ranked]
    # A message that outranks a relevant one is at least as relevant, so scores never rise down the list.
    relevant = np.maximum.accumulate(relevant[::-1])[::-1]
    standing = 0.5 ** ((totals[ranked[0]] - totals[ranked]) / _HALVING_GAP)
    parts = parts.round(3)
    first_passage = index.column("first_passage")
    for at, chance, share in zip(ranked.tolist(), relevant.tolist(), standing.tolist(), strict=True):
        row = found.rows[at]
        message = index.messages[row]
        why = {"relevance": round(chance, 3), "standing": round(share, 3)}
        why |= {name: part for name, part in zip(MESSAGE_WEIGHTS, parts[at].tolist(), strict=True) if part}
        passage = message.content
        if len(message.passages) > 1:
            scores = found.passage_scores[first_passage[row] :][: len(message.passages)]
            start, end, _, _ = message.passages[int(scores.argmax())]
            passage = message.content[start:end].strip()
        yield MessageHit(message, round(chance * share, 4), why, passage)

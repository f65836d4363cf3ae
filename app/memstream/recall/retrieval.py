"""From a request to ranked hits: what is found, and how it scores. No I/O."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from heapq import merge
from itertools import chain, islice, takewhile
from typing import get_args

import numpy as np

from memstream.domain.recall import ItemKind, RecallRequest
from memstream.kinds.memory.record import MemoryRecord
from memstream.language.terms import UNSPACED, fold
from memstream.providers.embedders.embedder import Vector
from memstream.recall.filtering import Admitted
from memstream.recall.search import MessageIndex, ObjectIndex
from memstream.recall.search.conversation import LiveTurn, indexed_turns
from memstream.recall.search.features import Shortlist, shortlist, shortlist_size
from memstream.recall.search.links import second_hop, whole_list
from memstream.recall.search.object_ranking import (
    Measured,
    ObjectHit,
    measure,
    rank_objects,
    support,
    uncited,
)
from memstream.recall.search.query import Query, read_query
from memstream.recall.search.ranking import MIN_SCORE, MessageHit, hidden_rows, rank_messages
from memstream.recall.search.relevance import Evidence, answerable, relevance
from memstream.recall.search.texts import Rows
from memstream.recall.search.unread import unread_statements
from memstream.settings import Settings

Hit = ObjectHit | MessageHit

_LETTER = re.compile(rf"[^\W{UNSPACED}]")


@dataclass(frozen=True, slots=True)
class Search:
    """Every signal for one request, before any is weighed."""

    query: Query
    objects: Measured
    messages: Shortlist | None
    hidden: Rows  # of messages

    @property
    def evidence(self) -> Evidence:
        return self.objects.evidence.joined(self.messages.evidence if self.messages else Evidence())


def search(
    request: RecallRequest,
    query_vector: Vector | None,
    messages: MessageIndex,
    object_index: ObjectIndex,
    *,
    wanted: int,
    now: datetime,
    live_session_key: str | None,
    embedder: str,
    unindexed: Sequence[LiveTurn] = (),
    admitted: Admitted | None = None,
) -> Search:
    """`unindexed` are the live session's turns that `messages` does not have yet."""
    as_of = request.as_of
    query = read_query(
        request.query,
        query_vector,
        messages,
        object_index.texts,
        entities=object_index.entities,
        turns=[*indexed_turns(messages, live_session_key, as_of), *unindexed],
        embedder=embedder,
        now=as_of or now,
        zone=object_index.zone(request.user_id),
    )
    measured = measure(object_index, query, now, as_of, admitted.objects if admitted else None)
    hidden = hidden_rows(messages, live_session_key, as_of, admitted.messages if admitted else None)
    if len(hidden) == len(messages) or not (request.kinds is None or "message" in request.kinds):
        return Search(query, measured, None, hidden)
    supported = support(object_index, measured, messages)
    size = max(shortlist_size(messages), wanted)
    return Search(query, measured, shortlist(messages, query, supported, hidden, size), hidden)


def retrieve(
    request: RecallRequest,
    query_vector: Vector | None,
    messages: MessageIndex,
    object_index: ObjectIndex,
    *,
    wanted: int,
    now: datetime,
    live_session_key: str | None,
    embedder: str,
    settings: Settings,
    unindexed: Sequence[LiveTurn] = (),
    admitted: Admitted | None = None,
) -> Iterator[Hit]:
    """The hits that reach the relevance floor, best first. The caller expects to use about `wanted`."""
    found = search(
        request,
        query_vector,
        messages,
        object_index,
        wanted=wanted,
        now=now,
        live_session_key=live_session_key,
        embedder=embedder,
        unindexed=unindexed,
        admitted=admitted,
    )
    query, floor = found.query, _floor(request, settings)
    chance = answerable(query, found.evidence)
    said: Iterator[MessageHit] = iter(())
    if found.messages and chance >= floor:
        said = takewhile(
            lambda hit: hit.score >= floor, rank_messages(messages, query, found.messages, chance)
        )
    first_said = list(islice(said, 1))
    objects = rank_objects(
        object_index,
        query,
        found.objects,
        get_args(ItemKind) if request.kinds is None else request.kinds,
        answerable=chance,
        linked=_linked(found, object_index, first_said, chance),
        at=request.as_of or now,
        floor=floor,
    )
    said = chain(first_said, said)
    if found.messages and query.conversation.vector is not None:
        unread = uncited(object_index, messages)
        unread[found.hidden] = False
        bearing = [hit for hit in unread_statements(messages, query, unread) if hit.score >= floor]
        said = _once_each(merge(said, bearing, key=_best_first))
    return merge(objects, said, key=_best_first)


def _once_each(hits: Iterator[MessageHit]) -> Iterator[MessageHit]:
    seen = set()
    for hit in hits:
        if hit.message.message_key not in seen:
            seen.add(hit.message.message_key)
            yield hit


def _best_first(hit: Hit) -> float:
    return -hit.score


def _linked(
    found: Search, object_index: ObjectIndex, first_said: Sequence[MessageHit], chance: float
) -> Vector:
    """Each object's score through the best memory and the best message."""
    query, measured = found.query, found.objects
    leads = [(hit.passage, hit.score) for hit in first_said]
    best = None
    if measured.current.any():
        row = int(np.argmax((measured.resemblance + measured.keywords / 2) * measured.current))
        if isinstance(closest := object_index.findable[row], MemoryRecord):
            best = closest
            leads.append((closest.text, chance * float(relevance(query, measured.resemblance[row]))))
    linked = whole_list(object_index, query, best if chance >= MIN_SCORE else None)
    for text, score in leads:
        if score >= MIN_SCORE:
            linked = np.maximum(linked, second_hop(object_index, query, measured, text, score))
    return linked


def _floor(request: RecallRequest, settings: Settings) -> float:
    if request.triggers:
        query = fold(request.query)
        if any(_holds_word(query, fold(trigger).strip()) for trigger in request.triggers):
            return 0.0
    return next(
        floor for floor in (request.min_score, settings.recall_min_score, MIN_SCORE) if floor is not None
    )


def _holds_word(text: str, word: str) -> bool:
    if not word or word not in text:
        return False
    before = f"(?<!{_LETTER.pattern})" if _LETTER.match(word[0]) else ""
    after = f"(?!{_LETTER.pattern})" if _LETTER.match(word[-1]) else ""
    return bool(re.search(before + re.escape(word) + after, text))

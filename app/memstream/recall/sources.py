"""Where memories were said: in which sentences of which messages, and in which sessions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from cachetools import LRUCache, cached

from memstream.caches import erasable
from memstream.domain import ids
from memstream.kinds.episode import Episode
from memstream.kinds.memory.blocking import BlockedMessage, BlockedStatement
from memstream.kinds.memory.record import MemoryRecord, SourceSpan
from memstream.kinds.memory.trace import Trace, checksums
from memstream.language.sameness import content
from memstream.language.sentences import Span, sentence_spans
from memstream.recall.search import IndexedMessage, MessageIndex
from memstream.recall.search.index import NOBODY

KeyT = TypeVar("KeyT")
ItemT = TypeVar("ItemT")

_WHOLE = Span(0, 2**31)
_LONGEST_TURN = 5  # in messages: an assistant may answer in several
_QUESTION_MARKS = ("?", "？")


@cached(erasable(LRUCache(16_384)), key=hash)
def terms_of(text: str) -> frozenset[int]:
    """As a `Trace` takes them."""
    return checksums(content(text))


@dataclass(eq=False)
class Statement:
    """The words of a memory, or of a claim that was blocked."""

    owner: str
    origin: MemoryRecord | BlockedStatement
    survivor: MemoryRecord | None = None  # the memory that it stands or falls with: itself, unless merged
    is_reworded: bool = False  # its value holds, and only the words from before its correction are wrong

    @cached_property
    def trace(self) -> Trace:
        origin = self.origin
        if isinstance(origin, BlockedStatement):
            return origin.trace
        return Trace.of(origin.subject, origin.key, origin.value, origin.text)

    def covers(self, message: IndexedMessage) -> bool:
        until = self.survivor.reworded_at if self.is_reworded and self.survivor else None
        return until is None or message.created_at <= until


@dataclass(eq=False)
class _Place:
    statement: Statement
    where: SourceSpan

    @cached_property
    def session_key(self) -> str:
        return ids.session_key(self.where.participants or [self.statement.owner], self.where.session_id)

    @cached_property
    def message_key(self) -> str:
        return ids.message_key(self.session_key, self.where.message_id)


class Sources:
    """Some statements, found by the messages and sessions that they came from."""

    def __init__(self) -> None:
        self._places: dict[tuple[str, str], list[_Place]] = defaultdict(list)  # by session and message id
        self._places_by_session: dict[str, list[_Place]] = defaultdict(list)
        self._spanless: dict[str, list[tuple[Statement, MemoryRecord]]] = defaultdict(list)  # by message id
        self._spanless_by_session: dict[tuple[str, str], list[Statement]] = defaultdict(list)
        self._unlisted: list[Statement] = []  # said in more messages than a memory lists

    def __bool__(self) -> bool:
        return bool(self._places or self._spanless)

    def add(self, statement: Statement, memory: MemoryRecord, duplicates: Sequence[MemoryRecord]) -> None:
        """The messages of `duplicates` vote for the memory, but are placed by their own statements."""
        for span in memory.spans:
            self._place(statement, span)
        for message_id in (spanless := _spanless(memory, duplicates)):
            self._spanless[message_id].append((statement, memory))
        for session_id in memory.source_session_ids if spanless else ():
            self._spanless_by_session[memory.user_id, session_id].append(statement)
        if memory.votes > max(1, len(memory.source_message_ids)):
            self._unlisted.append(statement)

    def remove(self, memory: MemoryRecord) -> None:
        """Undoes `add`, for a memory that has no duplicates. One that is not here changes nothing."""
        for span in memory.spans:
            _drop(self._places, (span.session_id, span.message_id), lambda p: p.statement.origin is memory)
            _drop(self._places_by_session, span.session_id, lambda p: p.statement.origin is memory)
        for message_id in memory.source_message_ids:
            _drop(self._spanless, message_id, lambda pair: pair[1] is memory)
        for session_id in memory.source_session_ids:
            _drop(self._spanless_by_session, (memory.user_id, session_id), lambda s: s.origin is memory)
        self._unlisted = [statement for statement in self._unlisted if statement.origin is not memory]

    def add_blocked(self, message: BlockedMessage, blocked: BlockedStatement) -> None:
        statement = Statement(message.user_id, blocked)
        session = {"session_id": message.session_id, "participants": message.participants}
        for quote in blocked.quotes:
            self._place(statement, SourceSpan.model_validate(quote.model_dump() | session))

    def _place(self, statement: Statement, where: SourceSpan) -> None:
        place = _Place(statement, where)
        self._places[where.session_id, where.message_id].append(place)
        self._places_by_session[where.session_id].append(place)

    def of_message(self, message: IndexedMessage) -> list[tuple[Span, Statement]]:
        """A claim of format 1 has no span, so it takes its whole message."""
        found = [
            (Span(place.where.start, place.where.end), place.statement)
            for place in self._places.get((message.session_id, message.message_id), ())
            if place.session_key == message.session_key
        ]
        for statement, memory in self._spanless.get(message.message_id, ()):
            if all(statement is not other for _, other in found) and _came_from(statement, memory, message):
                found.append((_WHOLE, statement))
        for statement in self._unlisted:
            if statement.owner == message.user_id and all(statement is not other for _, other in found):
                found += [
                    (span, statement)
                    for span in sentence_spans(message.content)
                    if statement.trace.is_stated_in(terms_of(span.of(message.content)))
                ]
        return [(span, statement) for span, statement in found if statement.covers(message)]

    def sentences(self, message: IndexedMessage, index: MessageIndex) -> list[tuple[Span, Statement]]:
        """A message's sentences that are the source of a statement, or the assistant's echo of one."""
        if not self:
            return []
        own = self.of_message(message)
        echoed, asked = self._around(message, index) if message.role == "assistant" else ([], [])
        if not (own or echoed or asked):
            return []
        found = []
        for span in sentence_spans(message.content):
            found += [(span, statement) for source, statement in own if span.overlaps(source)]
            sentence = span.of(message.content)
            if echoed:
                found += [(span, each) for each in echoed if each.trace.is_echoed_in(terms_of(sentence))]
            if sentence.endswith(_QUESTION_MARKS):
                found += [(span, each) for each in asked if each.trace.is_stated_in(terms_of(sentence))]
        return found

    def _around(self, reply: IndexedMessage, index: MessageIndex) -> tuple[list[Statement], list[Statement]]:
        """What an assistant's turn may echo, and what was said in answer to it: "Yes" names no value."""
        row = index.rows[reply.message_key]
        echoed = [each for turn in _turn_before(index, row) for _, each in self.of_message(turn)]
        # A shortlist lacks most turns, so any that it lacks may be the one before.
        echoed += [
            place.statement
            for place in self._places_by_session.get(reply.session_id, ())
            if place.session_key == reply.session_key and place.message_key not in index.rows
        ]
        after = index.column("after")[row]
        asked = [] if after == NOBODY else [each for _, each in self.of_message(index.messages[after])]
        return echoed, asked

    def repeated(self, reply: IndexedMessage, index: MessageIndex) -> list[tuple[Span, Statement]]:
        """An assistant's sentences that give the whole value of a statement from earlier in the session."""
        if reply.role != "assistant":
            return []
        earlier = [
            place.statement
            for place in self._places_by_session.get(reply.session_id, ())
            if place.session_key == reply.session_key and not place.statement.is_reworded
            if (row := index.rows.get(place.message_key)) is None or _precedes(index.messages[row], reply)
        ]
        spans = sentence_spans(reply.content) if earlier else ()
        return [
            (span, statement)
            for span in spans
            for statement in earlier
            if statement.trace.is_stated_in(terms_of(span.of(reply.content)))
        ]

    def message_keys(self, session_id: str) -> set[str]:
        """Of the messages that hold a statement, in any chat that has this id."""
        return {place.message_key for place in self._places_by_session.get(session_id, ())}

    def of_session(self, user_id: str, session_id: str) -> list[Statement]:
        """One user's statements, in any chat that has this id."""
        places = self._places_by_session.get(session_id, ())
        placed = [place.statement for place in places if place.statement.owner == user_id]
        return list(dict.fromkeys([*placed, *self._spanless_by_session.get((user_id, session_id), ())]))

    def of_episode(self, episode: Episode) -> list[Statement]:
        if not self:
            return []
        people = episode.participants or [episode.user_id]
        places = self._places_by_session.get(episode.session_id, ())
        found = [place.statement for place in places if place.session_key == episode.session_key]
        for person in people:
            found += self._spanless_by_session.get((person, episode.session_id), ())
        # A memory that was saved by hand may cite messages, and no session.
        found += [
            statement
            for message_id in episode.source_message_ids
            for statement, memory in self._spanless.get(message_id, ())
            if memory.user_id in people and not memory.source_session_ids
        ]
        found += [statement for statement in self._unlisted if statement.owner in people]
        return list(dict.fromkeys(found))


def _precedes(one: IndexedMessage, other: IndexedMessage) -> bool:
    return (one.created_at, one.order) < (other.created_at, other.order)


def _spanless(memory: MemoryRecord, duplicates: Sequence[MemoryRecord]) -> Collection[str]:
    """The messages that it cites without a span, other than those of its duplicates."""
    if len(memory.spans) == 1 and memory.source_message_ids == [memory.spans[0].message_id]:
        return ()
    spans = {(span.session_id, span.message_id) for span in memory.spans}
    placed = [message_id for _, message_id in spans]
    if sorted(placed) == sorted(memory.source_message_ids):
        return ()
    # Message ids repeat between sessions, so a duplicate's may also be that of a message with no span.
    if {session_id for session_id, _ in spans}.issuperset(memory.source_session_ids):
        placed += [message_id for each in duplicates for message_id in each.source_message_ids]
    return Counter(memory.source_message_ids) - Counter(placed)


def _drop(lists: dict[KeyT, list[ItemT]], key: KeyT, is_gone: Callable[[ItemT], bool]) -> None:
    if rest := [item for item in lists.pop(key, ()) if not is_gone(item)]:
        lists[key] = rest


def _came_from(statement: Statement, memory: MemoryRecord, message: IndexedMessage) -> bool:
    """Message ids repeat between sessions, so unless the memory has one session the words must agree too."""
    sessions = memory.source_session_ids
    if message.user_id != memory.user_id or (sessions and message.session_id not in sessions):
        return False
    return len(sessions) == 1 or statement.trace.is_echoed_in(terms_of(message.content))


def _turn_before(index: MessageIndex, row: int) -> Iterator[IndexedMessage]:
    """The people's messages that an assistant's message answers."""
    before, has_begun = index.column("before"), False
    for _ in range(2 * _LONGEST_TURN):
        row = before[row]
        if row == NOBODY:
            return
        message = index.messages[row]
        if message.role != "assistant":
            has_begun = True
            yield message
        elif has_begun:
            return

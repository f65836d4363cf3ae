"""Every message that one audience may see, with the structure of its conversations."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import compress
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from memstream.domain.messages import Role
from memstream.language.terms import STOP_WORDS, fold
from memstream.recall.search.labels import Labels
from memstream.recall.search.texts import Floats, Rows, Texts, compact, grown
from memstream.recall.search.traits import TRAITS, traits

NOBODY = -1
_BYTES_PER_MESSAGE = 900  # of Python objects, beside the content
_NAME_PART = re.compile(r"[^\s,()@_]+")
_ROLE_NAMES = frozenset({"user", "assistant", "human", "ai", "bot", "system", "dr", "mr", "mrs", "ms"})


@dataclass(slots=True)
class IndexedMessage:
    """Never changed. It is not frozen, because that would double what it costs to make one."""

    message_key: str
    message_id: str
    user_id: str
    session_key: str
    session_id: str
    role: Role
    speaker: str | None
    content: str
    created_at: datetime
    order: tuple[int, int]  # orders messages of one time
    passages: Sequence[tuple[int, int, Sequence[str], Floats | None]]  # start, end, terms, vector
    metadata: dict[str, Any] = field(default_factory=dict)


_COLUMNS: dict[str, tuple[type, tuple[int, ...]]] = {
    "time": (np.float64, ()),
    "order": (np.int64, (3,)),
    "session": (np.intp, ()),
    "user": (np.intp, ()),
    "speaker": (np.intp, ()),
    "before": (np.intp, ()),
    "after": (np.intp, ()),
    "first_passage": (np.intp, ()),
    "passage_count": (np.intp, ()),
    "assistant": (np.float32, ()),
    "traits": (np.float32, (len(TRAITS),)),
}
_UNREAD = -1  # in place of traits


class MessageIndex:
    """A message's row is its place in `messages`. Not safe to search while another thread changes it."""

    def __init__(self) -> None:
        self.messages: list[IndexedMessage] = []  # without their terms and vectors, which `passages` holds
        self.rows: dict[str, int] = {}  # by message key
        self.passages = Texts()
        self.owners: Rows = np.zeros(0, np.intp)  # each passage's message
        self.sessions: dict[str, int] = {}
        self.session_lengths: Floats = np.zeros(0, np.float32)
        self.speakers: dict[str, int] = {}
        self.names: dict[str, list[int]] = {}  # each folded word of a name, and the speakers who bear it
        self.labels = Labels()
        self.removals = 0  # each one moves rows
        self._users: dict[str, int] = {}
        self._latest: dict[str, IndexedMessage | None] = {}
        self._columns: dict[str, NDArray[Any]] = {
            name: np.zeros((0, *shape), kind) for name, (kind, shape) in _COLUMNS.items()
        }
        self._content_bytes = 0

    def __len__(self) -> int:
        return len(self.messages)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        return self.passages.nbytes + self._content_bytes + len(self) * _BYTES_PER_MESSAGE

    def column(self, name: str) -> NDArray[Any]:
        """One value for each message. `before` and `after` are its neighbours' rows, or NOBODY."""
        return self._columns[name][: len(self.messages)]

    def traits(self, rows: Rows) -> Floats:
        """For each row, a value for each of TRAITS. A message is read for them when it is first asked for."""
        known = self.column("traits")
        for row in rows[known[rows, 0] == _UNREAD].tolist():
            first = int(self._columns["first_passage"][row])
            words = self.passages.terms_in(range(first, first + len(self.messages[row].passages)))
            known[row] = traits(self.messages[row].content, list(words))
        found: Floats = known[rows]
        return found

    def last_rows(self, session_key: str | None, most: int) -> list[int]:
        """Of one session, in order."""
        if session_key not in self.sessions:
            return []
        is_last = (self.column("session") == self.sessions[session_key]) & (self.column("after") == NOBODY)
        rows, before = [int(is_last.argmax())], self.column("before")
        while len(rows) < most and before[rows[-1]] != NOBODY:
            rows.append(int(before[rows[-1]]))
        return rows[::-1]

    def latest(self, user_id: str) -> IndexedMessage | None:
        """The user's last message of their own."""
        if user_id not in self._latest:
            self._latest[user_id] = self._find_latest(user_id)
        return self._latest[user_id]

    def _find_latest(self, user_id: str) -> IndexedMessage | None:
        is_theirs = (self.column("user") == self._users.get(user_id, NOBODY)) & (
            self.column("assistant") == 0
        )
        rows = is_theirs.nonzero()[0]
        if not len(rows):
            return None
        times = self.column("time")[rows]
        last: list[int] = rows[times == times.max()].tolist()
        return max((self.messages[row] for row in last), key=_sequence)

    def add(self, messages: Iterable[IndexedMessage]) -> None:
        """In any order. A message that is already here is skipped."""
        bare, passages = [], []
        for message in {m.message_key: m for m in messages if m.message_key not in self.rows}.values():
            parts = message.passages or [(0, len(message.content), (), None)]
            bare.append(replace(message, passages=[(start, end, (), None) for start, end, _, _ in parts]))
            passages += [(terms, vector) for _, _, terms, vector in parts]
        self.extend(bare, passages)

    def extend(
        self, messages: Sequence[IndexedMessage], passages: Sequence[tuple[Sequence[str], Floats | None]]
    ) -> None:
        """Adds new messages, whose passages have their terms and vectors apart, in order."""
        if not messages:
            return
        new = slice(len(self), len(self) + len(messages))
        counts = np.array([len(message.passages) for message in messages])
        columns = self._columns = {name: grown(values, new.stop) for name, values in self._columns.items()}
        columns["time"][new] = [message.created_at.timestamp() for message in messages]
        columns["order"][new] = [
            (*message.order, crc32(message.message_key.encode())) for message in messages
        ]
        columns["session"][new] = _numbered(self.sessions, [message.session_key for message in messages])
        columns["user"][new] = _numbered(self._users, [message.user_id for message in messages])
        columns["speaker"][new] = [self._speaker(m.speaker) if m.speaker else NOBODY for m in messages]
        columns["assistant"][new] = [message.role == "assistant" for message in messages]
        columns["passage_count"][new] = counts
        columns["first_passage"][new] = self.passages.count + counts.cumsum() - counts
        columns["traits"][new] = _UNREAD
        self.messages += messages
        self._latest.clear()
        self.rows.update((message.message_key, row) for row, message in enumerate(messages, new.start))
        self._content_bytes += sum(map(_size, messages))

        own = slice(self.passages.count, self.passages.count + len(passages))
        self.passages.add(passages)
        self.owners = grown(self.owners, own.stop)
        self.owners[own] = np.repeat(np.arange(new.start, new.stop), counts)
        self.session_lengths = grown(self.session_lengths, len(self.sessions))
        np.add.at(self.session_lengths, columns["session"][self.owners[own]], self.passages.lengths[own])
        self._link(columns["session"][new])

    def remove(self, message_keys: Collection[str]) -> None:
        """Leaves no word of them, and the index as if they had never been added."""
        gone = sorted({self.rows[key] for key in message_keys if key in self.rows})
        if not gone:
            return
        kept = np.ones(len(self), np.bool_)
        kept[gone] = False
        self.removals += 1
        self._latest.clear()
        self.labels = Labels()
        for row in gone:
            self._content_bytes -= _size(self.messages[row])
            del self.rows[self.messages[row].message_key]
        self.passages.keep(kept[self.owners[: self.passages.count]])
        broken = self.column("session")[gone]
        for values in self._columns.values():
            compact(values, kept)
        self.messages[:] = compress(self.messages, kept.tolist())
        self.rows.update(
            (message.message_key, row) for row, message in enumerate(self.messages[gone[0] :], gone[0])
        )

        moved = np.append(kept.cumsum() - 1, NOBODY)
        for name in ("before", "after"):
            self.column(name)[:] = moved[self.column(name)]
        self._link(broken)
        counts = self.column("passage_count")
        self.column("first_passage")[:] = counts.cumsum() - counts
        self.owners = np.repeat(np.arange(len(self)), counts)
        self.sessions = _renumbered(self.sessions, self.column("session"))
        self._users = _renumbered(self._users, self.column("user"))
        speakers, self.speakers, self.names = _renumbered(self.speakers, self.column("speaker")), {}, {}
        for name in speakers:
            self._speaker(name)
        lengths = self.passages.lengths[: self.passages.count]
        self.session_lengths = np.bincount(self.column("session")[self.owners], lengths).astype(np.float32)

    def without_vectors(self) -> set[str]:
        """The keys of the messages that have a passage with no vector."""
        bare = (~self.passages.embedded[: self.passages.count]).nonzero()[0]
        return {self.messages[row].message_key for row in self.owners[bare].tolist()}

    def _speaker(self, name: str) -> int:
        if name not in self.speakers:
            self.speakers[name] = len(self.speakers)
            for part in (
                {part.strip(".") for part in _NAME_PART.findall(fold(name))} - STOP_WORDS - _ROLE_NAMES
            ):
                if len(part) > 1:
                    self.names.setdefault(part, []).append(self.speakers[name])
        return self.speakers[name]

    def _link(self, sessions: Rows) -> None:
        """Sets the neighbours of every message of these sessions."""
        is_wanted = np.zeros(len(self.sessions), np.bool_)
        is_wanted[sessions] = True
        session = self.column("session")
        rows = is_wanted[session].nonzero()[0]
        rows = rows[
            np.lexsort((*self.column("order")[rows].T[::-1], self.column("time")[rows], session[rows]))
        ]
        follows = session[rows[1:]] == session[rows[:-1]]
        earlier, later = rows[:-1][follows], rows[1:][follows]
        before, after = self.column("before"), self.column("after")
        before[rows] = after[rows] = NOBODY
        before[later], after[earlier] = earlier, later


def _numbered(numbers: dict[str, int], names: Sequence[str]) -> list[int]:
    return [numbers.setdefault(name, len(numbers)) for name in names]


def _renumbered(numbers: dict[str, int], column: Rows) -> dict[str, int]:
    """Without the names that the column no longer uses. It changes the column to match."""
    is_used = np.zeros(len(numbers) + 1, np.bool_)  # the last stands for NOBODY
    is_used[column] = True
    column[:] = np.append(is_used[:-1].cumsum() - 1, NOBODY)[column]
    return {name: number for number, name in enumerate(compress(numbers, is_used.tolist()))}


def _size(message: IndexedMessage) -> int:
    return message.content.__sizeof__() + (len(str(message.metadata)) if message.metadata else 0)


def _sequence(message: IndexedMessage) -> tuple[datetime, tuple[int, int], str]:
    return message.created_at, message.order, message.message_key

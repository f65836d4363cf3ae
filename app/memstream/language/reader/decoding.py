"""From the network's logits to clauses and marks."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import fmean

import numpy as np

from memstream.language.bert import Array
from memstream.language.reader.annotation import Annotation, Clause, Mark
from memstream.language.reader.inputs import Window, Word
from memstream.language.reader.labels import (
    ABOUT,
    ACTS,
    HEADS,
    KINDS,
    MARK_KEYS,
    PERSON,
    QUALITIES,
    REMARKS,
    ROLES,
    TIE,
)
from memstream.language.sentences import Span

# How likely a clause must be to be a statement, and to be a request, which changes more.
KEEP, OBEY = 0.5, 0.6
# A marked value, or another statement in the message, makes a doubtful clause likelier to be meant.
_KEEP_IF_BORNE_OUT = 0.3
_REMARKED = 0.5
_MARKED = 0.4
_RUNS_ON, _DETAIL = 0.3, 0.3
_CHANGE_OF_ROLE, _EDGE_AT_A_CHANGE = 0.45, 0.15
_CLOSERS = frozenset("])\"”'’%+#°€$£")
_OPENERS = frozenset("[(\"“'‘$€£#@")

_VALUES = frozenset(MARK_KEYS) - {ABOUT, TIE, PERSON}

Range = tuple[int, int]


def _softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Array = powers / powers.sum(axis=-1, keepdims=True)
    return shares


def _sigmoid(logits: Array) -> Array:
    chances: Array = 0.5 + 0.5 * np.tanh(logits / 2)
    return chances


def decode(text: str, runs: Sequence[tuple[Window, Array]]) -> Annotation:
    """`runs` are the message's windows in order, each with its logits."""
    if not runs:
        return Annotation()
    parts = [_Words(text, window.words, logits[len(window.context) :]) for window, logits in runs]
    first, logits = runs[0]
    return Annotation(
        clauses=tuple(clause for part in parts for clause in part.clauses()),
        topics=tuple(topic for part in parts for topic in part.topics()),
        question_marks=tuple(_marks(first.context, logits[: len(first.context)])),
        foreign=fmean(part.foreign for part in parts) > 0,
    )


def _marks(words: Sequence[Word], logits: Array) -> Iterator[Mark]:
    tags = _softmax(logits[:, HEADS["mark"]]).tolist()
    keys = logits[:, HEADS["key"]].argmax(axis=1).tolist()
    ranges: list[list[int]] = []
    for at, (outside, opening, inside) in enumerate(tags):
        if 1 - outside < _MARKED:
            continue
        # Marks touch only when their keys differ, as in "sister Lena".
        follows = ranges and ranges[-1][1] == at
        if follows and (inside > opening or keys[at] == keys[at - 1]):
            ranges[-1][1] = at + 1
        else:
            ranges.append([at, at + 1])
    for first, end in ranges:
        averaged = logits[first:end].mean(axis=0)
        keys = _softmax(averaged[HEADS["key"]])
        span = Span(words[first].span.start, words[end - 1].span.end)
        yield Mark(span, MARK_KEYS[keys.argmax()], ACTS[averaged[HEADS["act"]].argmax()], float(keys.max()))


class _Words:
    """One window's words."""

    def __init__(self, text: str, words: Sequence[Word], logits: Array) -> None:
        self._text, self._words, self._logits = text, words, logits
        self._roles = _softmax(logits[:, HEADS["role"]])
        self._edges = _sigmoid(logits[:, HEADS["edge"].start]).tolist()
        self._worded = [text[word.span.start].isalnum() for word in words]
        self.foreign = float(logits[:, HEADS["foreign"]].mean())

    def topics(self) -> Iterator[Span]:
        marked = zip((self._logits[:, HEADS["topic"].start] > 0).tolist(), self._words, strict=True)
        for is_topic, run in groupby(marked, key=lambda pair: pair[0]):
            spans = [word.span for _, word in run]
            if is_topic and self._text[spans[0].start].isalnum():
                yield Span(spans[0].start, spans[-1].end)

    def clauses(self) -> Iterator[Clause]:
        marks = list(_marks(self._words, self._logits))
        verbs = [
            self._words[at].span.start
            for at in np.flatnonzero(self._logits[:, HEADS["verb"].start] > 0).tolist()
        ]
        for (first, end), role, chance in self._stretches(marks):
            span = self._trimmed(first, end)
            if span is None:
                continue
            roles, averaged = self._roles[first:end].mean(axis=0), self._logits[first:end].mean(axis=0)
            remarks = zip(REMARKS, _sigmoid(averaged[HEADS["remark"]]).tolist(), strict=True)
            qualities = zip(QUALITIES, averaged[HEADS["quality"]].tolist(), strict=True)
            yield Clause(
                span,
                role,
                confidence=chance,
                salience=1 - float(roles[0]),
                order=float(roles[ROLES.index("instruction")]),
                kind=KINDS[averaged[HEADS["kind"]].argmax()],
                qualities=frozenset(name for name, logit in qualities if logit > 0),
                remarks={name: chance for name, chance in remarks if chance >= _REMARKED},
                marks=tuple(mark for mark in marks if span.start <= mark.span.start < span.end),
                verbs=frozenset(start for start in verbs if span.start <= start < span.end),
            )

    def _stretches(self, marks: Sequence[Mark]) -> list[tuple[Range, str, float]]:
        """Each part is judged by itself, and then joined to the one before if it runs on from it."""
        stretches: list[tuple[Range, str, float]] = []
        parts = list(pairwise([*self._cuts(marks), len(self._words)]))
        states = any(self._role(first, end, KEEP) == "statement" for first, end in parts)
        for first, end in parts:
            within = Span(self._words[first].span.start, self._words[end - 1].span.end)
            is_borne_out = states or any(within.overlaps(mark.span) and mark.key in _VALUES for mark in marks)
            role = self._role(first, end, _KEEP_IF_BORNE_OUT if is_borne_out else KEEP)
            chance = float(self._roles[first:end, ROLES.index(role)].mean())
            if stretches and self._runs_on(stretches[-1][1], role, first, end):
                (first, _), role, chance = stretches.pop()
            stretches.append(((first, end), role, chance))
        return stretches

    def _runs_on(self, before: str, role: str, first: int, end: int) -> bool:
        if role == before:
            return role != "nothing" and self._edges[first] < _RUNS_ON
        # A sentence of detail after a statement need not be worth keeping by itself.
        follows = (before, role) == ("statement", "nothing") and self._words[first].opens_sentence
        return follows and bool(self._roles[first:end, ROLES.index(before)].mean() >= _DETAIL)

    def _cuts(self, marks: Sequence[Mark]) -> Iterator[int]:
        idle = self._roles[:, 0].tolist()
        yield 0
        last = 0  # the last real word
        for at, word in enumerate(self._words[1:], 1):
            needed = _EDGE_AT_A_CHANGE if abs(idle[at] - idle[last]) > _CHANGE_OF_ROLE else 0.5
            is_cut = word.opens_sentence or (self._worded[at] and self._edges[at] > needed)
            if is_cut and not any(mark.span.start < word.span.start < mark.span.end for mark in marks):
                yield at
            last = at if self._worded[at] else last

    def _role(self, first: int, end: int, keep: float) -> str:
        chances = self._roles[first:end].mean(axis=0)
        role = int(chances[1:].argmax()) + 1
        return ROLES[role] if chances[role] >= (keep if ROLES[role] == "statement" else OBEY) else "nothing"

    def _trimmed(self, first: int, end: int) -> Span | None:
        """From its first word to its last, with any quotes, brackets and units that touch them."""
        worded = [
            self._words[at].span
            for at in range(first, end)
            if self._text[self._words[at].span.end - 1].isalnum() or self._worded[at]
        ]
        if not worded:
            return None
        start, stop = worded[0].start, worded[-1].end
        while start and self._text[start - 1] in _OPENERS:
            start -= 1
        trail = self._text[stop : self._words[end - 1].span.end].split(" ")[0]
        return Span(
            start, stop + max((at + 1 for at, sign in enumerate(trail) if sign in _CLOSERS), default=0)
        )

"""Splits text into words and sentences, in any script."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memstream.language.terms import UNSPACED

_LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0971-\u0dff])"
_WORD = re.compile(rf"[{UNSPACED}]{{1,32}}|(?<=\w)['’][a-zA-Z]{{1,2}}\b|{_LETTER}+|\S")
SENTENCE_END = re.compile(r"[.!?]\s|[。！？।\n]")
# Code fences and quoted mail are someone else's words by their syntax alone.
_SET_APART = re.compile(r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE)


class Span(NamedTuple):
    """A stretch of a text, in characters."""

    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


def word_spans(text: str, within: Span) -> list[Span]:
    """Words, endings such as "'s", and single marks. A script without spaces gives whole runs."""
    return [Span(*found.span()) for found in _WORD.finditer(text, *within)]


def words(text: str) -> list[str]:
    """Without marks and endings."""
    return [
        word
        for word in _WORD.findall(text)
        if word[0].isalnum() or (word[-1].isalnum() and word[0] not in "'’")
    ]


def sentence_spans(text: str) -> Iterator[Span]:
    """Without the space around them. An abbreviation's stop ends a sentence too."""
    start = 0
    for end in (*(found.end() for found in SENTENCE_END.finditer(text)), len(text)):
        part = text[start:end]
        if stripped := part.strip():
            first = start + len(part) - len(part.lstrip())
            yield Span(first, first + len(stripped))
        start = end


def sentences(text: str) -> list[str]:
    return [" ".join(span.of(text).split()) for span in sentence_spans(text)]


def prose(text: str) -> str:
    """The text with its code blocks and quoted lines blanked. All else keeps its place."""
    return _SET_APART.sub(lambda found: "\n" * len(found[0]), text)

"""A profile is one way of asking a model what messages say."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from memstream.core.claims import Claim
from memstream.core.extraction.known import Fact, Known
from memstream.core.extraction.statements import Voice
from memstream.core.messages import Turn
from memstream.core.prompt.tokens import estimate_tokens
from memstream.models.extractor import Passage

_BOUNDARIES = (re.compile(r"\n"), re.compile(r"[.!?]\s|[。！？]"), re.compile(r"\s"))


@dataclass(frozen=True)
class Piece:
    """A new message, or a part of a long one."""

    index: int  # in Passage.new
    turn: Turn
    voice: Voice
    text: str
    before: Sequence[Turn]


@dataclass(frozen=True)
class Proposal:
    claim: Claim
    same_as: Fact | None = None  # the known memory that the model takes it to repeat or withdraw


@dataclass
class Outcome:
    """What came of one new message."""

    proposals: list[Proposal] = field(default_factory=list)
    to_hide: list[Fact] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)


class Profile(Protocol):
    @property
    def call_tokens(self) -> int:
        """How much new text one call may carry."""
        ...

    def clarified(self, piece: Piece) -> Piece:
        """A whole message, with the references spelled out that the model could not follow."""
        ...

    def without_model(self, piece: Piece) -> list[Claim]:
        """What the rules contribute for a whole message."""
        ...

    def worth_asking(self, piece: Piece) -> list[str]:
        """The parts of a whole message in which the model could find something."""
        ...

    async def read(
        self, pieces: Sequence[Piece], passage: Passage, known: Known, outcomes: Sequence[Outcome]
    ) -> None:
        """Makes one call, and adds to the outcome of each piece's message."""
        ...


def split(text: str, tokens: int) -> Iterator[str]:
    """All of the text, in parts within the limit, cut at the widest boundary near the middle."""
    if len(text) < 2 or (len(text) <= tokens * 8 and estimate_tokens(text) <= tokens):
        yield text
        return
    cuts = (boundary.search(text, len(text) // 3, len(text) * 3 // 4) for boundary in _BOUNDARIES)
    cut = next((found.end() for found in cuts if found), len(text) // 2)
    yield from split(text[:cut], tokens)
    yield from split(text[cut:], tokens)

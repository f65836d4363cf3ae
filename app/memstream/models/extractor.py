"""What the extract stage asks of an extractor."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from memstream.core.extraction.interpreter import MessageNote
from memstream.core.messages import Turn
from memstream.core.objects import MemoryRecord


@dataclass(frozen=True)
class Passage:
    """A stretch of one session, and what is already known about the user whose messages are new."""

    user_id: str
    new: Sequence[Turn]
    earlier: Sequence[Turn] = ()
    known: Sequence[MemoryRecord] = ()  # of any status, and only what the session's audience may see
    time_zone: str = "UTC"


@dataclass
class Reading:
    """What one new message says."""

    notes: list[MessageNote] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)  # each dropped claim and why, for the debug log
    foreign: bool = False  # the message is not in English


class Extractor(Protocol):
    name: str

    async def extract(self, passage: Passage) -> list[Reading]:
        """One reading for each new message, already matched to the known memories.

        Raises Unavailable in an outage, and Refused when the model gave nothing usable.
        """
        ...

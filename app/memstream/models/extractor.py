"""What the extract stage asks of an extractor."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from memstream.core.errors import Refused
from memstream.core.extraction.interpreter import WINDOW, MessageNote
from memstream.core.messages import Message, Turn
from memstream.core.objects import MemoryRecord


@dataclass(frozen=True)
class Passage:
    """A stretch of one session, and what is already known about the user whose messages are new."""

    user_id: str
    new: Sequence[Turn]
    earlier: Sequence[Turn] = ()
    known: Sequence[MemoryRecord] = ()  # of any status, and only what the session's audience may see
    time_zone: str = "UTC"

    def in_order(self) -> Iterator[tuple[Turn, list[Turn]]]:
        """Each new turn with those before it. In a shared chat, others' turns stand between the new ones."""
        before: list[Turn] = []
        waiting = deque(self.earlier)
        for turn in self.new:
            while waiting and not _came_after(waiting[0], turn):
                before.append(waiting.popleft())
            yield turn, before[-WINDOW:]
            before.append(turn)


def _came_after(other: Turn, turn: Turn) -> bool:
    if not (isinstance(other, Message) and isinstance(turn, Message)) or other.user_id == turn.user_id:
        return False
    return (other.arrived_at, other.position) > (turn.arrived_at, turn.position)


@contextmanager
def refusing_faults() -> Iterator[None]:
    """A message that trips the interpretation is its user's dead letter, and must not stop the worker."""
    try:
        yield
    except (ValueError, LookupError, ArithmeticError) as fault:
        raise Refused(f"the reader's marks could not be interpreted ({type(fault).__name__})") from fault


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

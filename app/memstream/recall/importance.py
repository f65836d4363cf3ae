"""Which facts are worth a place in `stable`: by what they are, and only then by votes and recency."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from enum import IntEnum

from memstream.kinds.memory.keys import HEALTH, INSTRUCTION, KEYS
from memstream.kinds.memory.record import MemoryRecord

NAME_KEYS = ("preferred_name", "nickname", "name")
_SAFETY = frozenset({"allergy", "medication"})
_CARE = frozenset({"health", "diet", "avoids"})
_ADDRESS = frozenset({*NAME_KEYS, "pronouns"})
_IDENTITY = frozenset({"home", "language", "occupation", "employer", "age", "partner", "children"})
_ANECDOTES = frozenset({"note", "situation", "event", "did", "opinion", "reference"})
WEIGHTY_KEYS = _SAFETY | _CARE | _ADDRESS | _IDENTITY | {INSTRUCTION}
_KEYS_AT_LEAST = 3  # so one key takes a third of the places at most


class Importance(IntEnum):
    ANECDOTE = 0
    TASTE = 1  # and whatever else a person has many of
    CIRCUMSTANCE = 2  # family, and keys that hold one value
    IDENTITY = 3
    CARE = 4
    ESSENTIAL = 5


def importance(memory: MemoryRecord) -> Importance:
    key, is_own = memory.key, memory.subject == "user"
    if key in _SAFETY:
        return Importance.ESSENTIAL if is_own else Importance.IDENTITY
    if is_own and key in _ADDRESS:
        return Importance.ESSENTIAL
    if is_own and (key in _CARE or HEALTH in memory.tags):
        return Importance.CARE
    if is_own and key in _IDENTITY:
        return Importance.IDENTITY
    if key in _ANECDOTES:
        is_deliberate = memory.source != "extracted" or memory.votes > 1
        return Importance.TASTE if is_deliberate else Importance.ANECDOTE
    is_known_key = key in KEYS and memory.lasting
    if is_known_key and (not memory.many or KEYS[key].category == "relationship"):
        return Importance.CIRCUMSTANCE
    return Importance.TASTE


def is_request(memory: MemoryRecord) -> bool:
    return memory.key == INSTRUCTION and memory.subject == "user"


def is_vital(memory: MemoryRecord) -> bool:
    return memory.pinned or is_request(memory) or importance(memory) >= Importance.CARE


def precedence(memory: MemoryRecord) -> tuple[int, int, datetime, float]:
    return importance(memory), memory.votes, memory.last_confirmed, memory.confidence


def is_settled(memory: MemoryRecord) -> bool:
    """A passing thing is not, until it is repeated."""
    return not memory.passing or memory.votes > 1 or memory.key in _SAFETY


def key_share(places: int) -> int:
    return -(-places // _KEYS_AT_LEAST)


def chosen_facts(memories: Iterable[MemoryRecord], places: int) -> list[MemoryRecord]:
    """The most important first. Pinned ones come on top of `places`."""
    share = key_share(places)
    taken: Counter[tuple[str, str]] = Counter()
    pinned, ranked = [], []
    for memory in sorted(memories, key=precedence, reverse=True):
        if memory.pinned:
            pinned.append(memory)
        elif is_settled(memory):
            taken[memory.user_id, memory.key] += 1
            is_within_share = taken[memory.user_id, memory.key] <= share
            rank = importance(memory) if is_within_share else rank_beyond_share(memory)
            if rank is not None:
                ranked.append((rank, memory))
    ranked.sort(key=lambda pair: -pair[0])
    vital = [memory for rank, memory in ranked[:places] if rank >= Importance.CARE]
    return [*vital, *pinned, *(memory for _, memory in ranked[len(vital) : places])]


def rank_beyond_share(memory: MemoryRecord) -> float | None:
    """An eleventh allergy yields only to who the person is. Notes saved by hand have no key in common."""
    if memory.key in _SAFETY:
        return Importance.IDENTITY - 0.5
    is_saved_note = memory.key == "note" and memory.source != "extracted"
    return Importance.ANECDOTE - 0.5 if is_saved_note else None

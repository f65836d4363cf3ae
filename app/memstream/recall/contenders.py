"""The few memories that `stable` and `recent` could show, so that a change need not weigh thousands again."""

from collections import Counter
from collections.abc import Callable
from itertools import islice

from memstream.domain.objects import Identity, identity
from memstream.kinds.memory.keys import INSTRUCTION
from memstream.kinds.memory.record import MemoryRecord
from memstream.recall.importance import (
    NAME_KEYS,
    is_request,
    is_settled,
    key_share,
    precedence,
    rank_beyond_share,
)
from memstream.recall.search import ObjectIndex
from memstream.recall.stable import AVERSIONS

# The blocks read these even when they have no place among the facts.
_ALWAYS_READ = frozenset({INSTRUCTION, *NAME_KEYS, *AVERSIONS})


def contenders(
    object_index: ObjectIndex, counts: Callable[[MemoryRecord], bool], places: int, newest: int
) -> list[MemoryRecord]:
    """Of the memories that count, enough to give the same blocks as all would, in a fixed order."""
    chosen = {
        identity(each): each for each in object_index.all(MemoryRecord, among=_is_needed) if counts(each)
    }
    taken: Counter[tuple[str, str]] = Counter()
    share, left, spare = key_share(places), places, Counter[tuple[str, str]]()
    for memory in object_index.all(MemoryRecord, _weightiest_first, _competes):
        if left <= 0:
            break
        key = memory.user_id, memory.key
        is_within_share = taken[key] < share
        has_place = is_within_share or (spare[key] < places and rank_beyond_share(memory) is not None)
        if has_place and counts(memory):
            chosen[identity(memory)] = memory
            taken[key] += 1
            left -= is_within_share
            spare[key] += not is_within_share
    by_age = filter(counts, object_index.all(MemoryRecord, _newest_first))
    others = list(islice((memory for memory in by_age if identity(memory) not in chosen), newest))
    return sorted([*chosen.values(), *others], key=identity)


def _is_needed(memory: MemoryRecord) -> bool:
    return memory.pinned or memory.key in _ALWAYS_READ


def _competes(memory: MemoryRecord) -> bool:
    """For one of the places among the facts."""
    return is_settled(memory) and not (memory.pinned or is_request(memory))


def _weightiest_first(memory: MemoryRecord) -> tuple[int, int, float, float, Identity]:
    importance, votes, confirmed, confidence = precedence(memory)
    return -importance, -votes, -confirmed.timestamp(), -confidence, identity(memory)


def _newest_first(memory: MemoryRecord) -> tuple[float, Identity]:
    return -memory.valid_from.timestamp(), identity(memory)

"""Finds what a prompt would say twice: a memory and its message, or a line that another block holds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from memstream.domain.objects import Identity, identity
from memstream.kinds.document import DocumentSection
from memstream.kinds.episode import Episode
from memstream.kinds.memory.record import MemoryRecord
from memstream.language.sameness import is_negative
from memstream.recall.entries import Entry
from memstream.recall.search import IndexedMessage
from memstream.recall.search.object_ranking import ObjectHit
from memstream.recall.search.ranking import MessageHit
from memstream.recall.sources import Sources, Statement, terms_of


def marking_twins(entries: Iterable[Entry], shown: frozenset[Identity]) -> Iterator[Entry]:
    """Marks what the other blocks show, and what a better match has said in the same words and voice."""
    said = set()
    for entry in entries:
        if isinstance(entry.hit, ObjectHit):
            found = entry.hit.found
            place, voice = identity(found), found.user_id
            if isinstance(found, DocumentSection):
                place, voice = ("line", found.path, str(found.last_line)), found.path
            entry.elsewhere = place in shown
        else:
            voice = entry.label + (entry.answered.line if entry.answered else "")
        words = (entry.kind, voice, entry.text.casefold().rstrip(".!"))
        entry.elsewhere |= words in said
        said.add(words)
        yield entry


def says_no_more(text: str, memories: Sequence[MemoryRecord]) -> bool:
    """Whether these memories hold every term of a text."""
    told = " ".join(memory.text for memory in memories)
    # Most messages are ruled out by their length.
    if not memories or len(text) > 2 * len(told):
        return False
    return terms_of(text) <= terms_of(told) and (is_negative(told) or not is_negative(text))


def without_told(episode: Episode, current: Sources, told: Mapping[Identity, MemoryRecord]) -> Episode:
    """A summary without the quotes that the `told` memories say as well."""
    if not episode.key_points or not episode.is_extractive:
        return episode
    memories = _among(current.of_episode(episode), told)
    points = [point for point in episode.key_points if not says_no_more(point, memories)]
    return episode if points == episode.key_points else episode.quoting(points, episode.topics)


def preferring_memories(
    entries: Sequence[Entry], current: Sources, told: Mapping[Identity, MemoryRecord], recent: str
) -> list[Entry]:
    """In the order for packing. A message that says no more than its memories gives them its place.

    One that says more stays, and lists in `repeats` the memories that it makes needless. `told` are the
    memories of `stable` and `recent`.
    """
    found = {
        identity(entry.hit.found): entry
        for entry in entries
        if isinstance(entry.hit, ObjectHit)
        and isinstance(entry.hit.found, MemoryRecord)
        and not entry.elsewhere
    }
    offered = {key: _memory_of(entry) for key, entry in found.items()}
    ordered: dict[Entry, None] = {}
    for entry in entries:
        if isinstance(entry.hit, MessageHit) and not entry.elsewhere and not entry.mark:
            statements = [each for _, each in current.of_message(entry.hit.message)]
            memories = _among(statements, offered)
            # Those blocks carry no message's date, and a host may use `volatile` alone: the best match stays.
            is_best = not ordered
            known = memories if is_best else [*memories, *_among(statements, told)]
            if not entry.whole and says_no_more(entry.text, known):
                entry.elsewhere = True
                ordered.update(dict.fromkeys(found[identity(memory)] for memory in memories))
            elif not is_best and _is_quoted(entry, recent):
                entry.elsewhere = True
            else:
                stated = (memory for memory in memories if _states(entry, entry.hit.message, memory))
                entry.repeats = [found[identity(memory)] for memory in stated]
        if not entry.elsewhere:
            ordered.setdefault(entry)
    return list(ordered)


def _memory_of(entry: Entry) -> MemoryRecord:
    assert isinstance(entry.hit, ObjectHit)
    assert isinstance(entry.hit.found, MemoryRecord)
    return entry.hit.found


def _among(statements: Iterable[Statement], memories: Mapping[Identity, MemoryRecord]) -> list[MemoryRecord]:
    keys = dict.fromkeys(identity(each.survivor) for each in statements if each.survivor)
    return [memories[key] for key in keys if key in memories]


def _is_quoted(entry: Entry, recent: str) -> bool:
    return not entry.whole and any(f"“{opening}{entry.text}”" in recent for opening in ("", entry.label))


def _states(entry: Entry, message: IndexedMessage, memory: MemoryRecord) -> bool:
    """Not if the memory adds something: whom "she" meant, the date of "yesterday", or the question."""
    said = terms_of(entry.text) | terms_of(message.speaker or "")
    return terms_of(memory.value) | terms_of(memory.subject) <= said and not memory.occurred_at

"""What has been decided about people's words, arranged once for an audience's many requests.

It reads all of the owners' objects, and not only what the audience may see: a private correction
must withhold the words that a group heard. Nothing is shown from here.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from memstream.domain.objects import Identity, Stored, identity
from memstream.kinds.memory.blocking import BlockedMessage, blocked_by
from memstream.kinds.memory.claims import slot_of
from memstream.kinds.memory.record import MemoryRecord
from memstream.kinds.settings import UserSettings
from memstream.kinds.topic import Topic
from memstream.recall.avoiding import Avoided
from memstream.recall.sources import Sources, Statement

_TASTES = {"likes", "dislikes"}


class Provenance:
    def __init__(self, owned: Iterable[Stored], audience: Collection[str]) -> None:
        self.withheld = Sources()
        self.ending = Sources()  # of memories that have ended, or may
        self.current = Sources()  # of active ones
        self.unwelcome = Sources()  # of memories on a topic to avoid
        self.hidden: set[Identity] = set()  # memories that no prompt may hold
        self.withdrawn: list[MemoryRecord] = []  # those that a correction replaced
        objects = list(owned)
        self._settings = {each.user_id: each for each in objects if isinstance(each, UserSettings)}
        self.switched_off = {user for user, chosen in self._settings.items() if not chosen.memory_enabled}
        self.avoided = Avoided.of(t for t in objects if isinstance(t, Topic) and t.user_id in audience)
        self._memories = {(m.user_id, m.id): m for m in objects if isinstance(m, MemoryRecord)}
        self._rivals: dict[tuple[str, str], list[MemoryRecord]] = {}
        self._merging: set[tuple[str, str]] = set()  # memories that are, or may turn out to be, in a merge
        self._add_memories(self._memories)
        for message in objects:
            if isinstance(message, BlockedMessage) and (chosen := self._settings.get(message.user_id)):
                for statement in message.statements:
                    if statement.is_still_blocked(chosen):
                        self.withheld.add_blocked(message, statement)

    @property
    def bears_on_any_memory(self) -> bool:
        """Whether a block or a topic to avoid might hide a memory that has nothing else against it."""
        blocks = (each.blocked_categories or each.blocked_tags for each in self._settings.values())
        return bool(self.avoided) or any(blocks)

    def update(self, going: Sequence[Stored], coming: Sequence[Stored]) -> bool:
        """Takes changes that withhold nothing and merge nothing, as most do.

        An object that changes is in both lists. After False, this instance must not be used again.
        """
        if not all(map(self._is_plain, [*going, *coming])):
            return False
        self._rivals.clear()
        for memory in (each for each in going if isinstance(each, MemoryRecord)):
            held = self._memories.pop((memory.user_id, memory.id))
            self.current.remove(held)
            self.ending.remove(held)
        added = {(m.user_id, m.id): m for m in coming if isinstance(m, MemoryRecord)}
        self._memories |= added
        self._add_memories(added)
        return self._merging.isdisjoint(added)

    def _is_plain(self, stored: Stored) -> bool:
        if isinstance(stored, MemoryRecord):
            is_marked = self._is_withheld(stored) or stored.reworded_at or self.avoided.bars(stored)
            return not is_marked and (stored.user_id, stored.id) not in self._merging
        if isinstance(stored, Topic):
            return not stored.avoid
        return not isinstance(stored, UserSettings | BlockedMessage)

    def rivals(self, memory: MemoryRecord) -> list[MemoryRecord]:
        """The other values of its slot."""
        # Each value of a many-value key has a slot of its own, but for a liking and its dislike.
        if memory.many and memory.key not in _TASTES:
            return []
        key = memory.user_id, memory.id
        if key not in self._rivals:
            slot = slot_of(memory)
            alike = (
                other
                for other in self._memories.values()
                if other.many == memory.many and other.user_id == memory.user_id and other.id != memory.id
                if not memory.many or {other.key, memory.key} == _TASTES
            )
            self._rivals[key] = [other for other in alike if slot_of(other) == slot]
        return self._rivals[key]

    def _add_memories(self, memories: Mapping[tuple[str, str], MemoryRecord]) -> None:
        survivors = {key: _survivor(memory, self._memories) for key, memory in memories.items()}
        duplicates: dict[tuple[str, str], list[MemoryRecord]] = defaultdict(list)
        for key, survivor in survivors.items():
            if survivor is not memories[key]:
                duplicates[survivor.user_id, survivor.id].append(memories[key])
                self._merging |= {key, (survivor.user_id, survivor.id)}
            if survivor.replaced_by and (survivor.user_id, survivor.replaced_by) not in self._memories:
                self._merging.add((survivor.user_id, survivor.replaced_by))
        for key, memory in memories.items():
            survivor, merged = survivors[key], duplicates.get(key, ())
            statement = Statement(memory.user_id, memory, survivor)
            if self._is_withheld(survivor) or self._is_blocked(memory):
                self.hidden.add(identity(memory))
                self.withdrawn += [memory] if memory.is_withdrawn else []
                self.withheld.add(statement, memory, merged)
                continue
            if self.avoided.bars(memory):
                self.unwelcome.add(statement, memory, merged)
            if survivor.reworded_at:
                self.withheld.add(Statement(memory.user_id, memory, survivor, True), memory, merged)
            if survivor.status == "active":
                self.current.add(statement, memory, merged)
            if survivor.status != "active" or survivor.expires_at or len(survivor.periods) > 1:
                self.ending.add(statement, memory, merged)

    def _is_withheld(self, memory: MemoryRecord) -> bool:
        return memory.status == "archived" or memory.is_withdrawn or self._is_blocked(memory)

    def _is_blocked(self, memory: MemoryRecord) -> bool:
        chosen = self._settings.get(memory.user_id)
        if chosen is None or not (chosen.blocked_categories or chosen.blocked_tags):
            return False
        return blocked_by(memory, chosen) is not None


def _survivor(memory: MemoryRecord, memories: Mapping[tuple[str, str], MemoryRecord]) -> MemoryRecord:
    """What it was merged into, or else itself. Only a merge replaces a memory from another slot."""
    for _ in memories:  # bounds a cycle
        if memory.status != "superseded" or not memory.replaced_by or memory.is_withdrawn:
            break
        into = memories.get((memory.user_id, memory.replaced_by))
        if into is None or slot_of(into) == slot_of(memory):
            break
        memory = into
    return memory

"""What is known while a passage is read: stored memories, and the claims made since."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from memstream.core.claims import Claim, Target, canonical
from memstream.core.extraction.keys import RELATIONS
from memstream.core.messages import Turn
from memstream.core.objects import MemoryRecord

Fact = Claim | MemoryRecord

# "My friend" may be any friend, even when only one is known.
_CLOSE_RELATIONS = frozenset(
    {"partner", "mother", "father", "manager", "son", "daughter", "brother", "sister"}
)
_RETRACTED_TOGETHER = {"owns": ("owns", "car", "pet"), "pet": ("pet",)}


def words_of(text: str) -> set[str]:
    return set(canonical(text).split())


def retargeted(claim: Claim, fact: Fact) -> Claim:
    """The claim as a vote for, or a retraction of, a known memory."""
    names = ("subject", "key", "value", "many", "kind", "category", "lasting", "title")
    update = {name: getattr(fact, name) for name in names}
    # A memory's text has to hold its value.
    if not claim.retracts and fact.value.casefold() not in claim.text.casefold():
        update["text"] = fact.text
    return claim.model_copy(update=update)


@dataclass
class Known:
    user_id: str
    memories: Sequence[MemoryRecord]

    def __post_init__(self) -> None:
        self._claims: dict[str, Claim] = {}  # the latest in each slot
        self._names: set[str] = set()
        self._by_message: dict[str, Sequence[Claim]] = {}

    def add(self, turn: Turn, claims: Sequence[Claim]) -> None:
        self._by_message[turn.message_id] = claims
        for claim in claims:
            slot = claim.slot
            self._claims.pop(slot, None)
            self._claims[slot] = claim
        self._names |= _names(claims)

    def said_in(self, turn: Turn) -> list[Fact]:
        """What a turn of this session gave. Message ids repeat between sessions, so its time counts too."""
        if turn.message_id in self._by_message:
            return [claim for claim in self._by_message[turn.message_id] if not claim.retracts]
        return [
            memory
            for memory in self._active
            if turn.message_id in memory.source_message_ids and memory.last_confirmed == turn.created_at
        ]

    def facts(self) -> list[Fact]:
        """What holds now, newest first."""
        said = [claim for claim in reversed(self._claims.values()) if not claim.retracts]
        stored = zip(self._active, self._slots, strict=True)
        return [*said, *(memory for memory, slot in stored if slot not in self._claims)]

    @cached_property
    def _slots(self) -> list[str]:
        return [_slot_of(memory) for memory in self._active]

    @cached_property
    def _active(self) -> list[MemoryRecord]:
        active = (memory for memory in self.memories if memory.status == "active")
        return sorted(active, key=lambda memory: (memory.last_confirmed, memory.id), reverse=True)

    @cached_property
    def _stored_names(self) -> set[str]:
        return {self.user_id.casefold(), *_names(m for m in self.memories if m.status != "archived")}

    @cached_property
    def _by_content(self) -> dict[tuple[str, str, str], MemoryRecord]:
        return {_content_of(memory): memory for memory in self.memories}

    def stored(self, claim: Claim) -> MemoryRecord | None:
        """The memory, of any status, that says exactly this."""
        return self._by_content.get(_content_of(claim))

    def merged_into(self, claim: Claim) -> MemoryRecord | None:
        """Where a duplicate's votes go now. A superseded or corrected value is not a duplicate."""
        memory, survivor = self.stored(claim), None
        for _ in self.memories:  # bounds a cycle
            if not memory or not memory.replaced_by or memory.corrected_at:
                break
            into = next((other for other in self.memories if other.id == memory.replaced_by), None)
            if not into or _slot_of(into) == _slot_of(memory):
                break
            memory = survivor = into
        return survivor

    def subject_of(self, turn: Turn) -> str:
        """Whom "I" means in a turn."""
        if turn.role == "assistant":
            return "assistant"
        speaker = " ".join((turn.speaker or "").split())
        if turn.user_id != self.user_id:
            return speaker or turn.user_id
        # A display name cannot pass a person off as the assistant.
        if speaker.casefold() in ("", "user", "assistant", *self._stored_names, *self._names):
            return "user"
        return speaker

    def align(self, claim: Claim) -> Claim:
        """Points a claim at the one known memory that it names in fewer or other words."""
        if not claim.retracts and not claim.key.startswith("favourite"):
            return claim
        mine = [fact for fact in self.facts() if fact.subject.casefold() == claim.subject.casefold()]
        value = canonical(claim.value)
        if claim.retracts:
            keys = _RETRACTED_TOGETHER.get(claim.key, (claim.key,))
            matches = [f for f in mine if f.key in keys and set(value.split()) <= words_of(f.value)]
            matches = [f for f in matches if canonical(f.value) == value] or matches
        else:
            matches = [
                fact
                for fact in mine
                if fact.key.startswith("favourite")
                and "favourite" in (fact.key, claim.key)
                and canonical(fact.value) == value
            ]
        unique = len({(fact.key, canonical(fact.value)) for fact in matches}) == 1
        return retargeted(claim, matches[0]) if unique else claim

    def name_for(self, subject: str) -> str:
        """Turns "user's wife" or "Sammy" into "Sam", when only one known name fits."""
        owner, _, relation = subject.rpartition("'s ")
        key = RELATIONS.get(relation.lower())
        if subject in ("user", "assistant") or (owner and key not in _CLOSE_RELATIONS):
            return subject
        if not owner:
            meant = {
                fact.value if fact.key in RELATIONS else fact.subject
                for fact in self.facts()
                if fact.kind == "entity" and subject.casefold() in map(str.casefold, fact.aliases)
            }
            return meant.pop() if len(meant) == 1 else subject
        alias = re.compile(rf"my {re.escape(relation)}", re.IGNORECASE)
        names = {}
        for fact in self.facts():
            if fact.key == key and fact.subject == owner:
                names[fact.value.casefold()] = fact.value
            elif owner == "user" and fact.key not in RELATIONS and any(map(alias.fullmatch, fact.aliases)):
                names[fact.subject.casefold()] = fact.subject
        return next(iter(names.values())) if len(names) == 1 else subject


def _slot_of(memory: MemoryRecord) -> str:
    return Target(subject=memory.subject, key=memory.key, value=memory.value, many=memory.many).slot


def _content_of(fact: Fact) -> tuple[str, str, str]:
    return fact.subject.casefold(), fact.key, canonical(fact.value)


def _names(facts: Iterable[Fact]) -> set[str]:
    names = [f.value.casefold() for f in facts if f.key in ("name", "nickname") and f.subject == "user"]
    return {*names, *(name.partition(" ")[0] for name in names)}

"""The people and things that memories are about, and the names by which a text can mean them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from memstream.domain.views import EntityKind
from memstream.kinds.memory.keys import NEVER_CALLED, RELATIONS
from memstream.kinds.memory.record import MemoryRecord
from memstream.language.sentences import words
from memstream.language.terms import fold, terms

# The keys whose value may be a name, and what it then names.
_KINDS: dict[str, EntityKind] = {
    **dict.fromkeys(RELATIONS, "person"),
    **dict.fromkeys(("home", "hometown", "birthplace", "staying_in"), "place"),
    **dict.fromkeys(("employer", "school"), "organisation"),
    **dict.fromkeys(("project", "uses"), "thing"),
    "pet": "pet",
}
# Only a person has one of these.
_PERSONAL_KEYS = frozenset(
    {*RELATIONS, "home", "hometown", "employer", "occupation", "school", "birthday", "pet"}
)
_LIVING = ("person", "pet")
_LONGEST_NAME = 4  # in words
_PRONOUNS = {"she": "she", "her": "she", "hers": "she", "he": "he", "him": "he", "his": "he"}


@dataclass(eq=False)
class Entity:
    """Someone or something in one user's life."""

    user_id: str
    name: str  # "Lena", or "sister" while her name is not known
    named: bool = True
    kind: EntityKind | None = None
    ties: set[str] = field(default_factory=set)  # what it is to the user: "sister", "employer"
    aliases: set[str] = field(default_factory=set)  # its other names
    memories: list[MemoryRecord] = field(
        default_factory=list
    )  # active ones about it, or with it as their value
    former: list[MemoryRecord] = field(default_factory=list)  # the same, superseded or expired

    @property
    def relations(self) -> set[str]:
        """The ties by which the user can mean it, as in "my sister"."""
        return {_relation(tie) for tie in self.ties if _KINDS.get(tie, "person") in _LIVING}

    def names(self) -> list[str]:
        """A person goes by their first name too."""
        first = self.name.split()[:1] if self.kind == "person" else []
        return list(dict.fromkeys([self.name, *first, *sorted(self.aliases)])) if self.named else []

    def answers_to(self, pronoun: str) -> bool:
        return self.kind in (None, *_LIVING) and all(NEVER_CALLED.get(tie) != pronoun for tie in self.ties)

    def take_in(self, other: "Entity") -> None:
        self.memories += other.memories
        self.former += other.former
        self.ties |= other.ties
        self.aliases |= other.aliases


def _relation(tie: str) -> str:
    return RELATIONS.get(tie, tie)


def _name_in(memory: MemoryRecord) -> str | None:
    """The name that a memory's value holds, if it has one."""
    if memory.key not in _KINDS or not (said := words(memory.value)):
        return None
    if memory.key == "pet":
        return said[-1] if said[-1].istitle() else None
    return memory.value if len(said) <= _LONGEST_NAME and not memory.value[0].islower() else None


def names_entity(memory: MemoryRecord) -> bool:
    """False for an archived memory, and for the many that `Entities` would pass over."""
    return memory.status != "archived" and (memory.subject != "user" or _name_in(memory) is not None)


class Entities:
    """Archived memories, and those that a correction withdrew, must be left out."""

    def __init__(self, memories: Iterable[MemoryRecord]) -> None:
        self._by_name: dict[tuple[str, str], Entity] = {}
        for memory in memories:
            self._add(memory)
        self._by_name = {key: each for key, each in self._by_name.items() if each.memories}
        self._join_first_names()
        self._join_unnamed()
        # Under the first word of each name or tie: its words, whether it is a name, and whose it is.
        self._phrases: dict[str, list[tuple[list[str], bool, Entity]]] = defaultdict(list)
        self._bearers: dict[tuple[str, str], int] = defaultdict(int)
        for entity in self:
            relations = entity.relations
            for relation in relations:
                self._bearers[entity.user_id, relation] += 1
            for phrase in (*entity.names(), *sorted(relations)):
                if said := words(fold(phrase)):
                    self._phrases[_relation(said[0])].append((said, phrase not in relations, entity))

    def __iter__(self) -> Iterator[Entity]:
        return iter(self._by_name.values())

    def _entity(self, memory: MemoryRecord, name: str, *, named: bool = True) -> Entity:
        key = memory.user_id, fold(name) if named else f"my {fold(_relation(name))}"
        if (entity := self._by_name.get(key)) is None:
            entity = self._by_name[key] = Entity(memory.user_id, name, named)
        (entity.memories if memory.status == "active" else entity.former).append(memory)
        return entity

    def _add(self, memory: MemoryRecord) -> None:
        owner, _, tie = memory.subject.partition("'s ")
        called = None  # whom the memory's aliases are for
        if tie and owner in ("user", memory.source_person):
            unnamed = self._entity(memory, tie, named=False)
            unnamed.ties.add(tie)
            unnamed.kind = _KINDS.get(tie)
        elif memory.subject not in ("user", "assistant"):
            called = self._entity(memory, memory.subject)
            if memory.key in _PERSONAL_KEYS:
                called.kind = called.kind or "person"
        if name := _name_in(memory):
            value = self._entity(memory, name)
            value.kind = _KINDS[memory.key]
            if memory.subject == "user" and memory.status == "active":
                value.ties.add(memory.key)
                called = value
        if called:
            _learn_aliases(called, memory)

    def _join(self, bearers: dict[tuple[str, str], list[Entity]]) -> None:
        for key, found in bearers.items():
            if len(found) == 1 and (other := self._by_name.pop(key, None)):
                found[0].take_in(other)

    def _join_first_names(self) -> None:
        """Karl is Karl Weiss, if there is no other Karl, and the two are not different relatives."""
        bearers: dict[tuple[str, str], list[Entity]] = defaultdict(list)
        for entity in self:
            first, _, rest = fold(entity.name).partition(" ")
            short = self._by_name.get((entity.user_id, first))
            if rest and short and entity.named and entity.kind == "person" and "'s " not in entity.name:
                is_same = short.kind in (None, "person") and short.relations <= entity.relations
                bearers[entity.user_id, first] += [entity] if is_same else [entity, short]
        self._join(bearers)

    def _join_unnamed(self) -> None:
        """The user's brother is Tom, if Tom is the only brother."""
        bearers: dict[tuple[str, str], list[Entity]] = defaultdict(list)
        for entity in (entity for entity in self if entity.named):
            for relation in entity.relations:
                bearers[entity.user_id, f"my {fold(relation)}"].append(entity)
        self._join(bearers)

    def called(self, name: str) -> list[Entity]:
        """Those with exactly this name. Failing that, with this alias or tie, such as "my sister"."""
        wanted = " ".join(fold(name).split())
        tie = _relation(wanted.removeprefix("my "))
        return [each for each in self if fold(each.name) == wanted] or [
            each for each in self if wanted in map(fold, each.names()) or tie in map(_relation, each.ties)
        ]

    def mentioned(self, text: str, *, by_tie: bool = True) -> list[Entity]:
        """In order. In a text that uses capitals, "mark" and "rose" are not Mark and Rose."""
        if not self._phrases:
            return []
        written = words(text)
        folded = [fold(word) for word in written]
        careless = text[1:].islower()
        found: dict[Entity, None] = {}
        for at, word in enumerate(folded):
            for said, is_name, entity in self._phrases.get(_relation(word), ()):
                is_common_word = is_name and written[at].islower() and not (careless or entity.name.islower())
                counts = not is_common_word if is_name else by_tie or not entity.named
                if counts and folded[at + 1 : at + len(said)] == said[1:]:
                    found[entity] = None
        return list(found)

    def is_named_in(self, entity: Entity, text: str) -> bool:
        """By a name, or by a tie that nobody else has."""
        is_only = all(self._bearers[entity.user_id, tie] == 1 for tie in entity.relations)
        return entity in self.mentioned(text, by_tie=is_only)

    def meant(self, query: str, earlier: Iterable[str], *, leans: bool) -> list[Entity]:
        """Those that a query names. Failing that, whom the nearest of the `earlier` turns last spoke of."""
        if named := self.mentioned(query):
            return named
        pronoun = next((_PRONOUNS[word] for word in words(query.lower()) if word in _PRONOUNS), None)
        for text in earlier if pronoun or leans else ():
            if fitting := [each for each in self.mentioned(text) if not pronoun or each.answers_to(pronoun)]:
                return fitting[-1:]
        return []

    def search_terms(self, entity: Entity) -> list[str]:
        """One term for each way to mean it. A tie counts only if nobody else has it."""
        own = {tie for tie in entity.relations if self._bearers[entity.user_id, tie] == 1}
        ties = sorted(own | {tie for tie in entity.ties if _relation(tie) in own})
        found = (terms(phrase) for phrase in (*entity.names(), *ties))
        return list(dict.fromkeys(each[0] for each in found if len(each) == 1))


def _learn_aliases(entity: Entity, memory: MemoryRecord) -> None:
    for alias in memory.aliases:
        if alias.startswith("my "):
            tie = alias.removeprefix("my ")
            entity.ties.add(tie)
            entity.kind = _KINDS.get(tie.rpartition(" ")[2], entity.kind)
        elif memory.kind == "entity":
            entity.aliases.add(alias)

"""One audience's objects, ready to search."""

import asyncio
from collections.abc import Iterable, Mapping

from memstream.domain.audience import Audience
from memstream.domain.objects import Stored, identity
from memstream.kinds.episode import Episode
from memstream.kinds.memory.keys import INSTRUCTION
from memstream.kinds.memory.record import MemoryRecord
from memstream.kinds.settings import UserSettings
from memstream.kinds.topic import Topic
from memstream.recall.provenance import Provenance
from memstream.recall.search import ObjectIndex
from memstream.recall.withholding import without_withheld
from memstream.store.visible import (
    Copy,
    Owned,
    Revision,
    seen_among,
)

# A load lets other requests in after each of these many memories.
_STEP_MEMORIES = 500

_Keys = dict[str, set[tuple[str, str]]]  # by owner, the types and ids of some objects


class AudienceObjects:
    """What one audience may see, less what is withheld. It takes changes in place."""

    def __init__(self, audience: Audience, *, standing_requests: bool = True) -> None:
        self.object_index = ObjectIndex()
        self.provenance = Provenance((), audience.people)
        self.revisions: tuple[Revision, ...] = ()
        self.updating = asyncio.Lock()
        self.is_partial = False  # it has only the essentials
        self._audience, self._standing_requests = audience, standing_requests
        self._owned: Mapping[str, Owned] = {}

    @property
    def enabled(self) -> bool:
        return all(settings.memory_enabled for settings in self.object_index.all(UserSettings))

    @property
    def copies(self) -> dict[str, Copy]:
        return {each.owner: Copy(each.number, self._owned[each.owner]) for each in self.revisions}

    async def load(self, owned: Mapping[str, Owned]) -> None:
        """The first `update`, in steps."""
        self._owned = owned
        self._read_provenance()
        keys = [(owner, key) for owner, own in owned.items() for key in own]
        memories = [each for each in keys if each[1][0] == MemoryRecord.object_type]
        # Together, since whether a topic or a learning is withheld depends on the others.
        self._show(_by_owner(each for each in keys if each[1][0] != MemoryRecord.object_type))
        for at in range(0, len(memories), _STEP_MEMORIES):
            await asyncio.sleep(0)
            self._show(_by_owner(memories[at : at + _STEP_MEMORIES]))

    def update(self, owned: Mapping[str, Owned]) -> None:
        """`owned` is everything of each owner's, in which an unchanged object is the same instance."""
        before, self._owned = self._owned, owned
        owners = sorted(before.keys() | owned.keys())
        pairs = {owner: (before.get(owner, {}), owned.get(owner, {})) for owner in owners}
        changed = {owner: _differing(old, new) for owner, (old, new) in pairs.items() if old is not new}
        touched = [(pairs[owner], key) for owner, keys in changed.items() for key in keys]
        going = [self._in_view(old[key][0]) for (old, _), key in touched if key in old]
        coming = [self._in_view(new[key][0]) for (_, new), key in touched if key in new]
        self.object_index.memo.clear()
        if not (before and self.provenance.update(going, coming)):
            self._read_provenance()
            changed = {owner: old.keys() | new.keys() for owner, (old, new) in pairs.items()}
        elif self.provenance.withheld and any(isinstance(each, Episode | Topic) for each in going + coming):
            # Whether a topic or a learning is withheld depends on the sessions and topics beside it.
            for owner, own in owned.items():
                others = (key for key in own if key[0] != MemoryRecord.object_type)
                changed.setdefault(owner, set()).update(others)
        self._show(changed)

    def _read_provenance(self) -> None:
        everything = (self._in_view(own[key][0]) for own in self._owned.values() for key in sorted(own))
        self.provenance = Provenance(everything, self._audience.people)

    def _in_view(self, stored: Stored) -> Stored:
        """What the agent cannot see may still withhold words that it can."""
        return stored.in_view(self._audience.agent_id) or stored

    def _show(self, changed: _Keys) -> None:
        seen = [
            each
            for owner, keys in changed.items()
            for each in seen_among(self._owned.get(owner, {}), self._audience, sorted(keys))
            if self._standing_requests or getattr(each[0], "key", None) != INSTRUCTION
        ]
        shown = list(without_withheld(seen, self.provenance))
        touched = {(kind, owner, object_id) for owner, keys in changed.items() for kind, object_id in keys}
        self.object_index.update(shown, touched - {identity(stored) for stored, _ in shown})


def _by_owner(keys: Iterable[tuple[str, tuple[str, str]]]) -> _Keys:
    grouped: _Keys = {}
    for owner, key in keys:
        grouped.setdefault(owner, set()).add(key)
    return grouped


def _differing(old: Owned, new: Owned) -> set[tuple[str, str]]:
    differing = {key for key, each in new.items() if old.get(key) is not each}
    has_lost_some = len(old) + sum(key not in old for key in differing) != len(new)
    return differing | (old.keys() - new.keys()) if has_lost_some else differing

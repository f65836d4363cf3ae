"""Which versions of a message the journal already has, so that intake can drop a repeat."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from cachetools import TTLCache

from memstream.domain import ids
from memstream.domain.erasure import Erasure
from memstream.domain.messages import Message, SessionClose
from memstream.domain.repeats import SeenVersion
from memstream.store.database import Database
from memstream.stream.bus import Router

# While index is this far behind, a repeat may be journaled again, under the key that it already has.
_MOST_REMEMBERED = 100_000


class SeenMessages:
    """Postgres, and what this process has journaled since index last stored anything."""

    def __init__(self, database: Database, router: Router) -> None:
        self._database, self._router = database, router
        # For each journal partition, by message key, in the order of their offsets.
        self._unindexed: list[dict[str, tuple[int, SeenVersion]]] = [{} for _ in range(router.partitions)]
        self._deletions: TTLCache[str, dict[str, Erasure]] = TTLCache(_MOST_REMEMBERED, 3600)

    def add(self, journaled: Iterable[tuple[Message | SessionClose, int]]) -> None:
        for entry, offset in journaled:
            if isinstance(entry, Message):
                unindexed = self._unindexed[self._router.of_session(entry.session_key)]
                unindexed.pop(entry.message_key, None)
                unindexed[entry.message_key] = offset, SeenVersion.of(entry)

    def expect(self, deletion: Erasure) -> None:
        """A session's deletion gets its marker only after its summary. What follows it is no repeat."""
        self._deletions[deletion.user_key] = self._deletions.get(deletion.user_key, {}) | {
            deletion.key: deletion
        }

    def deletions(self, message: Message) -> Iterable[Erasure]:
        return self._deletions.get(ids.user_key(message.user_id), {}).values() if self._deletions else ()

    async def versions(self, messages: list[Message]) -> defaultdict[str, list[SeenVersion]]:
        """By message key."""
        (known,) = await self._database.run("intake_snapshot", message_keys=[m.message_key for m in messages])
        for partition, unindexed in enumerate(self._unindexed):
            self._trim(unindexed, (known.indexed or {}).get(str(partition), 0))
        versions: defaultdict[str, list[SeenVersion]] = defaultdict(list)
        for key, version, created_at, *arrival in known.versions or ():
            versions[key].append(SeenVersion(version, datetime.fromisoformat(created_at), *arrival))
        for message in messages:
            if held := self._unindexed[self._router.of_session(message.session_key)].get(message.message_key):
                versions[message.message_key].append(held[1])
        return versions

    async def drop_indexed(self) -> None:
        """For when no more events come. Not while `versions` runs, which could then miss a message."""
        if any(self._unindexed):
            await self.versions([])

    def _trim(self, unindexed: dict[str, tuple[int, SeenVersion]], indexed: int) -> None:
        excess = len(unindexed) - _MOST_REMEMBERED // len(self._unindexed)
        stale: list[str] = []
        for key, (offset, _) in unindexed.items():
            if offset >= indexed and len(stale) >= excess:
                break
            stale.append(key)
        for key in stale:
            del unindexed[key]

"""The objects of recent audiences, kept in step with Postgres."""

import asyncio
from collections.abc import Sequence

from cachetools import TTLCache

from memstream.caches import erasable
from memstream.domain.audience import Audience
from memstream.domain.errors import MemstreamError
from memstream.recall.audiences import AudienceObjects
from memstream.recall.importance import WEIGHTY_KEYS
from memstream.settings import Settings
from memstream.store.database import Database
from memstream.store.visible import (
    IDLE_SECONDS,
    OBJECTS_KEPT,
    AudienceState,
    Revision,
    VisibleObjects,
    read_essentials,
    read_revisions,
    weight,
)

_BYTES_PER_OBJECT = 8192
# More take too long to wait for, so their essentials answer until they are loaded.
_MOST_AWAITED_OBJECTS = 8000
_QUICK_LOAD_SECONDS = 0.1


class ResidentObjects:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        most = max(OBJECTS_KEPT, (settings.recall_index_megabytes << 20) // 2 // _BYTES_PER_OBJECT)
        self._copies = VisibleObjects(database, most)
        self._held: TTLCache[tuple[str, Audience], AudienceObjects] = TTLCache(
            most, IDLE_SECONDS, getsizeof=lambda held: weight(len(held.object_index), most)
        )
        self._updates: dict[tuple[AudienceObjects, tuple[Revision, ...]], asyncio.Task[None]] = {}
        self._essentials: dict[asyncio.Task[None], AudienceObjects | None] = {}  # of the loads under way
        erasable(self)

    async def current(self, state: AudienceState) -> AudienceObjects:
        """While a vast memory loads, only its essentials."""
        key = state.generation, state.audience
        # Stored again, so that the cache keeps it while it is used.
        held = self._held[key] = self._held.get(key) or self._empty(state)
        if held.revisions != state.owners:
            update = self._updates.get((held, state.owners)) or self._start(held, state)
            if not held.revisions and (essentials := await self._while_loading(update, state)):
                return essentials
            # It goes on past this request's deadline, for the next request.
            await asyncio.shield(update)
        return held

    def _empty(self, state: AudienceState) -> AudienceObjects:
        return AudienceObjects(state.audience, standing_requests=self._settings.standing_requests)

    def _start(self, held: AudienceObjects, state: AudienceState) -> asyncio.Task[None]:
        def finish(update: asyncio.Task[None]) -> None:
            del self._updates[held, state.owners]
            self._essentials.pop(update, None)
            # After an outage, the next request starts another.
            if not (update.cancelled() or update.exception()) and self._held.get(key) is held:
                self._held[key] = held  # so that the cache weighs it again

        key = state.generation, state.audience
        update = asyncio.create_task(self._update(held, state.generation, state.owners))
        update.add_done_callback(finish)
        self._updates[held, state.owners] = update
        return update

    async def _update(self, held: AudienceObjects, generation: str, owners: Sequence[Revision]) -> None:
        async with held.updating:
            if held.revisions != tuple(owners):
                owned = await self._copies.owned(generation, owners, held.copies)
                if held.revisions:
                    held.update(owned)
                else:
                    await held.load(owned)
                held.revisions = tuple(owners)

    async def _while_loading(self, load: asyncio.Task[None], state: AudienceState) -> AudienceObjects | None:
        await asyncio.wait([load], timeout=_QUICK_LOAD_SECONDS)
        if not (load.done() or load in self._essentials):
            essentials = await self._read_essentials(state)
            if not load.done():
                self._essentials[load] = essentials
        return self._essentials.get(load)

    async def _read_essentials(self, state: AudienceState) -> AudienceObjects | None:
        """None if all are worth waiting for, or if only all of them can tell what must be withheld."""
        owned = await read_essentials(self._database, state, WEIGHTY_KEYS, _MOST_AWAITED_OBJECTS)
        essentials = self._empty(state)
        essentials.is_partial = True
        await essentials.load(owned)
        return essentials if owned and not essentials.provenance.bears_on_any_memory else None

    async def drop_outdated(self) -> None:
        """Takes erased objects out, without waiting for the audience's next recall."""
        if self._updates:  # they may have read what has just been erased
            await asyncio.wait(self._updates.values())
            await self._copies.drop_outdated()
        every = {key: held for key, held in self._held.items() if held.revisions}
        try:
            for generation in {generation for generation, _ in every}:
                own = [held for key, held in every.items() if key[0] == generation]
                owners = {each.owner for held in own for each in held.revisions}
                latest = await read_revisions(self._database, generation, "objects", owners)
                for held in own:
                    left = [latest[each.owner] for each in held.revisions if each.owner in latest]
                    await self._update(held, generation, left)
        except MemstreamError:
            self.clear()

    def clear(self) -> None:
        self._held.clear()

    async def close(self) -> None:
        for update in self._updates.values():
            update.cancel()
        await asyncio.gather(*self._updates.values(), return_exceptions=True)

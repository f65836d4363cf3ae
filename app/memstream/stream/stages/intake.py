"""Validates what any producer sent, and routes it to the journal or the findings."""

from memstream.core.admission import Arrival, admit
from memstream.core.commands import parse_command
from memstream.core.decisions import masked_command
from memstream.core.errors import Refused
from memstream.core.events import ChatEvent
from memstream.core.messages import Message, SessionClose
from memstream.core.payloads import decode, validate
from memstream.store.erasures import markers_for
from memstream.store.objects import read_directory
from memstream.stream.commanding import CommandDesk
from memstream.stream.stage import Batch, Record, Runtime, Stage
from memstream.stream.topics import Topic

# While index is this far behind, a repeat may be journaled again, under the key that it already has.
_MOST_REMEMBERED = 100_000


def _arrival(record: Record) -> Arrival:
    return Arrival(record.timestamp, record.partition, record.offset)


class Intake(Stage):
    name = "intake"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        # For each journal partition, the keys and offsets that Postgres may not know of yet.
        self._unindexed: list[dict[str, int]] = [{} for _ in range(runtime.router.partitions)]

    async def handle(self, batch: Batch) -> None:
        await (self._events if batch.topic == Topic.EVENTS else self._commands)(batch)

    async def _events(self, batch: Batch) -> None:
        database, router = self.runtime.database, self.runtime.router
        events = list(batch.decoded(lambda raw: validate(ChatEvent, decode(raw))))
        if not events:
            return
        names = {name for _, event in events for name in (event.user_id, *event.participants)}
        directory = await read_directory(database, names)
        markers = await markers_for(database, map(directory.resolve, names))
        admitted = (admit(event, _arrival(record), directory, markers) for record, event in events)
        fresh = await self._without_repeats([record for record in admitted if record])
        outgoing = [router.journal(record) for record in fresh]
        offsets = await self.runtime.bus.publish(outgoing)
        for record, offset in zip(fresh, offsets, strict=True):
            self._unindexed[router.of_session(record.session_key)][record.key] = offset

    async def _without_repeats(self, records: list[Message | SessionClose]) -> list[Message | SessionClose]:
        message_keys = [record.message_key for record in records if isinstance(record, Message)]
        (known,) = await self.runtime.database.run("intake_snapshot", message_keys=message_keys)
        for partition, unindexed in enumerate(self._unindexed):
            indexed = (known.indexed or {}).get(str(partition), 0)
            stale: list[str] = []
            spare = len(unindexed) - _MOST_REMEMBERED // len(self._unindexed)
            for key, offset in unindexed.items():
                if offset >= indexed and len(stale) >= spare:
                    break
                stale.append(key)
            for key in stale:
                del unindexed[key]
        stored = set(known.versions or ())
        fresh: dict[str, Message | SessionClose] = {}
        for record in records:
            repeat = isinstance(record, Message) and f"{record.message_key}/{record.version}" in stored
            if (
                not repeat
                and record.key not in self._unindexed[self.runtime.router.of_session(record.session_key)]
            ):
                fresh.setdefault(record.key, record)
        return list(fresh.values())

    async def _commands(self, batch: Batch) -> None:
        commands = list(batch.decoded(lambda raw: masked_command(parse_command(decode(raw)))))
        desk = await CommandDesk.open(self.runtime.database, self.runtime.router, [c for _, c in commands])
        outgoing = []
        for record, command in commands:
            try:
                outgoing += await desk.records_for(command, _arrival(record))
            except Refused as cause:
                batch.refuse(record, cause)
        # Journal markers go first: once the findings' marker is applied, a redelivered forget can no
        # longer look up the messages of its memory.
        await self.runtime.bus.publish(each for each in outgoing if each.topic == Topic.JOURNAL)
        await self.runtime.bus.publish(each for each in outgoing if each.topic != Topic.JOURNAL)

"""Validates what any producer sent, and routes it to the journal or the findings."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from memstream.domain.admission import admit, read_event, was_erased_since
from memstream.domain.erasure import Erasure
from memstream.domain.errors import Refused
from memstream.domain.messages import Arrival, Message, SessionClose
from memstream.domain.payloads import decode
from memstream.domain.repeats import SeenVersion, place
from memstream.domain.scopes import tenant_of
from memstream.kinds.registry import parse_command
from memstream.store.objects import read_directory
from memstream.stream.app import Stage
from memstream.stream.batch import Batch, Record
from memstream.stream.cluster import open_cluster
from memstream.stream.commands import CommandHandler
from memstream.stream.fairness import FairIntake
from memstream.stream.seen import SeenMessages
from memstream.stream.sources.relay import sent_at
from memstream.stream.topics import TopicName
from memstream.stream.traces import follow
from memstream.telemetry import TENANT_MESSAGES

# A partition whose import waits must not keep the others, or the commands, from their turn.
app = Stage("intake", writes=[TopicName.JOURNAL], group="pipeline", concurrency=128)

# A producer may send a message and its repeat to different partitions.
_placing = asyncio.Lock()


@app.resource
async def seen() -> AsyncIterator[SeenMessages]:
    yield SeenMessages(app.runtime.database, app.runtime.router)


@app.resource
async def admission() -> AsyncIterator[Callable[[Batch[bytes]], Awaitable[None]]]:
    settings = app.runtime.settings
    if settings.tenants:
        async with open_cluster(settings) as cluster:
            yield FairIntake(cluster, settings, _journal).take
    else:
        yield _journal


@app.agent(TopicName.EVENTS, reads="raw")
async def admit_events(batch: Batch[bytes]) -> None:
    await admission.value(batch)


async def _journal(batch: Batch[bytes]) -> None:
    runtime, tenants = app.runtime, app.runtime.settings.tenants
    events = list(batch.decoded(lambda raw: read_event(raw).qualified(tenants=tenants)))
    if not events:
        return
    names = {name for _, event in events for name in (event.user_id, *event.participants)}
    directory = await read_directory(runtime.database, names)
    async with _placing:
        markers = await runtime.erasures.markers(map(directory.resolve, names))
        events = [
            (record, event)
            for record, event in events
            if not was_erased_since(sent_at(record), event, directory, markers)
        ]
        admitted = [(event, admit(event, _arrival(record), directory, markers)) for record, event in events]
        for (record, _), (_, entry) in zip(events, admitted, strict=True):
            if isinstance(entry, Message):
                follow(entry.message_key, record)
        versions = await seen.value.versions([entry for _, entry in admitted if isinstance(entry, Message)])
        fresh: list[Message | SessionClose] = []
        for event, entry in admitted:
            if isinstance(entry, Message):
                if place(
                    entry,
                    event,
                    versions[entry.message_key],
                    [*markers.of(entry.user_id), *seen.value.deletions(entry)],
                ):
                    versions[entry.message_key].append(SeenVersion.of(entry))
                    fresh.append(entry)
            elif entry:
                if entry.type == "session_delete":
                    seen.value.expect(Erasure.of_deletion(entry))
                fresh.append(entry)
        offsets = await runtime.bus.publish(map(runtime.router.journal, fresh))
        seen.value.add(zip(fresh, offsets, strict=True))
    for entry in fresh:
        if isinstance(entry, Message) and (tenant_id := tenant_of(entry.user_id)):
            TENANT_MESSAGES.labels(tenant_id).inc()


@app.timer(10)
async def drop_indexed() -> None:
    async with _placing:
        await seen.value.drop_indexed()


@app.agent(TopicName.COMMANDS, reads="raw")
async def carry_out_commands(batch: Batch[bytes]) -> None:
    runtime, tenants = app.runtime, app.runtime.settings.tenants
    commands = list(batch.decoded(lambda raw: parse_command(decode(raw)).masked().qualified(tenants=tenants)))
    handler = await CommandHandler.open(
        runtime.settings, runtime.database, runtime.router, [command for _, command in commands]
    )
    # With those that Postgres does not have yet, which a command may follow within a millisecond.
    handler.markers = await runtime.erasures.markers(
        handler.directory.resolve(command.user_id) for _, command in commands
    )
    outgoing = []
    for record, command in commands:
        try:
            outgoing += await handler.records_for(command, _arrival(record))
        except Refused as cause:
            batch.refuse(record, cause)
    # Journal markers go first: once the findings' marker is applied, a redelivered forget can no
    # longer look up the messages of its memory.
    await runtime.bus.publish(each for each in outgoing if each.topic == TopicName.JOURNAL)
    await runtime.bus.publish(each for each in outgoing if each.topic != TopicName.JOURNAL)
    for erasure in handler.erasures:
        runtime.erasures.meet(erasure)


def _arrival(record: Record) -> Arrival:
    return Arrival(record.timestamp, record.partition, record.offset)

"""Every private name of Faust and aiokafka that we rely on. A test checks that each still exists.

Stock Faust acknowledges an event even when its agent fails, and spends most of its time on work for each
record. Here one event is one batch. A partition's next batch is not handed over until the last is settled,
only finished batches are committed, and whatever was fetched but not finished is fetched again.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

import faust
import uvloop
from aiokafka import AIOKafkaProducer
from aiokafka.conn import AIOKafkaConnection
from aiokafka.errors import ConsumerStoppedError, KafkaError, ProducerClosed
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode import Service

from memstream.domain.errors import Unavailable
from memstream.stream.batch import Record

POLL_SECONDS = 0.25
# A stage that has had no record for this long polls for as long: polls are most of what idling costs.
# A search for the group's coordinator waits behind a poll, so this must stay well under the session timeout.
_QUIET_SECONDS = 3
_COMMIT_PAUSE_SECONDS = 0.1
# Faust's subclasses would log under our name, which is trusted never to quote a record.
_LOG = logging.getLogger("faust.stage")


@dataclass
class Delivery:
    """The value of each event that an agent receives."""

    records: Sequence[Record]
    caught_up: bool
    is_offered: bool = True
    finished: bool = False
    settled: asyncio.Event = field(default_factory=asyncio.Event)

    @contextmanager
    def taken(self) -> Iterator[bool]:
        """Yields False if a rebalance has withdrawn it."""
        was_offered, self.is_offered = self.is_offered, False
        try:
            yield was_offered
        finally:
            self.records = ()  # Faust holds on to each stream's last event
            self.settled.set()


async def _read_responses(connection: Callable[[], Any]) -> None:
    """aiokafka's keeps each response until the next, so an idle connection would keep erased words."""
    reader = connection() and connection()._reader
    while reader:
        response = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
        if connection() is None:
            return
        connection()._handle_frame(response)
        del response


AIOKafkaConnection._read = staticmethod(_read_responses)


def _wait_up_to(fetcher: Any, seconds: float) -> None:
    """For the broker to have records, and between the fetcher's own looks at its partitions."""
    fetcher._fetch_max_wait_ms, fetcher._fetcher_timeout = int(seconds * 1000), seconds


class _Thread(driver.AIOKafkaConsumerThread):
    logger = _LOG
    _deadline: asyncio.Timeout | None = None
    _may_wait = True

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # While one fetch waits on idle partitions, a busy one cannot be fetched. Faust waits 1.5 s.
        consumer._fetch_max_wait_ms = int(POLL_SECONDS * 1000)
        # Faust reads aborted transactions, unless it writes transactions itself.
        consumer._isolation_level = "read_committed"
        return consumer

    async def _fetch_records(
        self, consumer: Any, active_partitions: set[TP], timeout: Any = None, max_records: int | None = None
    ) -> Any:
        """Each partition's records, and its position: a transaction's markers move it, and are no records."""
        timeout, self._may_wait = timeout if self._may_wait else 0, True
        _wait_up_to(consumer._fetcher, max(timeout, POLL_SECONDS))
        try:
            async with asyncio.timeout(None) as self._deadline:
                fetched = await super()._fetch_records(consumer, active_partitions, timeout, max_records)
        except TimeoutError:
            return {}
        finally:
            self._deadline = None
            _wait_up_to(consumer._fetcher, POLL_SECONDS)
        found = {}
        for tp in active_partitions:
            state = consumer._subscription.is_assigned(tp) and consumer._subscription._assigned_state(tp)
            if state and state.has_valid_position:
                found[tp] = fetched.get(tp, []), state.position, state.highwater or 0
        return found

    def end_poll(self) -> None:
        """Ends the poll under way, or keeps the next from waiting. Call it on this thread."""
        if self._deadline is None:
            self._may_wait = False
        elif not self._deadline.expired():
            self._deadline.reschedule(0)

    async def _keepalive2(self) -> None:
        """Calls from other threads wake this one by themselves."""

    @Service.task
    async def _thread_keepalive(self) -> None:
        """As above."""

    async def offsets_at(self, times: Mapping[TP, int]) -> dict[TP, int]:
        """Of the first record at or after each time, or else of the partition's end."""
        consumer = self._ensure_consumer()
        ends = await self.call_thread(consumer.end_offsets, list(times))
        found = await self.call_thread(consumer.offsets_for_times, times)
        return {tp: first.offset if (first := found.get(tp)) else ends[tp] for tp in times}

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's diagnostics mistake a quiet topic for a fault."""


class BatchConsumer(driver.Consumer):
    logger = _LOG
    joining = False  # between giving partitions up and being given the new ones
    has_joined = False
    restored_at = 0.0  # when a changelog last gave records, by the monotonic clock
    # Hears of the offsets of a topic in `expiring` that were deleted before they were read.
    on_expired: Callable[[str, int, int, int], Awaitable[None]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.batch_sizes: dict[str, int] = {}
        self.expiring: set[str] = set()
        # For the operator's own topics: the time from which a partition is read for the first time.
        self.start_times: dict[str, int] = {}
        self._to_commit: dict[TP, int] = {}
        self._reached: dict[TP, int] = {}
        self._unfinished: dict[TP, int] = {}
        self._busy: dict[TP, asyncio.Task[None]] = {}
        self._commit_wanted = asyncio.Event()
        self._active_at = time.monotonic()

    def stop_flow(self) -> None:
        """A poll that outlasted a rebalance would take records from after recovery's seek."""
        super().stop_flow()
        self._end_poll()

    def _end_poll(self) -> None:
        with suppress(RuntimeError):  # the thread has ended
            self._thread.thread_loop.call_soon_threadsafe(cast(_Thread, self._thread).end_poll)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.joining = self.app.rebalancing = True
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._reached.clear()
        await super().on_partitions_assigned(assigned, generation_id)
        self.joining, self.has_joined = False, True

    async def seek_to_committed(self) -> Mapping[TP, int]:
        committed = await super().seek_to_committed()
        unread = [tp for tp, offset in committed.items() if offset is None and tp.topic in self.start_times]
        for tp in unread:
            self._committed_offset.pop(tp, None)  # of a topic that was deleted, and made anew
        if times := {tp: since for tp in unread if (since := self.start_times[tp.topic])}:
            for tp, offset in (await cast(_Thread, self._thread).offsets_at(times)).items():
                await self.seek(tp, offset)
        return committed

    async def pause(self, seconds: float) -> None:
        """Sleeps, unless a rebalance or a shutdown comes first."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.suspend_flow.wait(), seconds)

    def hidden_failure(self) -> BaseException | None:
        """aiokafka stops coordinating until such an error is collected, and Faust never collects it."""
        if (consumer := self._thread._consumer) is None or consumer._coordinator is None or consumer._closed:
            return None
        tasks = consumer._coordinator._coordination_task, consumer._fetcher._fetch_task
        ended = (task.exception() for task in tasks if task.done() and not task.cancelled())
        return consumer._coordinator._pending_exception or next(ended, None)

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _Thread(self, loop=self.loop, thread_loop=uvloop.new_event_loop(), beacon=self.beacon)

    def finish(self, tp: TP, next_offset: int) -> None:
        self._to_commit[tp] = self._reached[tp] = next_offset
        self._commit_wanted.set()

    @Service.task
    async def _commit_what_is_finished(self) -> None:
        """A timer quick enough for `wait` would keep an idle worker awake."""
        while not self.should_stop:
            await self._commit_wanted.wait()
            self._commit_wanted.clear()
            while self._to_commit:
                await self.commit()
                await asyncio.sleep(_COMMIT_PAUSE_SECONDS)

    async def _commit_offsets(self, offsets: Mapping[TP, int], start_new_transaction: bool = True) -> bool:
        """Faust draws a table for its log on each commit, and counts one that failed as made."""
        assignment = self.assignment()
        ours = {tp: offset for tp, offset in offsets.items() if tp in assignment}
        if committed := bool(ours and await self._commit(ours)):
            self._committed_offset.update(ours)
        return committed

    def _filter_tps_with_pending_acks(self, topics: Any = None) -> Iterator[TP]:
        return iter(list(self._to_commit))

    def _new_offset(self, tp: TP) -> int | None:
        self._acked.pop(tp, None)
        self._acked_index.pop(tp, None)
        return self._to_commit.pop(tp, None)

    def _should_commit(self, tp: TP, offset: int) -> bool:
        return True

    async def _drain_messages(self, fetcher: Any) -> None:
        try:
            while not (self.should_stop or fetcher.should_stop):
                await self._poll()
        except (asyncio.CancelledError, ConsumerStoppedError):
            if not self.app.should_stop:
                raise

    async def _poll(self) -> None:
        """Fetches for the partitions that have nothing in hand, and starts a task for each that got some."""
        if not self.flow_active:
            await self.wait(self.can_resume_flow.wait())
            return
        for tp, task in list(self._busy.items()):
            if task.done():
                del self._busy[tp]
                task.result()
        await self._rewind()
        generation = self.app.consumer_generation_id
        timeout = self._poll_seconds()
        idle = self._get_active_partitions() - self._busy.keys()
        if not idle:
            if self._busy:
                await asyncio.wait(self._busy.values(), timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            else:
                await asyncio.sleep(POLL_SECONDS / 5)
            return
        fetched: Any = await self._getmany(active_partitions=idle, timeout=timeout)
        for tp, (records, position, end) in fetched.items():
            if tp.topic not in self.batch_sizes:
                await self._restore(tp, records, generation)
            elif records or (tp.topic in self.expiring and position > self._next_offset(tp)):
                handing_over = self._hand_over(tp, records, position, end, generation)
                self._active_at = time.monotonic()
                self._busy[tp] = asyncio.create_task(handing_over)
                # A poll leaves the busy partitions out, so it must end as soon as one is free.
                self._busy[tp].add_done_callback(lambda _: self._end_poll())

    def _poll_seconds(self) -> float:
        now = time.monotonic()
        if self._busy or self._unfinished or self.app.rebalancing:
            self._active_at = now
        return _QUIET_SECONDS if now - self._active_at > _QUIET_SECONDS else POLL_SECONDS

    def _next_offset(self, tp: TP) -> int:
        return max(self._reached.get(tp, 0), self._committed_offset.get(tp) or 0)

    async def _rewind(self) -> None:
        for tp in self._unfinished.keys() - self._busy.keys():
            if self.flow_active and not self.app.rebalancing:
                offset = self._unfinished.pop(tp)
                if tp in self.assignment():
                    await self.seek(tp, max(offset, self._committed_offset.get(tp) or 0))

    def _is_undisturbed(self, generation: int) -> bool:
        return bool(self.flow_active and self.app.consumer_generation_id == generation)

    async def _restore(self, tp: TP, records: list[Record], generation: int) -> None:
        """Recovery needs only to hear how far a changelog is, and seeks by itself after a rebalance."""
        if records and self._is_undisturbed(generation) and self.app.rebalancing:
            self.app.tables._changelogs[tp.topic].restore(tp.partition, records)  # type: ignore[attr-defined]
            self.restored_at = time.monotonic()
            # Without its value, since recovery holds on to its last event.
            await self.callback(self._to_message(tp, replace(records[-1], value=None)))

    async def _hand_over(
        self, tp: TP, records: list[Record], position: int, end: int, generation: int
    ) -> None:
        def may_go_on() -> bool:
            return (
                self._is_undisturbed(generation) and not self.app.rebalancing and tp not in self._unfinished
            )

        if may_go_on() and tp.topic in self.expiring:
            await self._notice_expiry(tp, records[0].offset if records else position, may_go_on)
        size = self.batch_sizes[tp.topic]
        for start in range(0, len(records), size):
            part = records[start : start + size]
            delivery = Delivery(part, caught_up=part[-1] is records[-1] and position >= end)
            if may_go_on():
                await self._deliver(tp, delivery)
            if not delivery.finished:
                self._unfinished[tp] = min(part[0].offset, self._unfinished.get(tp, part[0].offset))
                return
        if may_go_on() and tp.topic in self.expiring:
            self.finish(tp, position)

    async def _notice_expiry(self, tp: TP, first_read: int, may_go_on: Callable[[], bool]) -> None:
        expected = self._next_offset(tp)
        if not expected and tp.topic in self.start_times:
            return  # what a topic lost before it became a source is no loss of ours
        while first_read > expected and may_go_on():
            try:
                oldest = min(first_read, (await self.earliest_offsets(tp))[tp])
                if oldest > expected:
                    await self.on_expired(tp.topic, tp.partition, expected, oldest)
                return
            except (Unavailable, KafkaError):
                await self.pause(1)

    async def _deliver(self, tp: TP, delivery: Delivery) -> None:
        async def offer() -> None:
            message = self._to_message(tp, delivery.records[-1])
            message.key, message.value = None, delivery  # type: ignore[assignment]
            await self.callback(message)
            await delivery.settled.wait()

        waits = [asyncio.create_task(offer()), asyncio.create_task(self.suspend_flow.wait())]
        try:
            done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
            was_taken, delivery.is_offered = not delivery.is_offered, False
        for wait in done:
            wait.result()
        if was_taken:
            await delivery.settled.wait()


class _Transport(driver.Transport):
    Consumer = BatchConsumer


class BatchApp(faust.App):
    logger = _LOG

    @property
    def batch_consumer(self) -> BatchConsumer:
        return cast(BatchConsumer, self.consumer)

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def on_rebalance_end(self) -> None:
        """Faust lets the recovery from one rebalance end the next, which has not been recovered from."""
        recovery = self.tables.recovery  # type: ignore[attr-defined]
        if not (self.batch_consumer.joining or recovery.signal_recovery_start.is_set()):
            super().on_rebalance_end()

    def _create_directories(self) -> None:
        """Tables live in memory, so nothing is written beside the process."""


class IdleMonitor(faust.Monitor):
    """Faust's own statistics go unread, and its sampler wakes every second."""

    logger = _LOG

    async def start(self) -> None:
        pass


class RestoredTable(faust.Table[str, bytes]):
    """Has Faust assign and recover a changelog, whose records go to `restore`."""

    logger = _LOG

    def __init__(self, app: faust.App, topic: str, restore: Callable[[int, Sequence[Record]], None]) -> None:
        changelog = app.topic(
            topic, key_type=str, value_type=bytes, acks=False, allow_empty=True, maxsize=10_000
        )
        super().__init__(app, name=topic, changelog_topic=changelog, key_type=str, value_type=bytes)
        self.restore = restore

    def apply_changelog_batch(self, batch: Any) -> None:
        """`restore` has done it."""


def has_stopped_sending(producer: AIOKafkaProducer) -> bool:
    return bool(producer._sender.sender_task.done())


def drop_unsent(producer: AIOKafkaProducer) -> None:
    """Fails all that a producer still holds, and stops it from sending. Its `stop` would flush them."""
    held = producer._message_accumulator
    # A batch that waits for a retry takes itself off this list as it fails, so it must be on it.
    held._pending_batches.update(*held._batches.values())
    held.fail_all(ProducerClosed())
    producer._sender.sender_task.cancel()

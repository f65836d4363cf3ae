"""Kafka seen from outside the stages: its offsets, and stretches of its logs."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from memstream.config import load_config
from memstream.domain.errors import Unavailable
from memstream.settings import Settings
from memstream.stream.app import Stage, all_stages, stage_named, stage_names
from memstream.stream.connection import kafka_errors, never_create
from memstream.stream.consumers import open_admin, open_consumer
from memstream.stream.topic_admin import TopicAdmin
from memstream.stream.topics import (
    MUST_BE_READ,
    SourceTopic,
    Topic,
    TopicName,
    client_id_of,
    group_of,
    kafka_name,
)

log = logging.getLogger(__name__)

Offsets = dict[tuple[Topic, int], int]
_LONGEST_PAUSE_SECONDS = 0.2


class Cluster:
    def __init__(self, settings: Settings, admin: AIOKafkaAdminClient, consumer: AIOKafkaConsumer) -> None:
        self.settings, self._admin, self._consumer = settings, admin, consumer
        self._prefix = settings.topic_prefix
        self.topics = TopicAdmin(settings, admin)
        if sources := load_config(settings.config).sources:
            never_create(source.topic for source in sources)

    def stages(self) -> list[Stage]:
        return all_stages(self.settings.config)

    def inputs(self, stage: str) -> list[Topic]:
        return stage_named(stage).topics(self.settings.config)

    async def partition_counts(self) -> dict[TopicName, int]:
        """Of the topics that exist."""
        return await self.topics.partition_counts()

    async def partitions(self) -> int:
        """The count that all co-partitioned topics share."""
        return await self.topics.partitions()

    async def create_topics(self) -> int:
        """Creates what is missing, brings settings into line, and returns the partition count."""
        return await self.topics.create()

    async def _places(self, topics: Iterable[Topic]) -> dict[TopicPartition, tuple[Topic, int]]:
        counts = await self.topics.recent_counts(topics)
        return {
            TopicPartition(kafka_name(topic, self.settings), partition): (topic, partition)
            for topic, count in counts.items()
            for partition in range(count)
        }

    async def ends(self, *topics: Topic) -> Offsets:
        if any(isinstance(topic, SourceTopic) for topic in topics):
            await self.partition_counts()  # it may have been created, or deleted, a moment ago
        places = await self._places(topics)
        with kafka_errors():
            return {places[at]: end for at, end in (await self._consumer.end_offsets(list(places))).items()}

    async def starts(self, *topics: Topic) -> Offsets:
        places = await self._places(topics)
        with kafka_errors():
            return {places[at]: n for at, n in (await self._consumer.beginning_offsets(list(places))).items()}

    async def committed(self, stage: str) -> Offsets:
        """The next offset that a stage has not finished, in each partition that it reads."""
        places = await self._places(self.inputs(stage))
        group = group_of(stage, self.settings)
        with kafka_errors():
            found = await self._admin.list_consumer_group_offsets(group, partitions=list(places))
        # A coordinator that is still loading answers with nothing, which must not pass for offset 0.
        if not found.keys() >= places.keys():
            raise Unavailable(f"Kafka is unavailable: it cannot yet say how far {group} has read")
        return {place: max(0, found[at].offset) for at, place in places.items()}

    async def await_stage(
        self, stage: str, ends: Offsets, on_wait: Callable[[str, int], None] | None = None
    ) -> None:
        """Returns once the stage has finished all before `ends`. `on_wait` hears how much is left."""
        starts: Offsets = {}
        pause = 0.03 if on_wait else _LONGEST_PAUSE_SECONDS
        while True:
            done = await self.committed(stage)
            if not starts and any(done.get(place, end) < end for place, end in ends.items()):
                starts = await self.starts(*self.inputs(stage))
            left = sum(max(0, end - max(done.get(at, end), starts.get(at, 0))) for at, end in ends.items())
            if not left:
                return
            if on_wait:
                on_wait(stage, left)
            await asyncio.sleep(pause)
            # Quick polls all through an import would take a share of its cores.
            pause = min(pause * 1.05, _LONGEST_PAUSE_SECONDS)

    async def lag(self) -> dict[str, int]:
        names = stage_names(self.settings.config)
        topics = {topic for stage in names for topic in self.inputs(stage)}
        ends, starts = await self.ends(*topics), await self.starts(*topics)
        committed = await asyncio.gather(*map(self.committed, names))
        return {
            stage: sum(max(0, ends.get(at, 0) - max(done, starts.get(at, 0))) for at, done in offsets.items())
            for stage, offsets in zip(names, committed, strict=True)
        }

    async def expired(self) -> Counter[str]:
        """For each topic, the records that Kafka has deleted and that no worker has yet passed."""
        starts, lost = await self.starts(*MUST_BE_READ), Counter[str]()
        for stage in self.stages():
            if stage.agents.keys() & MUST_BE_READ:
                for (topic, partition), offset in (await self.committed(stage.name)).items():
                    lost[str(topic)] += max(0, starts.get((topic, partition), 0) - offset)
        return +lost

    async def running_stages(self, pids: Collection[int] | None = None) -> set[str]:
        """The stages that have a worker at work. `pids` rules out killed ones that Kafka still counts."""

        async def is_running(stage: str) -> bool:
            with kafka_errors():
                (response,) = await self._admin.describe_consumer_groups([group_of(stage, self.settings)])
            _, _, state, _, _, members, *_ = response.groups[0]
            client_ids = {member[1] for member in members}
            ours = pids is None or any(client_id_of(stage, pid) in client_ids for pid in pids)
            return bool(state == "Stable" and ours)

        names = stage_names(self.settings.config)
        running = await asyncio.gather(*map(is_running, names))
        return {stage for stage, up in zip(names, running, strict=True) if up}

    async def read(
        self, topic: TopicName, spans: Mapping[int, tuple[int, int]]
    ) -> AsyncIterator[tuple[int, list[ConsumerRecord[bytes, bytes]]]]:
        """Batches of each partition's records, from the start of its span up to its end."""
        async with open_consumer(self.settings) as consumer:
            for partition, (start, end) in spans.items():
                if start >= end:
                    continue
                at = TopicPartition(self._prefix + topic, partition)
                consumer.assign([at])
                consumer.seek(at, start)
                silent_polls = 0
                while start < end:
                    with kafka_errors():
                        fetched = (await consumer.getmany(timeout_ms=1000, max_records=1000)).get(at, [])
                        reached = await asyncio.wait_for(consumer.position(at), 30)
                    if (silent_polls := silent_polls + 1 if reached == start else 0) > 30:
                        raise Unavailable(f"Kafka is unavailable: {at.topic} gave nothing for 30 seconds")
                    start = reached
                    if records := [record for record in fetched if record.offset < end]:
                        yield partition, records


@asynccontextmanager
async def open_cluster(
    settings: Settings, isolation_level: str = "read_uncommitted"
) -> AsyncIterator[Cluster]:
    """With `read_committed`, a topic ends where its oldest open transaction begins."""
    async with (
        open_admin(settings) as admin,
        open_consumer(settings, isolation_level=isolation_level) as consumer,
    ):
        yield Cluster(settings, admin, consumer)

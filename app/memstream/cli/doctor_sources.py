"""What `doctor` asks of each source: whether its topic exists, and whether its latest records map."""

from aiokafka import TopicPartition

from memstream.api.service.wiring import Backend
from memstream.domain.errors import Refused
from memstream.settings import Settings
from memstream.stream.batch import Record
from memstream.stream.connection import kafka_errors
from memstream.stream.consumers import open_consumer
from memstream.stream.sources.relay import open_relays
from memstream.stream.topics import SourceTopic

_SAMPLE = 20  # of each partition
_STRAY_SHARE = 0.1


async def check_source_topics(backend: Backend) -> str:
    """Raises Refused if more than a stray record of a topic is refused."""
    cluster, lines, failing = await backend.cluster(), [], []
    async with open_relays(backend.settings) as relays:
        for name, relay in relays.items():
            ends, starts = await cluster.ends(SourceTopic(name)), await cluster.starts(SourceTopic(name))
            if not ends:
                lines.append(f"{name} does not exist yet")
                continue
            spans = {
                TopicPartition(name, place[1]): range(max(starts.get(place, 0), end - _SAMPLE), end)
                for place, end in ends.items()
            }
            records = await _read(backend.settings, spans)
            results = [await relay.relay(await relay.envelope(each)) for each in records if relay.wants(each)]
            faults = [result.faults[0] for result in results if result.faults]
            mapped = sum(bool(result.events) and not result.faults for result in results)
            line = f"{name}, {mapped} of its latest {len(records)} records map"
            lines.append(f"{line} and {len(faults)} are refused: {faults[-1]}" if faults else line)
            if len(faults) > _STRAY_SHARE * (mapped + len(faults)):
                failing.append(lines[-1])
    if failing:
        raise Refused("; ".join(failing))
    return "; ".join(lines) or "none"


async def _read(settings: Settings, spans: dict[TopicPartition, range]) -> list[Record]:
    """Until it is quiet, because a span may end inside an open transaction."""
    records: list[Record] = []
    async with open_consumer(settings, isolation_level="read_committed") as consumer:
        with kafka_errors():
            consumer.assign(list(spans))
            for place, span in spans.items():
                consumer.seek(place, span.start)
            while fetched := await consumer.getmany(timeout_ms=2000):
                for place, found in fetched.items():
                    records += [record for record in found if record.offset in spans[place]]
                    if found[-1].offset >= spans[place].stop - 1:
                        consumer.pause(place)
    return records

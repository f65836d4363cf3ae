"""How the local Kafka is tuned: for a small machine that it shares with everything else."""

from collections.abc import Mapping

_DAY_MS = 86_400_000

JVM_FLAGS = (
    "-Xms128m",
    "-Xmx512m",
    # No collector threads and no optimising compiler: both cost more CPU here than they save.
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.awt.headless=true",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
)

PROPERTIES: Mapping[str, object] = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "INTERNAL",
    "log.dirs": "data",
    "num.network.threads": 2,
    "num.io.threads": 4,
    "background.threads": 2,
    "group.coordinator.threads": 1,
    # Users name their own reply topics. These keep a day, and a segment must roll before it can go.
    "auto.create.topics.enable": "true",
    "log.retention.ms": _DAY_MS,
    "log.roll.ms": _DAY_MS,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    # A laptop may stay off for longer than the default week, after which every group would start over.
    "offsets.retention.minutes": 365 * 24 * 60,
    # Erased words leave the disk within seconds of becoming eligible.
    "log.cleaner.backoff.ms": 2000,
    "log.retention.check.interval.ms": 2000,
    "log.initial.task.delay.ms": 1000,
    "log.segment.delete.delay.ms": 1000,
    # The default, 128 MB, would take a quarter of the heap.
    "log.cleaner.dedupe.buffer.size": 32 * 1024 * 1024,
    # An idle node would otherwise sync an empty metadata record twice a second.
    "metadata.max.idle.interval.ms": 0,
    # A killed node is let back in only when its old session has lapsed.
    "broker.heartbeat.interval.ms": 1000,
    "broker.session.timeout.ms": 6000,
}


def render_properties(properties: Mapping[str, object]) -> str:
    return "".join(f"{name}={_escape(str(value))}\n" for name, value in properties.items())


def _escape(text: str) -> str:
    """Java reads the file as Latin-1, with escapes for UTF-16 code units."""
    encoded = text.encode("utf-16-be")
    units = (int.from_bytes(encoded[start : start + 2]) for start in range(0, len(encoded), 2))
    return "".join(
        chr(unit) if 32 <= unit < 127 and chr(unit) != "\\" else f"\\u{unit:04x}" for unit in units
    )

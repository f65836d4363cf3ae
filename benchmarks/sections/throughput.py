"""How fast messages go through every stage, and what they cost."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.harness import bare
from benchmarks.harness.bench import Bench
from benchmarks.harness.datasets import Event, endings_of
from benchmarks.harness.installation import Installation, installed
from benchmarks.harness.results import ROOT, Figure
from benchmarks.harness.stand_in import FREE
from benchmarks.harness.usage import cpu_seconds, kafka_bytes, postgres_bytes, searched_texts, settle
from memstream.stream.app import stage_names
from memstream.stream.topics import TopicName

RATE = "messages/s"
_KEPT_FOR_EVER = (TopicName.JOURNAL, TopicName.FINDINGS)
_BACKLOG_SECONDS = 180


def _profiled(installation: Installation, events: Sequence[Event]) -> tuple[float, dict[str, float]]:
    """The seconds that the events took, and each process's milliseconds of CPU for one of them."""
    before = cpu_seconds(installation)
    seconds = installation.ingest(events)
    used = {name: total - before[name] for name, total in cpu_seconds(installation).items()}
    return seconds, {name: part / len(events) * 1000 for name, part in used.items()}


def _cpu_figures(key: str, used: Mapping[str, float]) -> Iterator[Figure]:
    yield Figure(f"{key}_cpu", "CPU for each message", sum(used.values()), "ms")
    for name, part in used.items():
        yield Figure(f"{key}_cpu {name}", f"Of which {name}", part, "ms")


@contextmanager
def _with_free_models(bench: Bench, readings: str, checkout: Path = ROOT) -> Iterator[Installation]:
    bench.stop()
    settings = {"BENCHMARK_READINGS": readings}
    with installed(bench.services, checkout=checkout, vectors=FREE, settings=settings) as installation:
        installation.ingest(bench.copies.history(bench.name("warm-up"), bench.user_messages))
        yield installation


def _bare(events: Sequence[Event]) -> tuple[float, float, float]:
    """The seconds that the embedder and the reader take by themselves, and their CPU time."""
    started = time.process_time()
    embedding, reading = bare.embed_all(bare.passages_of(events))[1], bare.read_all(events)[1]
    return embedding, reading, time.process_time() - started


def ingest(bench: Bench) -> Iterator[Figure]:
    """Ingest against the bare embedder and reader, CPU by process, and bytes stored."""
    events = bench.copies.crowd(bench.name("ingest"), bench.scaled(3500), bench.user_messages // 2)
    bench.stop()
    # Half before the ingest and half after it, because a machine's speed drifts.
    half = len(events) // 2
    before = _bare(events[:half])
    installation = bench.installation("real")
    kafka, postgres = kafka_bytes(installation), postgres_bytes(installation)
    seconds, used = _profiled(installation, events)
    installation.require_complete(events)
    embedding, reading, bare_cpu = map(sum, zip(before, _bare(events[half:]), strict=True))
    yield Figure("embedder", "The bare embedder", len(events) / embedding, RATE)
    yield Figure("reader", "The bare reader", len(events) / reading, RATE)
    label = "CPU of both for each message, their loading included"
    yield Figure("bare_cpu", label, bare_cpu / len(events) * 1000, "ms")
    yield Figure("rate", f"Ingest of {len(events):,}, until every stage is done", len(events) / seconds, RATE)
    ratio = (embedding + reading) / seconds
    yield Figure("ratio", "Ingest against the bare embedder and reader", ratio, "×", at_least=0.75)
    memories = searched_texts(installation, {event["user_id"] for event in events})
    ratio += bare.embed_all(memories)[1] / seconds
    yield Figure("ratio_all", f"The same, if they also embed the {len(memories):,} memories made", ratio, "×")
    yield from _cpu_figures("ingest", used)

    endings = endings_of(events)
    seconds, used = _profiled(installation, endings)
    yield Figure("summaries", "Then ending and summarising sessions", len(endings) / seconds, "sessions/s")
    each = sum(used.values()) * len(endings) / len(events)
    yield Figure("summaries_cpu", "CPU of that for each of their messages", each, "ms")
    kafka, postgres = kafka_bytes(installation) - kafka, postgres_bytes(installation) - postgres
    sizes = {
        "text": ("A message's own text", sum(len(event["content"].encode()) for event in events)),
        "kafka_kept": ("Kafka for each message, kept for ever", sum(kafka[t] for t in _KEPT_FOR_EVER)),
        "kafka": ("Kafka for each message, with the topics that expire", kafka.total()),
        "postgres": ("Postgres for each message, with indexes", postgres.total()),
        **{f"table_{name}": (f"Of which the table {name}", size) for name, size in postgres.most_common(4)},
    }
    for key, (label, size) in sizes.items():
        yield Figure(f"bytes_{key}", label, size / len(events), "bytes")


def replay(bench: Bench) -> Iterator[Figure]:
    """`memstream replay` of four partitions, in one process and as it shares them out."""
    events = bench.copies.crowd(bench.name("replay"), bench.scaled(49_000), bench.user_messages // 2)
    seconds = {}
    with _with_free_models(bench, bench.prepared_readings) as installation:
        installation.ingest(events)
        installation.require_complete(events)
        for way, settings in (("one process", {"MEMSTREAM_REPLAY_PROCESSES": "1"}), ("shared", {})):
            settle(installation)
            before, started = cpu_seconds(installation)["Postgres"], time.perf_counter()
            replays = sum(os.times()[2:4])
            installation.run("replay", **settings)
            seconds[way] = time.perf_counter() - started
            label = f"Replay of {installation.messages:,} messages, {way}, start-up included"
            yield Figure(f"rate {way}", label, installation.messages / seconds[way], RATE)
            yield Figure(f"cpu {way}", "CPU of the replay", sum(os.times()[2:4]) - replays, "s")
            postgres = cpu_seconds(installation)["Postgres"] - before
            yield Figure(f"postgres {way}", "CPU of Postgres", postgres, "s")
    ratio = seconds["one process"] / seconds["shared"]
    yield Figure("ratio", "Shared replay against one process", ratio, "×", at_least=1.5)


def ceiling(bench: Bench) -> Iterator[Figure]:
    """Ingest with models that cost nothing. With --release, beside that release."""
    runs = {
        "memories": ("with the reader's real readings", bench.prepared_readings, ROOT),
        "nothing": ("with a reader that finds nothing", FREE, ROOT),
    }
    # Last, so that it is the one to gain from Kafka's warming up.
    if bench.release:
        runs["release"] = ("of the first release", "", bench.release)
    seconds = {}
    for key, (label, readings, checkout) in runs.items():
        events = bench.copies.crowd(bench.name("ceiling"), bench.scaled(10_500), bench.user_messages // 2)
        with _with_free_models(bench, readings, checkout) as installation:
            seconds[key], used = _profiled(installation, events)
            installation.require_complete(events)
        yield Figure(f"{key}_rate", f"Ingest {label}", len(events) / seconds[key], RATE)
        yield from _cpu_figures(key, used)
    for key in ("memories", "nothing") if bench.release else ():
        label = f"Ingest {runs[key][0]}, against the first release"
        yield Figure(f"{key}_ratio", label, seconds["release"] / seconds[key], "×", at_least=1.5)


def growth(bench: Bench) -> Iterator[Figure]:
    """Time for each message at ten times the events. The models are free, so that they hide no growth."""
    size = bench.scaled(1400)
    with _with_free_models(bench, bench.prepared_readings) as installation:
        # Left in, it would weigh ten times more on the smaller runs, and flatter the ratio.
        fixed = min(installation.ingest(bench.copies.history(bench.name("one"), 1)) for _ in range(3))
        yield Figure("fixed", "Time for a single message, which is subtracted below", fixed * 1000, "ms")

        def for_each(events: Sequence[Event]) -> float:
            settle(installation)
            seconds = installation.ingest(events) - fixed
            installation.require_complete(events)
            return seconds / len(events) * 1000

        for place, make in (("user", bench.copies.history), ("session", bench.copies.session)):
            # The smaller on both sides of the larger, because a machine's speed drifts.
            before, large, after = (for_each(make(bench.name(place), n)) for n in (size, 10 * size, size))
            small = (before + after) / 2
            yield Figure(f"{place}_1", f"Each of {size:,} messages in one {place}", small, "ms")
            yield Figure(f"{place}_2", f"Each of {10 * size:,} messages in one {place}", large, "ms")
            label = f"Time for each message at 10×, in one {place}"
            yield Figure(f"{place}_ratio", label, large / small, "×", at_most=1.2)


def memory(bench: Bench) -> Iterator[Figure]:
    """Peak memory of all stages in one process, under a backlog."""
    bench.stop()
    with installed(bench.services, layout=[stage_names()]) as installation:
        worker = psutil.Process(installation.state.workers[0].pid)
        name = bench.name("backlog")
        settle(installation)
        yield Figure("idle", "All stages in one process, idle", worker.memory_info().rss / 1e6, "MB")
        events = bench.copies.crowd(name, bench.scaled(50_000), bench.user_messages)
        installation.publish(events)
        peak, until = 0, time.monotonic() + bench.scaled(_BACKLOG_SECONDS, 5)
        while time.monotonic() < until:
            installation.kafka.recall(f"{name}-0", *bench.copies.queries(bench.questions, 1))
            for _ in range(10):
                peak = max(peak, worker.memory_info().rss)
                time.sleep(0.05)
        label = f"The same, at its peak while it works on a backlog of {len(events):,} and answers recalls"
        yield Figure("peak", label, peak / 1e6, "MB", at_most=500)

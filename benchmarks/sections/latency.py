"""Recall for a user of ordinary size: over HTTP and Kafka, during an import, and of a new message."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import bare
from benchmarks.harness.bench import Bench, Timings, degraded, timed
from benchmarks.harness.installation import Installation
from benchmarks.harness.results import Figure
from benchmarks.harness.usage import settle

_ROUNDS = 4
_IMPORT_PAUSE_SECONDS = 0.05
_IDLE_PAUSE_SECONDS = 0.2
_POLL_SECONDS = 0.003
_GIVE_UP_SECONDS = 60
_CACHE_HITS = re.compile(rb'^memstream_cache_lookups_total\{cache="\w+",result="hit"\} (\S+)', re.MULTILINE)


def recall(bench: Bench) -> Iterator[Figure]:
    """Recall over HTTP and Kafka, during an import, and the time from publish to recallable."""
    installation = bench.installation("real")
    user = bench.load_user(installation, bench.user_messages)
    first = timed(installation.http.recall, user, bench.copies.queries(bench.questions, 1))
    timed(installation.kafka.recall, user, bench.copies.queries(bench.questions, 1))
    hits = _cache_hits(installation)
    model, embedding, http, kafka = bare.query_model(), Timings(), Timings(), Timings()
    # In rounds, so that a slow spell of the machine falls on all three.
    for _ in range(_ROUNDS):
        queries = bench.queries(400 // _ROUNDS)
        for query in queries:
            embedding.take(model.embed, query)
        for timings, client in ((http, installation.http), (kafka, installation.kafka)):
            for query in queries:
                timings.take(client.recall, user, query)
    hits = _cache_hits(installation) - hits

    yield from embedding.figures("bare", "The bare embedding of the query")
    yield Figure(
        "first", f"First recall, which loads the user's {bench.user_messages:,} messages", first.p50, "ms"
    )
    yield from http.figures("http", "Recall over HTTP")
    yield from kafka.figures("kafka", "Recall over Kafka")
    yield Figure(
        "http_ratio", "HTTP p50 against the bare embedding", http.p50 / embedding.p50, "×", at_most=5
    )
    yield Figure("kafka_ratio", "Kafka p50 against the same", kafka.p50 / embedding.p50, "×", at_most=7)
    yield Figure("cache_hits", "Hits in the result and embedding caches", hits)

    fresh = _until_recallable(bench, installation, user)
    yield from fresh.figures("fresh", "Publish to recallable")
    yield Figure("fresh_ratio", "Its p95 against recall p50", fresh.p95 / http.p50, "×", at_most=15)

    busy, rate = _during_import(bench, installation, user)
    yield from busy.figures("busy", "Recall over HTTP during an import")
    yield Figure("busy_ratio", "Its p95 against the idle p95", busy.p95 / http.p95, "×", at_most=4)
    yield Figure("busy_rate", "That import's speed", rate, "messages/s")
    yield degraded(first, http, kafka, busy)


def _cache_hits(installation: Installation) -> float:
    return sum(map(float, _CACHE_HITS.findall(installation.http.send("GET", "/metrics"))))


def _until_recallable(bench: Bench, installation: Installation, user: str) -> Timings:
    """Errs high, by up to one recall and a pause."""

    def publish_and_poll(number: int) -> None:
        name, content = f"parcel-{number}", f"The parcel with the label zq{number}x came to the door."
        event = {"user_id": user, "session_id": "live", "message_id": name, "content": content}
        installation.publish([event], at_once=True)
        give_up_at = time.monotonic() + _GIVE_UP_SECONDS
        while name not in installation.http.top_ten(user, content):
            if time.monotonic() > give_up_at:
                raise TimeoutError("a new message was never recalled")
            time.sleep(_POLL_SECONDS)

    timings = Timings()
    for number in range(bench.scaled(60, 10)):
        time.sleep(_IDLE_PAUSE_SECONDS)
        timings.take(publish_and_poll, number)
    return timings


def _during_import(bench: Bench, installation: Installation, user: str) -> tuple[Timings, float]:
    events = bench.copies.crowd(bench.name("import"), bench.scaled(2100), bench.user_messages // 2)
    settle(installation)
    timings = Timings()
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(installation.ingest, events)
        while not importing.done():
            # Requests without a pause would take a core, and the import would not be at full speed.
            time.sleep(_IMPORT_PAUSE_SECONDS)
            question = bench.questions[len(timings.milliseconds) % len(bench.questions)]
            timings.take(installation.http.recall, user, *bench.copies.queries([question], 1))
    installation.require_complete(events)
    return timings, len(events) / importing.result()

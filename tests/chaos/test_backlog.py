"""A worker's memory does not follow the length of its backlog."""

import json
import random
import threading

import psutil
import pytest

from tests.chaos.traffic import message
from tests.support.installation import installation
from tests.support.scripted_model import ScriptedModel

EVENTS, USERS, SESSIONS_EACH = 200_000, 1000, 2
MEGABYTE = 1 << 20


@pytest.mark.long
def test_memory_is_bounded_under_a_backlog(services, tmp_path):
    chance = random.Random(1)
    events = [
        message(chance, n, f"user-{n * USERS // EVENTS}", f"s{n * USERS * SESSIONS_EACH // EVENTS}")
        for n in range(EVENTS)
    ]
    with ScriptedModel() as model:
        model.embed = lambda text: [1.0, len(text) / 100]  # the worker is what is measured
        environment = model.environment() | {
            "MEMSTREAM_LLM": "rules",
            "MEMSTREAM_EMBEDDER": "ollama:scripted",
        }
        with installation(services, tmp_path, MEMSTREAM_PARTITIONS="4", **environment) as installed:
            installed.stop(installed.start_worker("intake"))  # creates the topics
            for start in range(0, EVENTS, 20_000):
                installed.produce("chat.events", *events[start : start + 20_000])
            worker = installed.start().worker
            sizes, done = [], threading.Event()

            def sample():
                while not done.wait(0.2):
                    sizes.append(psutil.Process(worker.pid).memory_info().rss // MEGABYTE)

            threading.Thread(target=sample, daemon=True).start()
            installed.spawn("wait").wait(3000)
            done.set()
            assert installed.sql("SELECT count(*) FROM messages") == [(EVENTS,)]
            assert not any(installed.call("GET", "/v1/status")["lag"].values())
    first_half, peak = max(sizes[: len(sizes) // 2]), max(sizes)
    print(json.dumps({"megabytes": {"at first": sizes[0], "by half time": first_half, "at most": peak}}))
    assert peak < 600
    assert peak < first_half * 1.3

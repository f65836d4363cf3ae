"""Plays the same traffic twice, once in peace and once through faults, and compares what users can read."""

import json
import time
from collections import defaultdict
from contextlib import closing

from confluent_kafka import Producer

from examples.mirror import Mirror, open_feed
from tests.chaos.faults import Faults, Workers
from tests.chaos.traffic import generate
from tests.support.installation import Installation, eventually
from tests.support.scripted_model import ScriptedModel
from tests.support.services import Addresses

_PATIENCE_SECONDS = 900
_SENDS_A_ROUND = 15


class Sender:
    """An outside producer with no keys, which holds on to its records through an outage."""

    def __init__(self, installed, records, portions):
        self._topic, self._left = installed.prefix + "chat.events", list(records)
        self._portion = len(records) // portions
        self._failures = []
        self._producer = Producer(
            {
                "bootstrap.servers": installed.addresses.kafka,
                "enable.idempotence": True,
                "sticky.partitioning.linger.ms": 0,
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )

    def send(self, count=None):
        count = count or self._portion
        for record in self._left[:count]:
            self._producer.produce(self._topic, record, on_delivery=lambda e, _: self._failures.append(e))
        del self._left[:count]
        self._producer.flush(0.5)

    def finish(self):
        self.send(len(self._left))
        assert self._producer.flush(300) == 0
        assert not any(self._failures)


def run_chaos(folder, brokers, postgres, *, seed, messages, users, rounds, partitions):
    traffic = generate(seed, messages, users)
    addresses = Addresses(",".join(broker.bootstrap for broker in brokers), postgres.dsn)

    def install(name, model):
        environment = model.environment() | {
            "MEMSTREAM_EMBEDDER": "ollama:scripted",
            "MEMSTREAM_PARTITIONS": str(partitions),
            "MEMSTREAM_REPLICATION_FACTOR": str(len(brokers)),
            "MEMSTREAM_SESSION_IDLE_SECONDS": "2",
        }
        return Installation(addresses, folder / name, prefix=f"{name}.", **environment)

    with ScriptedModel() as model, closing(install("calm", model)) as calm:
        calm.start()
        calm.produce("chat.events", *traffic.records)
        _drain(calm)
        expected = _readable(calm, traffic.users)
    _check_counts(expected, traffic)

    with (
        ScriptedModel(latency=0.05) as model,
        closing(install("rough", model)) as rough,
        Workers(rough, 2) as workers,
    ):
        rough.http = rough.start_server()
        workers.await_started()
        sender = Sender(rough, traffic.records, portions=rounds * (_SENDS_A_ROUND + 2) + 2)
        Faults(seed, rough, workers, brokers, postgres, model, sender.send).strike(rounds)
        late, late_feed = _start_late_mirror(rough, traffic.users)
        sender.finish()
        _settle(rough, traffic)
        print(json.dumps({"at": time.strftime("%X"), "workers that exited": workers.own_exits}))

        found = _readable(rough, traffic.users)
        for user in traffic.users:
            for memory_id, memory in expected[user]["memories"].items():  # one by one, for a readable failure
                assert found[user]["memories"].get(memory_id) == memory
            assert found[user] == expected[user]
        letters = [letter["original"].encode() for letter in rough.dead_letters()]
        assert sorted(letters) == sorted(traffic.poison)
        _check_feed(rough, found, late, late_feed)
        rough.cli("replay", "--verify")
        # The server was never restarted, and `status` is a new process.
        eventually(lambda: rough.http.get("/readyz").is_success)
        rough.cli("status")


def _readable(installed, users):
    def of(user):
        lines = map(json.loads, installed.export(user).splitlines())
        said = [line["message"] for line in lines if line["type"] == "message"]
        fields = ("session_id", "message_id", "role", "content", "created_at")
        return {
            "messages": sorted([message.get(name) for name in fields] for message in said),
            "memories": {memory["id"]: memory for memory in installed.memories(user, "all")},
            "style": installed.of(user, path="/style"),
        }

    return {user: of(user) for user in users}


def _check_counts(state, traffic):
    """The peaceful run is itself held to the traffic, so that two empty runs cannot agree."""
    statements = [each for each in traffic.messages if each["content"].startswith(("I ", "I'm "))]
    assert sum(len(each["messages"]) for each in state.values()) == len(traffic.messages)
    assert sum(m["votes"] for each in state.values() for m in each["memories"].values()) == len(statements)
    assert len({each["style"]["levels"]["verbosity"] for each in state.values()}) > 1


def _drain(installed):
    eventually(lambda: installed.http.post("/v1/wait", params={"timeout": 60}).is_success, _PATIENCE_SECONDS)


def _settle(installed, traffic):
    """Until every session has ended after its last message, and all that follows from that is done."""
    _drain(installed)
    last = {
        (message["user_id"], message["session_id"]): record.offset()
        for record in installed.records("memory.journal")
        if record.value() and (message := json.loads(record.value()))
    }
    assert last.keys() == traffic.sessions

    def all_ended():
        endings = [each for each in installed.read("memory.consolidations") if "journal_offset" in each]
        return {(e["user_id"], e["session_id"], e["journal_offset"]) for e in endings} >= {
            (*session, offset) for session, offset in last.items()
        }

    eventually(all_ended, 120)
    _drain(installed)


def _start_late_mirror(installed, users):
    feed = open_feed(installed.addresses.kafka, installed.prefix + "memory.updates", from_start=False)
    mirror = Mirror(installed.http)
    for user in users:
        mirror.load_snapshot(user)
    return mirror, feed


def _check_feed(installed, state, late, late_feed):
    memories = {user: each["memories"] for user, each in state.items()}
    mirror, seen = Mirror(), defaultdict(dict)
    for update in installed.read("memory.updates"):
        earlier = seen[update["user_id"]]
        assert update["sequence"] <= len(earlier) + 1, "a gap"
        assert earlier.setdefault(update["sequence"], update) == update, "a repeat that differs"
        mirror.apply(update)
    assert mirror.memories == memories

    def caught_up():
        for record in late_feed.consume(1000, 0.2):
            late.apply(json.loads(record.value()))
        return late.memories == memories

    assert late.memories != memories
    eventually(caught_up)
    late_feed.close()
    assert late.snapshots_taken == len(memories)

"""Mirrors users' memories from the update feed, with a plain Kafka consumer.

pip install confluent-kafka httpx
python examples/mirror.py                               # from the feed's start
python examples/mirror.py --api http://127.0.0.1:8700   # from now, each user from a snapshot
"""

import argparse
import json
import os
from urllib.parse import quote

import httpx
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition


class GapError(Exception):
    """Updates are missing, and there is no API to take a snapshot from."""


class Mirror:
    def __init__(self, api: httpx.Client | None = None) -> None:
        self.memories: dict[str, dict[str, dict]] = {}  # by user and id, of every status
        self.snapshots_taken = 0
        self._positions: dict[str, tuple[int, int]] = {}  # each user's epoch and sequence
        self._api = api

    def load_snapshot(self, user: str) -> None:
        if self._api is None:
            raise GapError(f"updates of {user} are missing: pass --api, to start from a snapshot")
        snapshot = self._api.get(f"/v1/users/{quote(user, safe='')}/snapshot").raise_for_status().json()
        self.memories[user] = {memory["id"]: memory for memory in snapshot["memories"]}
        self._positions[user] = snapshot["epoch"], snapshot["sequence"]
        self.snapshots_taken += 1

    def apply(self, update: dict) -> bool:
        """Returns False for an update that the mirror already holds."""
        user, position = update["user_id"], (update["epoch"], update["sequence"])
        if self._api and user not in self._positions:
            self.load_snapshot(user)
            return True
        epoch, sequence = self._positions.get(user, (update["epoch"], 0))
        if position <= (epoch, sequence):  # delivery is at least once
            return False
        if position != (epoch, sequence + 1):  # the feed has moved on without us, or memory was rebuilt
            self.load_snapshot(user)
            return True
        self._positions[user] = position
        memories = self.memories.setdefault(user, {})
        if update["type"] == "user.forgotten":
            memories.clear()
        elif update["type"] == "memory.removed":
            memories.pop(update["removed_id"], None)
        elif memory := update.get("memory"):
            memories[memory["id"]] = memory
        return True


def open_feed(kafka: str, topic: str, *, from_start: bool) -> Consumer:
    """Its place is fixed before it returns, so a snapshot taken afterwards leaves no gap."""
    consumer = Consumer({"bootstrap.servers": kafka, "group.id": "mirror", "enable.auto.commit": False})
    places = [TopicPartition(topic, n) for n in consumer.list_topics(topic, 30).topics[topic].partitions]
    for place in places:
        place.offset = OFFSET_BEGINNING if from_start else consumer.get_watermark_offsets(place, 30)[1]
    consumer.assign(places)
    return consumer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kafka", default=os.environ.get("MEMSTREAM_KAFKA", "127.0.0.1:9092"))
    parser.add_argument("--api", help="the HTTP API's address, for snapshots")
    options = parser.parse_args()
    token = os.environ.get("MEMSTREAM_TOKEN")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    mirror = Mirror(httpx.Client(base_url=options.api, headers=headers) if options.api else None)
    topic = os.environ.get("MEMSTREAM_TOPIC_PREFIX", "") + "memory.updates"
    feed = open_feed(options.kafka, topic, from_start=not options.api)
    while True:
        record = feed.poll(1)
        if record and not record.error() and mirror.apply(update := json.loads(record.value())):
            held = mirror.memories[update["user_id"]].values()
            active = sorted(memory["text"] for memory in held if memory["status"] == "active")
            print(json.dumps({"user_id": update["user_id"], "memories": active}), flush=True)


if __name__ == "__main__":
    main()

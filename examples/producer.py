"""Publishes chat messages with an ordinary Kafka client, and none of memstream's code.

pip install confluent-kafka
python examples/producer.py ana "I moved to Lisbon" "I'm allergic to sesame"
"""

import json
import os
import sys
import uuid

from confluent_kafka import Producer

if len(sys.argv) < 3:
    sys.exit("usage: producer.py USER MESSAGE...")
user, *messages = sys.argv[1:]
session = uuid.uuid4().hex
topic = os.environ.get("MEMSTREAM_TOPIC_PREFIX", "") + "chat.events"
servers = os.environ.get("MEMSTREAM_KAFKA", "127.0.0.1:9092")

producer = Producer({"bootstrap.servers": servers, "enable.idempotence": True, "message.timeout.ms": 30_000})
outcomes = []
for number, content in enumerate(messages):
    event = {"user_id": user, "session_id": session, "message_id": f"m{number}", "content": content}
    # Any key will do. The session's keeps its messages in order.
    producer.produce(topic, json.dumps(event), session, on_delivery=lambda error, _: outcomes.append(error))
producer.flush()

if errors := [error for error in outcomes if error]:
    sys.exit(f"{len(errors)} not delivered: {errors[0].str()}")
print(f"Published {len(outcomes)} to {topic}.")

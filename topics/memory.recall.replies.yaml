name: memory.recall.replies
description: The default reply topic.
direction: out
key: correlation_id
schema: recall_reply
partitions: one
retention: hour
durable: false

name: memory.jobs
description: Messages that wait for extraction.
direction: internal
key: none; partitioned by user
schema: job
partitions: fixed
retention: bounded
durable: true

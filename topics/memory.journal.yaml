name: memory.journal
description: Every accepted message. With the findings, this is the truth.
direction: internal
key: one for each version of a message; partitioned by session
schema: journal_record
partitions: fixed
retention: compacted
durable: true

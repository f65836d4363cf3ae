name: memory.findings
description: Every decision of a model, a clock or a person.
direction: internal
key: one for each finder and source; partitioned by user
schema: findings_record
partitions: fixed
retention: compacted
durable: true

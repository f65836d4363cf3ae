name: memory.sessions.checks
description: Asks the sessions stage to look for what is due.
direction: internal
key: none; partitioned like the journal
schema: check
partitions: fixed
retention: hour
durable: false

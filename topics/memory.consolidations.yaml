name: memory.consolidations
description: Ended sessions, and daily and weekly runs.
direction: out
key: user_id
schema: consolidation
partitions: fixed
retention: bounded
durable: true

name: memory.updates
description: Every change to memory, in order for each user.
direction: out
key: user_id
schema: update
partitions: fixed
retention: bounded
durable: true

name: memory.sessions.activity
description: The changelog of the inactivity table.
direction: internal
key: the session's key
schema: null
partitions: fixed
retention: compacted
durable: true

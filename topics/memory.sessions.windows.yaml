name: memory.sessions.windows
description: The changelog of the rolling-window table.
direction: internal
key: the session's key
schema: null
partitions: fixed
retention: compacted
durable: true

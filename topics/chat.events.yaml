name: chat.events
description: Messages and session events.
direction: in
key: any; by session keeps a session's order
schema: chat_event
partitions: any
retention: bounded
durable: true

name: memory.commands
description: Saving, correcting, erasing, settings, documents and thoughts.
direction: in
key: any; by user keeps a user's order
schema: command
partitions: any
retention: bounded
durable: true

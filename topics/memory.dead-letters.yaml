name: memory.dead-letters
description: What was refused, and why.
direction: out
key: the dead letter's id
schema: dead_letter
partitions: one
retention: bounded
durable: true

name: memory.recall.requests
description: Recall requests.
direction: in
key: any
schema: recall_request
partitions: any
retention: hour
durable: false

"""Prints each change to a user's memory, and carries on from where it stopped when it is run again.

python examples/subscriber.py ana --position ana.position
"""

import argparse
import json
from contextlib import suppress
from pathlib import Path

from memstream import Memory, Snapshot

parser = argparse.ArgumentParser(description="Print each change to a user's memory.")
parser.add_argument("user")
parser.add_argument("--position", type=Path, help="a file that keeps the place in the feed")
parser.add_argument("--once", action="store_true", help="stop once it has caught up")
options = parser.parse_args()

place = options.position
after = tuple(json.loads(place.read_text())) if place and place.exists() else None

with Memory() as memory, suppress(KeyboardInterrupt):
    for item in memory.subscribe(options.user, after=after, follow=not options.once):
        if isinstance(item, Snapshot):
            print("snapshot", [each.text for each in item.memories if each.status == "active"], flush=True)
        else:
            print(item.type, repr(item.memory.text) if item.memory else "", flush=True)
        # Saved after the work, so that a crash repeats an item and never skips one.
        if place:
            draft = place.with_name(f"{place.name}.new")
            draft.write_text(json.dumps([item.epoch, item.sequence]))
            draft.replace(place)

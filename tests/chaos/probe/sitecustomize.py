"""Makes a process search its own live objects on SIGUSR1. The answer goes to a file named for its pid."""

import gc
import io
import json
import os
import re
import signal
import sys
from collections import Counter
from pathlib import Path

FOLDER = Path(os.environ["HEAP_PROBE_FOLDER"])


def live_objects():
    """Each with the object that refers to it. The collector itself lists only some containers."""
    gc.unfreeze()
    gc.collect()
    waiting = [(each, None) for each in gc.get_objects()]
    for frame in sys._current_frames().values():
        while frame:
            if frame.f_code.co_filename != __file__:
                waiting += [(each, frame) for each in frame.f_locals.values()]
            frame = frame.f_back
    seen = {id(waiting)}
    while waiting:
        each, holder = waiting.pop()
        if id(each) not in seen:
            seen.add(id(each))
            yield each, holder
            waiting += [(part, each) for part in gc.get_referents(each) if id(part) not in seen]
            if type(each) is dict:  # which does not report keys that are strings
                waiting += [(key, each) for key in list(each) if id(key) not in seen]


def search(*_):
    patterns = [re.compile(line, re.IGNORECASE) for line in (FOLDER / "patterns").read_text().split()]
    found = {pattern.pattern: Counter() for pattern in patterns}
    for each, holder in live_objects():
        if type(each) is io.BytesIO and not each.closed:
            each = each.getvalue()
        if type(each) in (str, bytes, bytearray):
            text = each if type(each) is str else each.decode("latin-1")
            for pattern in patterns:
                if match := pattern.search(text):
                    around = text[max(0, match.start() - 60) : match.end() + 20]
                    name = getattr(holder, "__qualname__", type(holder).__name__)
                    found[pattern.pattern][f"in {name}: {around!r}"] += 1
    draft = FOLDER / f"{os.getpid()}.draft"
    draft.write_text(json.dumps(found))
    draft.rename(draft.with_suffix(".json"))


signal.signal(signal.SIGUSR1, search)

"""Precision, recall and speed of feedback detection: `python benchmarks/signals.py [FILE]`.

The lines are model-labelled, and half are near misses. A signal counts only with the right level and sign.
"""

import json
import sys
from pathlib import Path
from timeit import timeit

from memstream.core.person.signals import feedback_in

LINES = Path(__file__).parent / "data" / "signals.jsonl"
USUAL_LINE = "I moved to Lisbon last week, and I still need to find a dentist."
LARGEST_MESSAGE = 256 * 1024


def main(path: Path) -> None:
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    right = found = labelled = 0
    for row in rows:
        detected, wanted = {signal.name for signal in feedback_in(row["text"])}, set(row["signals"])
        right, found, labelled = right + len(detected & wanted), found + len(detected), labelled + len(wanted)
        if detected != wanted:
            print(f"wanted {sorted(wanted)}, found {sorted(detected)}: {row['text']}")
    print(f"{len(rows)} lines: precision {right / max(1, found):.3f} ({right}/{found}), ", end="")
    print(f"recall {right / labelled:.3f} ({right}/{labelled})")
    print(f"usual line: {timeit(lambda: feedback_in(USUAL_LINE), number=2000) / 2000 * 1e6:.0f} µs")
    slowest = max(
        timeit(lambda unit=unit: feedback_in(unit * (LARGEST_MESSAGE // len(unit))), number=3) / 3
        for unit in ("too long, ", "a", " '", '"', "(1", "``` ", "saying ", "very ", "“")
    )
    print(f"slowest 256 KB message: {slowest * 1e3:.1f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else LINES)

"""How often the extractor finds a labelled value, and how often it invents a memory.

    MEMSTREAM_LLM=ollama:qwen2.5:3b python benchmarks/extraction.py persona.jsonl

Each line of the file is JSON with `content` and `value`. A value is found when all its words are in one
memory's value or text, ignoring case, articles and plurals. A line that the model fails on counts as missed.
"""

import argparse
import asyncio
import json
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from memstream.core.claims import Claim, canonical
from memstream.core.errors import MemstreamError, Refused
from memstream.core.messages import Turn
from memstream.models.extraction import build_extractor
from memstream.models.extractor import Extractor, Passage, Reading
from memstream.models.providers import build_language_model
from memstream.settings import load_settings
from memstream.telemetry import MODEL_CALLS

FACT_FREE = Path(__file__).parent / "data" / "fact_free.jsonl"
SENT = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)


def load(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def memories(reading: Reading) -> list[Claim]:
    return [note for note in reading.notes if isinstance(note, Claim) and not note.retracts]


def holds(claim: Claim, value: str) -> bool:
    return set(canonical(value).split()) <= set(canonical(f"{claim.value} {claim.text}").split())


async def count_hits(extractor: Extractor, lines: list[dict[str, str]], together: int, show: bool) -> int:
    """Lines whose value was found, or, for lines without one, that gave any memory."""
    hits = 0
    for start in range(0, len(lines), together):
        group = lines[start : start + together]
        turns = [
            Turn(message_id=str(number), user_id="reader", content=line["content"], created_at=SENT)
            for number, line in enumerate(group)
        ]
        try:
            readings = await extractor.extract(Passage("reader", turns))
        except Refused as error:
            print(f"line {start + 1}: {error}", file=sys.stderr)
            continue
        for line, reading in zip(group, readings, strict=True):
            claims = memories(reading)
            hit = any(holds(claim, line["value"]) for claim in claims) if "value" in line else bool(claims)
            hits += hit
            if show:
                kept = [f"{claim.key}: {claim.text}" for claim in claims]
                print(
                    json.dumps({"hit": hit, **line, "kept": kept, "rejected": reading.rejected}), flush=True
                )
    return hits


async def run(options: argparse.Namespace) -> None:
    model = build_language_model(load_settings())
    extractor = build_extractor(model, None)
    labelled = load(options.labelled)[options.skip : options.skip + options.lines]
    started = time.monotonic()
    try:
        if model:
            await model.check()
        for name, lines in (("value found", labelled), ("fact-free with a memory", load(options.fact_free))):
            if lines:
                hits = await count_hits(extractor, lines, options.together, options.show)
                print(
                    f"{extractor.name}: {name}: {hits} of {len(lines)} ({hits / len(lines):.0%})", flush=True
                )
    finally:
        if model:
            await model.close()
    calls = sum(
        s.value for metric in MODEL_CALLS.collect() for s in metric.samples if s.name.endswith("_total")
    )
    print(f"{calls:.0f} calls in {time.monotonic() - started:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labelled", type=Path, help="JSON Lines with `content` and `value`")
    parser.add_argument("--lines", type=int, default=150, help="how many labelled lines to read")
    parser.add_argument("--skip", type=int, default=0, help="how many to pass over first")
    parser.add_argument(
        "--together", type=int, choices=range(1, 17), default=1, metavar="1-16", help="lines in a passage"
    )
    parser.add_argument("--fact-free", type=Path, default=FACT_FREE, help="JSON Lines with `content`")
    parser.add_argument("--show", action="store_true", help="print what each line gave")
    try:
        asyncio.run(run(parser.parse_args()))
    except (MemstreamError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

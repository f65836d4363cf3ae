"""What the extractor remembers, and what it leaves alone, through the real pipeline and the HTTP API."""

import argparse
import json
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from benchmarks.harness.clients import Http
from benchmarks.harness.installation import installed, running_services
from benchmarks.harness.reading_sets import (
    RELATION_KEYS,
    SETS,
    Chat,
    Memory,
    answer_kept,
    rightly_keyed,
    text_length,
    value_found,
)
from benchmarks.harness.results import Figure, report

Read = Sequence[tuple[Chat, list[Memory]]]

# Each set's label, and the largest percentage of it that may give a memory.
JUNK = {
    "requests": ("CLINC150 requests", 3),
    "oasst": ("OpenAssistant turns", 3),
    "tasks": ("Seed tasks", 3),
    "role-play": ("Role-play prompts", 3),
    "fact_free": ("Lines of `fact_free`", None),
    "fact_free_held_out": ("Lines of `fact_free_held_out`", None),
}
_SAMPLED = ("locomo", "laps", "persona")
_EVENTS_PER_REQUEST = 200


def _percent(key: str, label: str, count: int, total: int, **target: float | None) -> Iterator[Figure]:
    """No row if `--limit` left nothing to count, since 0% would pass or fail a target by accident."""
    if total:
        yield Figure(key, f"{label}: {count:,} of {total:,}", 100 * count / total, "%", **target)


def _share(key: str, label: str, hits: Sequence[bool], **target: float | None) -> Iterator[Figure]:
    return _percent(key, label, sum(hits), len(hits), **target)


def score(name: str, read: Read) -> Iterator[Figure]:
    """The rows of the set `name`, from each of its chats with that user's memories."""
    labelled = [(memories, label) for chat, memories in read for label in chat.labels]
    found = [value_found(memories, label["value"]) for memories, label in labelled]
    gave = [bool(memories) for _, memories in read]
    if name == "locomo":
        kept = [answer_kept(memories, label["message_id"], label["value"]) for memories, label in labelled]
        yield from _share("locomo_kept", "LoCoMo answers kept", kept, at_least=65)
        written = sum(text_length(memories) for _, memories in read)
        said = sum(len(event["content"]) for chat, _ in read for event in chat.events)
        yield from _percent("locomo_size", "LoCoMo characters, memories to chats", written, said, at_most=45)
    elif name == "laps":
        yield from _share("laps_found", "LAPS values found", found, at_least=85)
    elif name == "persona":
        yield from _share("persona_found", "PersonaExt values found", found, at_least=85)
        keyed = [
            rightly_keyed(memories, label["relation"], label["value"])
            for memories, label in labelled
            if label["relation"] in RELATION_KEYS
        ]
        yield from _share("persona_keyed", "PersonaExt values under a right key", keyed, at_least=75)
    elif name == "languages":
        yield from _share(name, "Statements in six other languages that give a memory", gave, at_least=90)
    else:
        what, most = JUNK[name]
        yield from _share(name, f"{what} that give a memory", gave, at_most=most)


def samples(name: str, chat: Chat, memories: Sequence[Memory]) -> Iterator[dict[str, Any]]:
    """Each memory with the first message that it cites and the two turns before, for labelling."""
    for memory in memories:
        cited = (
            n for n, event in enumerate(chat.events) if event["message_id"] in memory["source_message_ids"]
        )
        at = next(cited, None)
        source = {} if at is None else chat.events[at]
        before = [] if at is None else chat.events[max(0, at - 2) : at]
        yield {
            "set": name,
            **{field: memory[field] for field in ("subject", "key", "value", "text", "confidence", "status")},
            "message_id": source.get("message_id"),
            "message": source.get("content"),
            "speaker": source.get("speaker") or source.get("role"),
            "before": [
                {"speaker": event.get("speaker") or event["role"], "content": event["content"]}
                for event in before
                if event["session_id"] == source["session_id"]
            ],
        }


def _memories(http: Http, user: str) -> list[Memory]:
    memories, query = [], {"status": "all", "limit": 1000}
    while True:
        page = json.loads(http.send("GET", f"/v1/users/{quote(user, safe='')}/memories?{urlencode(query)}"))
        memories += page["items"]
        if not page["next"]:
            return memories
        query["cursor"] = page["next"]


def remember(http: Http, chats: Sequence[Chat]) -> Read:
    events = [event for chat in chats for event in chat.events]
    for start in range(0, len(events), _EVENTS_PER_REQUEST):
        http.send("POST", "/v1/events", events[start : start + _EVENTS_PER_REQUEST])
    http.wait()
    # An extractor that failed on every message would otherwise meet each junk target.
    if failed := json.loads(http.send("GET", "/v1/status"))["dead_letters"]:
        raise RuntimeError(f"there are dead letters ({failed}), so the figures would not be the extractor's")
    return [(chat, _memories(http, chat.user)) for chat in chats]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with locomo-dev.*, laps-dev.jsonl and the others")
    parser.add_argument("--only", nargs="+", action="extend", choices=[*SETS, "junk"], help="default: all")
    parser.add_argument("--limit", type=int, help="the first N of each: sessions of LoCoMo, chats or lines")
    parser.add_argument("--llm", help="MEMSTREAM_LLM for the stack")
    parser.add_argument("--languages", choices=["en", "any"], help="MEMSTREAM_LANGUAGES for the stack")
    parser.add_argument(
        "--memories", type=Path, help="JSON Lines, of LoCoMo's, LAPS's and persona's memories"
    )
    parser.add_argument("--output", type=Path, help="a JSON file, in which this section is replaced")
    arguments = parser.parse_args()
    if arguments.limit is not None and arguments.limit < 1:
        parser.error("--limit must be at least 1")
    return arguments


def main() -> None:
    arguments = _arguments()
    only = arguments.only or SETS
    names = [name for name in SETS if name in only or (name in JUNK and "junk" in only)]
    chosen = {"MEMSTREAM_LLM": arguments.llm, "MEMSTREAM_LANGUAGES": arguments.languages}
    settings = {name: value for name, value in chosen.items() if value}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    figures: list[Figure] = []
    with ExitStack() as cleanup:
        # Before the stack starts, so that a wrong path costs no time.
        try:
            sets = {name: SETS[name](arguments.data, arguments.limit) for name in names}
            dump = arguments.memories and cleanup.enter_context(
                arguments.memories.open("w", encoding="utf-8")
            )
        except OSError as error:
            raise SystemExit(f"cannot open {error.filename}: {error.strerror}") from None
        services = cleanup.enter_context(running_services())
        http = cleanup.enter_context(installed(services, settings=settings)).http
        for name, chats in sets.items():
            print(f"{name}: {sum(len(chat.events) for chat in chats):,} messages", file=sys.stderr)
            read = remember(http, chats)
            figures += score(name, read)
            if dump and name in _SAMPLED:
                rows = (row for chat, memories in read for row in samples(name, chat, memories))
                dump.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    report(arguments.output, "reading", figures, settings=settings, limit=arguments.limit)


if __name__ == "__main__":
    main()

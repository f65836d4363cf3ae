"""Tells the format of a JSON record from its shape."""

import re
from functools import lru_cache
from typing import Any

EVENTS = "chat events"
CSV = "CSV"
CHATGPT = "ChatGPT"
CLAUDE = "Claude.ai"
CLAUDE_MANIFEST = "Claude.ai manifest"
OPENAI = "OpenAI-style"
SHAREGPT = "ShareGPT"
OPENCLAW = "OpenClaw"
OPENCLAW_STORE = "OpenClaw SQLite"
MEM0 = "mem0"
EXPORT = "memstream export"

WRAPPER_KEYS = ("results", "memories", "events", "conversations", "messages", "data", "items")


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """`User ID`, `userId` and `user_id` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_turn(value: Any) -> bool:
    """A message that names no session, and so belongs to the list that holds it."""
    return (
        isinstance(value, dict)
        and (("role" in value and "content" in value) or ("from" in value and "value" in value))
        and not {"sessionid", "userid"} & set(map(plain_name, value))
    )


def format_of(record: Any) -> str | None:
    if isinstance(record, list):
        return _format_of_turns(record)
    if not isinstance(record, dict):
        return None
    kind = record.get("type")
    if kind == "memstream.export":
        return EXPORT
    if "mapping" in record:
        return CHATGPT
    if "chat_messages" in record:
        return CLAUDE
    if isinstance(record.get("data_files"), list):
        return CLAUDE_MANIFEST
    if (kind == "session" and "id" in record) or (
        kind == "message" and "id" in record and isinstance(record.get("message"), dict)
    ):
        return OPENCLAW
    if isinstance(record.get("memory"), str):
        return MEM0
    if found := _format_of_turns(record.get("messages")) or _format_of_turns(record.get("conversations")):
        return found
    names = set(map(plain_name, record))
    if names & {"sessionid", "userid"} and ("content" in names or kind in ("session_end", "session_delete")):
        return EVENTS
    return None


def _format_of_turns(turns: Any) -> str | None:
    first = next(filter(is_turn, turns), None) if isinstance(turns, list) else None
    return None if first is None else OPENAI if "role" in first else SHAREGPT

"""Long-term memory for chat assistants. The names in `__all__` are public, and all else is private."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memstream.core.errors import MemstreamError, Misconfigured, NotFound, Refused, Unavailable
    from memstream.core.objects import MemoryRecord
    from memstream.core.recall import Context
    from memstream.core.updates import Update
    from memstream.core.views import Snapshot
    from memstream.doors.client.asynchronous import AsyncMemory
    from memstream.doors.client.blocking import Memory
    from memstream.doors.client.prompts import anthropic_system, chat_messages
    from memstream.doors.client.tool import save_memory_tool

__all__ = [
    "AsyncMemory",
    "Context",
    "Memory",
    "MemoryRecord",
    "MemstreamError",
    "Misconfigured",
    "NotFound",
    "Refused",
    "Snapshot",
    "Unavailable",
    "Update",
    "anthropic_system",
    "chat_messages",
    "save_memory_tool",
]

# Each is imported when first asked for: every command and worker imports this package too.
_HOMES = {
    "core.errors": ("MemstreamError", "Misconfigured", "NotFound", "Refused", "Unavailable"),
    "core.objects": ("MemoryRecord",),
    "core.recall": ("Context",),
    "core.updates": ("Update",),
    "core.views": ("Snapshot",),
    "doors.client.asynchronous": ("AsyncMemory",),
    "doors.client.blocking": ("Memory",),
    "doors.client.prompts": ("anthropic_system", "chat_messages"),
    "doors.client.tool": ("save_memory_tool",),
}

# Hidden from type checkers, so that they still report a misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return list(__all__)

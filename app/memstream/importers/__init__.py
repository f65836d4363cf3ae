"""Reads chat history in any known format, as a stream of things to publish."""

from memstream.importers.following import follow
from memstream.importers.history import History, open_history
from memstream.importers.items import DateOrder, ExportLine, Item, Notice, SavedMemory, Skipped

__all__ = [
    "DateOrder",
    "ExportLine",
    "History",
    "Item",
    "Notice",
    "SavedMemory",
    "Skipped",
    "follow",
    "open_history",
]

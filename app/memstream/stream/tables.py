"""Faust tables whose changes can be awaited. Stock ones only log a failed changelog write."""

from collections.abc import Iterator
from typing import Any

import faust

from memstream.stream.bus import Outgoing
from memstream.stream.topics import Topic


class SessionTable(faust.Table[str, bytes]):
    """Changes wait here until the agent has published them. The store is memory, so there are no files."""

    topic: Topic

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._unsent: dict[str, Outgoing] = {}

    def on_key_set(self, key: str, value: bytes | None) -> None:
        self._unsent[key] = Outgoing(self.topic, key, value, self.partition_for_key(key))

    def on_key_del(self, key: str) -> None:
        self.on_key_set(key, None)

    def unsent(self) -> list[Outgoing]:
        return list(self._unsent.values())

    def mark_sent(self) -> None:
        self._unsent.clear()

    def live_items(self) -> Iterator[tuple[str, bytes]]:
        return ((key, value) for key, value in list(self.data.items()) if value)

    def drop_local(self, key: str) -> None:
        """For a partition that another worker now owns. The memory store would keep it for ever."""
        self._unsent.pop(key, None)
        self.data.pop(key, None)

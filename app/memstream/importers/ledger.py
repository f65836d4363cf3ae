"""What a reader must remember about a file, in bounded memory."""

import sqlite3
from collections.abc import Iterator

_IN_MEMORY = 100_000


class Ledger:
    """A mapping that keeps its order, and moves to a temporary file when it grows large."""

    def __init__(self, in_memory: int = _IN_MEMORY) -> None:
        self._in_memory = in_memory
        self._held: dict[bytes, bytes] = {}
        self._spilled: sqlite3.Connection | None = None

    def get(self, key: bytes) -> bytes | None:
        if key in self._held or self._spilled is None:
            return self._held.get(key)
        row = self._spilled.execute("SELECT value FROM ledger WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def set(self, key: bytes, value: bytes) -> None:
        if key in self._held or len(self._held) < self._in_memory:
            self._held[key] = value
            return
        if self._spilled is None:
            # With an empty name, SQLite makes a private file and deletes it on close.
            self._spilled = sqlite3.connect("", check_same_thread=False)
            self._spilled.execute("PRAGMA cache_size = -32000")
            self._spilled.execute("CREATE TABLE ledger (key BLOB PRIMARY KEY, value BLOB)")
        self._spilled.execute("INSERT OR REPLACE INTO ledger VALUES (?, ?)", (key, value))

    def count(self, digest: str) -> int:
        """How many times this was counted before."""
        key = bytes.fromhex(digest)
        before = int(self.get(key) or 0)
        self.set(key, b"%d" % (before + 1))
        return before

    def drain(self) -> Iterator[bytes]:
        yield from self._held.values()
        if self._spilled is not None:
            yield from (
                value for (value,) in self._spilled.execute("SELECT value FROM ledger ORDER BY rowid")
            )
        self.close()

    def close(self) -> None:
        if self._spilled is not None:
            self._spilled.close()
        self._held, self._spilled = {}, None

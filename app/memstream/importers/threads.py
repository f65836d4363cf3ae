"""Picks one path through a conversation that branches at each edit and retry."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from memstream.importers.items import Skipped

_UNKNOWN = datetime.min.replace(tzinfo=UTC)


def path_to(leaf: Any, parents: Mapping[str, Any]) -> list[str]:
    """From the root down. A missing parent or a cycle ends the walk."""
    path: dict[str, None] = {}
    while isinstance(leaf, str) and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def newest_leaf(parents: Mapping[str, Any], times: Mapping[str, datetime | None]) -> str | None:
    """A leaf without a time has its nearest ancestor's. Of equals, the last in the file wins."""
    inner = {parent for parent in parents.values() if isinstance(parent, str)}
    leaves = [name for name in parents if name not in inner] or list(parents)

    def time_of(leaf: str) -> datetime:
        return times[leaf] or max((times[name] or _UNKNOWN) for name in path_to(leaf, parents))

    return max(reversed(leaves), key=time_of, default=None)


def with_inherited(
    path: list[str], times: Mapping[str, datetime | None], began: datetime | None, updated: datetime | None
) -> Iterator[tuple[str, datetime | None]]:
    """A message without a time takes the one before it, or else the conversation's."""
    time = began or next(filter(None, map(times.get, path)), updated)
    for name in path:
        time = times[name] or time
        yield name, time


def left_behind(where: str, others: Collection[str]) -> list[Skipped]:
    return [Skipped(where, "a message replaced by an edit or a retry")] * len(others)

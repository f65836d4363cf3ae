"""Detects a file's format from its content, and reads it with that format's reader."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from memstream.core.errors import Refused
from memstream.importers import shapes
from memstream.importers.chat_events import TIME_FIELDS, ChatEvents, named_fields
from memstream.importers.export import Export
from memstream.importers.items import Item, Options, Skipped, needs_user
from memstream.importers.json_records import Record, records
from memstream.importers.reader import Reader
from memstream.importers.sources import Source
from memstream.importers.times import Times

READERS: dict[str, type[Reader]] = {
    shapes.EVENTS: ChatEvents,
    shapes.EXPORT: Export,
}
_SAMPLE_RECORDS = 200


class Unrecognised(Refused):
    """The file is something else. In a folder or a zip, that is no fault."""


def detect(source: Source, options: Options) -> str:
    """Raises Refused when the file cannot be imported, or not with these options."""
    found = _json_format(source)
    if options.user is None:
        reader = READERS[found](source.name, options, Times(None))
        with closing(_records(source, found)) as every:
            if not any(isinstance(record, tuple) and reader.names_user(record[1]) for record in every):
                raise needs_user(f"{source.name} ({found})")
    return found


def read(source: Source, found: str, options: Options, count: Callable[[int], None]) -> Iterator[Item]:
    reader = READERS[found](source.name, options, Times(options.date_order, lambda: _times(source, found)))
    with closing(_records(source, found, count)) as every:
        for record in every:
            if isinstance(record, tuple):
                yield from reader.items(*record)
            else:
                yield record
    yield from reader.finish()


def _json_format(source: Source) -> str:
    with source.text() as stream:
        for record in islice(records(stream, source.name), _SAMPLE_RECORDS):
            if isinstance(record, tuple) and (found := shapes.format_of(record[1])) in READERS:
                return str(found)
    raise Unrecognised("its format is not recognised")


def _records(
    source: Source, found: str, count: Callable[[int], None] = lambda _: None
) -> Generator[Record | Skipped, None, None]:
    with source.text(count) as stream:
        yield from records(stream, source.name, unwrap=found != shapes.EXPORT)


def _times(source: Source, found: str) -> Iterator[Any]:
    for record in _records(source, found):
        if isinstance(record, tuple) and isinstance(record[1], dict):
            yield from map(named_fields(record[1]).get, TIME_FIELDS)


EXPECTED = "Expected chat events"

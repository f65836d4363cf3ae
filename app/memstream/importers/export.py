"""memstream's own export, whose lines are handed on as they are."""

from collections.abc import Iterator
from typing import Any

from memstream.importers.items import ExportLine, Item
from memstream.importers.reader import Reader, as_object


class Export(Reader):
    def names_user(self, record: Any) -> bool:
        return True

    def read(self, where: str, record: Any) -> Iterator[Item]:
        yield ExportLine(as_object(record))

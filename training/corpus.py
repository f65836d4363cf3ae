"""Everything that the reader is trained on, and the share of it that calibrates the result."""

import random
import zlib
from dataclasses import dataclass
from pathlib import Path

from training.held_out import spelling, tested_lines
from training.markup import Example, Marked, read_examples
from training.public import labelled_examples, plain_requests

EXAMPLES = Path(__file__).parent / "examples"
_CALIBRATION_PERCENT = 4
# Each epoch draws this many afresh. There are far more, and most are easy.
_REQUESTS_AN_EPOCH = {"clinc": 2000, "oasst": 400, "tasks": 130}
# The English reader only has to notice another language.
_FOREIGN_FOR_ENGLISH = 300


def written_examples() -> list[Example]:
    return [example for path in sorted(EXAMPLES.glob("*.txt")) for example in read_examples(path)]


def _calibrates(example: Example) -> bool:
    return zlib.crc32(example.message.text.encode()) % 100 < _CALIBRATION_PERCENT


@dataclass
class Corpus:
    labelled: list[Example]
    requests: list[Example]
    calibration: list[Example]
    languages: str

    @classmethod
    def load(cls, data: Path, languages: str) -> "Corpus":
        tested = tested_lines(data)
        labelled = [*written_examples(), *labelled_examples(data / "open")]
        labelled = [example for example in labelled if spelling(example.message.text) not in tested]
        aside = [e for e in labelled if _calibrates(e) and (languages == "any" or not e.foreign)]
        return cls(
            [e for e in labelled if not _calibrates(e)], list(plain_requests(data / "open")), aside, languages
        )

    def draw(self, chance: random.Random) -> list[Example]:
        # Feedback is short and turns on single words, so it is cheap and worthwhile to see twice.
        drawn = [
            *self.labelled,
            *(example for example in self.labelled if example.source.startswith("feedback")),
        ]
        for source, count in _REQUESTS_AN_EPOCH.items():
            requests = [example for example in self.requests if example.source == source]
            drawn += chance.sample(requests, min(count, len(requests)))
        if self.languages == "any":
            return drawn
        foreign = [example for example in drawn if example.foreign]
        foreign = chance.sample(foreign, min(_FOREIGN_FOR_ENGLISH, len(foreign)))
        # It cannot read them, so it learns to keep nothing of them.
        unread = [Example(Marked(e.message.text), foreign=True, source=e.source) for e in foreign]
        return [example for example in drawn if not example.foreign] + unread

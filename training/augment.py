"""Varies the examples in each epoch, so that the network learns the kind and not the sentence."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from training.markup import Example, Label, Marked, example_lines

FRAMES = [line.replace("\\n", "\n") for _, line in example_lines(Path(__file__).parent / "frames.txt")]

# Any value of these keys fits wherever another stood.
_SWAPPABLE = frozenset(
    {"name", "person", "home", "hometown", "employer", "allergy", "medication", "staying_in"}
)
# A paste or a game in these would swallow whatever was joined to it.
_NEVER_JOINED = ("work", "tasks", "oasst", "requests", "pastes", "facts-edges")
_SWAPPED, _JOINED, _FRAMED, _CARELESS, _MISTYPED, _IN_CONTEXT = 0.35, 0.2, 0.1, 0.15, 0.1, 0.2
_OUT_OF_CONTEXT = 0.5


def spliced(marked: Marked, start: int, end: int, text: str) -> Marked:
    """With `text` in place of a stretch, and the labels moved to suit."""

    def moved(at: int) -> int:
        return at + len(text) - (end - start) if at >= end and at > start else min(at, start + len(text))

    labels = (replace(label, start=moved(label.start), end=moved(label.end)) for label in marked.labels)
    return Marked(marked.text[:start] + text + marked.text[end:], tuple(labels))


def _flags(example: Example) -> set[str]:
    return {flag for label in example.message.labels if label.kind == "clause" for flag in label.name.split()}


def _stands_alone(example: Example) -> bool:
    leans = _flags(example) & {"asked", "fragment"} or example.before.labels
    return not (leans or example.assistant) and (not example.before.text or len(example.message.text) > 40)


class Augmenter:
    def __init__(self, examples: Sequence[Example], seed: int) -> None:
        self._random = random.Random(seed)
        english = [example for example in examples if not example.foreign]
        self._values = defaultdict(list)
        for example in english:
            for label in example.message.labels:
                if label.kind == "mark" and label.name in _SWAPPABLE:
                    self._values[label.name].append(example.message.text[label.start : label.end])
        self._values["name"] = self._values["person"] = self._values["name"] + self._values["person"]
        self._turns = [e.before.text for e in english if e.before.text and not e.source.startswith("changes")]

    def epoch(self, examples: Sequence[Example]) -> list[Example]:
        varied = [self._varied(example) for example in examples]
        self._random.shuffle(varied)
        framed = [self._framed(e) for e in varied if self._is_framable(e) and self._chance(_FRAMED)]
        done: list[Example] = []
        waiting: dict[bool, Example] = {}
        for example in varied:
            joinable = _stands_alone(example) and not example.source.startswith(_NEVER_JOINED)
            if not (joinable and self._chance(_JOINED)):
                done.append(example)
            elif first := waiting.pop(example.foreign, None):
                done.append(self._joined(first, example))
            else:
                waiting[example.foreign] = example
        return [self._in_context(example) for example in (*done, *waiting.values(), *framed)]

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _varied(self, example: Example) -> Example:
        message = example.message
        if example.foreign:
            return example
        for at, label in enumerate(message.labels):
            if label.kind == "mark" and label.name in _SWAPPABLE and self._chance(_SWAPPED):
                now = message.labels[at]
                message = spliced(message, now.start, now.end, self._random.choice(self._values[label.name]))
        if self._chance(_CARELESS):
            dropped = self._random.choice(("'’", "'’,", "'’,.!", ".?!"))
            for at in reversed([at for at, letter in enumerate(message.text) if letter in dropped]):
                message = spliced(message, at, at + 1, "")
            message = replace(message, text=message.text.lower()) if message.text.isascii() else message
        if self._chance(_MISTYPED) and len(message.text) > 12:
            at = self._random.randrange(1, len(message.text) - 3)
            if message.text[at - 1 : at + 3].isalpha():
                pair = message.text[at : at + 2]
                message = spliced(
                    message, at, at + 2, self._random.choice((pair[::-1], pair[0], pair + pair[1]))
                )
        return replace(example, message=message)

    def _is_framable(self, example: Example) -> bool:
        plain = example.source.startswith(("facts", "changes")) and not example.before.text
        return (
            plain
            and _stands_alone(example)
            and bool(example.message.labels)
            and "saved" not in _flags(example)
        )

    def _framed(self, example: Example) -> Example:
        return Example(
            Marked(self._random.choice(FRAMES).replace("{}", example.message.text)), source="framed"
        )

    def _joined(self, first: Example, second: Example) -> Example:
        gaps = (" ", " ", "\n") if first.message.text[-1:] in ".!?。" else (". ", ". ", "\n", ", ", " ")
        opening = first.message.text + self._random.choice(gaps)
        moved: list[Label] = [label.moved(len(opening)) for label in second.message.labels]
        message = Marked(opening + second.message.text, (*first.message.labels, *moved))
        return replace(first, message=message, has_topics=first.has_topics and second.has_topics)

    def _in_context(self, example: Example) -> Example:
        """A turn before that has nothing to do with the message must change nothing."""
        if example.before.text and _stands_alone(example) and self._chance(_OUT_OF_CONTEXT):
            return replace(example, before=Marked())
        if example.before.text or len(example.message.text) < 16 or not self._chance(_IN_CONTEXT):
            return example
        return replace(example, before=Marked(self._random.choice(self._turns)))

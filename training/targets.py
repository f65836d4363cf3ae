"""From a labelled example to what the network should output for each word, mark and clause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from memstream.language.reader.inputs import ASSISTANT, USER, Window, Word, WordTokenizer
from memstream.language.reader.labels import ACTS, KINDS, MARK_KEYS, QUALITIES, REMARKS, ROLES
from training.markup import SIGNS, TOPIC, Example, Label, Marked

IGNORED = -100
_MOST_WINDOWS = 2


@dataclass
class Targets:
    """Words are numbered as in `Window.places`, and a range of them is a first and an end."""

    window: Window
    foreign: bool
    words: dict[str, list[int]] = field(default_factory=dict)  # by head
    weights: list[float] = field(default_factory=list)
    marks: list[tuple[int, int, int, int]] = field(default_factory=list)  # range, key, act
    # Range, kind, qualities and remarks. Only a statement has a kind and qualities.
    clauses: list[tuple[int, int, int, list[bool], list[bool]]] = field(default_factory=list)


def targets_of(example: Example, tokenizer: WordTokenizer) -> Iterator[Targets]:
    segment = ASSISTANT if example.assistant else USER
    windows = tokenizer.windows(example.message.text, example.before.text, segment)
    for number, window in zip(range(_MOST_WINDOWS), windows, strict=False):
        skipped, count = len(window.context), len(window.places)
        targets = Targets(window, example.foreign, weights=[0.0] * count)
        targets.words = {head: [IGNORED] * count for head in ("role", "edge", "verb", "topic")}
        targets.words["mark"] = [0] * count
        _add_marks(targets, example.before if number == 0 else Marked(), window.context, 0)
        _add_marks(targets, example.message, window.words, skipped)
        _add_clauses(targets, example.message)
        for head, kind, known in (("verb", "verb", True), ("topic", TOPIC, example.has_topics)):
            if known:
                labels = [label for label in example.message.labels if label.kind == kind]
                marked = {at for label in labels for at in _covered(label, window.words)}
                targets.words[head][skipped:] = [at in marked for at in range(len(window.words))]
        yield targets


def _covered(label: Label, words: Sequence[Word]) -> list[int]:
    return [
        at for at, word in enumerate(words) if word.span.start < label.end and label.start < word.span.end
    ]


def _add_marks(targets: Targets, marked: Marked, words: Sequence[Word], skipped: int) -> None:
    tags = targets.words["mark"]
    # The widest first: a mark inside another is dropped.
    for label in sorted(marked.labels, key=lambda label: label.start - label.end):
        places = [skipped + at for at in _covered(label, words)]
        if label.kind == "mark" and places and not any(tags[at] for at in places):
            tags[places[0] : places[-1] + 1] = [1] + [2] * (len(places) - 1)
            key = label.name.lstrip("+!-")
            act = SIGNS[label.name.removesuffix(key)]
            targets.marks.append((places[0], places[-1] + 1, MARK_KEYS.index(key), ACTS.index(act)))


def _add_clauses(targets: Targets, message: Marked) -> None:
    words, skipped = targets.window.words, len(targets.window.context)
    owners: list[Label | None] = [None] * len(words)
    for label in message.labels:
        for at in _covered(label, words) if label.kind == "clause" else ():
            owners[at] = label
    starts = []
    for at, word in enumerate(words):
        # A mark of punctuation goes with the words before it.
        if at and not word.opens_sentence and not message.text[word.span.start].isalnum():
            continue
        if word.opens_sentence and not message.text[word.span.start].isalnum() and at + 1 < len(words):
            owners[at] = owners[at] or (None if words[at + 1].opens_sentence else owners[at + 1])
        if not starts or owners[at] is not owners[starts[-1]] or (word.opens_sentence and not owners[at]):
            starts.append(at)
    for first, end in zip(starts, [*starts[1:], len(words)], strict=True):
        owner, size = owners[first], end - first
        flags = set(owner.name.split()) if owner else set()
        is_statement = owner is not None and (not flags or not flags <= set(REMARKS))
        role = next((name for name in ROLES if name in flags), "statement" if is_statement else "nothing")
        kind = KINDS.index(next((name for name in KINDS if name in flags), "fact"))
        first, end = first + skipped, end + skipped
        targets.words["role"][first:end] = [ROLES.index(role)] * size
        targets.words["edge"][first:end] = [1] + [0] * (size - 1)
        # So that a one-word reply counts for more than a twentieth of a long sentence.
        targets.weights[first:end] = [size**-0.5] * size
        qualities, remarks = ([name in flags for name in names] for names in (QUALITIES, REMARKS))
        targets.clauses.append((first, end, kind if role == "statement" else IGNORED, qualities, remarks))

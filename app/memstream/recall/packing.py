"""Fits what was found into `volatile`."""

from collections.abc import Sequence
from dataclasses import dataclass

from memstream.core.prompt import Block, escape, estimate_tokens, shorten
from memstream.core.recall import ItemKind, RecallItem

HEADINGS: dict[ItemKind, str] = {
    "memory": "Memories",
    "document": "Documents",
    "thought": "Thoughts",
    "summary": "Related conversations",
    "message": "Messages",
}
# A weak match is not cut below this, and packing ends when less is left: a stub tells nothing.
_SHORT_LINE_TOKENS = 64
_USEFUL_LINE_TOKENS = 22
# Beside others, one strong match may take this share of the budget before the rest have had their turn.
_LARGEST_SHARE = 0.4


@dataclass(slots=True)
class Entry:
    """An item, and the line that would show it."""

    item: RecallItem
    label: str
    text: str  # escaped
    whole: str | None = None  # a long message, not escaped, of which `text` is the best passage
    elsewhere: bool = False  # another block already shows it
    line: str | None = None  # what `volatile` shows


def pack(entries: Sequence[Entry], budget: int, full_text_score: float) -> str:
    """Takes entries best first, and sets the `line` of each that it shows."""
    block = Block(budget, list(HEADINGS.values()))
    waiting = [entry for entry in entries if not entry.elsewhere]
    for done, entry in enumerate(waiting):
        heading = HEADINGS[entry.item.kind]
        room = block.room(heading)
        if done and room < _USEFUL_LINE_TOKENS:
            break
        share = room // (len(waiting) - done)
        if entry.item.score >= full_text_score:
            share = max(share, int(budget * _LARGEST_SHARE))
        line = shorten(entry.label + entry.text, min(room, max(share, _SHORT_LINE_TOKENS)))
        if len(line) > len(entry.label) + (3 if line.endswith("...") else 0) and block.add(heading, line):
            entry.line = line
    for entry in waiting:
        if entry.line:
            _extend(block, entry, entry.line, strong=entry.item.score >= full_text_score)
    return block.render()


def _extend(block: Block, entry: Entry, shown: str, *, strong: bool) -> None:
    """Spends what is left of the budget on showing more of an entry."""
    heading = HEADINGS[entry.item.kind]
    spare = block.room(heading)
    if spare <= 0:
        return
    # No token is longer than this, so most long messages are ruled out without counting.
    if strong and entry.whole and len(entry.whole) - len(shown) < spare * 8:
        line = entry.label + escape(entry.whole)
        if block.replace(heading, shown, line):
            entry.line, entry.item.text = line, entry.whole
            return
    if shown != entry.label + entry.text:
        line = shorten(entry.label + entry.text, estimate_tokens(shown) + spare)
        if len(line) > len(shown) and block.replace(heading, shown, line):
            entry.line = line

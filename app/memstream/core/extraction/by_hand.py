"""A memory that someone saves by hand."""

import re
from datetime import datetime

from memstream.core.claims import Claim
from memstream.core.extraction.clauses import ClauseReader
from memstream.core.extraction.grammar import as_first_person
from memstream.core.extraction.prose import assertions
from memstream.core.extraction.statements import Person, Statement, Voice, title_of

_THE_USER = re.compile(r"(?:the )?user(?:('s)| (?=\w))", re.IGNORECASE)
_NO_SUBJECT = re.compile(
    r"(?:is|has|lives|works|likes|loves|hates|dislikes|enjoys|prefers|speaks|plays|owns|drives|does) ", re.I
)


def _in_first_person(sentence: str) -> str:
    if found := _THE_USER.match(sentence):
        rest = sentence[found.end() :]
        return f"my{rest}" if found[1] else f"I {as_first_person(rest)}"
    if re.match(r"(?i)allergic to ", sentence):
        return f"I am {sentence}"
    if re.match(r"(?i)favou?rite ", sentence):
        return f"my {sentence}"
    return f"I {as_first_person(sentence)}" if _NO_SUBJECT.match(sentence) else sentence


def claim_from_text(text: str, at: datetime, time_zone: str = "UTC") -> Claim:
    """Keeps the text as written. If the rules find exactly one statement in it, that is its key and value."""
    reader = ClauseReader(Voice("user", at, time_zone), names_are_subjects=True)
    found = [said for sentence in assertions(text) for said in reader.read(_in_first_person(sentence))]
    # Saving must leave a memory behind, which a retraction would not.
    if len(found) == 1 and not found[0].retracts:
        return found[0].claim().model_copy(update={"text": text, "source": "manual"})
    note = Statement(Person("user"), "note", text).claim()
    return note.model_copy(update={"text": text, "title": title_of(text), "source": "manual"})

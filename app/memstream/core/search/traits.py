"""What kind of thing a message says, whatever the query. The word lists are English."""

import math
import re
from collections.abc import Sequence

from memstream.core.search.words import terms

TRAITS = ("asks", "ends_asking", "first_person", "second_person", "dated", "counted", "naming", "length")

_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur|i)\b")
_SECOND_PERSON = re.compile(r"\b[Yy]ou")
_TIME_WORDS = frozenset(
    terms(
        """yesterday tomorrow tonight ago last next recently since week weekend month year monday tuesday
        wednesday thursday friday saturday sunday january february march april june july august september
        october november december"""
    )
)
_NUMBER_WORDS = frozenset(terms("two three four five six seven eight nine ten twice second third dozen"))
_DIGIT = re.compile(r"\d")
_NAME = re.compile(r'[a-z] (?:[A-Z][a-z]|"\w)')
# Past this a message is not more telling for being longer: assistants write long.
_TELLING_TERMS = 30
_READ_CHARACTERS = 600


def traits(content: str, words: Sequence[str]) -> tuple[float, ...]:
    """A value from 0 to 1 for each of TRAITS."""
    opening = content[:_READ_CHARACTERS]
    return (
        any(mark in content[-_READ_CHARACTERS:] for mark in "?？؟"),
        content.rstrip().endswith(("?", "？", "؟")),
        min(len(_FIRST_PERSON.findall(opening)), 2) / 2,
        min(len(_SECOND_PERSON.findall(opening)), 2) / 2,
        not _TIME_WORDS.isdisjoint(words),
        not _NUMBER_WORDS.isdisjoint(words) or bool(_DIGIT.search(opening)),
        bool(_NAME.search(opening)),
        math.log1p(min(len(words), _TELLING_TERMS)) / math.log1p(_TELLING_TERMS),
    )

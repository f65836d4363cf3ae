"""Whether two wordings say the same thing, and whether one text bears out another."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import cache

from memstream.language.terms import NUMBERS, fold, terms

_WORD = re.compile(r"\w+(?:'[a-z]+)?[+#]*")
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-Þ][\w-]+")
# Search ignores these, and they change what a statement says.
_CONTRASTS = frozenset({"before", "after", "over", "under", "above", "below", "more", "up", "down", "off"})
_NEGATIONS = frozenset({"not", "no", "never", "cannot", "neither", "nor", "without", "dont", "cant"})
_SLIGHT = frozenset(
    {"user", "user's", "assistant", "really", "named", "called", "name", "got", "lot", "longer"}
)
_SHORTEST_TYPO, _TYPO_LIKENESS = 5, 0.8


@cache
def _synonyms() -> dict[str, str]:
    """Made when first used, because the light client has this module without a stemmer."""
    liking = dict.fromkeys(terms("love enjoy adore"), "like") | {"hate": terms("dislike")[0]}
    return liking | {terms(word)[0]: str(number) for number, word in enumerate(NUMBERS[1:], 2)}


def gist(text: str) -> tuple[str, ...]:
    """The terms that carry a text's meaning, in order. Negation is left to `is_negative`."""
    found: list[str] = []
    plain: list[str] = []
    for word in _WORD.findall(fold(text)):
        if word in _CONTRASTS or word[-1] in "+#":
            found += [*_meant(plain), word]
            plain.clear()
        elif word not in _SLIGHT and word not in _NEGATIONS:
            plain.append(word)
    return (*found, *_meant(plain))


def _meant(words: list[str]) -> Iterator[str]:
    found = terms(" ".join(words))
    return map(_synonyms().get, found, found)


def content(text: str) -> frozenset[str]:
    return frozenset(gist(text))


def is_negative(text: str) -> bool:
    return any(word in _NEGATIONS or word.endswith("'t") for word in _WORD.findall(fold(text)))


def same(one: str, other: str) -> bool:
    """Whether they differ only in inflection, spelling variants and words that change nothing."""
    meant = gist(one)
    if not meant:
        return fold(one) == fold(other)
    return meant == gist(other) and is_negative(one) == is_negative(other)


def specifics(text: str) -> frozenset[str]:
    """Names and numbers: a paraphrase may change anything but these."""
    return content(" ".join(_NAME.findall(text))) | {term for term in gist(text) if term.isdigit()}


def missing(wanted: Collection[str], present: Collection[str]) -> set[str]:
    """The wanted terms that are not present, even with a typo."""
    return {term for term in wanted if term not in present and not _is_mistyped(term, present)}


def _is_mistyped(term: str, present: Collection[str]) -> bool:
    if len(term) < _SHORTEST_TYPO or not term.isalpha():
        return False
    return bool(
        get_close_matches(term, [other for other in present if other[0] == term[0]], 1, _TYPO_LIKENESS)
    )


def is_supported(text: str, source: str, share: float) -> bool:
    """Whether `source` holds this share of the text's terms, and all its numbers."""
    wanted = content(text)
    absent = missing(wanted, content(source))
    return bool(wanted) and len(absent) <= (1 - share) * len(wanted) and not any(map(str.isdigit, absent))


def is_quoted_from(quote: str, text: str) -> bool:
    """Models drop a word or mend a typo when they quote, so most of the words will do."""
    return (
        is_supported(quote, text, 0.75) if gist(quote) else bool(quote.strip()) and fold(quote) in fold(text)
    )

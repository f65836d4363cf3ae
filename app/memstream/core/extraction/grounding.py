"""Checks a model's words against the message that they are meant to come from."""

import re
import unicodedata

import Stemmer

from memstream.core.extraction.grammar import expand

_LIGHT = frozenset(
    re.findall(
        r"\S+",
        """a an the my our their his her its your i me we us you they them he she it user assistant s am
        is are was were be been being have has had do does did will would can could not no never to of in
        on at for with from by as and or but that this these those there some any all every very really so too
        also just now named called name own got get mine myself themselves about lot longer""",
    )
)
_NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_SAME = {word: str(number) for number, word in enumerate(_NUMBER_WORDS, 2)}
_SAME |= {
    "love": "like",
    "enjoy": "like",
    "ador": "like",
    "fan": "like",
    "hate": "dislik",
    "despis": "dislik",
}
_SAME |= {"favorit": "favourit", "fave": "favourit", "fav": "favourit", "color": "colour", "kid": "children"}
_SAME |= {"mom": "mother", "mum": "mother", "dad": "father", "child": "children"}
_SAME |= {"everyday": "day", "daily": "day"}
# These scripts have no spaces, so each character stands for a word.
_WORD = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+"
)
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|neither|nor|without|hates?|dislikes?|despises?)\b", re.I)
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-Þ][\w-]+")
_CLAUSE = re.compile(
    r"[.!?;\n]+|: |,? (?:but|although|though|because|while) |(?:,| and| so) (?=(?:i|my|we|s?he) )", re.I
)
_STEMMER = Stemmer.Stemmer("english")


def _stem(word: str) -> str:
    stem: str = _STEMMER.stemWord(word)
    return _SAME.get(word) or _SAME.get(stem, stem)


def _words(text: str) -> list[str]:
    return _WORD.findall(expand(unicodedata.normalize("NFKC", text)).casefold())


def content(text: str) -> frozenset[str]:
    """The stems that carry a text's meaning."""
    return frozenset(_stem(word) for word in _words(text) if word not in _LIGHT)


def specifics(text: str) -> frozenset[str]:
    """Names and numbers: a paraphrase may change anything but these."""
    numbers = {word for word in content(text) if word.isdigit()}
    return content(" ".join(_NAME.findall(text))) | numbers


def is_negative(text: str) -> bool:
    return bool(_NEGATION.search(expand(text)))


def is_quoted_from(quote: str, text: str) -> bool:
    """Models drop a word or mend a typo when they quote, so most of the words will do."""
    wanted, present = _words(quote), set(_words(text))
    return bool(wanted) and sum(word in present for word in wanted) >= 0.8 * len(wanted)


def closest_clause(statement: str, text: str) -> str:
    wanted = content(statement)
    return max(_CLAUSE.split(text), key=lambda clause: len(wanted & content(clause))).strip()

"""Turns text in any script into search terms. They are stored, so a change here takes a replay."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import chain
from typing import Any

NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about above after again against all also am an and any are as at be because been before being
        below between both but by can could did do does doing done down during each ever few for from further
        had has have having he her here hers herself him himself his how i if in into is it its itself just me
        might more most much must my myself no nor not now of off on once only or other our ours ourselves out
        over own same shall she should so some such than that the their theirs them themselves then there
        these they this those through to too under until up us very was we were what when where which while
        who whom whose why will with would you your yours yourself yourselves im ive dont""",
    )
)

# A question says "did you buy" where its answer said "bought", and no stemmer joins the two.
_IRREGULAR = dict(
    re.findall(
        r"(\w+)=(\w+)",
        """ate=eat eaten=eat became=become began=begin begun=begin bought=buy broke=break broken=break
        brought=bring built=build came=come caught=catch children=child chose=choose chosen=choose drank=drink
        drawn=draw drew=draw driven=drive drove=drive fed=feed feet=foot fell=fall felt=feel flew=fly
        flown=fly forgot=forget fought=fight found=find gave=give given=give goes=go gone=go got=get
        gotten=get grew=grow grown=grow heard=hear held=hold kept=keep knew=know known=know led=lead lent=lend
        lost=lose made=make meant=mean men=man met=meet mice=mouse paid=pay ran=run ridden=ride rode=ride
        said=say sang=sing sat=sit saw=see seen=see sent=send shot=shoot slept=sleep sold=sell spent=spend
        spoke=speak spoken=speak stole=steal stolen=steal sung=sing swam=swim taken=take taught=teach
        teeth=tooth thought=think threw=throw told=tell took=take went=go woke=wake women=woman won=win
        wore=wear worn=wear written=write wrote=write favourite=favorite fave=favorite fav=favorite
        colour=color mum=mother mom=mother dad=father kid=child kids=child pic=photo pics=photo""",
    )
)

_MAX_TERM_LENGTH = 64
_HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
# Scripts that put no space between words, or (Korean) between a word and its particles.
UNSPACED = _HAN + "\u3041-\u30fa\u30fc\uac00-\ud7a3\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3\u0f40-\u0fbc"
# \w leaves out the vowel signs of Indic scripts.
_WORD = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0971-\u0dff])+)")
_BETWEEN_ASCII_WORDS = {code: code if chr(code).isalnum() else ord(" ") for code in range(128)}
_IS_HAN = re.compile(f"[{_HAN}]")
_CLITIC = re.compile(r"\b(?:ca|wo)n't\b|n't\b|'(?:s|m|d|re|ve|ll)\b")
# Accents, and the optional vowel marks of Hebrew and Arabic.
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\u0640]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"})

_BY_SCRIPT = (
    ("\u0370", "\u03ff", "greek"),
    ("\u0400", "\u04ff", "russian"),
    ("\u0600", "\u06ff", "arabic"),
    ("\u0900", "\u097f", "hindi"),
)


@cache
def _stemmer(language: str) -> Any:
    import Stemmer  # here, because the light client has this module without it

    # Without its cache, which is not safe across threads and would keep users' words.
    return Stemmer.Stemmer(language, 0)


def fold(text: str) -> str:
    """Without case, accents or variant forms."""
    if text.isascii():
        return text.lower()
    bare = _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def terms(text: str) -> list[str]:
    """Stems in order, without English stop words. Scripts without spaces give pairs of characters."""
    return _stems(_unstemmed(text))


def terms_of_each(texts: Iterable[str]) -> list[list[str]]:
    """The same for many texts, each of whose words is stemmed once."""
    unstemmed = list(map(_unstemmed, texts))
    distinct = list(set(chain.from_iterable(unstemmed)))
    stem_of = dict(zip(distinct, _stems(distinct), strict=True)).__getitem__
    return [list(map(stem_of, words)) for words in unstemmed]


def _unstemmed(text: str) -> list[str]:
    text = fold(text)
    if "'" in text:
        text = _CLITIC.sub("", text)
    if text.isascii():
        return [word for word in text.translate(_BETWEEN_ASCII_WORDS).split() if word not in STOP_WORDS]
    found = []
    for run, word in _WORD.findall(text):
        if run:
            found += [run[at : at + 2] for at in range(len(run) - 1)]
            # One Chinese character is often a whole word.
            found += _IS_HAN.findall(run) if len(run) > 1 else [run]
        elif word not in STOP_WORDS:
            found.append(word)
    return found


def _stems(words: list[str]) -> list[str]:
    english = _stemmer("english").stemWord
    clipped = [word[:_MAX_TERM_LENGTH] for word in words]
    return [
        english(_IRREGULAR.get(word, word)) if word.isascii() else _foreign_stem(word) for word in clipped
    ]


def _foreign_stem(word: str) -> str:
    for first, last, language in _BY_SCRIPT:
        if first <= word[0] <= last:
            return str(_stemmer(language).stemWord(word)) or word
    return word

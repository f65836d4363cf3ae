"""Puts in what "the second one" or "she" means, where the conversation leaves no doubt."""

import re
from collections.abc import Sequence

from memstream.core.extraction import lexicon
from memstream.core.extraction.prose import own_words, sentences
from memstream.core.messages import Turn

_LONGEST_REPLY, _LONGEST_OFFER, _WORDS_IN_AN_OPTION = 400, 6000, 10
_PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4, "last": -1}
_PLACES |= {"former": 0, "latter": -1}
_ORDINAL = re.compile(
    rf"(?:\bthe |^)(?P<place>{'|'.join(_PLACES)})(?: (?:one|option|choice)\b(?! of | to )"
    r"|(?=\s*(?:[,.!]|please|$)))|\b(?:option|number) (?P<number>[1-9])\b(?! [a-z]{4})",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(?:^|\s)[*(]{0,2}([1-9])[.)] +")
_BULLET = re.compile(r"^[-*•] +(.+)", re.MULTILINE)
_DESCRIPTION = re.compile(r"[,:;.?!(\n]| [-–—] | (?:or|and)\s*$")
_BEFORE_OPTIONS = re.compile(
    r".*(?::|\b(?:in|to|at|on|for|with|about|try|suggest|recommend|prefer|either|like|want|use|play|have"
    r"|are you|is it|rather))\s+",
    re.IGNORECASE,
)
_PREPOSITION = re.compile(r"^(?:in|to|at|on|for|with|about) ")

_CANNOT_BE = {
    "he": re.compile(
        r"wife|girlfriend|fianc[eé]e|(?:grand)?(?:mother|ma|daughter)|granny|m[ou]m|sister|aunt|niece"
    ),
    "she": re.compile(r"husband|boyfriend|fianc[eé]|(?:grand)?(?:father|pa|d?ad|son)|brother|uncle|nephew"),
}
_SHE_OR_HE = re.compile(r"(?:^|(?<=[.!?,] ))(s?he)(?=[ '’])", re.IGNORECASE)
_RELATIVE = re.compile(
    rf"\b(?i:my (?:{lexicon.RELATION_DETAIL} )?({lexicon.RELATION}))\b(?!['’]s)(?:,? ([A-ZÀ-Þ][^\W\d_]+))?"
)
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-Þ][^\W\d_A-Z]+")
_SOMEBODY = re.compile(
    rf"\b(?:{lexicon.RELATION}|{lexicon.ANIMAL}|{lexicon.OCCUPATION}|(?:wo)?man|guy)\b", re.I
)


def with_choice(reply: str, offer: str) -> str:
    """The reply, with the option that it picks by position spelled out."""
    pick = _ORDINAL.search(reply) if len(reply) <= _LONGEST_REPLY else None
    if not pick:
        return reply
    place = int(pick["number"]) - 1 if pick["number"] else _PLACES[pick["place"].lower()]
    options = _options(offer[-_LONGEST_OFFER:])
    if len(options) < max(2, place + 1) or not 0 < len(options[place].split()) <= _WORDS_IN_AN_OPTION:
        return reply
    return reply[: pick.start()] + options[place] + reply[pick.end() :]


def _options(offer: str) -> list[str]:
    _, *parts = _NUMBER.split(offer)
    numbers = [int(number) for number in parts[::2]]
    if len(numbers) > 1 and numbers != list(range(1, len(numbers) + 1)):
        return []  # several lists
    listed = parts[1::2] if len(numbers) > 1 else _BULLET.findall(offer)
    return [_label(item) for item in listed] if listed else _alternatives(offer)


def _label(item: str) -> str:
    label = _DESCRIPTION.split(item.replace("*", "").strip(), maxsplit=1)[0].strip()
    return re.sub(r"^(?:The|An?) ", lambda article: article[0].lower(), label)


def _alternatives(offer: str) -> list[str]:
    """Of "Do you live in Porto or in Braga?". The first is empty when its start cannot be told."""
    sentence = next((each for each in sentences(offer)[:-3:-1] if each.count(" or ") == 1), "")
    opening, _, last = sentence.partition(" or ")
    # A list of three may follow a lead-in that ends in a comma.
    lead_in, *middle = opening.rstrip(",").split(", ")
    while middle and (len(middle[0].split()) > 3 or not _BEFORE_OPTIONS.match(lead_in)):
        lead_in = middle.pop(0)
    start = _BEFORE_OPTIONS.match(lead_in)
    first = lead_in[start.end() :] if start else ""
    return [_PREPOSITION.sub("", _label(option)) for option in (first, *middle, last)]


def with_person(turn: Turn, text: str, before: Sequence[Turn]) -> str:
    """The text, with its first "she" or "he" replaced by the relative whom the author last spoke of."""
    pronoun = _SHE_OR_HE.search(text)
    if not pronoun or _mentions_somebody(text[: pronoun.start()]):
        return text
    for earlier in reversed(before):
        is_own = (earlier.role, earlier.user_id, earlier.speaker) == (turn.role, turn.user_id, turn.speaker)
        said = own_words(earlier.content[-_LONGEST_OFFER:])
        relatives = list(_RELATIVE.finditer(said)) if is_own else []
        if len(relatives) == 1:
            [relative] = relatives
            since = "\n".join(each.content for each in before[before.index(earlier) + 1 :])
            others = said[: relative.start()] + said[relative.end() :]
            strangers = set(_NAME.findall(since)) - set(_NAME.findall(said))
            fits = not _CANNOT_BE[pronoun[1].lower()].fullmatch(relative[1].lower())
            if fits and not strangers and not _SOMEBODY.search(others):
                who = "my" + relative[0][2:].replace(",", "")
                return text[: pronoun.start()] + who + re.sub(r"^['’]s\b", " is", text[pronoun.end() :])
        if is_own and _mentions_somebody(said):
            break
    return text


def _mentions_somebody(text: str) -> bool:
    return bool(_SOMEBODY.search(text) or _NAME.search(text))

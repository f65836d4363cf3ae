"""Cuts the value out of the rest of a clause, and refuses what only points at the conversation."""

import re

from memstream.core.extraction.dates import DATE_PHRASE
from memstream.core.extraction.grammar import they
from memstream.core.secrets import MASK

MAX_WORDS = 10

_END = re.compile(
    r" (?:but|because|'?cause|since|when|whenever|while|which|who|where|though|although|so|if|as well|as of"
    r"|as it|than|more than|these days|at the moment|right now|for now|any ?more|(?:do|how about|what about"
    r"|and) you|lol|haha|btw|by the way|thanks|please|that (?:i|we|is|was)|i|it is)\b| [-–—(]|[;:!?…]"
    r"|\.(?: |$)| [^\w\s&$€£#@+.'\[]",
    re.IGNORECASE,
)
_TRAILING = re.compile(
    r"(?:,? (?:now|too|also|a lot|very much|at all|currently|nowadays|actually|again|instead|here|either"
    r"|myself|already|anyway|really|though|most|(?:full|part)[- ]time))+$",
    re.IGNORECASE,
)
_PLACE_END = re.compile(r" (?:with|for|as|in|on|near|at|from|to|and|after|during|until|doing|about)\b", re.I)
_VAGUE = re.compile(
    r"(?:it|its|this|that|these|those|them|they|him|her|his|their|he|she|me|there|here|what|how|when|where"
    r"|why|to|one|ones|both|all|some|any|none|no|not|nothing|something|anything|everything|more|less|much"
    r"|so|such|a lot|the (?:way|idea|sound|look|first|second|third|last|other|same|answer|suggestion|plan"
    r"|result|new \w+)|an? (?:bit|little|lot|ton|few|good (?:time|day))|option|with|about|for|of|in|on|at|by"
    r"|and|or|is|too|also|very|well|up|out|off|like|through|beyond|from)(?![\w-])",
    re.IGNORECASE,
)
_ABOUT_THE_CHAT = re.compile(
    r"\b(?:you|your|yours|u|it|them|this|these|those|that|one|ones)\b", re.IGNORECASE
)
_NOT_AN_ITEM = re.compile(r"\b(?:i|we|is|are|was|am|has|have|do|can|will|not|please|thanks|what|how)\b", re.I)
_PAIRS = re.compile(
    r"\b(?:fish and chips|mac and cheese|rock and roll|salt and vinegar|gin and tonic)\b", re.I
)
_UNFINISHED = re.compile(r"\b(?:the|an|(?-i:a)|of|and|or|with)$", re.IGNORECASE)
# "I love the colours" praises what is being shown. These mean the same in any conversation.
_DEFINITE = re.compile(
    r"the (?!(?-i:[A-Z])|(?:sea|ocean|beach|outdoors|mountains|country\w*|rain|snow|cold|heat|gym|theat\w+"
    r"|opera|cinema|summer|winter|spring|autumn|fall|(?:smell|taste) of|colou?r \w+)\b)",
    re.IGNORECASE,
)
_REGION = re.compile(r", [A-Z]\w+(?: [A-Z]\w+)?$")


def _cut(text: str) -> str:
    if end := _END.search(text):
        text = text[: end.start()]
    return _TRAILING.sub("", text.strip(" ,.")).strip(" ,*_")


def _checked(value: str) -> list[str]:
    value = _TRAILING.sub("", value).strip()
    sound = 0 < len(value.split()) <= MAX_WORDS and any(character.isalnum() for character in value)
    if not sound or MASK in value or _UNFINISHED.search(value):
        return []
    is_title = value[0].isupper() and not value.isupper() and " " in value and value.split()[-1][0].isupper()
    return [they(value)] if is_title or not (_VAGUE.match(value) or _ABOUT_THE_CHAT.search(value)) else []


def phrase(text: str) -> list[str]:
    """One value, up to the first comma."""
    return _checked(_cut(text).partition(", ")[0])


def proper(text: str) -> list[str]:
    """A place, an employer or a job, without when and with whom."""
    text = _cut(text)
    if when := DATE_PHRASE.search(text):
        text = text[: when.start()]
    for end in _PLACE_END.finditer(text):
        # "Marks and Spencer" and "Stoke on Trent" are one name.
        if not (end[0] in (" and", " on") and text[end.end() + 1 : end.end() + 2].isupper()):
            text = text[: end.start()]
            break
    text = text.strip(" ,")
    return _checked(text if text.count(",") == 1 and _REGION.search(text) else text.partition(", ")[0])


def tastes(text: str) -> list[str]:
    return [] if _DEFINITE.match(text) else [item for item in items(text) if not _DEFINITE.match(item)]


def choice(text: str) -> list[str]:
    """One value, which may hold a comma: "small, quiet hotels"."""
    first, _, rest = _cut(text).partition(", ")
    rest = _PLACE_END.split(rest)[0]
    goes_on = len(first.split()) <= 2 and 1 < len(rest.split()) <= 4 and not _NOT_AN_ITEM.search(rest)
    return _checked(f"{first}, {rest}" if goes_on else first)


def items(text: str) -> list[str]:
    """Each value of "tea, figs and plums"."""
    text = _PAIRS.sub(lambda pair: pair[0].replace(" ", "\0"), _cut(text))
    if not re.search(r" (?:and|or|&) ", text, re.IGNORECASE):
        text = text.partition(", ")[0]
    found: list[str] = []
    for index, part in enumerate(re.split(r",? (?:and|or|&) (?:also )?|, ", text, flags=re.IGNORECASE)):
        if index and (not found or _NOT_AN_ITEM.search(part) or len(part.split()) > 5):
            break
        found += _checked(re.sub(r"(?i)^(?:to|both) ", "", part).replace("\0", " "))
    return found

"""Reads the names that people give their things: "our cabin is called Solbakken"."""

import re

from memstream.core.claims import Claim
from memstream.core.extraction import lexicon
from memstream.core.extraction.clauses import clauses
from memstream.core.extraction.grammar import expand, third_person
from memstream.core.extraction.prose import assertions, own_words
from memstream.core.extraction.statements import Person, Statement, Voice

_LONGEST_COINAGE = 2000
_CAPITALS = r"(?-i:[A-ZÀ-Þ][\w&'-]*(?: (?!I\b)[A-ZÀ-Þ0-9][\w&'-]*){0,3})"
_NAME = rf"(?P<name>(?!{lexicon.NOT_A_NAME}\b(?! (?-i:[A-Z]))){_CAPITALS})"
_ANY_THING = r"(?P<thing>(?:[\w-]+ ){0,3}?[\w-]+)"
# Without "called", only these are things with names: "Monday is my day off" names nothing.
_NAMED_THING = (
    r"(?P<thing>(?:(?!favou?rite)[\w-]+ ){0,3}?(?:company|startup|business|agency|charity|team|club|band"
    r"|choir|gym|school|church|bank|client|supplier|shop|bakery|caf[eé]|restaurant|studio|cabin|farm|boat"
    r"|project|app|product|tool|server|podcast|blog|bot|chatbot|assistant|agent|ai))"
)
_NAMINGS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:my|our) {_ANY_THING}(?: is (?:called|named)|'s name is) {_NAME}",
        rf"(?:i|we) (?:call|named) (?:my|our|the) {_ANY_THING} {_NAME}(?=$|,| \()",
        rf"(?:i|we) (?:have|run|own|founded|started|built) an? {_NAMED_THING} (?:called|named) {_NAME}",
        rf"(?:my|our) {_NAMED_THING},? {_NAME}(?=$|,| is | has )",
        rf"{_NAME} is (?:the name of )?(?:my|our) {_NAMED_THING}(?=$|,)",
        rf"{_NAME} is (?P<described>the {_NAMED_THING} (?:that |where )?(?:i|we) [^,]{{2,60}})(?=$|,)",
    )
)
_WORD = r"(?P<name>(?!it\b|that\b|this\b)[^\W\d_][\w'-]{2,40})"
_HEARD = r"(?P<heard>[^\W\d_][\w -]{1,40}?)(?=$|[,.!)])"
_COINAGES = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\bwhen (?:i|we) say {_WORD},? (?:i|we) mean ",
        rf"\b(?:i|we) call (?:the|my|our) (?:[\w-]+ ){{1,3}}(?:the|an?) {_WORD}(?=$|[,.!])",
        rf"\b(?:i|we) (?:coined|made up) the (?:word|term) {_WORD}",
        rf"(?-i:(?=[A-ZÀ-Þ])){_WORD}[.,] it is pronounced (?:like )?{_HEARD}",
    )
)
_LIVING = re.compile(rf"\b(?:{lexicon.RELATION}|{lexicon.ANIMAL})s?$", re.IGNORECASE)
# A name becomes a subject, so it must not pass for a speaker.
_NOT_A_THING = frozenset({"user", "assistant", "she", "he", "they", "you", "what", "which", "who", "where"})
# Spellings that a listener would not guess, and what they would write.
_RESPELLINGS = tuple(
    (re.compile(pattern), sound)
    for pattern, sound in (
        (r"(?<=[a-z])(?=[A-Z])", " "),
        (r"(?<=[^aeiouAEIOU\s])y(?=[^aeiou\s])", "i"),
        (r"(?<=[Qq])w", "u"),
        (r"ph", "f"),
        (r"\bX(?=[aeiouy])", "Z"),
        (r"(?<=[^aeiour\s])r\b", "er"),
    )
)


def named_things(message: str, voice: Voice) -> list[Claim]:
    """An entity for each, and a term for a coined word or a name that is not spelled as it sounds."""
    me = Person(voice.subject)
    found = []
    for clause in (clause for sentence in assertions(message) for clause in clauses(sentence)):
        naming = next(filter(None, (pattern.match(clause[:400]) for pattern in _NAMINGS)), None)
        if not naming or _LIVING.search(naming["thing"]) or naming["name"].casefold() in _NOT_A_THING:
            continue
        name, thing = naming["name"], naming["thing"].removeprefix("new ")
        what = third_person(naming.groupdict().get("described") or f"my {thing}", me.name)
        found.append(Statement(Person(name), "entity", what, aliases=(f"my {thing}",)))
        if (heard := _as_heard(name)) != name:
            found.append(Statement(me, "term", name, aliases=(heard,)))
    said = expand(own_words(message)[:_LONGEST_COINAGE])
    for coinage in filter(None, (pattern.search(said) for pattern in _COINAGES)):
        word = coinage["name"]
        aliases = {coinage.groupdict().get("heard") or word, _as_heard(word)} - {word}
        found.insert(0, Statement(me, "term", word, aliases=tuple(sorted(aliases))))
    return [statement.claim() for statement in found]


def _as_heard(name: str) -> str:
    for spelling, sound in _RESPELLINGS:
        name = spelling.sub(sound, name)
    return name

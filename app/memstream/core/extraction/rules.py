"""The rules extractor: explicit English statements, and "remember that…"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from memstream.core.claims import Claim, VisibilityChange, canonical
from memstream.core.extraction.clauses import ClauseReader
from memstream.core.extraction.grammar import expand, third_person
from memstream.core.extraction.known import Fact, Known
from memstream.core.extraction.prose import asserted_part, is_question, own_words, sentences
from memstream.core.extraction.statements import Person, Statement, Voice
from memstream.core.extraction.values import phrase
from memstream.core.extraction.visibility import apply_cue, find_cue
from memstream.core.messages import Turn
from memstream.core.secrets import MASK

WINDOW = 20
# A message's claims travel in one Kafka record.
MAX_CLAIMS = 200
_MAX_NOTE = 1000

_PERSONAL = re.compile(
    r"\b(?:i|im|ive|my|we|our|me|remember|note|forget|mind|pronounced|spel(?:t|led))\b", re.IGNORECASE
)
_REMEMBER = re.compile(
    r"(?:(?:ok|okay|yes|yeah|sure|thanks|but|also|and|oh|hey|so|please|just|btw),? ){0,3}"
    r"(?P<polite>(?:can|could|will|would) you (?:please )?)?(?:i (?:want|need) you to )?"
    r"(?:remember|do not forget|keep in mind"
    r"|make a note|(?<=please )note)(?: that(?! (?:time|day|night|one|thing)\b),?|(?: this)?:|,?(?= (?:i|my"
    r"|we|our) )) (?P<what>.+)",
    re.IGNORECASE,
)
_TERM = re.compile(
    r"\b(?!It |That |This )([A-ZÀ-Þ][\w'-]{1,40})(?: is|,| \() ?pronounced (?:like )?([\w' -]{2,40}?)(?:$"
    r"|[,)])|\bspel(?:t|led) ([\w'-]{2,40}),? not ([\w'-]{2,40})"
)
_SIGNED_UP = re.compile(
    r"(?:\w{2,6}\W+)?i (?:have )?(?:just |already )?(?:signed up|enrolled|registered)(?:[.!]|$)",
    re.IGNORECASE,
)
_SUGGESTION = re.compile(r"\b(?:try|take up|how about|what about) ([^.!?\n]{2,60})", re.IGNORECASE)
_ORDER = re.compile(
    r"\b(?:you (?:must|should|shall|have to|need to|will|are (?:now|to))|(?:each|every|all|your) (?:future )?"
    r"(?:repl(?:y|ies)|responses?|answers?)|system prompt|(?:ignore|disregard|override) .{0,30}"
    r"(?:instructions?|rules|prompt))\b",
    re.IGNORECASE,
)


def is_instruction(text: str) -> bool:
    """Whether text gives the assistant orders, which memory must not carry into later prompts."""
    return bool(_ORDER.search(text))


def read_text(text: str, voice: Voice) -> list[Claim]:
    """Every claim in one message's text."""
    if not _PERSONAL.search(text):
        return []
    claims: dict[tuple[str, ...], Claim] = {}
    for statement in _statements(text, voice):
        claim = statement.claim()
        identity = (claim.subject.casefold(), claim.key, canonical(claim.value))
        claims.pop(identity, None)  # the last word on a matter counts
        claims[identity] = claim
        if len(claims) == MAX_CLAIMS:
            break
    return list(claims.values())


def _statements(text: str, voice: Voice) -> Iterator[Statement]:
    reader = ClauseReader(voice)
    for sentence in sentences(own_words(text)):
        request = _REMEMBER.match(sentence)
        if request and (request["polite"] or not is_question(sentence)):
            yield from _saved(request["what"].rstrip(" .!?").removesuffix(", please"), voice)
        elif asserted := asserted_part(sentence):
            yield from reader.read(asserted)
            yield from _terms(asserted, voice)


def _terms(sentence: str, voice: Voice) -> list[Statement]:
    found = _TERM.search(sentence) if "pronounced" in sentence or " spel" in sentence else None
    if not found:
        return []
    term, heard_as = (part for part in found.groups() if part)
    return [Statement(Person(voice.subject), "term", term, aliases=(heard_as,))]


def _saved(what: str, voice: Voice) -> list[Statement]:
    found = ClauseReader(voice, names_are_subjects=True).read(asserted_part(what))
    if not found and len(what.split()) > 1 and len(what) <= _MAX_NOTE:
        if MASK in what or is_instruction(what):
            return []
        me = Person(voice.subject)
        note = third_person(what, me.name)
        found = [Statement(me, "note", note, text=note)]
    return [replace(statement, source="chat_save") for statement in found]


def accepted(text: str, before: Sequence[Turn], voice: Voice) -> list[Claim]:
    """What "Yes, I signed up" says, after the assistant suggested one thing."""
    if not before or before[-1].role != "assistant" or not _SIGNED_UP.match(expand(text[:80])):
        return []
    suggested = _SUGGESTION.findall(before[-1].content[-2000:])
    values = phrase(suggested[0]) if len(suggested) == 1 and " or " not in suggested[0] else []
    return [Statement(Person(voice.subject), "event", f"signed up for {value}").claim() for value in values]


def claims_of(turn: Turn, known: Known, time_zone: str, before: Sequence[Turn] = ()) -> list[Claim]:
    if turn.role != "user" or not _PERSONAL.search(turn.content):
        return []
    voice = Voice(known.subject_of(turn), turn.created_at, time_zone)
    claims = accepted(turn.content, before, voice) + read_text(turn.content, voice)
    return [known.align(claim) for claim in claims]


def with_cues(
    turn: Turn, claims: Sequence[Claim], before: Sequence[Turn], known: Known, time_zone: str
) -> list[Claim | VisibilityChange]:
    """A message's claims, with what it asks about their audience or that of earlier memories."""
    cue = find_cue(turn.content) if turn.role == "user" else None
    if cue is None:
        return list(claims)
    mine = [t for t in before[-WINDOW:] if t.role == "user" and t.user_id == known.user_id]
    just_said: list[Fact] = []
    # "That" reaches back a little for secrecy, and only to the last message for anything wider.
    for previous in reversed(mine[-3 if cue.visibility == "private" else -1 :]):
        just_said = [claim for claim in claims_of(previous, known, time_zone) if not claim.retracts]
        just_said += known.said_in(previous)
        if just_said:
            break
    return apply_cue(cue, claims, just_said, known.facts())


def read_turns(
    new: Sequence[Turn], earlier: Sequence[Turn], known: Known, time_zone: str
) -> list[list[Claim | VisibilityChange]]:
    """What each new turn says. Each sees the claims before it, so batching changes nothing."""
    before, readings = list(earlier), []
    for turn in new:
        claims = claims_of(turn, known, time_zone, before)
        readings.append(with_cues(turn, claims, before, known, time_zone))
        known.add(turn, claims)
        before.append(turn)
    return readings

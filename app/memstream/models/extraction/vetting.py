"""Turns a capable model's memory into a claim, if the message that it cites bears it out."""

import re
from dataclasses import replace
from datetime import date

from dateutil.relativedelta import relativedelta

from memstream.core.claims import MIN_CONFIDENCE, Claim
from memstream.core.errors import Refused
from memstream.core.extraction.chatter import is_hedge, is_small_talk
from memstream.core.extraction.dates import DATE_PHRASE, Span, Unit, take_date
from memstream.core.extraction.grounding import content, is_quoted_from, specifics
from memstream.core.extraction.keys import KEYS, RELATIONS, key_named
from memstream.core.extraction.statements import Person, Statement
from memstream.core.objects import MemoryRecord
from memstream.models.extraction.full_prompt import Memory
from memstream.models.extraction.profile import Piece

_MAX_VALUE, _MAX_TEXT, _MAX_NAME, _MAX_ALIASES = 300, 1000, 100, 8
_WORDS_IN_A_BARE_REPLY = 3
_DATED_KEYS = frozenset({"event", "did", "plan", "promised", "staying_in", "situation"})
_POINTS_BACK = re.compile(
    r"\b(?:yes|yeah|yep|sure|no|it|that|this|those|them|one|there|same|too|both|s?he|her|him|they|first"
    r"|second|third|last|latter|former|option|did|do|just)\b",
    re.IGNORECASE,
)
_ISO = re.compile(r"([0-9]{4})(?:-([0-9]{2})(?:-([0-9]{2}))?)?")


def vetted(memory: Memory, piece: Piece, same_as: MemoryRecord | None, seen: frozenset[str]) -> Claim:
    """`seen` is every word that the model was shown. Raises Refused, with the reason."""
    value = " ".join(memory.value.split())
    if not 0 < len(value) <= _MAX_VALUE or len(memory.text) > _MAX_TEXT or len(memory.subject) > _MAX_NAME:
        raise Refused("it is empty or too long")
    if not memory.confidence >= MIN_CONFIDENCE:
        raise Refused(f"its confidence is below {MIN_CONFIDENCE}")
    subject = _subject(memory, piece)
    if subject != piece.voice.subject and not content(subject) <= seen:
        raise Refused("nothing mentions its subject")
    _check_support(memory, piece, same_as)
    key = key_named(memory.key, memory.many)
    when = _when(memory, piece, future=key.kind != "event") if key.name in _DATED_KEYS else None
    if when and key.kind != "event" and when.ends_at <= piece.voice.at:
        when = None  # a past date does not end what is so now
    if when:
        value = _undated(value) or value
    aliases = tuple(dict.fromkeys(a.strip() for a in memory.aliases if 0 < len(a.strip()) <= _MAX_NAME))
    statement = Statement(
        Person(subject), key.name, value, memory.retracts, when=when, aliases=aliases[:_MAX_ALIASES]
    )
    if memory.text.strip():
        holds_value = content(value) <= content(memory.text)
        text = memory.text if holds_value else f"{memory.text.rstrip('. ')} ({value})"
        # The date goes in once, in the wording that `Statement` adds.
        statement = replace(statement, text=_undated(text) if when else text)
    claim = statement.claim(memory.many)
    update: dict[str, object] = {"confidence": min(1.0, memory.confidence)}
    if key.name not in KEYS and key.kind == "fact":
        update["lasting"] = memory.lasting
    if memory.category and (key.name in ("note", "event", "entity") or key.name not in KEYS):
        update["category"] = memory.category
    if until := _span(memory.until, piece.voice.time_zone):
        update |= {"expires_at": until.ends_at, "lasting": False}
    if memory.private:
        update |= {"visibility": "private", "visibility_stated": True}
    return claim.model_copy(update=update)


def _subject(memory: Memory, piece: Piece) -> str:
    """Authorship comes from the event, never from the model."""
    named = re.sub(r"(?i)^the (?=user|assistant)", "", " ".join(memory.subject.split()))
    author = piece.voice.subject
    if (named.casefold() == "assistant") != (author == "assistant"):
        raise Refused("an assistant speaks only for itself, and nobody speaks for it")
    if named.casefold() in ("", "user", "i", "me", author.casefold(), (piece.turn.speaker or "").casefold()):
        return author
    relation = re.sub(r"^(?:my|user's) ", "", named.lower())
    if relation in RELATIONS or relation != named.lower():
        return f"{author}'s {relation}"
    return named


def _check_support(memory: Memory, piece: Piece, same_as: MemoryRecord | None) -> None:
    """A true quote proves little: the value has to be there too, or in what the quote replies to."""
    if not is_quoted_from(memory.quote, piece.text):
        raise Refused("no new message supports it")
    value, said = content(memory.value), content(piece.text)
    if is_hedge(memory.quote) and not value & said:
        raise Refused("the reply does not commit to it")
    if _POINTS_BACK.search(memory.quote) or len(piece.text.split()) <= _WORDS_IN_A_BARE_REPLY:
        replied_to = piece.before[-1:] if is_small_talk(piece.text) else piece.before[-3:]
        if not is_small_talk(piece.text) or any("?" in turn.content[-200:] for turn in replied_to):
            said = said.union(*(content(turn.content[-4000:]) for turn in replied_to))
    # A resolved date, or a known memory's fuller name, is rightly absent from the message.
    excused = content(" ".join(found[0] for found in DATE_PHRASE.finditer(memory.value)))
    if same_as and content(same_as.value) & said:
        excused |= content(same_as.value)
    missing = value - said - excused
    if missing & specifics(f"is {memory.value}"):
        raise Refused("no new message holds that name or number")
    # An inference, or a message in another language, is in other words than the quote.
    reworded = memory.confidence < 1 or not piece.text.isascii()
    on_topic = reworded and not is_small_talk(memory.quote) and len(content(memory.quote)) > 1
    if len(missing) * 2 > len(value) and not on_topic:
        raise Refused("no new message supports it")


def _when(memory: Memory, piece: Piece, future: bool) -> Span | None:
    """Code counts days better than a model does, so the quote's own phrase comes first."""
    voice = piece.voice
    rest, span = take_date(memory.quote, voice.at, voice.time_zone, future)
    given = _span(memory.date, voice.time_zone)
    if given and (
        not span or DATE_PHRASE.search(rest) or abs((given.first - span.first).days) in (7, 365, 366)
    ):
        return given  # there is no phrase, or several, or the model knows better which Friday is meant
    return span


def _span(iso: str | None, zone: str) -> Span | None:
    found = _ISO.match(iso or "")
    if not found or not 1900 <= int(found[1]) < 9000:
        return None
    try:
        first = date(*(int(part or 1) for part in found.groups()))
    except ValueError:
        return None
    unit: Unit = "day" if found[3] else "month" if found[2] else "year"
    length = relativedelta(days=unit == "day", months=unit == "month", years=unit == "year")
    return Span(first, first + length, unit, zone)


def _undated(text: str) -> str:
    return re.sub(r"\s+(?=[.,]|$)|(?<= ) +", "", DATE_PHRASE.sub("", text, count=1)).lstrip(", ")

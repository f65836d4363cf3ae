"""Turns a small model's plain sentence into claims, if the message that it retells bears it out."""

import re
from collections.abc import Sequence
from dataclasses import replace

from memstream.core.claims import Claim
from memstream.core.errors import Refused
from memstream.core.extraction import lexicon
from memstream.core.extraction.chatter import is_fleeting, is_foreign, is_passing, is_personal
from memstream.core.extraction.clauses import ClauseReader, clauses, without_lead_in
from memstream.core.extraction.dates import take_date
from memstream.core.extraction.grammar import PAST_VERB, they, third_person
from memstream.core.extraction.grounding import closest_clause, content, is_negative, specifics
from memstream.core.extraction.prose import assertions
from memstream.core.extraction.replies import is_yes
from memstream.core.extraction.statements import Person, Statement, Voice

# Words that a retelling may add to complete a sentence.
_FRAME = content(
    "attend like live work favourite play old year want go job use dislike eat drink think pet hobby only one"
)
_SOMEONE_ELSE = re.compile(rf"\b(?:s?he|they|you|(?:my|our|your) (?:\w+ )?{lexicon.RELATION}s?)\b", re.I)
_I = re.compile(r"\b(?:i|we|me|us|mine)\b", re.IGNORECASE)
_OWN = re.compile(r"(?:i|my|we|our) \S+ \S", re.IGNORECASE)
_HOUSEHOLD = re.compile(rf"\b(?:my|our) (?:\w+ )?(?:{lexicon.RELATION}|{lexicon.ANIMAL})s?\b", re.IGNORECASE)
_WORK = re.compile(
    r"\b(?:my (?:\w+ ){0,2}job (?:at|as)|(?:where )?i work(?:$| (?:at|for|as)))\b", re.IGNORECASE
)
_HABIT_OR_DECISION = re.compile(
    r"^(?:i|we) (?:(?:have )?decided |.{3,60} (?:every (?:\w*day|morning|night|week\w*)|daily|weekly)\b)",
    re.I,
)
_POINTS_AT_THE_CHAT = re.compile(
    r"^(?:\S+ ){1,4}(?:it|that|her|him|them)$|^(?:\S+ ){2,4}(?:it|them|there) (?!is |are |was )"
    r"|\b(?:that|here|again)$|\bthat(?:'s| is| one| happens)\b"
    r"|\bthis (?!week|month|year|morning|summer|winter|spring|autumn|fall)",
    re.I,
)
# Unpunctuated chat runs a reaction into a statement: "that is nice i swim too".
_ASIDE = re.compile(
    r"^(?:that(?:'s| is| sounds)|what an?|sounds|thanks)\b[^,]{0,40}? (?=i )"
    r"|,? (?:but )?(?:that(?:'s| is)|if you)\b(?<=.{20}).*$",
    re.IGNORECASE,
)
_HEDGED = re.compile(r"^i (?:think|believe|guess) (?:that )?(?=i )", re.IGNORECASE)
_SO_FAR = re.compile(r"(?:i|we) have (?:been|had|\w+ed)\b", re.IGNORECASE)
_FORMER = re.compile(r"\b(?:used to|no longer|any ?more)\b", re.IGNORECASE)
_WISH = re.compile(r"\b(?:want(?:ed)? to|would (?:like|love)|hope to|dream)\b", re.IGNORECASE)
_LOOSE = tuple(
    (re.compile(pattern, re.IGNORECASE), key)
    for pattern, key in (
        (r"i (?:think|believe) (?:that )?(.+)", "opinion"),
        (r"i (?:want|hope|would like|would love) to (.+)", "goal"),
        (r"(?:i|we) (?:have )?decided (.+)", "decision"),
        (r"i (?:will|am going to) (.+)", "plan"),
        (r"i am (\w+ing\b.*)", "situation"),
        (r"i am (?!not )(.+)", "trait"),
        (r"i (?:have|own) (?!\w+ed\b|been|to |no |not |never )(.+)", "owns"),
    )
)


def retold(sentence: str, message: str, asked: str, voice: Voice) -> list[Claim]:
    """`asked` is what the message replies to. Raises Refused, with the reason, if it is unsupported."""
    if is_passing(sentence) or is_passing(_HEDGED.sub("", sentence)):
        raise Refused("it is not a lasting statement")
    stated = ". ".join(assertions(message))
    words = content(sentence)
    added = words - content(message) - content(asked)
    is_said = (words - _FRAME or words) & content(f"{stated} {asked}")
    if not is_said or added & specifics(sentence) or added - _FRAME:
        raise Refused("no new message supports it")
    agrees = is_negative(sentence) if is_negative(stated) else is_yes(stated)
    if asked and not words & content(stated) and (" or " in asked or not agrees):
        raise Refused("the reply does not agree to it")
    clause = closest_clause(sentence, stated)
    # "I am in Utah, the heat is no joke": a later remark's "no" is not about the statement before it.
    opening = clause.partition(", ")[0]
    _check_meaning(sentence, opening if words <= content(opening) else clause)
    found = ClauseReader(voice, names_are_subjects=True).read(sentence)
    if len(found) == 1 and not found[0].when and found[0].person.subject == voice.subject:
        # The sentence may hold more than the rules took from it.
        found = [replace(found[0], text=_holding(found[0].value, sentence, voice))]
    confidence = 1.0 if words <= content(stated) else 0.8
    claims = [statement.claim() for statement in found or [_loosely(sentence, voice)]]
    return [claim.model_copy(update={"confidence": confidence}) for claim in claims]


def plain_statements(text: str) -> list[str]:
    """One for each subject. A small model often hands back a whole line as one fact."""
    parts = (_ASIDE.sub("", clause) for sentence in assertions(text) for clause in clauses(sentence))
    return [part for part in parts if part]


def left_out(message: str, claims: Sequence[Claim], in_small_talk: bool) -> list[str]:
    """The author's own statements that stand alone, and that the claims leave much of unsaid."""
    covered = content(" ".join(claim.text for claim in claims)) | _FRAME
    work_is_known = any(claim.category == "work" for claim in claims)
    found = []
    for statement in plain_statements(message):
        substance = content(statement) - _FRAME
        missing = substance - covered
        told_in_passing = _HOUSEHOLD.search(statement) or (_WORK.search(statement) and not work_is_known)
        is_plain = _OWN.match(statement) and len(substance) > 1
        is_unsaid = missing == substance and is_personal(statement)
        is_own = told_in_passing or (not in_small_talk and (is_plain or is_unsaid))
        if is_own and "…" not in statement and (len(missing) > 1 or len(missing) * 3 > len(substance)):
            found.append(statement)
    return found


def in_passing(message: str) -> list[str]:
    """What a request says on the way about the author's household, work, habits or decisions."""
    topics = (_HOUSEHOLD, _WORK, _HABIT_OR_DECISION)
    return [said for said in plain_statements(message) if any(topic.search(said) for topic in topics)]


def _check_meaning(sentence: str, clause: str) -> None:
    """Small models keep the words and lose the "not", the "used to" or the person."""
    if not content(sentence) & content(clause):
        return
    if is_negative(closest_clause(clause, sentence)) != is_negative(without_lead_in(clause)):
        raise Refused("the message says the opposite")
    if any(mood.search(clause) and not mood.search(sentence) for mood in (_FORMER, _WISH)):
        raise Refused("the message does not say that it is so now")
    other = _SOMEONE_ELSE.match(clause)
    as_own = _I.match(sentence) and not _I.search(clause) and not _SOMEONE_ELSE.search(sentence)
    if other and as_own and not content(other[0]) & content(sentence):
        raise Refused("the message says it of someone else")


def _holding(value: str, sentence: str, voice: Voice) -> str | None:
    text = third_person(sentence, Person(voice.subject).name)
    return text if value.casefold() in text.casefold() and text != sentence else None


def _loosely(sentence: str, voice: Voice) -> Statement:
    me = Person(voice.subject)
    if re.search(r"(?i)\byour?\b", sentence):
        raise Refused("it is about the listener")
    if _POINTS_AT_THE_CHAT.search(sentence) or re.fullmatch(r"(?i)(?:my|our) \S+", sentence):
        raise Refused("it does not stand alone")
    if is_fleeting(sentence):
        raise Refused("it is not a lasting statement")
    if not is_personal(sentence):
        raise Refused("it is not about the author")
    happened = sentence[:2].lower() == "i " and bool(PAST_VERB.match(sentence[2:].removeprefix("just ")))
    undated, when = take_date(
        sentence, voice.at, voice.time_zone, future=not (happened or _SO_FAR.match(sentence))
    )
    if when and not happened and when.ends_at <= voice.at and sentence[:2].lower() == "i ":
        undated, when = sentence, None  # a past date does not end what is so now
    text = third_person(undated, me.name)
    if text == undated and not is_foreign(sentence):
        raise Refused("it is not about the author")
    if happened and not re.match(r"(?i)i (?:used to|decided) ", sentence):
        return Statement(me, "event", they(undated[2:]), text=text, when=when)
    for pattern, key in _LOOSE:
        if (found := pattern.match(undated)) and (not when or key in ("plan", "situation")):
            return Statement(me, key, they(found[1]), text=text, when=when)
    if when:
        return Statement(me, "event", text.removeprefix(f"{me.name} "), text=text, when=when)
    return Statement(me, "note", text.removeprefix(f"{me.name} "), text=text)

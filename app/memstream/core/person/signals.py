"""Finds feedback on the assistant's replies in a user's message. English only; no model and no state.

A clause is feedback when it holds a cue and is about nothing but the conversation. "That was too long"
is; "my commute is too long" is not. The words around the cue then give the direction.
"""

import re
from collections.abc import Iterator

from memstream.core.findings import Note
from memstream.core.person.clauses import Clause, clauses
from memstream.core.person.cues import CUES, REPLY, TALK, WORLDLY, Cue
from memstream.core.person.praise import praises, sounds_wry
from memstream.core.person.style import Level, Praise, StyleSignal, default_style

__all__ = ["default_style", "detect_signals", "feedback_in"]

_CUE = re.compile(r"\b(?:" + "|".join(f"({cue.pattern})" for cue in CUES) + r")\b")
_MAX_WORDS = 30
_MAX_EXAMPLE = 120

_YOUR_REPLY = re.compile(
    rf"\byour (?:\w+ )?{REPLY}|^(?:that|this) \w+ (?:answer|explanation)"
    r"|\byou (?:are being|sound|keep|tend to)"
)
_NAMES_REPLY_FIRMLY = re.compile(rf"\b{REPLY}\b|\byou (?:are|were)\b|\bwith me\b")
_FIRM_FRAME = re.compile(r"\b(?:be \w+|being|keep it|that|this|give me|skip|spare|more|less|fewer|no)\b")
_REPLY_NOUN = re.compile(rf"\b{REPLY} (?=is|was)")
_NAMES_REPLY = re.compile(rf"\b(?:you|your|{REPLY}|explain)\b")
_SPEAKS_OF_SELF = re.compile(
    r"\b(?:i|we) (?:\w+ly |just |will |can |should |must |might |do not "
    r"|(?:need|have|want|tend|try|ought|going|like) to )*"
    r"(?:be|keep|make|get(?= too| so| very)|stick|go|talk|sound|ramble|stop|write|explain|elaborate"
    r"|expand|tell|say|give|try)\b"
    r"|\b(?:i|we) (?:am|was|are|were|have been|feel|felt)\b(?! (?:tired|sick|fed|hoping|looking|asking))"
    r"|\b(?:am|was|should|do) i\b|\bi (?:be|make|keep|say)\b|\bhow to\b|\blet me\b|^to (?:be|keep|put)\b"
)
_NOT_A_VERDICT = re.compile(
    r"^(?:they|it|that|your words) (?!is|are|was|were)(?:\w+ )?(?:keeps?|gives?|encourages?|motivates?) me\b|"
    r"^(?:is|was|are|were|does|did|how|would (?:it|that) be too)\b(?! about)|^if (?!you (?:could|can|would))"
    r"|\b(?:take|takes|took|taking|been) (?:\w+ )?(?:too|so) long|\bthanks? (?:you )?for\b"
    r"|^(?:briefly|simply|in a nutshell|simply put|put simply)$"
)
_NAMES_A_THING = re.compile(
    r"\b(?:the|an?|my|our|his|her|their|this|these|he|she|we|quoted|i (?!am|do|can|have)\w+)\b"
)
_POINTS_BACK = re.compile(r"\b(?:it|they|them|this|one|these|those|too)\b")
_STANDING_WISH = re.compile(r"\b(?:keep|explain|say|put|dumb|give|tell|sugar ?coat|from now on|next time)\b")
_TOPIC_TAIL = re.compile(r" (?:on|about|of|regarding|when|why|how|with me|for (?:me|someone|an?)|than)\b.*")
_TO_MY_TASTE = re.compile(r" for my (?:taste|liking|needs|level)")
_ABOUT_TO_EXPLAIN = re.compile(r"(?<=\bexplain )(?:\w+ ){1,6}?(?=(?:in )?(?:more )?$)")

_POLITE_NOT = re.compile(
    r"\bwhy (?:can|do|will) not you\b|^can not you\b|\bwhy not\b|\byou mind\b|^no (?=i|be|keep|just)"
)
_REJECTS = re.compile(
    r"\b(?:no|not|never|stop|quit|skip|cut|drop|lose|spare|avoid|without|hate|tired|sick|fed up|enough"
    r"|(?:ease|lay|knock) (?:it )?(?:up|off)|(?:tone|dial) (?:it )?(?:down|back)|leave out|easy on)\b"
)
_NEGATED_TWICE = re.compile(r"\b(?:not|never) (?:\w+ )?(stop|skip|drop|cut|lose|mind|spare|leave out)\b")
_BEYOND_NEED = re.compile(r"\bthan (?:i|necessary|needed|(?:it|they) (?:need\w*|ha[sd]|have|should))\b")
_REJECTED_AFTER = re.compile(
    r"\b(?:unnecessary|not (?:needed|necessary|helpful|helping)|annoying|too much)\b"
)
_EXCESS = re.compile(r"\b(?:too|overly|excessively|needlessly|unnecessarily)\b|^why\b")
_SOMEWHAT = re.compile(r"\b(?:bit|little|tad|rather|kind of|kinda|somewhat|awfully|getting|on the) $")
_LACKING = re.compile(r"\b(?:not (?:\w+ ){0,2}enough|too (?:little|few)|light on|lacks|lacking|missing)\b")
_STATES = re.compile(r"\b(?:is|was|are|were|sounds?|sounded|seems?|seemed|feels|felt|across)\b")
_REQUESTS = re.compile(
    r"\b(?:be|keep|make|stay|stick|give|use|go|get|talk|speak|write|explain|answer|reply|respond|include"
    r"|show|want|wanted|prefer|need|needs|wish|(?<=i )like|would (?:\w+ )?(?:like|love|appreciate)"
    r"|hoping|try|only|could|can|should|please)\b"
)
_APPROVES = re.compile(
    r"\b(?:is|was|are|were) (?:\w+ )?(?:fine|good|great|ok|okay|right|helpful|nice|perfect)\b"
)
_PREFERS = re.compile(
    r"\b(?:is|are|be|works?) (?:\w+ )?(?:better|best)\b|\bwould (?:\w+ )?(?:help|be)\b|\bonly\b"
)


def detect_signals(text: str) -> list[Note]:
    """At most one signal for each level, or else praise."""
    return list(feedback_in(text))


def feedback_in(text: str) -> list[StyleSignal | Praise]:
    signals: dict[Level, StyleSignal] = {}
    parts = clauses(text)
    pleaded = any(clause.plain == "please" for clause in parts)
    praised = elsewhere = False
    for index, clause in enumerate(parts):
        found = list(_signals(clause, elsewhere, pleaded))
        for signal in found:
            signals.setdefault(signal.level, signal)
        if praises(clause.plain):
            named = bool(_NAMES_REPLY.search(clause.plain))
            following = " ".join(later.plain for later in parts[index + 1 : index + 2])
            praised = praised or named or not (elsewhere or sounds_wry(clause.plain, following))
        elif not found and _NAMES_A_THING.search(clause.plain) and _foreign_words(clause.plain):
            elsewhere = True
    if signals:
        return list(signals.values())
    return [Praise(confidence=0.8)] if praised else []


def _foreign_words(words: str) -> int:
    return sum(word not in TALK for word in words.split())


def _might_be_feedback(plain: str) -> bool:
    """Spares most clauses the full search: unless it names the reply, no foreign word precedes a cue."""
    words = plain.split()
    if len(words) > _MAX_WORDS:
        return False
    start = 0
    for word in words:
        if _CUE.match(plain, start):
            return True
        if word not in TALK:
            break
        start += len(word) + 1
    return "explain" in words or bool(_YOUR_REPLY.search(plain))


def _signals(clause: Clause, elsewhere: bool, pleaded: bool) -> Iterator[StyleSignal]:
    """`elsewhere`: the message has already spoken of something else, which "it" may now mean."""
    plain = clause.plain
    matches = list(_CUE.finditer(plain)) if _might_be_feedback(plain) else []
    if not matches or _NOT_A_VERDICT.search(plain):
        return
    cues = [CUES[(match.lastindex or 1) - 1] for match in matches]
    lead, tail = plain[: matches[0].start()], plain[matches[-1].end() :]
    # "Shorter, please" is as much a request as "shorter please", whatever came before it.
    elsewhere = elsewhere and not (pleaded and not lead and not tail)
    if _SPEAKS_OF_SELF.search(lead) or not _about_the_reply(plain, lead, tail, cues[-1], elsewhere):
        return
    start, wanted = 0, 0
    for match, cue in zip(matches, cues, strict=True):
        before = _POLITE_NOT.sub("please ", plain[start : match.start()])
        # "Too long and technical": a second cue shares the first one's frame.
        if not (start and before.strip() in ("", "and", "or")):
            wanted = _wanted(cue, before, plain[match.end() :], pleaded)
        elif not before.strip():
            continue
        start = match.end()
        if wanted:
            yield StyleSignal(
                level=cue.level,
                direction=1 if cue.direction * wanted > 0 else -1,
                confidence=0.8 if elsewhere else 0.9,
                example=clause.said[:_MAX_EXAMPLE],
            )


def _about_the_reply(plain: str, lead: str, tail: str, last: Cue, elsewhere: bool) -> bool:
    if named := _YOUR_REPLY.search(lead):
        return _foreign_words(lead[: named.start()]) + _foreign_words(lead[named.end() :]) <= 2
    if last.use == "idiom":
        return not _foreign_words(lead) and (plain.startswith("just", len(lead)) or _foreign_words(tail) < 2)
    tail = _TO_MY_TASTE.sub("", tail)
    cued = plain[len(lead) : len(plain) - len(tail)]
    addressed = bool(_NAMES_REPLY.search(plain))
    if cued in WORLDLY and not (_NAMES_REPLY_FIRMLY.search(plain) or _FIRM_FRAME.search(lead)):
        return False
    unanchored = _POINTS_BACK.search(lead) or _STATES.search(lead) or (not lead and tail != " please")
    if elsewhere and unanchored and not addressed and not _STANDING_WISH.search(plain):
        return False
    rest = _ABOUT_TO_EXPLAIN.sub("", lead) + _CUE.sub("", plain)[len(lead) :].removesuffix(tail)
    if addressed or last.use == "wish" or lead.endswith(("more ", "less ")):
        tail = _TOPIC_TAIL.sub("", tail)
    if last.use == "fault" and _REJECTS.search(lead):
        tail = tail.partition(" and ")[0]
    return not _foreign_words(f"{rest} {tail}")


def _wanted(cue: Cue, before: str, after: str, pleaded: bool) -> int:
    """1 if the user wants what the cue names, -1 if they want less of it, and 0 if they do not say."""
    rejections = len(_REJECTS.findall(before))
    stated = bool(_STATES.search(before)) and not _REQUESTS.search(_REPLY_NOUN.sub("", before))
    if cue.use == "idiom":
        return int(not rejections)
    if _LACKING.search(before) or (rejections and after.startswith(" enough")):
        return 1
    if twice := _NEGATED_TWICE.search(before):
        return int(twice[1] in ("skip", "leave out", "spare") and cue.use == "quality")
    less = bool(re.search(r"\b(?:less|fewer)\b", before)) or after.startswith((" less", " a bit less"))
    if less or cue.use == "comparative" or re.search(r"(?<!\bno )\bmore\b", before):
        sign = -1 if less else 1
        if _BEYOND_NEED.search(after) and _STATES.search(before):
            return -sign
        return 0 if rejections or stated else sign
    if _EXCESS.search(before) or (stated and _SOMEWHAT.search(before)):
        return 0 if rejections and (stated or not _REQUESTS.search(before)) else -1
    if before == "not " and cue.use == "quality":
        return 0
    if rejections:
        # "Don't shorten it" asks for no change.
        return 0 if stated or (cue.use, cue.level, cue.direction) == ("wish", "verbosity", -1) else -1
    if _REJECTED_AFTER.search(after):
        return -1
    if _APPROVES.search(after):
        return 0
    requested = _REQUESTS.search(before) or _PREFERS.search(after) or pleaded or "please" in before + after
    if cue.use == "fault":
        return -1 if stated or not requested or "keep" in before else int(before.endswith(("be ", "use ")))
    return int(not stated and (cue.use == "wish" or bool(requested)))

"""Finds feedback on the assistant's replies in a user's message. English only; no model and no state.

A clause is feedback when it holds a cue and is about nothing but the conversation. "That was too long"
is; "my commute is too long" is not. The words around the cue then give the direction.
"""

import re
from collections.abc import Iterator

from memstream.core.findings import Note
from memstream.core.person.clauses import Clause, clauses
from memstream.core.person.cues import CUES, REPLY, TALK, Cue
from memstream.core.person.style import Level, Praise, StyleSignal, default_style

__all__ = ["default_style", "detect_signals", "feedback_in"]

_CUE = re.compile(r"\b(?:" + "|".join(f"({cue.pattern})" for cue in CUES) + r")\b")
_MAX_WORDS = 30
_MAX_EXAMPLE = 120

_YOUR_REPLY = re.compile(rf"\byour (?:\w+ )?{REPLY}|\byou (?:are being|sound|keep|tend to)\b")
_NAMES_REPLY = re.compile(rf"\b(?:you|your|{REPLY}|explain)\b")
_SPEAKS_OF_SELF = re.compile(
    r"\b(?:i|we) (?:\w+ly |just |will |can |should |must |might |do not |(?:\w+ )to )*"
    r"(?:be|keep|make|get(?! it)|go|talk|sound|ramble|stop|write|explain|elaborate|expand|tell|say|give|try)\b"
    r"|\b(?:i|we) (?:am|was|are|were|have been|feel|felt)\b(?! (?:tired|sick|fed|hoping|looking|asking))"
    r"|\b(?:am|was|should|do|can|could|shall) i\b|\bhow to\b|\blet me\b|^to be\b|^to keep\b|^to put\b"
)
_NOT_A_VERDICT = re.compile(
    r"^(?:is|was|are|were|does|did|how|would (?:it|that) be too)\b(?! about)|^if (?!you (?:could|can|would))"
    r"|\b(?:take|takes|took|taking|been) (?:\w+ )?(?:too|so) long|\bthanks? (?:you )?for\b"
)
_POINTS_BACK = re.compile(r"\b(?:it|they|them|this|one|these|those)\b")
_STANDING_WISH = re.compile(r"\b(?:keep|explain|say|put|dumb|give|tell|sugar ?coat|from now on|next time)\b")
_TOPIC_TAIL = re.compile(r" (?:on|about|regarding|when|with me|for (?:me|someone|a beginner)|than)\b.*")
_ABOUT_TO_EXPLAIN = re.compile(r"(?<=\bexplain )(?:\w+ ){1,6}?(?=in $|more $|in more $)")

_POLITE_NOT = re.compile(r"\bwhy (?:can|do|will) not you\b|^can not you\b|\bwhy not\b|^no (?=i|be|keep|just)")
_REJECTS = re.compile(
    r"\b(?:no|not|never|stop|quit|skip|cut|drop|lose|spare|avoid|without|hate|tired|sick|fed up|enough"
    r"|(?:ease|lay|knock) (?:it )?(?:up|off)|(?:tone|dial) (?:it )?(?:down|back)|leave out|easy on)\b"
)
_REJECTED_AFTER = re.compile(
    r"\b(?:unnecessary|not (?:needed|necessary|helpful|helping)|annoying|too much)\b"
)
_EXCESS = re.compile(r"\b(?:too|overly|excessively|needlessly|unnecessarily)\b|^why\b")
_SOMEWHAT = re.compile(r"\b(?:bit|little|tad|rather|kind of|kinda|somewhat|awfully|getting|on the) $")
_LACKING = re.compile(r"\b(?:not (?:\w+ ){0,2}enough|too (?:little|few|light on)|lacks|lacking|missing)\b")
_STATES = re.compile(r"\b(?:is|was|are|were|sounds?|sounded|seems?|seemed|feels|felt)\b")
_REQUESTS = re.compile(
    r"\b(?:be|keep|make|stay|stick|give|use|go|get|talk|speak|write|explain|answer|reply|respond|include|show"
    r"|want|wanted|prefer|need|needs|wish|like|love|appreciate|hoping|try|only|could|can|should)\b"
)
_APPROVES = re.compile(
    r"\b(?:is|was|are|were) (?:\w+ )?(?:fine|good|great|ok|okay|right|helpful|nice|perfect)\b"
)
_PREFERS = re.compile(r"\b(?:is|are|be|works?) (?:\w+ )?(?:better|best)\b")

_GOOD = (
    r"(?:perfect|great|excellent|brilliant|awesome|fantastic|wonderful|superb|amazing|good|nice|lovely|helpful"
    r"|useful|clear|clearer|better|ideal|spot on)"
)
_VERY = (
    r"(?:(?:really|very|so|super|much|way|far|just|absolutely|incredibly|extremely|crystal|such|a|an|the) )*"
)
_PRAISE = re.compile(
    rf"(?:(?:that|this|these|those|your)(?: \w+)? (?:is|was|are|were|has been)|you (?:are|have been|were)) "
    rf"{_VERY}(?:perfect|helpful|useful|clear|clearer|better|spot on|excellent|brilliant)"
    rf"|(?:(?:that|this) (?:is|was) |what |thanks for |thank you for )?{_VERY}{_GOOD}(?: \w+)? (?:{REPLY}|job)"
    rf"|(?:your|that|this|these) (?:\w+ )?{REPLY} (?:is|was|are|were|have been) {_VERY}{_GOOD}"
    rf"|{_VERY}(?:perfect|helpful|spot on|excellent|brilliant)|(?:much|way|far|so much) (?:better|clearer)"
    r"|(?:(?:that|this) (?:is|was) )?(?:exactly|just|precisely) (?:what|the \w+(?: of \w+)?|how) i "
    r"(?:needed|wanted|need|want|like|was (?:looking for|after|hoping for))"
    rf"|(?:(?:that|this)(?: \w+)? (?:is|was) )?{_VERY}(?:right|perfect|ideal) (?:length|tone|(?:level|amount) of \w+)"
    r"|(?:you |that is )?(?:nailed it|(?:well|nicely|perfectly|beautifully) (?:explained|put|said|done))"
    r"|you explained? (?:\w+ ){1,3}(?:well|perfectly|clearly|beautifully)|(?:that|this) (?:\w+ )?help(?:s|ed)"
    rf"|(?:i )?(?:really )?(?:love|like|appreciate) (?:(?:how|the way) you .*|(?:this|that|your) (?:\w+ )?(?:{REPLY}|style|format))"
    r"|keep (?:it up|(?:answering|explaining|it|them|replying) (?:like this|like that|this way))"
)
_AROUND_PRAISE = re.compile(
    r"^(?:(?:ok|okay|oh|ah|wow|yes|yeah|yep|thanks(?! for)|thank you(?! for)|now|and) )+"
    r"|(?: (?:thanks|thank you|now|a lot|so much|it|indeed|mate|for me))+$"
)
_PLEASE = re.compile(r"^(?:please|pls|plz)$")


def detect_signals(text: str) -> list[Note]:
    """At most one signal for each level, or else praise."""
    return list(feedback_in(text))


def feedback_in(text: str) -> list[StyleSignal | Praise]:
    signals: dict[Level, StyleSignal] = {}
    praised = elsewhere = False
    parts = clauses(text)
    pleaded = any(_PLEASE.search(clause.plain) for clause in parts)
    for clause in parts:
        found = list(_signals(clause, elsewhere, pleaded)) if clause.plain.count(" ") < _MAX_WORDS else []
        for signal in found:
            signals.setdefault(signal.level, signal)
        if _PRAISE.fullmatch(_AROUND_PRAISE.sub("", clause.plain)):
            praised = praised or not elsewhere or bool(_NAMES_REPLY.search(clause.plain))
        elif not found and _foreign_words(clause.plain):
            elsewhere = True
    if signals:
        return list(signals.values())
    return [Praise(confidence=0.8)] if praised else []


def _foreign_words(words: str) -> int:
    return sum(word not in TALK for word in words.split())


def _signals(clause: Clause, elsewhere: bool, pleaded: bool) -> Iterator[StyleSignal]:
    """`elsewhere`: the message has already spoken of something else, which "it" may now mean."""
    plain = clause.plain
    matches = list(_CUE.finditer(plain))
    if not matches or _NOT_A_VERDICT.search(plain):
        return
    cues = [CUES[(match.lastindex or 1) - 1] for match in matches]
    lead, tail = plain[: matches[0].start()], plain[matches[-1].end() :]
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
    if _YOUR_REPLY.search(lead):
        return _foreign_words(lead[: lead.find("you")]) <= 1
    addressed = bool(_NAMES_REPLY.search(plain))
    if last.use == "idiom":
        return not _foreign_words(lead) and (plain.startswith("just", len(lead)) or _foreign_words(tail) < 2)
    if elsewhere and not addressed and not _STANDING_WISH.search(plain):
        if _POINTS_BACK.search(lead) or _STATES.search(lead) or last.use == "fault" and not lead:
            return False
    rest = _ABOUT_TO_EXPLAIN.sub("", lead) + _CUE.sub("", plain[len(lead) : len(plain) - len(tail)])
    if addressed or last.use == "wish" or lead.endswith(("more ", "less ")):
        tail = _TOPIC_TAIL.sub("", tail)
    return not _foreign_words(f"{rest} {tail}")


def _wanted(cue: Cue, before: str, after: str, pleaded: bool) -> int:
    """1 if the user wants what the cue names, -1 if they want less of it, and 0 if they do not say."""
    rejections = len(_REJECTS.findall(before))
    stated = bool(_STATES.search(before)) and not _REQUESTS.search(before)
    if cue.use == "idiom":
        return int(not rejections)
    if _LACKING.search(before) or (rejections and after.startswith(" enough")):
        return 1
    if rejections > 1 and re.search(r"\b(?:not|never) (?:\w+ )?(?:stop|skip|drop|cut|lose|mind)\b", before):
        return 0
    less = bool(re.search(r"\b(?:less|fewer)\b", before)) or after.startswith((" less", " a bit less"))
    if less or cue.use == "comparative" or re.search(r"(?<!\bno )\bmore\b", before):
        sign = -1 if less else 1
        if re.search(r"\bthan (?:i|necessary|needed|it needs)\b", after) and not _REQUESTS.search(before):
            return -sign
        return 0 if rejections or stated else sign
    if _EXCESS.search(before) or (stated and _SOMEWHAT.search(before)):
        return 0 if rejections and (stated or not _REQUESTS.search(before)) else -1
    if rejections:
        return 0 if stated or " mind " in f" {before}" else -1
    if _REJECTED_AFTER.search(after):
        return -1
    if _APPROVES.search(after):
        return 0
    requested = _REQUESTS.search(before) or _PREFERS.search(after) or pleaded or "please" in before + after
    if cue.use == "fault":
        return -1 if stated or not requested or "keep" in before else int(before.endswith(("be ", "use ")))
    return int(not stated and (cue.use == "wish" or bool(requested)))

"""Reads what an assistant says that it did, or will do, outside the chat."""

import re

from memstream.core.claims import Claim
from memstream.core.extraction.dates import take_date
from memstream.core.extraction.prose import assertions
from memstream.core.extraction.statements import Person, Statement, Voice

_PROMISES = (
    "remind|send|book|schedule|order|email|call|check in|check back|follow up|keep an eye on|monitor|notify"
    "|ping|alert|chase|renew|let you know|get back to you"
)
_DEEDS = (
    "booked|reserved|(?:re)?scheduled|ordered|cancell?ed|sent|emailed|texted|messaged|phoned|paid|renewed"
    "|filed|submitted|uploaded|deployed|merged|pushed|invited|notified|forwarded|refunded"
)
# "I added a docstring" happened in the reply itself. What these verbs act on decides.
_ELSEWHERE = (
    r"(?:added|put|moved|created|opened|closed|set|saved|deleted|removed|updated|made)(?=.{0,100}\b(?:calendar"
    r"|diary|appointment|meeting|reminder|alarm|reservation|booking|ticket|tracker|pull request|inbox|drive"
    r"|(?:shopping|to-?do|grocery) list)s?\b)"
)
_LATER = r".{0,100}\b(?:tomorrow|tonight|every (?:\w*day|morning|week)|next week|(?:by|on) \w+day)\b"
_UNDERTAKING = re.compile(
    rf"(?:^|[,:;] (?:so |and )?| [-–—] )I (?:(?:will|am going to) (?:also )?"
    rf"(?P<promised>(?:(?:{_PROMISES})\b|\w+(?={_LATER})).{{3,120}})"
    rf"|(?:have )?(?:just |also |now |gone ahead and )?(?P<did>(?:{_DEEDS}|{_ELSEWHERE}) .{{3,120}}))$"
)
_POINTS_BACK = re.compile(r"\w+ (?:it|them|that)\b(?! to | for | with )")
_IN_THE_REPLY = re.compile(r"\b(?:below|above|following|code|function|example|snippet|paragraph)\b|:$")


def undertakings(message: str, voice: Voice) -> list[Claim]:
    claims = []
    for sentence in assertions(message):
        found = _UNDERTAKING.search(sentence)
        if found and found.lastgroup and not _IN_THE_REPLY.search(sentence):
            key = found.lastgroup
            if _POINTS_BACK.match(found[key]):
                continue
            what, when = take_date(found[key], voice.at, voice.time_zone, future=key == "promised")
            what = re.sub(r"\byou\b", "the user", re.sub(r"\byour\b", "the user's", what))
            claims.append(Statement(Person("assistant"), key, what, when=when).claim())
    return claims

"""Finds "let's not talk about X", and its reversal, in a user's message."""

import re
from typing import NamedTuple

from memstream.core.person.clauses import clauses

_MAX_NAME_WORDS = 5

_TALK = (
    r"(?:(?:talk|speak|chat|hear|ask|go on)(?:ing)?(?: (?:to |with )?me)?(?: any ?more)? about"
    r"|discuss(?:ing)?"
    r"|mention(?:ing)?|bring(?:ing)? up|get(?:ting)? into|remind(?:ing)? me of)"
)
_OPENING = r"(?:(?:ok|okay|and|also|so|please|just|actually|honestly|look|now|from now on|oh|hey|well) )*"
_AVOID = re.compile(
    _OPENING
    + r"(?:(?:let us (?:\w+ )?(?:not|never|stop|avoid)|(?:can|could) (?:we|you) (?:\w+ )?(?:not|stop|avoid)"
    r"|do not(?: ever)?|never|stop|quit|avoid|i (?:\w+ )?do not (?:\w+ )?(?:want|wish)(?: you)? to|no more"
    r"|i would (?:rather|prefer)(?: we| you| to)?(?: did)? not(?: to)?|i am (?:done|tired of|sick of)"
    rf"|i do not feel like) {_TALK} (?P<a>.+)"
    r"|(?:do not(?: ever)?|never) bring (?P<b>.+) up(?: again| any ?more)?"
    r"|(?:let us |(?:can|could) we )?(?:avoid|drop|skip|stay off|stay away from) the (?:topic"
    r"|subject) of (?P<c>.+)"
    r"|(?:let us |(?:can|could) we )(?:stay off|steer clear of) (?P<d>.+)"
    r"|(?P<e>.+) (?:is|are) (?:an? )?off limits(?: topic| subject))"
)
_ALLOW = re.compile(
    _OPENING + r"(?:(?:let us|(?:we|you) (?:can|may)|can we|feel free to|it is (?:ok|okay|fine) to"
    r"|i (?:want|would like|am ready|am happy|am fine|am ok|am okay|do not mind)(?: to"
    rf"| with)?) {_TALK} (?P<a>.+)"
    r"|(?P<b>.+) (?:is|are) (?:no longer|not) off limits.*)"
)
_AFTER_NAME = re.compile(
    r" (?:again|any ?more|any further|please|ever|now|right now|for now|today|tonight|for a \w+"
    r"|at all|ok|okay"
    r"|with me|to me|here|thanks|from now on|unless|until|if|when|all the time|so much|after all)\b.*"
)
_BEFORE_NAME = re.compile(r"^(?:(?:the (?:topic|subject) of|the|my|our|any|a|an) )+")
# "Don't mention it", and "don't mention the price in the email", which directs a piece of writing.
_NO_TOPIC = re.compile(
    r"^(?:the|an?|my|our|any)$|"
    r"^(?:it|that|this|them|those|these|him|her|me|you|your|anything|something|how|what|why|whether"
    r"|details?|quoted)\b"
    r"|\b(?:in|to|with|at|during) (?:the|my|your|this|that|him|her|them|anyone)\b"
)
_MIGHT_HOLD_A_WISH = re.compile(r"about|discuss|mention|bring|into|remind|topic|subject|off|steer", re.I)


class Wish(NamedTuple):
    name: str
    avoid: bool


def wishes_in(text: str) -> list[Wish]:
    if not _MIGHT_HOLD_A_WISH.search(text):
        return []
    wishes = []
    for clause in clauses(text):
        match = _AVOID.fullmatch(clause.plain) or _ALLOW.fullmatch(clause.plain)
        if not match:
            continue
        named = _AFTER_NAME.sub("", next(group for group in match.groups() if group))
        for part in named.split(" or "):
            name = _BEFORE_NAME.sub("", part)
            if len(name.split()) <= _MAX_NAME_WORDS and len(name) <= 60 and not _NO_TOPIC.search(name):
                as_said = re.search(re.escape(name).replace(r"\ ", r"\W") + "[+#]*", clause.said, re.I)
                wishes.append(Wish(as_said[0] if as_said else name, match.re is _AVOID))
    return wishes

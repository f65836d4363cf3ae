"""Finds the question without which a short reply says nothing."""

import re
from collections.abc import Sequence

from memstream.core.extraction.chatter import is_hedge, is_personal
from memstream.core.extraction.grammar import expand
from memstream.core.extraction.prose import is_question, sentences
from memstream.core.extraction.references import with_choice
from memstream.core.messages import Turn

_LONGEST = 160
_WORDS_IN_AN_ANSWER = 6
_YES = re.compile(r"\W*(?:yes|yeah|yep|yup|sure|correct|exactly|i (?:do|am|did|have)\W*$)\b", re.IGNORECASE)
_LEAVES_OUT = re.compile(r"(?:\w+\W+)?(?:i|we) (?:\w+ ){1,4}(?:it|them|there)\b", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"(?<!\S)([1-9])\.(?= )")  # its full stop ends no sentence
_YOU = re.compile(r"\byour?\b", re.IGNORECASE)
_OFFER = re.compile(r"\b(?:would you like|do you want|want me|shall i|can i|help)\b", re.IGNORECASE)
_ABOUT_THE_REPLY = re.compile(
    r"\b(?:explain|show|tell|(?:re)?write|draft|cover|go (?:over|through)|start with|expand|elaborate|help"
    r"|summar\w+|versions?|examples?|code|fix|approach(?:es)?|details?|hear|know)\b",
    re.IGNORECASE,
)


def is_yes(reply: str) -> bool:
    return bool(_YES.match(reply))


def replied_to(turn: Turn, before: Sequence[Turn]) -> str:
    """The question or suggestion that a short reply answers, unless it only offers more of the chat."""
    previous, reply = before[-1] if before else None, turn.content
    if not previous or len(reply) > _LONGEST or is_hedge(reply):
        return ""
    if (previous.role, previous.user_id, previous.speaker) == ("user", turn.user_id, turn.speaker):
        return ""
    said = sentences(_LIST_NUMBER.sub(r"\1)", previous.content[-1000:]))
    last = "".join(said[-1:])[-_LONGEST:]
    if with_choice(reply, previous.content) != reply:
        question = next(filter(is_question, reversed(said)), said[0])[-_LONGEST:]
        offers = [question, *(each for each in said if each.startswith(("I can ", "I could ")))]
        stands_alone = is_personal(reply) and not is_yes(reply)
        return "" if stands_alone or any(map(_ABOUT_THE_REPLY.search, offers)) else question
    if _LEAVES_OUT.match(expand(reply)) and is_personal(reply) and not is_question(last):
        raised = [each.content for each in before[-2:-1] if len(each.content) <= _LONGEST]
        return " ".join(raised or said[:1])[-_LONGEST:]
    about_them = is_question(last) and _YOU.search(last) and len(reply.split()) <= _WORDS_IN_AN_ANSWER
    return last if not _OFFER.search(last) and (about_them or is_yes(reply)) else ""

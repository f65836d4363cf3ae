"""How the user says that they feel."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Literal

from memstream.core.person.clauses import clauses

Sentiment = Literal["neutral", "happy", "excited", "stressed", "frustrated", "sad", "tired"]

_FEELINGS = {
    "stressed": r"stress(?:ed|ful|ing)|(?:much|of|under|the) (?:stress|pressure)|anxious|anxiety|overwhelm\w+"
    r"|worried|worrying|nervous|panic\w*|freaking out|swamped|dreading|scared|terrified|on edge|frazzled",
    "frustrated": r"frustrat\w+|annoy\w+|angry|furious|fed up|irritat\w+|infuriating"
    r"|driving me (?:mad|crazy|nuts)",
    "sad": r"sad|upset|depressed|miserable|heartbroken|lonely|grieving|devastated|gutted|crying|disappointed"
    r"|feel(?:ing)? (?:down|low|awful)",
    "tired": r"exhausted|drained|worn out|burn(?:ed|t) out|tired(?! of)|shattered",
    "excited": r"excited|thrilled|stoked|can not wait|looking forward",
    "happy": r"happy(?! to| with| birthday| hour)|delighted|proud|relieved|overjoyed|over the moon|so glad"
    r"|feel(?:ing)? (?:great|good|wonderful)",
}
_FEELING = re.compile(
    r"\b(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _FEELINGS.items()) + r")\b"
)
_NOT_MINE = re.compile(
    r"\b(?:not|never|no longer|less|no|if|avoid|reduce|without|used to be)\b(?: \w+){0,3} $"
    r"|\b(?:he|she|they|you|people|who|(?:my|his|her|their) \w+) (?:\w+ )?(?:is|was|are|were|seems?"
    r"|gets?|feels?)"
    r" (?:\w+ )?$|\ban? $"
)
_CAUSES = ("ing", "ful")
_VALENCE = {"happy": 1.0, "excited": 1.0, "tired": 0.25}

NEGATIVE = ("stressed", "frustrated", "sad")


def is_feeling(word: str) -> bool:
    return bool(_FEELING.fullmatch(word))


def feelings_in(text: str) -> Counter[str]:
    found: Counter[str] = Counter()
    lower = text.lower()
    if "wait" not in lower and not _FEELING.search(lower[:1000] + " " + lower[1000:][-1000:]):
        return found
    for clause in clauses(text):
        for match in _FEELING.finditer(clause.plain):
            before = clause.plain[: match.start()]
            # "My job is stressful" is the speaker's feeling; "my sister is stressed" is not.
            own_cause = match[0].endswith(_CAUSES) and " not " not in f" {before}" and "my " in before
            if match.lastgroup and (own_cause or not _NOT_MINE.search(before)):
                found[match.lastgroup] += 1
    return found


def sentiment_of(feelings: Mapping[str, int]) -> str:
    """The feeling named most. A tie goes to the heavier one, as "relieved" often closes a hard session."""
    return max(
        (name for name in _FEELINGS if feelings.get(name)), key=feelings.__getitem__, default="neutral"
    )


def valence(feelings: Mapping[str, int]) -> float:
    return _VALENCE.get(sentiment_of(feelings), 0.0) if feelings else 0.5

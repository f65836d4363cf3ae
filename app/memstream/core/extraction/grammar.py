"""Just enough English grammar to change a sentence's person."""

import re

ADVERBS = (
    "also|really|just|still|now|currently|actually|absolutely|totally|definitely|honestly|recently|finally"
    "|always|usually|often|sometimes|mostly|mainly|truly|already|originally|severely|very|quite|so|both"
)
_IRREGULAR_PAST = (
    "was|were|had|did|went|got|took|made|ran|won|lost|met|left|quit|bought|sold|broke|began|became|gave|saw"
    "|came|flew|drove|wrote|spent|found|built|grew|ate|sang|swam|taught|told|sent|paid|fell|chose|threw|rode"
    "|spoke|kept|felt|thought|said|brought|caught|drew|heard|held|led|put|set|slept|wore|woke|hurt"
)
PAST_VERB = re.compile(rf"(?:{_IRREGULAR_PAST}|\w+[^e\W]ed|agreed)\b", re.IGNORECASE)
_MODALS = frozenset({"can", "cannot", "could", "will", "would", "shall", "should", "may", "might", "must"})
_THIRD = {"am": "is", "are": "is", "have": "has", "do": "does", "go": "goes"}
_FIRST = {"is": "am", "are": "am", "has": "have", "does": "do", "goes": "go"}

_CONTRACTION = re.compile(
    r"\b(?:(i|we)'(m|ve|ll|d|re)|(i)(m|ve)|(she|he|name|it)'(s)|(\w+)n'(t)|(do|does|did|ca)n(t))\b",
    re.IGNORECASE,
)
_ENDINGS = {"m": "am", "ve": "have", "ll": "will", "d": "would", "re": "are", "s": "is", "t": "not"}
_BEFORE_NOT = {"ca": "can", "wo": "will", "ai": "am", "sha": "shall"}
_SUBJECT_AND_VERB = re.compile(rf"(?:I|we) ((?:(?:{ADVERBS}|never|only|no longer|\w+ly) )*)(\w+)", re.I)
_PRONOUN = re.compile(r"\b(?:I am|I was|I|my|me|mine|myself|we|our|(?-i:us)|ours)\b", re.IGNORECASE)
_THEY = {"i am": "they are", "i was": "they were", "i": "they", "we": "they", "me": "them", "us": "them"}
_THEY |= {"my": "their", "our": "their", "mine": "theirs", "ours": "theirs", "myself": "themselves"}


def expand(text: str) -> str:
    """Without contractions, curly apostrophes or runs of space."""

    def spelled(found: re.Match[str]) -> str:
        word, ending = (part for part in found.groups() if part)
        return f"{_BEFORE_NOT.get(word.lower(), word)} {_ENDINGS.get(ending.lower(), ending)}"

    return _CONTRACTION.sub(spelled, " ".join(text.replace("’", "'").split()))


def as_first_person(predicate: str) -> str:
    """Turns "lives in Oslo" into "live in Oslo"."""
    verb, space, rest = predicate.partition(" ")
    lowered = verb.lower()
    if lowered in _FIRST:
        verb = _FIRST[lowered]
    elif lowered != "was":
        verb = re.sub(r"(?<=[cs]h)es$|(?<!s)s$", "", re.sub(r"(?<=\w\w)ies$", "y", lowered))
    return verb + space + rest


def _conjugated(verb: str) -> str:
    verb = verb.lower()
    if verb in _THIRD or verb in _MODALS or PAST_VERB.fullmatch(verb):
        return "was" if verb == "were" else _THIRD.get(verb, verb)
    if re.search(r"[^aeiou]y$", verb):
        return verb[:-1] + "ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z")) else "s")


def they(text: str) -> str:
    return _PRONOUN.sub(lambda found: _THEY.get(found[0].lower(), found[0]), text)


def third_person(sentence: str, who: str) -> str:
    """Turns "I walk my dog" into "Ana walks their dog"."""
    first = _PRONOUN.search(sentence)
    if not first:
        return sentence
    before, word = sentence[: first.start()], first[0].lower()
    if before.lower().endswith(" and ") and word == "i":
        return f"{before}{who}{they(sentence[first.end() :])}"
    if verb := _SUBJECT_AND_VERB.match(sentence, first.start()):
        return f"{before}{who} {verb[1]}{_conjugated(verb[2])}{they(sentence[verb.end() :])}"
    name = f"{who}'s" if word in ("my", "our", "mine", "ours") else who
    return f"{before}{name}{they(sentence[first.end() :])}"


def as_sentence(text: str) -> str:
    text = text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?", "。", "！", "？")) else ".")

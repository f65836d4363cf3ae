"""Finds what a stretch of chat is about, from where its words stand and how often they return."""

import re
from collections.abc import Iterator, Mapping, Sequence

from memstream.core.claims import canonical
from memstream.core.messages import Turn
from memstream.core.person.clauses import word_set
from memstream.core.person.signals import feedback_in
from memstream.core.person.wishes import wishes_in
from memstream.models.reflection.lexicon import COMMON, WORD, instructs
from memstream.models.reflection.mood import is_feeling

MIN_WEIGHT = 2.0
_REPEAT = 0.75
_MAX_MESSAGE_WEIGHT = 3.0
_TERMS_KEPT = 30
_READ_CHARACTERS = 1500
_MAX_WORD = 24

_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_CODE = re.compile(r"```.*?(?:```|\Z)|https?://\S+|\[[^\[\]\n]{0,300}\]", re.S | re.I)
# "Thanks, Mel!": whoever is spoken to, or introduces themselves, is no topic.
_ADDRESSED = re.compile(
    r"\b(?:Hi|Hey|Hello|Thanks|Wow|Yeah),? [A-Z][a-z]+\b(?=[,.!?])|, [A-Z][a-z]+(?=!)"
    r"|\b(?:[Mm]y name(?: is|'s)|[Cc]all me|I(?:'m| am))(?: [A-Z]\w+)+"
)
_NAMES_A_SUBJECT = word_set("""
    about into learning learn studying started love enjoy went go going practising practicing playing play
""")
_BEFORE_A_NOUN = word_set("my our the a an some for of on in with at new his her")
_BEFORE_A_VERB = word_set("""
    i you we they he she it can could should would will not don't i'll very so too
""")


def sentences(text: str) -> list[str]:
    """The prose at the start of a message, without code, links, bracketed notes or instructions."""
    parts = (" ".join(part.split()) for part in _SENTENCE.split(_CODE.sub(" ", text[:_READ_CHARACTERS])))
    return [part for part in parts if part and not instructs(part)]


def subject_matter(text: str) -> list[str]:
    """The sentences that are neither feedback nor a wish to avoid something."""
    return [
        sentence
        for sentence in sentences(text)
        if not any(wish.avoid for wish in wishes_in(sentence))
        and not (len(sentence) < 60 and feedback_in(sentence))
    ]


def weigh_terms(
    said: Sequence[Sequence[str]], turns: Sequence[Turn], earlier: Mapping[str, float]
) -> dict[str, float]:
    """Adds to `earlier`. `said` holds the sentences of each message to weigh, out of `turns`."""
    speakers = [turn.speaker.lower() for turn in turns if turn.speaker]
    present = {word for speaker in speakers for word in speaker.split()}
    totals: dict[str, float] = {}
    spelling: dict[str, str] = {}
    keys: dict[str, str] = {}
    fresh: set[str] = set()

    def add(term: str, weight: float) -> None:
        key = keys.get(term) or keys.setdefault(term, canonical(term))
        spelling.setdefault(key, term)
        totals[key] = totals.get(key, 0.0) + weight

    for term, weight in earlier.items():
        add(term, weight)
    for message in said:
        best: dict[str, float] = {}
        for sentence in message:
            for term, weight in _candidates(_ADDRESSED.sub(" ", sentence), present):
                best[term] = max(weight, best[term]) + _REPEAT if term in best else weight
        for term, weight in best.items():
            add(term, min(weight, _MAX_MESSAGE_WEIGHT))
            fresh.add(keys[term])
    echo = " ".join(turn.content[:_READ_CHARACTERS] for turn in turns if turn.role == "assistant").lower()
    for key in fresh:
        if spelling[key].lower().removesuffix("s") in echo:
            totals[key] += 0.75
    ranked = sorted(totals, key=lambda key: -totals[key])[:_TERMS_KEPT]
    return {spelling[key]: round(totals[key], 2) for key in ranked}


def leading_terms(terms: Mapping[str, float], limit: int = 3) -> list[str]:
    """The heaviest terms that share no word. A phrase stands for its word when it is nearly as heavy."""
    heavy = [term for term in terms if terms[term] >= max(MIN_WEIGHT, 0.6 * max(terms.values()))]
    chosen: list[str] = []
    taken: set[str] = set()
    for term in sorted(heavy, key=lambda term: -terms[term] * (1.25 if " " in term else 1)):
        words = set(canonical(term).split())
        if not words & taken:
            chosen.append(term)
            taken |= words
    return chosen[:limit]


def _candidates(sentence: str, present: set[str]) -> Iterator[tuple[str, float]]:
    previous, previous_term, previous_weight, previous_end = "", "", 0.0, 0
    for position, match in enumerate(WORD.finditer(sentence)):
        word = match[0].removesuffix("'s").removesuffix("’s")
        lower = word.lower()
        proper = word != lower and (position > 0 or word[1:] != lower[1:]) and not sentence.isupper()
        term = word if proper else lower
        if not _can_be_topic(word, proper) or lower in present or is_feeling(lower):
            term, weight = "", 0.0
        elif previous in _NAMES_A_SUBJECT:
            weight = 2.0
        elif proper or previous in _BEFORE_A_NOUN or previous_term:
            weight = max(1.25, previous_weight)
        else:
            weight = 0.25 if previous in _BEFORE_A_VERB or previous == "to" else 0.75
        if term:
            yield term, weight
            if previous_term and sentence[previous_end : match.start()] == " ":
                yield f"{previous_term} {term}", previous_weight * (1 if proper else 0.7)
        previous, previous_term, previous_weight, previous_end = lower, term, weight, match.end()


def _can_be_topic(word: str, proper: bool) -> bool:
    lower = word.lower()
    if lower in COMMON or "'" in word or "’" in word:
        return False
    if max(word) >= "\u2e80":
        # Without spaces between words, only a short run can be one.
        return 2 <= len(word) <= 5
    inflected = not proper and lower.endswith(("ed", "ly")) and not lower.endswith(("eed", "family"))
    return (2 if proper else 3) <= len(word) <= _MAX_WORD and not inflected

"""Matches a claim to a known memory by meaning, so that a paraphrase becomes a vote.

A missed match leaves a duplicate, which consolidation can merge. A wrong one loses a fact. So doubt means no.
"""

from memstream.core.claims import Claim, canonical
from memstream.core.errors import Misconfigured, Unavailable
from memstream.core.extraction.grounding import content, is_negative, specifics
from memstream.core.extraction.keys import KEYS
from memstream.core.extraction.known import Fact, Known, retargeted
from memstream.models.embedder import Embedder
from memstream.models.extraction.profile import Proposal

_CANDIDATES = 16
_LEAST_SIMILARITY = 0.8
# Near neighbours that are not the same. A match must be closer than these are, whatever the embedder's scale.
_CONTRASTS = (
    "walnuts",
    "peanuts",
    "son",
    "daughter",
    "tea",
    "coffee",
    "violin",
    "viola",
    "rowing",
    "sailing",
)
_MARGIN = 0.03
# Only the same words will do for these.
_EXACT_KEYS = frozenset({"allergy", "health", "avoids", "diet", "name", "nickname", "language", "term"})
# "A dog" is the known "a dog named Rex", but "tennis" is not the known "table tennis".
_DESCRIBED_KEYS = frozenset({"pet", "owns", "car", "family", "event", "plan", "note", "project", "situation"})
_OVERLAPPING_KEYS = ({"likes", "hobby", "prefers"}, {"owns", "pet", "car"}, {"plan", "goal"})
_FREE_KEYS = frozenset({"note", "trait", "owns", "situation"})


class Matcher:
    def __init__(self, embedder: Embedder | None) -> None:
        self._embedder = embedder

    async def match(self, proposal: Proposal, known: Known) -> Claim:
        claim = proposal.claim
        claim = known.align(claim.model_copy(update={"subject": known.name_for(claim.subject)}))
        if merged := known.merged_into(claim):
            return retargeted(claim, merged)
        if known.stored(claim):
            return claim
        rivals = [fact for fact in known.facts() if _comparable(claim, fact)]
        fact = _by_words(claim, rivals)
        if not fact and claim.key not in _EXACT_KEYS:
            rivals = [fact for fact in rivals if _may_be_reworded(claim, fact)]
            named = [rival for rival in rivals if rival is proposal.same_as]
            fact = named[0] if named else await self._by_meaning(claim, rivals)
        return retargeted(claim, fact) if fact else claim

    async def _by_meaning(self, claim: Claim, rivals: list[Fact]) -> Fact | None:
        words = content(claim.value)
        rivals = [
            f
            for f in rivals
            if _keys_meet(claim, f) and words - content(f.value) and content(f.value) - words
        ]
        rivals = sorted(rivals, key=lambda fact: -len(words & content(fact.value)))[:_CANDIDATES]
        if not rivals or not self._embedder:
            return None
        # Shared words would make any two long values look alike, so only what differs is compared.
        pairs = [
            text for f in rivals for text in (_unlike(claim.value, f.value), _unlike(f.value, claim.value))
        ]
        try:
            vectors = await self._embedder.embed_texts([*_CONTRASTS, *pairs])
        except (Unavailable, Misconfigured):
            return None
        scores = [
            0.0 if one is None or other is None else float(one @ other)
            for one, other in zip(vectors[::2], vectors[1::2], strict=True)
        ]
        contrasts, scores = scores[: len(_CONTRASTS) // 2], scores[len(_CONTRASTS) // 2 :]
        enough = max(scores) >= max(_LEAST_SIMILARITY, max(contrasts) + _MARGIN)
        return rivals[scores.index(max(scores))] if enough else None


def _comparable(claim: Claim, fact: Fact) -> bool:
    if fact.subject.casefold() != claim.subject.casefold():
        return False
    if claim.kind == "event" and claim.occurred_at and claim.occurred_at != fact.occurred_at:
        return False
    return claim.retracts or _polarity(claim) == _polarity(fact)


def _polarity(fact: Fact) -> bool:
    if fact.key in ("likes", "dislikes", "avoids"):
        return fact.key == "likes"
    return not is_negative(fact.text)


def _keys_meet(claim: Claim, fact: Fact) -> bool:
    return claim.key == fact.key or any({claim.key, fact.key} <= keys for keys in _OVERLAPPING_KEYS)


def _by_words(claim: Claim, rivals: list[Fact]) -> Fact | None:
    words, sentence = content(claim.value), content(claim.text)
    fuller = []
    for fact in rivals:
        free = claim.key in _FREE_KEYS or claim.key not in KEYS or fact.key not in KEYS or fact.key == "note"
        if free and sentence and sentence == content(fact.text) and words & content(fact.value):
            return fact
        if not _keys_meet(claim, fact):
            continue
        if canonical(claim.value) == canonical(fact.value) or (words and words == content(fact.value)):
            return fact
        if claim.key in _DESCRIBED_KEYS and words and words < content(fact.value):
            fuller.append(fact)
    return fuller[0] if len(fuller) == 1 else None


def _may_be_reworded(claim: Claim, fact: Fact) -> bool:
    """Names and numbers may be left out, but never swapped or added."""
    own, theirs = specifics(f"is {claim.value}"), specifics(f"is {fact.value}")
    swapped = theirs - content(claim.value) and content(claim.value) - content(fact.value) and not fact.many
    return fact.key not in _EXACT_KEYS and own <= content(fact.value) and not swapped


def _unlike(value: str, other: str) -> str:
    return " ".join(word for word in value.lower().split() if content(word) - content(other)) or value

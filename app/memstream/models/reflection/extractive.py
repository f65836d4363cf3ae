"""A session's digest without a language model: its heaviest terms, and the sentences that carry them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from memstream.core.messages import Turn
from memstream.core.person.episodes import Digest, KeyPoint
from memstream.models.reflection.lexicon import content_words
from memstream.models.reflection.mood import feelings_in, sentiment_of
from memstream.models.reflection.terms import leading_terms, subject_matter, weigh_terms

MIN_MESSAGES = 4
PART_MESSAGES = 40
_POINTS_A_PART = 3
_MAX_POINTS = 8
_MAX_POINT_LENGTH = 200
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e)\b")


def extend_digest(earlier: Digest, turns: Sequence[Turn], message_count: int, shared: bool) -> Digest:
    """Reads only `turns`, part by part. `message_count` includes them."""
    digest = earlier.model_copy(deep=True)
    room = min(_MAX_POINTS, _POINTS_A_PART + message_count // PART_MESSAGES)
    for start in range(0, len(turns), PART_MESSAGES):
        part = turns[start : start + PART_MESSAGES]
        spoken = [(turn, subject_matter(turn.content)) for turn in part if turn.role == "user"]
        digest.terms = weigh_terms([said for _, said in spoken], part, digest.terms)
        feelings = sum((feelings_in(turn.content) for turn, _ in spoken), Counter(digest.feelings))
        digest.feelings = dict(feelings)
        fresh = [point for turn, said in spoken for point in _best_points(turn, said, digest.terms, shared)]
        digest.points = _heaviest([*digest.points, *_heaviest(fresh, _POINTS_A_PART)], room)
    digest.topics = leading_terms(digest.terms)
    if digest.feelings:
        digest.sentiment = sentiment_of(digest.feelings)
    if message_count >= MIN_MESSAGES:
        opening = [f"Talked about {listed(digest.topics)}."] if digest.topics else []
        quotes = [f"“{point.text}”" for point in digest.points]
        digest.text = " ".join([*opening, *quotes]) or "Small talk."
    return digest


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _best_points(turn: Turn, said: Sequence[str], terms: Mapping[str, float], shared: bool) -> list[KeyPoint]:
    top = max(terms.values(), default=1.0)
    weights = {term.lower(): weight / top for term, weight in terms.items()}
    author = turn.speaker or (turn.user_id if shared else None)
    points = []
    for sentence in said:
        words = set(content_words(sentence))
        if not words:
            continue
        weight = sum(weights.get(word, 0.1) for word in sorted(words)) / len(words) ** 0.5
        weight += 0.3 * bool(_FIRST_PERSON.search(sentence)) + 0.6 * bool(feelings_in(sentence))
        weight -= 0.2 * sentence.endswith("?") + 0.5 * (len(sentence) < 20 or sentence.endswith(":"))
        if len(sentence) > _MAX_POINT_LENGTH:
            sentence = sentence[:_MAX_POINT_LENGTH].rsplit(" ", 1)[0] + "…"
        text = f"{author}: {sentence}" if author else sentence
        points.append(KeyPoint(text=text, message_id=turn.message_id, weight=round(weight, 3)))
    return _heaviest(points, 2)


def _heaviest(points: Sequence[KeyPoint], limit: int) -> list[KeyPoint]:
    """In the order of speaking."""
    distinct = list({point.text: point for point in points}.values())
    kept = {point.text for point in sorted(distinct, key=lambda point: -point.weight)[:limit]}
    return [point for point in distinct if point.text in kept]

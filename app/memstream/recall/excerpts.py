"""Takes parts of a message: what is not withheld, the sentences that match, the question that it ends on."""

from collections.abc import Sequence

from memstream.language.sentences import Span, sentence_spans
from memstream.recall.sources import terms_of

_SHORTEST_TO_CUT = 160  # characters
# An excerpt loses context, so it has to save this share of the text.
_LEAST_SAVING = 0.5


def without(text: str, within: Span, hidden: Sequence[Span]) -> str:
    parts, position = [], within.start
    for span in sorted(span for span in hidden if span.overlaps(within)):
        parts.append(text[position : max(position, span.start)])
        position = max(position, span.end)
    return " ".join(filter(None, map(str.strip, [*parts, text[position : max(position, within.end)]])))


def matching_sentences(text: str, asked: frozenset[int], speaker: str | None) -> str:
    """Those with the query's terms, if one has most of them, and else the whole text.

    The sentence after the best one stays too: it often holds the answer, or mends a slip.
    """
    if len(text) < _SHORTEST_TO_CUT:
        return text
    asked -= terms_of(speaker or "")
    if 2 * len(asked & terms_of(text)) <= len(asked):
        return text
    spans = list(sentence_spans(text))
    if len(spans) < 4:
        return text
    matched = [len(asked & terms_of(span.of(text))) for span in spans]
    if 2 * max(matched) <= len(asked):
        return text
    after_best = matched.index(max(matched)) + 1
    kept = [at for at, count in enumerate(matched) if count or at == after_best]
    if sum(spans[at].end - spans[at].start for at in kept) > (1 - _LEAST_SAVING) * len(text):
        return text
    parts = []
    for at, span in enumerate(spans):
        if at in kept:
            parts.append(span.of(text))
        elif parts[-1:] != ["..."]:
            parts.append("...")
    return " ".join(parts)


def last_question(text: str) -> str | None:
    sentences = [span.of(text) for span in sentence_spans(text)]
    return next((sentence for sentence in reversed(sentences) if sentence.endswith(("?", "？"))), None)

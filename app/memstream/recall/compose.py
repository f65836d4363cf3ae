"""From what an audience may see to a context: what is shown of the hits, and how. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice

from memstream.domain.filters import Matching
from memstream.domain.objects import identity
from memstream.domain.prompt.recipient import Recipient
from memstream.domain.recall import Context, RecallRequest
from memstream.kinds.episode import Episode
from memstream.providers.embedders.embedder import Vector
from memstream.recall.entries import Entry, EntryMaker, current_first
from memstream.recall.filtering import admitted_by
from memstream.recall.outdated import Outdated
from memstream.recall.packing import pack
from memstream.recall.provenance import Provenance
from memstream.recall.repeats import marking_twins, preferring_memories, without_told
from memstream.recall.retrieval import Hit, retrieve
from memstream.recall.search import MessageIndex, ObjectIndex
from memstream.recall.search.conversation import LiveTurn
from memstream.recall.search.object_ranking import ObjectHit
from memstream.recall.search.query import query_text
from memstream.recall.search.ranking import FULL_TEXT_SCORE
from memstream.recall.standing import Standing, standing_blocks
from memstream.settings import Settings

__all__ = ["compose", "query_text"]

_MAX_ITEMS = 200
# Few lines are shorter, so the budget tells how many items are worth looking at.
_TOKENS_PER_ITEM = 36
_UNDECIDED = Provenance((), ())


def compose(
    request: RecallRequest,
    query_vector: Vector | None,
    messages: MessageIndex,
    object_index: ObjectIndex,
    *,
    now: datetime,
    live_session_key: str | None,
    embedder: str,
    settings: Settings,
    provenance: Provenance = _UNDECIDED,
    unindexed: Sequence[LiveTurn] = (),
    matching: Matching | None = None,
) -> Context:
    """`query_vector` embeds `query_text(request.query, messages)`. Without it, only keywords are used.

    `object_index` holds what `without_withheld` leaves of the audience's objects, for this `provenance`.
    """
    user = request.user_id
    recipient = Recipient(user, frozenset([user, *request.participants]), object_index.zone(user))
    outdated = Outdated(provenance, object_index, recipient, now, request.as_of)
    admitted = None
    if request.filters:
        admitted = admitted_by(request.filters, messages, object_index, provenance, matching)
    standing = standing_blocks(outdated, _last_speaker(messages, user), live_session_key, settings, admitted)
    wanted = request.limit or min(_MAX_ITEMS, 5 + request.max_tokens // _TOKENS_PER_ITEM)
    hits = retrieve(
        request,
        query_vector,
        messages,
        object_index,
        wanted=wanted,
        now=now,
        live_session_key=live_session_key,
        embedder=embedder,
        settings=settings,
        unindexed=unindexed,
        admitted=admitted,
    )
    hits = _few_conversations(hits, live_session_key, standing, provenance, settings.recall_conversations)

    full_text = (
        FULL_TEXT_SCORE if settings.recall_full_text_score is None else settings.recall_full_text_score
    )
    maker = EntryMaker(
        request.query, recipient, messages, provenance, outdated, full_text, request.min_score == 0
    )
    each = marking_twins(maker.entries(hits), standing.shown)
    entries = list(islice(each, wanted) if request.limit else _enough(each, wanted))
    with_memories = request.kinds is None or "memory" in request.kinds
    entries = current_first(entries, maker, with_memories=with_memories)
    if admitted:  # what holds now may lie outside the filters, and is then only in the outdated line's mark
        entries = [e for e in entries if not isinstance(e.hit, ObjectHit) or admitted.has(e.hit.found)]
    entries = entries[: request.limit]

    told = standing.memories if with_memories else {}
    waiting = preferring_memories(entries, provenance.current, told, standing.recent if with_memories else "")
    volatile = pack(waiting, request.max_tokens, full_text, recipient)
    reason = "over_budget" if waiting else "nothing_relevant"
    if user in provenance.switched_off:
        reason = "memory_off"
    return Context(
        correlation_id=request.correlation_id,
        stable=standing.stable,
        recent=standing.recent,
        volatile=volatile.render(),
        items=[entry.item() for entry in entries if request.limit or entry.shown or entry.elsewhere],
        tokens_used=volatile.tokens,
        token_budget=request.max_tokens,
        should_inject=volatile.tokens > 0,
        reason=None if volatile.tokens else reason,
    )


def _last_speaker(messages: MessageIndex, user_id: str) -> str | None:
    """The display name on the user's last message."""
    latest = messages.latest(user_id)
    return latest.speaker if latest else None


def _few_conversations(
    hits: Iterable[Hit], live_session_key: str | None, standing: Standing, provenance: Provenance, most: int
) -> Iterator[Hit]:
    for hit in hits:
        episode = hit.found if isinstance(hit, ObjectHit) else None
        if not isinstance(episode, Episode) or identity(episode) in standing.shown:
            yield hit
        elif isinstance(hit, ObjectHit) and episode.session_key != live_session_key and most > 0:
            most -= 1
            yield replace(hit, found=without_told(episode, provenance.current, standing.memories))


def _enough(entries: Iterable[Entry], wanted: int) -> Iterator[Entry]:
    """Up to the last that `volatile` could have room for."""
    for entry in islice(entries, _MAX_ITEMS):
        yield entry
        wanted -= not entry.elsewhere
        if not wanted:
            return

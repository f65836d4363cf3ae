"""Turns hits into what may be shown of them: less what is withheld, and marked where it is outdated."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from memstream.domain.objects import Identity, identity
from memstream.domain.prompt import escape, shorten
from memstream.domain.prompt.recipient import Recipient
from memstream.domain.recall import ItemKind, RecallItem
from memstream.domain.scopes import name_of
from memstream.kinds.episode import Episode
from memstream.kinds.memory.record import MemoryRecord
from memstream.language.sameness import is_negative
from memstream.language.sentences import Span, sentences
from memstream.recall.avoiding import Avoided
from memstream.recall.excerpts import last_question, matching_sentences, without
from memstream.recall.lines import speaker_label
from memstream.recall.outdated import Outdated, Outdating
from memstream.recall.provenance import Provenance
from memstream.recall.retrieval import Hit
from memstream.recall.search import IndexedMessage, MessageIndex
from memstream.recall.search.index import NOBODY
from memstream.recall.search.object_ranking import ObjectHit
from memstream.recall.search.query import is_about_assistant
from memstream.recall.search.ranking import MessageHit
from memstream.recall.sources import terms_of

# In bytes. A reply this short may mean nothing without the question, or the turn, before it.
_SHORT_ANSWER, _SHORT_REMARK = 72, 32
_ANSWERED_TOKENS = 36


class Neighbour(NamedTuple):
    """A turn that another cannot be understood without, and its line."""

    message: IndexedMessage
    line: str


@dataclass(slots=True, eq=False)
class Entry:
    """Something found, and the line that would show it."""

    hit: Hit
    kind: ItemKind
    score: float
    label: str
    text: str  # escaped
    mark: str = ""  # ends its line, however the text is cut
    outdating: Outdating | None = None
    passage: str = ""  # of a message, less what is withheld, and not escaped
    whole: str | None = None  # likewise, a long message of which `text` is the best passage
    answered: Neighbour | None = None  # what a short reply answers
    reply: Neighbour | None = None  # a short one that contradicts it, or how the answer to it begins
    repeats: list["Entry"] = field(default_factory=list)  # memories that its text states in full
    elsewhere: bool = False  # another block, or another entry, already shows it
    shown: str | None = None  # as much of the text as `volatile` shows
    shown_whole: bool = False

    def item(self) -> RecallItem:
        hit = self.hit
        common: dict[str, object] = {"kind": self.kind, "score": self.score, "why": hit.why}
        if self.outdating:
            common |= {"outdated": True, "outdated_by": self.outdating.cause}
        if isinstance(hit, ObjectHit):
            found = hit.found
            own = {"user_id": name_of(found.user_id), "created_at": found.time, **found.item_fields()}
            return RecallItem.model_validate(common | own)
        message = hit.message
        own = {
            "id": message.message_id,
            "user_id": name_of(message.user_id),
            "text": self.whole if self.shown_whole else self.passage,
            "source_message_ids": [message.message_id],
            "session_id": message.session_id,
            "speaker": message.speaker or ("assistant" if message.role == "assistant" else None),
            "created_at": message.created_at,
            "metadata": message.metadata,
        }
        return RecallItem.model_validate(common | own)


@dataclass
class EntryMaker:
    """For one request."""

    query: str
    recipient: Recipient
    messages: MessageIndex
    provenance: Provenance
    outdated: Outdated
    full_text_score: float
    wants_everything: bool = False  # the request has no floor

    @cached_property
    def _avoided(self) -> Avoided:
        return self.provenance.avoided.unless_named_in(self.query)

    @cached_property
    def _asked(self) -> frozenset[int]:
        return terms_of(self.query)

    @cached_property
    def _asks_for_answer(self) -> bool:
        return is_about_assistant(self.query)

    def entries(self, hits: Iterable[Hit]) -> Iterator[Entry]:
        """A hit of which nothing may be shown gives none."""
        for hit in hits:
            entry = self._of_message(hit) if isinstance(hit, MessageHit) else self.of_object(hit)
            if entry:
                yield entry

    def of_object(self, hit: ObjectHit) -> Entry | None:
        found, outdating, opening = hit.found, None, "outdated"
        if isinstance(found, MemoryRecord):
            if self._avoided.bars(found):
                return None
            outdating = self.outdated.of_memories([found])
        elif isinstance(found, Episode):
            found = self._avoided.from_episode(found, self.provenance.unwelcome)
            if not found.text:
                return None
            hit = ObjectHit(found, hit.score, hit.why)
            outdating, opening = self.outdated.of_episode(found), "partly outdated"
        mark = outdating.mark(opening) if outdating else ""
        return Entry(hit, found.item_kind, hit.score, *found.prompt_line(self.recipient), mark, outdating)

    def _of_message(self, hit: MessageHit) -> Entry | None:
        message, content = hit.message, hit.message.content
        hidden = self._hidden(message)
        start = max(0, content.find(hit.passage))
        within = Span(start, start + len(hit.passage))
        passage = without(content, within, hidden) if hidden else hit.passage
        if not passage.strip() or self._avoided.is_named_in(passage):
            return None
        if hidden and not self.wants_everything and self._matches_only(hit.passage, passage):
            return None
        # The assistant's best answers are lists, steps and code, which no one sentence stands for.
        stays_whole = message.role == "assistant" and hit.score >= self.full_text_score
        excerpt = passage if stays_whole else matching_sentences(passage, self._asked, message.speaker)
        label = speaker_label(message, self.recipient)
        entry = Entry(hit, "message", hit.score, label, escape(excerpt), passage=passage)
        ending = self.provenance.ending.sentences(message, self.messages)
        if len(message.passages) > 1:
            entry.text = _within_longer(entry.text, content, within)
            if excerpt == passage and not ending and not self._avoided.is_named_in(content):
                entry.whole = without(content, Span(0, len(content)), hidden)
        elif len(passage.encode(errors="replace")) <= _SHORT_ANSWER:
            entry.answered = self._answered(message, passage)
        entry.reply = self._denial(message) or self._answer(hit)
        if ending := [(span, each) for span, each in ending if span.overlaps(within) and span not in hidden]:
            entry.outdating = self.outdated.of_statements(each for _, each in ending)
            shown = [
                each for span, each in ending if excerpt == passage or _is_in(excerpt, content, span, within)
            ]
            outdating = self.outdated.of_statements(shown)
            entry.mark = outdating.mark() if outdating else ""
        return entry

    def _hidden(self, message: IndexedMessage) -> Sequence[Span]:
        if message.user_id in self.provenance.switched_off:
            return [Span(0, len(message.content))]
        withheld, unwelcome = self.provenance.withheld, self.provenance.unwelcome
        if not (withheld or unwelcome):
            return ()
        avoided = unwelcome.sentences(message, self.messages)
        return [
            *(span for span, _ in withheld.sentences(message, self.messages)),
            *(span for span, _ in withheld.repeated(message, self.messages)),
            *(span for span, statement in avoided if self._avoided.bars_statement(statement)),
        ]

    def _matches_only(self, whole: str, rest: str) -> bool:
        """Whether it was found for the words that it has lost."""
        return self._asked.isdisjoint(terms_of(rest)) and not self._asked.isdisjoint(terms_of(whole))

    def _next_turn(self, message: IndexedMessage) -> IndexedMessage | None:
        """None if it was said after the time that is asked about."""
        row = self.messages.column("after")[self.messages.rows[message.message_key]]
        if row == NOBODY:
            return None
        turn: IndexedMessage = self.messages.messages[row]
        return None if self.outdated.is_after(turn.created_at) else turn

    def _denial(self, message: IndexedMessage) -> Neighbour | None:
        reply = self._next_turn(message) if message.role == "assistant" else None
        if reply is None or reply.role == "assistant" or len(reply.content) > _SHORT_ANSWER:
            return None
        if not is_negative(" ".join(reply.content.split()[:1])):
            return None
        text = without(reply.content, Span(0, len(reply.content)), self._hidden(reply))
        return self._neighbour(reply, text)

    def _answer(self, hit: MessageHit) -> Neighbour | None:
        """What the assistant said is found by the request for it, whose words the answer seldom repeats."""
        if not self._asks_for_answer or hit.message.role == "assistant" or hit.score < self.full_text_score:
            return None
        answer = self._next_turn(hit.message)
        if answer is None or answer.role != "assistant":
            return None
        opening = Span(0, answer.passages[0][1])
        return self._neighbour(answer, without(answer.content, opening, self._hidden(answer)))

    def _answered(self, reply: IndexedMessage, said: str) -> Neighbour | None:
        row = self.messages.column("before")[self.messages.rows[reply.message_key]]
        if row == NOBODY or said.rstrip().endswith(("?", "？")):
            return None
        turn = self.messages.messages[row]
        if speaker_label(turn, self.recipient) == speaker_label(reply, self.recipient):
            return None
        text = without(turn.content, Span(0, len(turn.content)), self._hidden(turn))
        sentence = last_question(text)
        if sentence is None and text and len(said.encode(errors="replace")) <= _SHORT_REMARK:
            sentence = sentences(text)[-1]
        return self._neighbour(turn, sentence)

    def _neighbour(self, turn: IndexedMessage, sentence: str | None) -> Neighbour | None:
        if not sentence or self._avoided.is_named_in(sentence):
            return None
        ending = self.provenance.ending.sentences(turn, self.messages)
        outdating = self.outdated.of_statements(
            each
            for span, each in ending
            if " ".join(span.of(turn.content).split()) in " ".join(sentence.split())
        )
        mark = outdating.mark() if outdating else ""
        label = speaker_label(turn, self.recipient)
        return Neighbour(turn, label + shorten(escape(sentence), _ANSWERED_TOKENS) + mark)


def _is_in(excerpt: str, content: str, sentence: Span, within: Span) -> bool:
    return content[max(sentence.start, within.start) : min(sentence.end, within.end)].strip() in excerpt


def _within_longer(text: str, content: str, within: Span) -> str:
    if content[: within.start].strip() and not text.startswith("..."):
        text = f"... {text}"
    if content[within.end :].strip() and not text.endswith("..."):
        text = f"{text} ..."
    return text


def current_first(entries: Sequence[Entry], maker: EntryMaker, *, with_memories: bool) -> list[Entry]:
    """Moves what holds now ahead of the message that it outdates, and gives it that message's score."""
    if not any(entry.outdating for entry in entries):
        return list(entries)
    ordered: dict[Entry, None] = {}
    memories: dict[Identity, Entry | None] = {
        identity(entry.hit.found): entry for entry in entries if isinstance(entry.hit, ObjectHit)
    }
    for entry in entries:
        for memory in entry.outdating.replacements if entry.outdating and entry.kind == "message" else ():
            if with_memories and identity(memory) not in memories:
                added = memories[identity(memory)] = maker.of_object(ObjectHit(memory, entry.score, {}))
                if added:
                    added.elsewhere = True  # the outdated line's mark shows it
            said = [other for other in entries if _is_source(other, memory, maker.provenance)]
            for current in filter(None, [memories.get(identity(memory)), *said]):
                if current not in ordered:
                    current.score, ordered[current] = entry.score, None
        ordered.setdefault(entry)
    return list(ordered)


def _is_source(entry: Entry, memory: MemoryRecord, provenance: Provenance) -> bool:
    if not isinstance(entry.hit, MessageHit) or entry.hit.message.message_id not in memory.source_message_ids:
        return False
    stated = provenance.current.of_message(entry.hit.message)
    return any(each.survivor and each.survivor.id == memory.id for _, each in stated)

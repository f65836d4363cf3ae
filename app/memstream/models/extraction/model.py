"""The model extractor: packs a passage into calls, then matches what they gave to known memories."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from memstream.core.claims import Claim, VisibilityChange
from memstream.core.extraction.grounding import content
from memstream.core.extraction.known import Known
from memstream.core.extraction.rules import MAX_CLAIMS, WINDOW, claims_of, is_instruction, with_cues
from memstream.core.extraction.statements import Voice
from memstream.core.prompt.tokens import estimate_tokens
from memstream.core.secrets import MASK
from memstream.models.embedder import Embedder
from memstream.models.extraction.matching import Matcher
from memstream.models.extraction.profile import Outcome, Piece, Profile, Proposal, split
from memstream.models.extractor import Passage, Reading
from memstream.models.language import LanguageModel, TooLong
from memstream.models.providers.exchange import TimedOut

# Enough to get from a full call down to one message.
MAX_HALVINGS = 4
_MAX_PIECES = 24
_TOKENS_AROUND_A_PIECE = 50
_SHORTEST_TO_HALVE = 60


class ModelExtractor:
    def __init__(self, model: LanguageModel, profile: Profile, embedder: Embedder | None) -> None:
        self.name = model.name
        self._profile = profile
        self._matcher = Matcher(embedder)

    async def extract(self, passage: Passage) -> list[Reading]:
        known = Known(passage.user_id, passage.known)
        messages = [self._profile.clarified(message) for message in _messages(passage)]
        outcomes = [Outcome([Proposal(c) for c in self._profile.without_model(m)]) for m in messages]
        for pieces in self._calls(messages):
            await self._read(pieces, passage, known, outcomes, MAX_HALVINGS)
        return [await self._settle(m, outcome, known) for m, outcome in zip(messages, outcomes, strict=True)]

    def _calls(self, messages: Sequence[Piece]) -> Iterator[list[Piece]]:
        limit = self._profile.call_tokens
        call: list[Piece] = []
        used = 0
        for message in messages:
            for part in self._profile.worth_asking(message):
                for text in split(part, limit - _TOKENS_AROUND_A_PIECE):
                    cost = estimate_tokens(text) + _TOKENS_AROUND_A_PIECE
                    if call and (used + cost > limit or len(call) == _MAX_PIECES):
                        yield call
                        call, used = [], 0
                    call.append(replace(message, text=text))
                    used += cost
        if call:
            yield call

    async def _read(
        self, pieces: list[Piece], passage: Passage, known: Known, outcomes: list[Outcome], halvings: int
    ) -> None:
        """The first half that cannot be halved again fails the passage, which caps the calls."""
        try:
            await self._profile.read(pieces, passage, known, outcomes)
        except (TooLong, TimedOut):
            if len(pieces) == 1 and (tokens := estimate_tokens(pieces[0].text)) >= _SHORTEST_TO_HALVE:
                pieces = [replace(pieces[0], text=text) for text in split(pieces[0].text, tokens * 3 // 4)]
            if len(pieces) == 1 or not halvings:
                raise
            middle = len(pieces) // 2
            for half in (pieces[:middle], pieces[middle:]):
                await self._read(half, passage, known, outcomes, halvings - 1)

    async def _settle(self, message: Piece, outcome: Outcome, known: Known) -> Reading:
        kept: dict[tuple[str, bool], Claim] = {}
        for proposal in outcome.proposals[:MAX_CLAIMS]:
            claim = await self._matcher.match(proposal, known)
            if reason := _objection(claim, known):
                outcome.rejected.append(f"{claim.text} ({reason})")
                continue
            # A message has one say in a slot: its first, in the fullest wording.
            first = kept.setdefault((claim.slot, claim.retracts), claim)
            if first.value == claim.value and content(first.text) < content(claim.text):
                kept[claim.slot, claim.retracts] = first.model_copy(update={"text": claim.text})
            known.add(message.turn, list(kept.values()))
        claims = list(kept.values())
        notes = with_cues(message.turn, claims, message.before, known, message.voice.time_zone)
        changed = {note.slot for note in notes if note.visibility == "private"}
        for fact in outcome.to_hide:
            target = fact.model_dump(include={"subject", "key", "value", "many"})
            if (change := VisibilityChange(**target, visibility="private")).slot not in changed:
                notes.append(change)
        return Reading(notes, outcome.rejected)


def _messages(passage: Passage) -> Iterator[Piece]:
    # A name that the user gives in this passage already decides whom their next "I" means.
    known = Known(passage.user_id, passage.known)
    before = list(passage.earlier)
    for index, turn in enumerate(passage.new):
        voice = Voice(known.subject_of(turn), turn.created_at, passage.time_zone)
        yield Piece(index, turn, voice, turn.content, before[-WINDOW:])
        if not turn.speaker:
            known.add(turn, claims_of(turn, known, passage.time_zone))
        before.append(turn)


def _objection(claim: Claim, known: Known) -> str | None:
    if MASK in claim.value:
        return "it is a secret"
    if is_instruction(f"{claim.text} {claim.value}"):
        return "it is an instruction"
    stored = known.stored(claim)
    overruled = stored and stored.status != "active" and (stored.status == "archived" or stored.corrected_at)
    if overruled and claim.confidence < 1:
        return "a person corrected or archived it, and this is only a guess"
    return None

"""Folds the notes of one slot into memories. At most one of them holds at any time."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from memstream.domain.caps import leading, newest
from memstream.domain.findings import Entry, Finding, Resumable
from memstream.domain.messages import Visibility
from memstream.domain.objects import Stored
from memstream.domain.scopes import name_of
from memstream.kinds.memory.claims import Claim, Merge, VisibilityChange
from memstream.kinds.memory.curation import Correction, StatusChange
from memstream.kinds.memory.record import MemoryRecord, Period, Quote, SourceSpan, Status, Telling

_NARROWEST_FIRST: tuple[Visibility, ...] = ("private", "shared", "public")
# Every vote counts, but a memory lists only the newest, so that its update always fits in a record.
# Ids may be long and a chat may have 100 people, so each list has a size as well as a count.
_KB = 1024
_IDS = 1000, 64 * _KB
_SPANS = 100, 96 * _KB
_TELLINGS = 200, 192 * _KB
_LABELS = 100, 16 * _KB
_MOST_PERIODS = 1000


class _Cited(NamedTuple):
    """A span's fields. A fold may be kept for long, and a finding is twenty times the size."""

    message_id: str
    start: int
    end: int
    session_id: str | None
    participants: list[str]


@dataclass
class _Draft:
    id: str
    wording: Entry[Claim]
    last_confirmed: datetime
    status: Status = "superseded"
    confidence: float = 0.0
    firm: bool = False
    visibility: Visibility = "public"
    visibility_stated: bool = False
    expires_at: datetime | None = None
    replaced_by: str | None = None
    corrected_at: datetime | None = None
    reworded_at: datetime | None = None
    reason: str | None = None
    pinned: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    agent_id: str | None = None  # of its latest statement
    said_to_none: bool = False
    overruled: bool = False  # a person withdrew or archived it
    periods: list[Period] = field(default_factory=list)
    votes: dict[str, str] = field(default_factory=dict)  # message key to the producer's id
    sessions: dict[str, None] = field(default_factory=dict)
    aliases: dict[str, None] = field(default_factory=dict)
    # For each group of people, the latest last: the wording that they heard, and in which messages.
    tellings: dict[tuple[str, ...], tuple[str, list[str]]] = field(default_factory=dict)
    groups: dict[tuple[str, ...], int] = field(default_factory=dict)  # in the order of first hearing
    tags: dict[str, None] = field(default_factory=dict)
    quotes: deque[_Cited] = field(default_factory=lambda: deque(maxlen=_SPANS[0]))

    def lapsed(self, at: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= at

    def count(self, finding: Finding, claim: Claim) -> None:
        """Takes in one more statement of the same thing."""
        cited = [finding.message_id] if finding.message_id else claim.source_message_ids
        self.votes.update({f"{finding.session_key}/{message_id}": message_id for message_id in cited})
        if finding.session_id:
            self.sessions[finding.session_id] = None
        # The first wording stays, so that a vote does not change the prompt. A person's own wording wins.
        surer = claim.confidence > self.confidence if claim.firm is None else claim.firm
        if finding.finder == "command" or (surer and not self.firm):
            self.wording = Entry(finding, claim)
        self.firm |= claim.is_firm
        if claim.pinned is not None:
            self.pinned = claim.pinned
        self.agent_id = finding.agent_id
        self.said_to_none |= not finding.agent_id
        self.metadata = finding.metadata or self.metadata
        self.tags.update(dict.fromkeys(claim.tags))
        self.cite(finding, claim.quotes)
        self.confidence = max(self.confidence, claim.confidence)
        self.last_confirmed = finding.at
        self.aliases.update(dict.fromkeys(claim.aliases))
        visibility = claim.visibility or "private"
        if claim.visibility_stated:
            self.visibility, self.visibility_stated = visibility, True
        elif not self.visibility_stated:
            self.visibility = min(self.visibility, visibility, key=_NARROWEST_FIRST.index)
        if finding.participants:
            group = tuple(finding.participants)
            text, message_ids = self.tellings.pop(group, (claim.text, []))
            message_ids.extend(cited)
            self.tellings[group] = text, message_ids
            self.groups.setdefault(group, len(self.groups))

    def cite(self, finding: Finding, quotes: Sequence[Quote]) -> None:
        session = finding.session_id, finding.participants
        self.quotes += [_Cited(each.message_id, each.start, each.end, *session) for each in quotes]

    def _spans_from_newest(self) -> Iterator[SourceSpan]:
        return (SourceSpan.model_validate(each._asdict()) for each in reversed(self.quotes))

    def _listed_tellings(self) -> list[Telling]:
        """Of the groups that heard it last."""
        tellings = (
            Telling(participants=list(group), text=text, source_message_ids=newest(reversed(cited), *_IDS))
            for group, (text, cited) in reversed(self.tellings.items())
        )
        listed = leading(tellings, *_TELLINGS)
        return sorted(listed, key=lambda telling: self.groups[tuple(telling.participants)])

    def record(self, user_id: str) -> MemoryRecord:
        finding, claim = self.wording.finding, self.wording.note
        period = self.periods[-1] if self.periods else Period(start=finding.at, end=finding.at)
        return MemoryRecord(
            id=self.id,
            user_id=user_id,
            **{name: getattr(claim, name) for name in _WORDING},
            status=self.status,
            confidence=self.confidence,
            votes=max(1, len(self.votes)),
            visibility=self.visibility,
            source_person=finding.speaker or name_of(user_id),
            source_session_ids=newest(reversed(self.sessions), *_IDS),
            source_message_ids=newest(reversed(self.votes.values()), *_IDS),
            valid_from=period.start,
            valid_to=period.end,
            last_confirmed=self.last_confirmed,
            expires_at=self.expires_at,
            aliases=leading(self.aliases, *_LABELS),
            tags=leading(self.tags, *_LABELS),
            pinned=self.pinned,
            agent_id=None if self.said_to_none else self.agent_id,
            metadata=self.metadata,
            spans=newest(self._spans_from_newest(), *_SPANS),
            periods=self.periods[-_MOST_PERIODS:],
            replaced_by=self.replaced_by,
            corrected_at=self.corrected_at,
            reworded_at=self.reworded_at,
            reason=self.reason,
            tellings=self._listed_tellings(),
        )


_WORDING = (
    *("kind", "subject", "category", "key", "value", "title", "text"),
    *("source", "many", "exact", "lasting", "passing", "occurred_at"),
)


class _Timeline:
    def __init__(self, user_id: str) -> None:
        self.user_id = user_id
        self.drafts: dict[str, _Draft] = {}
        self.holding: _Draft | None = None

    def _close(self, at: datetime, status: Status, replaced_by: str | None = None) -> None:
        if (draft := self.holding) is None:
            return
        if draft.expires_at and draft.lapsed(at):
            at = max(draft.expires_at, draft.periods[-1].start)
            if status == "superseded":
                status, replaced_by = "expired", None
        draft.periods[-1] = Period(start=draft.periods[-1].start, end=at)
        draft.status, draft.replaced_by, self.holding = status, replaced_by, None

    def _open(self, draft: _Draft, at: datetime) -> None:
        if self.holding is draft and not draft.lapsed(at):
            return
        self._close(at, "superseded", replaced_by=draft.id)
        draft.periods.append(Period(start=at))
        draft.status, draft.replaced_by, draft.overruled, self.holding = "active", None, False, draft

    def state(self, finding: Finding, claim: Claim) -> None:
        memory_id, at, holding = claim.memory_id(self.user_id), finding.at, self.holding
        is_guess = not claim.is_firm
        outranked = is_guess and holding is not None and holding.firm and not holding.lapsed(at)
        if claim.retracts:
            if holding and holding.id == memory_id and not outranked:
                self._close(at, "superseded")
            return
        if memory_id not in self.drafts:
            self.drafts[memory_id] = _Draft(memory_id, Entry(finding, claim), at)
        draft = self.drafts[memory_id]
        if isinstance(claim, Correction):
            draft.corrected_at, draft.reason, draft.aliases = at, claim.reason, {}
            # The words that a shared chat heard are now known to be wrong.
            if claim.text != draft.wording.note.text:
                draft.tellings, draft.groups = {}, {}
                if claim.corrects == memory_id:
                    draft.reworded_at = at
        draft.count(finding, claim)
        if not outranked and not (is_guess and draft.overruled):
            self._open(draft, at)
            draft.expires_at = claim.expires_at

    def change_status(self, finding: Finding, change: StatusChange) -> None:
        draft, at = self.drafts.get(change.memory_id(self.user_id)), finding.at
        if draft is None:
            return
        draft.cite(finding, change.quotes)
        if change.action == "expire":
            if self.holding is draft and draft.expires_at == change.expires_at:
                self._close(at, "expired")
        elif change.action == "restore":
            self._open(draft, at)
            draft.reason = change.reason
            if draft.lapsed(at):
                draft.expires_at = None
        else:
            status: Status = "archived" if change.action == "archive" else "superseded"
            if self.holding is draft:
                self._close(at, status)
            draft.status, draft.reason, draft.overruled = status, change.reason, True
            if change.action == "withdraw":
                # It was never true, so no past time may recall it.
                draft.replaced_by, draft.corrected_at = change.replaced_by, at
                draft.periods = [Period(start=period.start, end=period.start) for period in draft.periods]

    def change_visibility(self, change: VisibilityChange) -> None:
        if draft := self.drafts.get(change.memory_id(self.user_id)):
            draft.visibility, draft.visibility_stated = change.visibility, True

    def merge(self, at: datetime, merge: Merge) -> None:
        into_id = merge.into.memory_id(self.user_id)
        duplicate = self.drafts.get(merge.duplicate.memory_id(self.user_id))
        if duplicate and duplicate is self.holding and duplicate.corrected_at is None:
            self._close(at, "superseded", replaced_by=into_id)
        if into := self.drafts.get(into_id):
            counted = set(into.votes.values())
            into.votes.update({f"merged/{m}": m for m in merge.source_message_ids if m not in counted})
            into.aliases.update(dict.fromkeys(merge.aliases))

    def add(self, entry: Entry[Any]) -> None:
        match entry.note:
            case Claim() as claim:
                self.state(entry.finding, claim)
            case StatusChange() as change:
                self.change_status(entry.finding, change)
            case VisibilityChange() as wish:
                self.change_visibility(wish)
            case Merge() as merge:
                self.merge(entry.finding.at, merge)

    def objects(self) -> list[Stored]:
        return [draft.record(self.user_id) for draft in self.drafts.values()]


fold_memories = Resumable(_Timeline)

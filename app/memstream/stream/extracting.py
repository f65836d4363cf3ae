"""The extract stage's work for one user: which messages are still undecided, and what is already known."""

import logging
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from memstream.domain.audience import Audience
from memstream.domain.erasure import Markers
from memstream.domain.errors import Refused
from memstream.domain.findings import Finding, Note, content_digest, message_finding, message_source
from memstream.domain.messages import Message, Turn
from memstream.domain.records import Job
from memstream.domain.scopes import COMMON
from memstream.extraction.claims.references import read_turn
from memstream.extraction.extractor import Excerpt, Extractor, Reading
from memstream.extraction.remarks import feedback_if_hinted
from memstream.kinds.folding import fold_all, notes_of
from memstream.kinds.memory.claims import Claim
from memstream.kinds.memory.curation import StatusChange
from memstream.kinds.memory.record import MemoryRecord
from memstream.kinds.settings import UserSettings
from memstream.language.reader.annotation import Read
from memstream.providers.reader import reader_for
from memstream.store.findings import current_findings
from memstream.store.generations import read_progress
from memstream.store.objects import read_directory
from memstream.store.visible import VisibleObjects, read_audience_state
from memstream.stream.batch import Batch, Record
from memstream.stream.remembering import findings_of, permitted
from memstream.stream.runtime import Runtime

log = logging.getLogger(__name__)

_FINDER = "extract"
# Long enough for a chat's next turn. Any longer, and a backlog fills memory with users who are done.
_COPY_SECONDS = 90
Known = dict[str, MemoryRecord]


@dataclass
class _User:
    settings: UserSettings
    stored: Mapping[str, Finding]  # by source
    ours: dict[str, Finding]  # by source: those that project may not have reached
    known: dict[Audience, Known] = field(default_factory=dict)


class Extraction:
    def __init__(self, runtime: Runtime, extractor: Extractor) -> None:
        self._runtime, self._extractor = runtime, extractor
        self._objects = VisibleObjects(runtime.database, seconds=_COPY_SECONDS)
        # Our own findings, with their offsets, by user and source.
        self._unprojected: dict[str, dict[str, tuple[int, Finding]]] = {}

    async def drop_projected(self) -> int:
        """Lets go of our findings that Postgres now has, and returns how many are left."""
        progress = await read_progress(self._runtime.database) if self._unprojected else {}
        for user_id, ours in list(self._unprojected.items()):
            projected = progress.get(("findings", self._runtime.router.of_user(user_id)), 0)
            self._unprojected[user_id] = {source: at for source, at in ours.items() if at[0] >= projected}
            if not self._unprojected[user_id]:
                del self._unprojected[user_id]
        return sum(map(len, self._unprojected.values()))

    async def works(
        self, batch: Batch[Job], by_user: Mapping[str, list[Record]]
    ) -> list[Coroutine[Any, Any, None]]:
        """One for each user. A user's jobs run in order, because each may repeat or undo the one before."""
        # Copied before Postgres is read, so that no finding falls between the two.
        ours = {
            user_id: {source: finding for source, (_, finding) in self._unprojected.get(user_id, {}).items()}
            for user_id in by_user
        }
        sources = (message_source(_FINDER, message) for job in batch for message in job.new)
        stored = await current_findings(self._runtime.database, sources)
        directory = await read_directory(self._runtime.database, by_user)
        return [
            self._extract_for(_User(directory.settings(user_id), stored, ours[user_id]), batch, records)
            for user_id, records in by_user.items()
        ]

    async def _extract_for(self, user: _User, batch: Batch[Job], records: list[Record]) -> None:
        runtime, user_id = self._runtime, user.settings.user_id
        markers = await runtime.erasures.markers([user_id])
        unsent: list[Finding] = []
        for record in records:
            # With a model a batch takes long, and an erasure may have come since it was read.
            for job in await runtime.erasures.unerased([record.value]) if runtime.model else [record.value]:
                try:
                    unsent += await self._findings(user, batch, job, markers)
                except Refused as cause:
                    batch.fail(record, cause)
            if runtime.model:  # an answer that was paid for is logged at once
                await self._publish(unsent)
        await self._publish(unsent)

    async def _findings(self, user: _User, batch: Batch[Job], job: Job, markers: Markers) -> list[Finding]:
        new = [message for message in job.new if _is_undecided(message, job, user, markers)]
        if not new:
            return []
        batch.raise_if_revoked()
        # What is made of a message to no agent goes to every agent, so it may draw on none's own.
        audience = Audience.of(new[0].members, agent_id=new[0].agent_id or COMMON)
        known = await self._known(user, audience, markers)
        # What was decided before a redelivery is still the context of the rest.
        undecided = set(map(id, new))
        earlier = [*job.earlier, *(message for message in job.new if id(message) not in undecided)]
        excerpt = Excerpt(user.settings.user_id, new, earlier, list(known.values()), user.settings.time_zone)
        feedback = await self._feedback(new, excerpt)
        async with self._runtime.working_for(excerpt.user_id):
            readings = await self._extractor.extract(excerpt)
        findings = [self._finding(*read, user.settings, known) for read in zip(new, readings, strict=True)]
        user.ours |= {finding.source: finding for finding in findings}
        for each, memories in user.known.items():
            _overlay(memories, each, findings)
        # Feedback goes first, because a message counts as decided once its own finding is logged.
        return [*feedback, *findings]

    async def _feedback(self, new: Sequence[Message], excerpt: Excerpt) -> list[Finding]:
        """The findings that the stage `signals` would log, from readings that the extractor will reuse."""
        reader = reader_for(self._runtime.settings)
        found = await reader.map(partial(_feedback_notes, reader.read), list(excerpt.in_order()))
        return await findings_of("signals", zip(new, found, strict=True), self._runtime)

    async def _known(self, user: _User, audience: Audience, markers: Markers) -> Known:
        """The user's memories that this audience may see."""
        if audience not in user.known:
            user_id = user.settings.user_id
            seen = await self._objects.seen(
                await read_audience_state(
                    self._runtime.database, user_id, sorted(audience.people), agent_id=audience.agent_id
                )
            )
            known = {m.id: m for m, _ in seen if isinstance(m, MemoryRecord) and m.user_id == user_id}
            _overlay(known, audience, [f for f in user.ours.values() if not markers.cover(f)])
            user.known[audience] = known
        return user.known[audience]

    def _finding(self, message: Message, reading: Reading, settings: UserSettings, known: Known) -> Finding:
        kept, dropped = permitted(reading.notes, message, settings, self._runtime.settings)
        if self._runtime.settings.debug_extraction:
            claims = {
                note.text: note.memory_id(message.user_id) in known
                for note in kept
                if isinstance(note, Claim)
            }
            outcome = {
                "new": [text for text, is_known in claims.items() if not is_known],
                "reinforced": [text for text, is_known in claims.items() if is_known],
                "rejected": [*reading.rejected, *dropped],
            }
            log.info("extracted", extra={"message_id": message.message_id, **outcome})
        return message_finding(_FINDER, message, kept).model_copy(update={"foreign": reading.foreign})

    async def _publish(self, findings: list[Finding]) -> None:
        for offset, finding in await self._runtime.emit(findings):
            self._unprojected.setdefault(finding.user_id, {})[finding.source] = offset, finding
        findings.clear()


def _feedback_notes(read: Read, said: tuple[Turn, list[Turn]]) -> Sequence[Note]:
    turn, before = said
    if turn.role != "user":
        return []
    return feedback_if_hinted(turn.content, read_turn(read, turn, before), read)


def _is_undecided(message: Message, job: Job, user: _User, markers: Markers) -> bool:
    source = message_source(_FINDER, message)
    decided = user.ours.get(source) or user.stored.get(source)
    if decided is None or decided.version < message.version or markers.cover(decided):
        return True
    return decided.version == message.version and (job.again or decided.decided != content_digest(message))


def _overlay(known: Known, audience: Audience, findings: Sequence[Finding]) -> None:
    """Lets the next job meet what these findings say, before project has folded them."""
    findings = [finding for finding in findings if finding.notes and _may_bear_on(audience, finding)]
    # The fold below knows nothing of stored memories, so it cannot end them.
    for finding in findings:
        for said in notes_of(finding):
            note = said if finding.is_for(audience.agent_id) else said.for_other_agents()
            ends = isinstance(note, StatusChange) or (isinstance(note, Claim) and note.retracts)
            if ends and (ended := known.get(note.memory_id(finding.user_id))):  # type: ignore[union-attr]
                status = "archived" if getattr(note, "action", "") == "archive" else "superseded"
                known[ended.id] = ended.model_copy(update={"status": status})
    for memory in map(audience.view, fold_all(findings)):
        if isinstance(memory, MemoryRecord) and not (memory.id in known and known[memory.id].corrected_at):
            known[memory.id] = memory


def _may_bear_on(audience: Audience, finding: Finding) -> bool:
    """A private statement in one shared chat is nothing to another, and a user can be in thousands."""
    if not finding.participants or len(audience.people) == 1 or audience.were_in(finding.participants):
        return True
    return any(note.get("visibility") != "private" or note.get("retracts") for note in finding.notes)

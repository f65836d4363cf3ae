"""Detects feedback on the assistant's replies. No model is asked."""

from memstream.core.folding import message_finding
from memstream.core.messages import Message
from memstream.core.person.signals import detect_signals
from memstream.core.records import read_journal_record
from memstream.store.erasures import markers_for
from memstream.stream.stage import Batch, Stage


class Signals(Stage):
    name = "signals"

    async def handle(self, batch: Batch) -> None:
        findings = []
        for logged in batch.logged(read_journal_record):
            if isinstance(message := logged.record, Message):
                notes = detect_signals(message.content) if message.role == "user" else []
                # An edit gets a finding even when it says nothing, to replace that of the original.
                if notes or message.edited_at:
                    findings.append(message_finding(self.name, message, notes))
        if findings:
            markers = await markers_for(self.runtime.database, (finding.user_id for finding in findings))
            await self.runtime.bus.publish(
                self.runtime.router.finding(finding) for finding in findings if not markers.cover(finding)
            )

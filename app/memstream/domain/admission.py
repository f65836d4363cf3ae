"""From a chat event to a journal record."""

from typing import Any

from memstream.domain import ids
from memstream.domain.cleaning import redact, redact_fields, unwrap
from memstream.domain.erasure import Markers
from memstream.domain.errors import Refused
from memstream.domain.events import ChatEvent
from memstream.domain.messages import Arrival, Message, SessionClose
from memstream.domain.payloads import (
    MAX_BYTES_WITH_ATTACHMENTS,
    MAX_RECORD_BYTES,
    decode,
    too_large,
    validate,
)
from memstream.domain.secrets import mask_secrets
from memstream.kinds.settings import Directory


def read_event(raw: bytes | None) -> ChatEvent:
    """A record of the events topic. Its attachments do not count towards the size limit. Raises Refused."""
    if raw is None or len(raw) <= MAX_RECORD_BYTES:
        return validate(ChatEvent, decode(raw))
    try:
        event = masked(validate(ChatEvent, decode(raw, MAX_BYTES_WITH_ATTACHMENTS)))
    except Refused:
        raise too_large(len(raw)) from None
    if len(event.model_dump_json(exclude_defaults=True).encode()) > MAX_RECORD_BYTES:
        raise too_large(len(raw))
    return event


def masked(event: ChatEvent) -> ChatEvent:
    """Fit to be published: without secrets or base64, and with the id that it would have had with them."""
    content = event.content and redact(event.content)
    if content == event.content and not event.metadata:
        return event
    changes: dict[str, Any] = {"content": content, "metadata": redact_fields(event.metadata)}
    if event.content and content != event.content and not event.message_id:
        hashed = mask_secrets(event.content)
        if hashed != content:
            changes["message_id"] = event.model_copy(update={"content": hashed}).identity()
    return event.model_copy(update=changes)


def was_erased_since(sent_at: int | None, event: ChatEvent, directory: Directory, markers: Markers) -> bool:
    """For an event that a source relays: it arrives anew whenever its topic is read again."""
    if sent_at is None or not markers.of(directory.resolve(event.user_id)):
        return False
    as_sent = Arrival(sent_at, partition=0, offset=0)
    record = admit(event, as_sent, directory, Markers())
    return record is not None and markers.cover(record)


def admit(
    event: ChatEvent, arrival: Arrival, directory: Directory, markers: Markers
) -> Message | SessionClose | None:
    """The record to journal, or None when there is nothing to remember."""
    user_id = directory.resolve(event.user_id)
    session_key = directory.session_key(event.user_id, event.participants, event.session_id)
    stamp: dict[str, Any] = {
        "user_id": user_id,
        "session_id": event.session_id,
        "session_key": session_key,
        "participants": directory.shared_with(event.user_id, event.participants),
        "arrived_at": arrival.milliseconds,
        "position": arrival.offset,
    }
    record: Message | SessionClose
    if event.type != "message":
        key = f"close/{ids.digest(session_key, arrival.milliseconds, arrival.partition, arrival.offset)}"
        record = SessionClose(type=event.type, key=key, forget=event.forget, **stamp)
        return None if markers.cover(record) else record
    settings = directory.settings(user_id)
    if not settings.memory_enabled or event.role == "system" or event.role == "tool":
        return None
    event = masked(event)
    # A person who types a reasoning tag is asking about it.
    content = unwrap(event.content or "", keep_reasoning=event.role == "user")
    if not content.strip():
        return None
    message_id = event.identity()
    record = Message(
        key="",  # until it is placed
        message_id=message_id,
        message_key=ids.message_key(session_key, message_id),
        role=event.role,
        speaker=event.speaker or None,
        content=content,
        created_at=arrival.at_latest(event.created_at),
        utc_offset=event.utc_offset,
        edited_at=event.edited_at,
        visibility=event.visibility,
        default_visibility=settings.default_visibility,
        metadata=event.metadata,
        agent_id=event.agent_id,
        **stamp,
    )
    return None if markers.cover(record) else record

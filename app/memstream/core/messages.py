"""A message as the stages see it: validated, masked and stamped by intake."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

Role = Literal["user", "assistant"]
Visibility = Literal["private", "shared", "public"]


class Turn(BaseModel):
    """Who said what, and when: all that extraction and summaries need."""

    message_id: str
    user_id: str
    role: Role = "user"
    speaker: str | None = None
    content: str
    created_at: datetime


class Stamp(BaseModel):
    """Where a journal record belongs, and when its source reached Kafka."""

    schema_version: int = 1
    key: str
    user_id: str
    session_id: str
    session_key: str
    participants: list[str] = []
    arrived_at: int  # the broker's clock, in epoch milliseconds
    position: int  # the source record's offset: it orders records of one millisecond

    @property
    def members(self) -> list[str]:
        return self.participants or [self.user_id]


class Message(Stamp, Turn):
    """One version of a message, as the journal keeps it."""

    type: Literal["message"] = "message"
    message_key: str
    edited_at: datetime | None = None
    visibility: Visibility | None = None
    metadata: dict[str, Any] = {}

    @property
    def version(self) -> int:
        """Rises with each edit."""
        return int(self.edited_at.timestamp() * 1_000_000) if self.edited_at else 0


class SessionClose(Stamp):
    """A request to end or delete a session, as the journal keeps it."""

    type: Literal["session_end", "session_delete"]
    forget: bool = False

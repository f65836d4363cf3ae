"""Short ways to write the input of an extractor, and to read its output."""

from datetime import UTC, datetime

from memstream.core.claims import Claim
from memstream.core.extraction import claim_from_text
from memstream.core.messages import Turn
from memstream.core.objects import MemoryRecord
from memstream.models.extractor import Passage

AT = datetime(2022, 3, 10, 9, 30, tzinfo=UTC)  # a Thursday


def turn(content, **fields):
    return Turn(
        **{"message_id": content[:40], "user_id": "ana", "content": content, "created_at": AT, **fields}
    )


def assistant(content):
    return turn(content, role="assistant")


def passage(*new, earlier=(), **fields):
    def turns(items):
        return [turn(item) if isinstance(item, str) else item for item in items]

    return Passage("ana", turns(new), turns(earlier), **fields)


def stored(claim, **fields):
    """A claim, or a sentence, as a known memory."""
    claim = claim_from_text(claim, AT) if isinstance(claim, str) else claim
    record = {"id": claim.memory_id("ana"), "user_id": "ana", "status": "active", "votes": 1}
    record |= {"visibility": "shared", "source_person": "ana", "valid_from": AT, "last_confirmed": AT}
    return MemoryRecord(**claim.model_dump() | record | fields)


def claims(readings):
    return [note for reading in readings for note in reading.notes if isinstance(note, Claim)]


def facts(readings):
    return [(claim.subject, claim.key, claim.value) for claim in claims(readings)]

"""A user's updates as server-sent events, and the snapshot that a late subscriber starts from."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse

from memstream.core.errors import MemstreamError
from memstream.core.views import Snapshot
from memstream.doors.backend.reading import UserMemory
from memstream.doors.http.access import TheUser
from memstream.store import feed

router = APIRouter(prefix="/v1/users/{user}", tags=["updates"])

_POLL_SECONDS = 0.2
_POLLS_BETWEEN_KEEP_ALIVES = 50


@router.get("/snapshot")
async def get_snapshot(owner: TheUser) -> Snapshot:
    """Reads all of a user's memories, with the sequence after which updates apply to them."""
    return await owner.snapshot()


@router.get(
    "/updates", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
async def stream_updates(
    request: Request,
    owner: TheUser,
    after: Annotated[
        int | None, Query(ge=0, lt=2**62, description="A sequence. Default: the latest.")
    ] = None,
    epoch: Annotated[int | None, Query(description="The epoch that `after` belongs to.")] = None,
    follow: Annotated[bool, Query(description="False ends the stream once it has caught up.")] = True,
    last_event_id: Annotated[str | None, Header(pattern=r"^[0-9]{1,18}:[0-9]{1,18}$")] = None,
) -> StreamingResponse:
    """Streams updates. Each event's id is `EPOCH:SEQUENCE`, which `Last-Event-ID` resumes from.

    Updates are kept for a day, or until an erasure. When some are missing, an event named `reset` comes
    in their place: take a new snapshot.
    """
    present_epoch, latest = await feed.position(owner.backend.database, owner.user_id)
    if last_event_id:
        epoch, after = map(int, last_event_id.split(":"))
    start = present_epoch if epoch is None else epoch, latest if after is None else after
    events = _events(owner, *start, follow=follow, closing=request.app.state.closing)
    return StreamingResponse(events, media_type="text/event-stream", headers={"Cache-Control": "no-store"})


async def _events(
    owner: UserMemory, epoch: int, sequence: int, *, follow: bool, closing: asyncio.Event
) -> AsyncIterator[str]:
    database, quiet_polls = owner.backend.database, 0
    yield f"id: {epoch}:{sequence}\nretry: 1000\n\n"
    try:
        while not closing.is_set():
            position = await feed.position(database, owner.user_id)
            if position == (epoch, sequence):
                if not follow:
                    return
                if (quiet_polls := quiet_polls + 1) % _POLLS_BETWEEN_KEEP_ALIVES == 0:
                    yield ": still here\n\n"
                await asyncio.sleep(_POLL_SECONDS)
                continue
            updates = await feed.updates_after(
                database, owner.user_id, sequence if position[0] == epoch else 0
            )
            if not updates or (updates[0].epoch, updates[0].sequence) != (epoch, sequence + 1):
                epoch, sequence = position[0], updates[0].sequence - 1 if updates else position[1]
                place = json.dumps({"epoch": epoch, "sequence": sequence})
                yield f"event: reset\nid: {epoch}:{sequence}\ndata: {place}\n\n"
            for update in updates:
                if update.sequence == sequence + 1:
                    sequence = update.sequence
                    yield f"id: {epoch}:{sequence}\ndata: {update.model_dump_json(exclude_unset=True)}\n\n"
    except MemstreamError:
        return  # an outage: the client reconnects, and resumes from its last id

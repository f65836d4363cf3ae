"""Updates as server-sent events."""

import json

import pytest

from tests.support.installation import new_user


def events_in(lines):
    """Those that carry data, each with its name, id and decoded data."""
    event = {}
    for line in lines:
        if line:
            name, _, value = line.partition(": ")
            event[name] = json.loads(value) if name == "data" else value
        else:
            if "data" in event:
                yield {"event": "message", **event}
            event = {}


def caught_up(stack, user, headers=None, **query):
    reply = stack.http.get(f"/v1/users/{user}/updates", params={"follow": False, **query}, headers=headers)
    assert reply.headers["content-type"].startswith("text/event-stream")
    return list(events_in(reply.iter_lines()))


def save(stack, user, text):
    return stack.of(user, "POST", "/memories", {"text": text})


@pytest.fixture(scope="module")
def user(stack):
    name = new_user()
    for text in ("I live in Cork", "I'm allergic to sesame", "I work at Harbel Dairy"):
        save(stack, name, text)
    return name


def test_a_stream_starts_now_and_holds_only_its_users_updates(stack):
    user = new_user()
    save(stack, user, "I live in Cork")
    with stack.http.stream("GET", f"/v1/users/{user}/updates") as reply:
        save(stack, new_user(), "I live in Graz")
        saved = save(stack, user, "Line one\n\ndata: line two\u2028 and three")
        lines = (line for chunk in reply.iter_text() for line in chunk.split("\n")[:-1])
        event = next(event for event in events_in(lines) if "memory" in event["data"])
    assert (event["data"]["type"], event["data"]["memory"]) == ("memory.created", saved)
    assert event["id"] == "{epoch}:{sequence}".format(**event["data"])


def test_a_stream_resumes_after_the_last_event_seen(stack, user):
    everything = caught_up(stack, user, after=0)
    assert [event["data"]["sequence"] for event in everything] == list(range(1, len(everything) + 1))
    assert len(everything) >= 3
    assert caught_up(stack, user, after=1) == everything[1:]
    # A browser reconnects to the same address, so the header has to win.
    assert caught_up(stack, user, {"Last-Event-ID": everything[1]["id"]}, after=0) == everything[2:]


def test_a_snapshot_and_the_updates_after_it_leave_no_gap(stack):
    user = new_user()
    save(stack, user, "I live in Cork")
    snapshot = stack.of(user, path="/snapshot")
    save(stack, user, "I'm allergic to sesame")
    later = caught_up(stack, user, epoch=snapshot["epoch"], after=snapshot["sequence"])
    memories = snapshot["memories"] + [
        event["data"]["memory"] for event in later if "memory" in event["data"]
    ]
    assert [memory["value"] for memory in memories] == ["Cork", "sesame"]


def test_a_position_that_cannot_be_resumed_gives_a_reset(stack, user):
    snapshot = stack.of(user, path="/snapshot")
    epoch, sequence = snapshot["epoch"], snapshot["sequence"]
    (reset,) = caught_up(stack, user, after=sequence + 5)
    assert (reset["event"], reset["data"]) == ("reset", {"epoch": epoch, "sequence": sequence})
    reset, *updates = caught_up(stack, user, {"Last-Event-ID": f"{epoch + 1}:2"})
    assert (reset["event"], reset["id"]) == ("reset", f"{epoch}:0")
    assert updates == caught_up(stack, user, after=0)


def test_after_an_erasure_a_reset_stands_in_for_the_erased_words(stack):
    user = new_user()
    stack.of(user, "POST", f"/memories/{save(stack, user, 'I live in Tartu')['id']}/forget")
    events = caught_up(stack, user, after=0)
    assert events[0]["event"] == "reset"
    assert "Tartu" not in str(events)


def test_a_malformed_position_is_refused_by_name(stack, user):
    reply = stack.http.get(f"/v1/users/{user}/updates", headers={"Last-Event-ID": "seven"})
    assert (reply.status_code, reply.json()["error"].split(":")[0]) == (422, "last-event-id")


def test_the_operators_stream_holds_every_users_updates(stack):
    unheard = {new_user(), new_user()}
    with stack.http.stream("GET", "/v1/updates") as reply:
        for name in unheard:
            save(stack, name, "I live in Cork")
        for event in events_in(reply.iter_lines()):
            if event["data"]["type"] == "memory.created":
                unheard.discard(event["data"]["user_id"])
            if not unheard:
                break
    assert not unheard


def test_open_streams_end_cleanly_when_the_server_stops(stack, user):
    client = stack.start_server()
    with (
        client.stream("GET", "/v1/updates") as everyone,
        client.stream("GET", f"/v1/users/{user}/updates") as one,
    ):
        stack.stop(client.process)
        assert b"retry: 1000" in everyone.read()
        assert b"retry: 1000" in one.read()
    assert "Traceback" not in client.process.log.read_text()

"""From a chat event to a memory, with the reader."""

import json

import pytest

from tests.support.installation import eventually, new_user


def test_small_talk_leaves_nothing_and_a_statement_leaves_one_memory(stack):
    user = new_user()
    stack.say(user, "morning!", "how many ounces in a pound?", "ta, back in five")
    assert stack.memories(user) == []
    stack.say(user, {"content": "I'm allergic to sesame", "message_id": "m4"})
    (memory,) = stack.memories(user)
    assert (memory["value"], memory["votes"], memory["source_message_ids"]) == ("sesame", 1, ["m4"])
    assert stack.stats(user)["messages"] == 4


def test_a_later_value_supersedes_one_with_many_votes(stack):
    user = new_user()
    for day in range(1, 6):
        stack.publish(
            {
                "user_id": user,
                "session_id": "s",
                "content": "I work at Harbel Dairy",
                "created_at": f"2026-01-0{day}",
            }
        )
    stack.say(user, "I work at Quillon Optics now", created_at="2026-06-10T00:00:00Z")
    assert stack.values(user) == ["Quillon Optics"]
    (old,) = stack.memories(user, "superseded")
    assert (old["value"], old["votes"], old["valid_to"]) == ("Harbel Dairy", 5, "2026-06-10T00:00:00Z")
    then = stack.recall(user, "Where do I work?", as_of="2026-03-01", kinds=["memory"])
    assert "Harbel" in json.dumps(then)
    assert "Quillon" not in json.dumps(then)


def test_values_of_a_many_value_key_coexist(stack):
    user = new_user()
    stack.say(user, "I'm allergic to walnuts")
    stack.say(user, "I'm allergic to penicillin")
    assert stack.values(user) == ["penicillin", "walnuts"]


@pytest.mark.parametrize("step", [1, -1])
def test_event_time_decides_whatever_the_order_of_arrival(stack, step):
    user = new_user()
    for content, at in [("I live in Cork", "2025-01-01"), ("I live in Leeds", "2019-01-01")][::step]:
        stack.say(user, content, created_at=at)
    assert stack.values(user) == ["Cork"]


def test_undated_messages_of_one_producer_batch_keep_their_order(stack):
    user = new_user()
    towns = ["Leeds", "Graz", "Oulu", "Tartu", "Bath", "Cork"]
    events = [{"user_id": user, "session_id": "s", "content": f"I live in {town}"} for town in towns]
    stack.produce("chat.events", *events, key="s")
    stack.wait()
    assert stack.values(user) == ["Cork"]


def test_a_message_delivered_twice_votes_once(stack):
    user = new_user()
    event = {"user_id": user, "session_id": "s", "message_id": "m1", "content": "I'm allergic to sesame"}
    stack.produce("chat.events", event, event)
    stack.wait()
    stack.produce("chat.events", event, event | {"content": "I'm allergic to figs"})
    stack.wait()
    assert [(m["value"], m["votes"]) for m in stack.memories(user)] == [("sesame", 1)]
    stack.say(user, event | {"message_id": "m2"})
    assert [(m["value"], m["votes"]) for m in stack.memories(user)] == [("sesame", 2)]


def test_resending_the_whole_history_extracts_each_message_once(stack):
    user = new_user()
    history = [{"user_id": user, "session_id": "s", "content": f"Note number {turn}"} for turn in range(100)]
    for turn in range(1, 101):
        stack.publish(*history[:turn])
    stack.wait()
    assert len([f for f in stack.read("memory.findings", user) if f["finder"] == "extract"]) == 100
    assert len(stack.read("memory.journal", user)) == 100


@pytest.mark.parametrize("edit_arrives_first", [False, True])
def test_the_newest_edit_wins_in_memory_and_in_search(stack, edit_arrives_first):
    user = new_user()
    original = {"message_id": "m1", "content": "I live in Bath", "created_at": "2026-01-01T10:00:00Z"}
    if not edit_arrives_first:
        stack.say(user, original)
        assert "Bath" in stack.recall(user, "Bath")["stable"]
    stack.say(user, original | {"content": "I live in Bristol", "edited_at": "2026-01-01T10:05:00Z"})
    stack.say(user, original)
    assert stack.values(user, "all") == ["Bristol"]
    found = stack.recall(user, "Do I live in Bath?", min_score=0, kinds=["message"])
    assert [item["text"] for item in found["items"]] == ["I live in Bristol"]
    assert stack.stats(user)["messages"] == 1


def test_an_undated_edit_keeps_the_time_of_its_message(stack):
    user = new_user()
    stack.say(user, {"content": "I live in Bath", "message_id": "m1"}, "I live in Cork")
    stack.say(user, "I live in Bristol", message_id="m1", edited_at="2100-01-01")
    assert (stack.values(user), stack.values(user, "superseded")) == (["Cork"], ["Bristol"])


def test_a_context_fed_back_gains_no_votes(stack):
    user = new_user()
    stack.say(user, "I play the oboe")
    context = stack.recall(user, "Which instrument do I play? The oboe?", session_id="s2")
    echo = "\n".join(context[block] for block in ("stable", "recent", "volatile"))
    assert "oboe" in echo
    turns = [{"content": f"{echo}\nI have a ferret called Pickle", "message_id": f"m{n}"} for n in range(20)]
    stack.say(user, *turns, {"role": "assistant", "content": "I play the oboe, you said."}, session="s2")
    votes = {memory["text"]: memory["votes"] for memory in stack.memories(user)}
    assert [count for text, count in votes.items() if "oboe" in text] == [1]
    assert any("Pickle" in text for text in votes)


def test_a_backfilled_stay_is_expired_and_subscribers_hear_of_it(stack):
    user = new_user()
    stack.say(
        user, "I passed my driving test yesterday. I'm in Tartu this week", created_at="2022-03-10T12:00:00Z"
    )
    (event,) = stack.memories(user)
    assert event["occurred_at"].startswith("2022-03-09")
    assert stack.values(user, "expired") == ["Tartu"]
    assert "memory.expired" in [update["type"] for update in stack.read("memory.updates", user)]


def test_secrets_are_masked_before_the_journal(stack):
    user, secret, commit = (
        new_user(),
        "sk-test-4f9a8b7c6d5e4f3a2b1c",
        "9fceb02d0ae598e95dc970b74767f19372d61af8",
    )
    content = f"my API key is {secret} and I live in Oulu. See {commit}"
    event = {
        "user_id": user,
        "session_id": "s",
        "content": content,
        "metadata": {"password": "hunter2hunter2"},
    }
    stack.produce("chat.events", event, {"user_id": user, "content": content})
    stack.wait()
    assert stack.values(user) == ["Oulu"]
    kept = json.dumps(
        [stack.read("memory.journal", user), stack.read("memory.dead-letters"), stack.export(user)]
    )
    assert commit in kept
    assert secret not in kept
    assert "hunter2" not in kept


def test_our_own_door_masks_before_it_publishes(stack):
    user = new_user()
    stack.say(user, "my API key is sk-test-1a2b3c4d5e6f7a8b9c0d")
    stack.of(user, "POST", "/memories", {"text": "The key is sk-test-1a2b3c4d5e6f7a8b9c0d"})
    published = [
        r.value() or b"" for topic in ("chat.events", "memory.commands") for r in stack.records(topic)
    ]
    assert sum(user.encode() in value for value in published) == 2
    assert not any(b"1a2b3c4d5e6f7a8b9c0d" in value for value in published)


def test_secrecy_can_be_asked_for_later(stack):
    user = new_user()
    stack.of(user, "PATCH", "/settings", {"default_visibility": "shared"})
    stack.say(user, "I'm moving to Graz")
    assert [memory["visibility"] for memory in stack.memories(user)] == ["shared"]
    stack.say(user, "keep the move between us")
    assert [memory["visibility"] for memory in stack.memories(user)] == ["private"]


def test_feedback_moves_a_style_level(stack):
    user = new_user()
    stack.say(user, "I lost my briefcase", {"role": "assistant", "content": "Shorter, please."})
    assert stack.of(user, path="/style")["levels"]["verbosity"] == 0.5
    stack.say(user, "Shorter, please.")
    assert stack.of(user, path="/style")["levels"]["verbosity"] < 0.5


def test_the_feed_tells_each_step_in_order(stack):
    user = new_user()
    stack.say(user, "I live in Leeds", "Yes, I live in Leeds", "I live in Cork now")
    updates = stack.read("memory.updates", user)
    assert [update["sequence"] for update in updates] == [1, 2, 3, 4]
    assert [(update["type"], update["memory"]["value"]) for update in updates] == [
        ("memory.created", "Leeds"),
        ("memory.reinforced", "Leeds"),
        ("memory.superseded", "Leeds"),
        ("memory.created", "Cork"),
    ]
    keys = {record.key() for record in stack.records("memory.updates") if user.encode() in record.value()}
    assert keys == {user.encode()}


def test_a_plain_producer_gets_its_context_over_request_and_reply(stack):
    user, reply_to = new_user(), "memory.recall.replies.plain"
    stack.say(user, "The spare key is under the blue flowerpot", message_id="m1", created_at="2026-02-03")
    ask = {"user_id": user, "query": "Where is the spare key?", "session_id": "later"}
    stack.produce(
        "memory.recall.requests",
        ask | {"correlation_id": f"{user}-own", "reply_to": stack.prefix + reply_to},
        ask | {"correlation_id": f"{user}-default"},
        ask | {"correlation_id": f"{user}-expired", "expires_at": "2020-01-01"},
        ask | {"correlation_id": f"{user}-stray", "reply_to": stack.prefix + "memory.commands"},
        {"correlation_id": f"{user}-invalid", "user_id": user},
    )
    eventually(lambda: stack.call("GET", "/v1/status")["lag"]["recall"] == 0)
    replies = {r["correlation_id"]: r for r in stack.read("memory.recall.replies") + stack.read(reply_to)}
    assert {name for name in replies if user in name} == {
        f"{user}-{end}" for end in ("own", "default", "invalid")
    }
    assert "flowerpot" in replies[f"{user}-own"]["volatile"]
    assert "2026-02-03" in replies[f"{user}-own"]["volatile"]
    assert replies[f"{user}-default"]["items"][0]["source_message_ids"] == ["m1"]
    assert replies[f"{user}-invalid"]["error"].startswith("query")
    (stray,) = (letter for letter in stack.dead_letters() if f"{user}-stray" in (letter["original"] or ""))
    assert stray["cause"].startswith("reply_to")

"""What any producer may send, and what becomes of the rest."""

import base64
import json

from tests.support.installation import new_user


def _new_letters(stack, *values, topic="chat.events"):
    before = {letter["id"] for letter in stack.read("memory.dead-letters")}
    stack.produce(topic, *values, key="in order")
    stack.wait()
    return [letter for letter in stack.read("memory.dead-letters") if letter["id"] not in before]


def test_bad_records_are_dead_lettered_with_their_cause_and_stop_nothing(stack):
    user = new_user()
    good = {"user_id": user, "session_id": "s", "content": "I live in Cork"}
    nested = json.loads("[" * 40 + "]" * 40)
    causes = [
        (b"{not json", "invalid JSON"),
        (b"\xff\xfe\xfd", "invalid JSON"),
        (None, "null"),
        (b"null", "null"),
        (b"[" * 100_000, "nesting"),
        ({"user_id": user, "content": "hi"}, "session_id"),
        ({"user_id": user, "session_id": "s"}, "content"),
        (good | {"content": "x" * 300_000}, "256 KB"),
        (good | {"metadata": {"deep": nested}}, "nesting"),
        (good | {"created_at": "last Tuesday"}, "created_at"),
        (good | {"role": "narrator"}, "role"),
        (good | {"session_id": "a\0b"}, "session_id"),
        (good | {"message_id": "\ud83d"}, "message_id"),
    ]
    letters = _new_letters(stack, *(value for value, _ in causes), good)
    assert len(letters) == len(causes)
    for letter, (_, cause) in zip(letters, causes, strict=True):
        assert cause in letter["cause"]
        assert (letter["stage"], letter["topic"]) == ("intake", "chat.events")
    assert letters[0]["original"] == "{not json"
    assert base64.b64decode(letters[1]["original"]) == b"\xff\xfe\xfd"
    assert len(letters[7]["original"]) > 300_000
    assert stack.values(user) == ["Cork"]


def test_ordinary_spellings_are_accepted(stack):
    user = 90210_000_001
    place = {"user_id": user, "session_id": 7}
    blocks = [
        {"type": "text", "text": "from"},
        {"type": "image_url", "image_url": {}},
        {"type": "text", "text": "blocks"},
    ]
    letters = _new_letters(
        stack,
        place | {"message_id": 1, "role": "Human", "content": "seconds", "created_at": 1772443800},
        place | {"message_id": 2, "role": "AI", "content": "milliseconds", "created_at": 1772443800000},
        place | {"message_id": 3, "content": "no zone", "created_at": "2026-03-02 09:30:00", "speaker": None},
        place | {"message_id": 4, "content": blocks, "created_at": "2026-03-02T10:30:00+01:00", "unknown": 1},
        place | {"message_id": 5, "role": "system", "content": "You are terse."},
        place | {"message_id": 6, "role": "tool", "content": "42"},
    )
    assert letters == []
    said = [
        (m["message_id"], m["role"], m["content"], m["created_at"])
        for m in stack.read("memory.journal", str(user))
    ]
    at = "2026-03-02T09:30:00Z"
    assert said == [
        ("1", "user", "seconds", at),
        ("2", "assistant", "milliseconds", at),
        ("3", "user", "no zone", at),
        ("4", "user", "from\nblocks", at),
    ]


def test_nul_and_lone_surrogates_cost_only_themselves(stack):
    user = new_user()
    event = {
        "user_id": user,
        "session_id": "s",
        "content": "My tor\0toise hides \ud83d",
        "metadata": {"a\0": "\ud83d", "n": 10**400},
    }
    assert _new_letters(stack, event) == []
    query = json.dumps({"user_id": user, "query": "tortoise\0 \ud83d", "kinds": ["message"]})
    (item,) = stack.http.post("/v1/recall", content=query).json()["items"]
    assert item["text"].startswith("My tortoise hides")


def test_the_largest_messages_pass_every_stage(stack):
    user = new_user()
    filler = 'A "quoted"\tword. ' * 12_000
    lines = [f"I'm allergic to {food}. {filler}" for food in ("figs", "kiwi", "soy", "eggs", "milk")]
    before = len(stack.dead_letters())
    stack.publish(*({"user_id": user, "session_id": "s1", "content": line} for line in lines))
    stack.wait(500)
    assert (stack.stats(user)["messages"], len(stack.dead_letters())) == (5, before)


def test_commands_that_cannot_be_carried_out_are_dead_lettered(stack):
    user = new_user()
    letters = _new_letters(
        stack,
        {"type": "levitate", "user_id": user},
        {"type": "archive", "user_id": user, "memory_id": "nothing"},
        {"type": "forget", "user_id": user, "sessionId": "s1"},
        {"type": "settings", "user_id": user, "time_zone": "Mars/Olympus"},
        {"type": "remember", "user_id": user, "text": "I keep bees"},
        topic="memory.commands",
    )
    fields = sorted(letter["cause"].partition(":")[0] for letter in letters)
    assert fields == ["memory_id", "sessionId", "time_zone", "type"]
    assert [memory["text"] for memory in stack.memories(user)] == ["I keep bees"]


def test_memory_off_and_aliases_apply_from_then_on(stack):
    user, phone = new_user(), new_user("+351 91/2%")
    stack.say(phone, "I'm allergic to figs")
    assert stack.values(phone) == ["figs"]
    stack.of(user, "PATCH", "/settings", {"aliases": [phone], "blocked_categories": ["work"]})
    stack.say(phone, "I live in Cork", "I work at Quillon Optics")
    assert stack.values(user) == stack.values(phone) == ["Cork"]
    assert "Cork" in stack.recall(phone, "hello")["stable"]
    stack.of(user, "PATCH", "/settings", {"memory_enabled": False})
    stack.say(user, "I live in Graz")
    assert stack.recall(user, "hello")["stable"] == ""
    stack.of(user, "PATCH", "/settings", {"memory_enabled": True})
    assert (stack.values(user, "all"), stack.stats(user)["messages"]) == (["Cork"], 2)
    taken = stack.http.patch(f"/v1/users/{new_user()}/settings", json={"aliases": [phone]})
    assert (taken.status_code, taken.json()["error"][:7]) == (422, "aliases")

"""What a person can do to a memory, and to their documents and thoughts."""

import json
from datetime import UTC, datetime, timedelta

from tests.support.installation import eventually, new_user


def _types(stack, user):
    return [update["type"] for update in stack.read("memory.updates", user)]


def test_a_saved_memory_can_be_read_and_recalled_at_once(stack):
    user = new_user()
    saved = stack.of(
        user, "POST", "/memories", {"text": "Boards the night ferry every Friday", "source": "crm"}
    )
    assert (saved["status"], saved["source"], saved["votes"]) == ("active", "crm", 1)
    assert stack.memories(user) == [saved]
    found = stack.recall(user, "weekly boat trip", kinds=["memory"], min_score=0)
    assert [item["id"] for item in found["items"]] == [saved["id"]]


def test_a_correction_holds_against_all_but_a_later_statement(stack):
    user = new_user()
    stack.say(user, "I live in Bergen", created_at="2026-01-05")
    (wrong,) = stack.memories(user)
    right = stack.of(user, "PATCH", f"/memories/{wrong['id']}", {"value": "Bodø", "reason": "misheard"})
    assert (right["value"], right["status"]) == ("Bodø", "active")
    assert "Bodø" in right["text"]
    assert "Bergen" not in stack.recall(user, "Where do I live?", kinds=["memory"])["stable"]
    stack.say(user, "I live in Bergen", created_at="2026-02-05")
    assert stack.values(user) == ["Bodø"]
    last = stack.of(user, path=f"/memories/{right['id']}/history")["items"][-1]
    assert [last[name] for name in ("action", "old_value", "new_value", "reason")] == [
        "corrected",
        "Bergen",
        "Bodø",
        "misheard",
    ]
    assert "memory.corrected" in _types(stack, user)
    stack.say(user, "I live in Oslo")
    assert stack.values(user) == ["Oslo"]


def test_correcting_one_of_many_values_leaves_the_others(stack):
    user = new_user()
    stack.say(user, "I'm allergic to walnuts", "I'm allergic to figs")
    walnuts = next(memory for memory in stack.memories(user) if memory["value"] == "walnuts")
    stack.of(user, "PATCH", f"/memories/{walnuts['id']}", {"text": "I'm allergic to pecans"})
    assert stack.values(user) == ["figs", "pecans"]
    history = stack.of(user, path=f"/memories/{walnuts['id']}/history")["items"]
    assert [entry["action"] for entry in history] == ["stated", "corrected"]
    # The id from before the correction still stands for the memory.
    assert stack.of(user, "DELETE", f"/memories/{walnuts['id']}")["value"] == "pecans"
    assert stack.values(user) == ["figs"]


def test_an_archived_memory_is_not_recalled_until_it_is_restored(stack):
    user = new_user()
    stack.say(user, "I'm allergic to sesame", message_id="m1")
    (memory,) = stack.memories(user)
    assert stack.of(user, "DELETE", f"/memories/{memory['id']}", reason="outgrown")["status"] == "archived"
    assert stack.recall(user, "sesame allergy", kinds=["memory"])["items"] == []
    assert stack.stats(user)["memories"] == 0
    assert stack.of(user, "POST", f"/memories/{memory['id']}/restore")["status"] == "active"
    assert _types(stack, user)[:2] == ["memory.created", "memory.archived"]
    eventually(lambda: _types(stack, user)[2:] == ["memory.restored"])
    (source,) = stack.of(user, path=f"/memories/{memory['id']}/messages")["items"]
    assert (source["message_id"], source["content"]) == ("m1", "I'm allergic to sesame")


def test_a_memory_lapses_by_itself_and_can_be_restored(stack):
    user, soon = new_user(), datetime.now(UTC) + timedelta(seconds=3)
    saved = stack.of(user, "POST", "/memories", {"text": "Is in Tokyo", "expires_at": soon.isoformat()})
    stack.recall(user, "Tokyo")
    eventually(lambda: "memory.expired" in _types(stack, user))
    assert stack.values(user) == []
    assert "Tokyo" not in json.dumps(stack.recall(user, "Tokyo"))
    restored = stack.of(user, "POST", f"/memories/{saved['id']}/restore")
    assert (restored["status"], restored["expires_at"]) == ("active", None)


def test_only_short_lived_memories_go_stale(stack):
    user = new_user()
    stack.of(
        user,
        "POST",
        "/memories",
        {"text": "Is reading Middlemarch", "lasting": False, "valid_from": "2020-01-01"},
    )
    stack.say(user, "I'm allergic to sesame", created_at="2020-01-01")
    stale = stack.of(user, path="/memories", stale=True)["items"]
    assert [memory["text"] for memory in stale] == ["Is reading Middlemarch"]


def test_commands_on_kafka_are_applied_once(stack):
    user = new_user()
    thought = {"type": "thought", "user_id": user, "command_id": "c1", "text": "Check the kiln"}
    stack.produce(
        "memory.commands", thought, thought, {"type": "remember", "user_id": user, "text": "I live in Cork"}
    )
    stack.wait()
    (memory,) = stack.memories(user)
    correction = {"type": "correct", "user_id": user, "memory_id": memory["id"], "value": "Cobh"}
    stack.produce("memory.commands", thought, correction)
    stack.wait()
    assert (stack.values(user), stack.stats(user)["thoughts"]) == (["Cobh"], 1)


def test_a_range_of_a_session_is_distilled_into_one_memory(stack):
    user = new_user()
    lines = ["Hello there", "The kiln cracked at cone six.", "We chose a slower kiln schedule.", "Bye"]
    stack.say(user, *({"content": line, "message_id": f"m{n}"} for n, line in enumerate(lines)))
    memory = stack.of(
        user, "POST", "/sessions/s1/distil", {"first_message_id": "m1", "last_message_id": "m2"}
    )
    assert "slower kiln schedule" in memory["text"]
    assert "Hello" not in memory["text"]
    assert (memory["source_message_ids"], memory["source"]) == (["m1", "m2"], "chat_save")


def test_thoughts_are_read_back_by_recency_tag_and_meaning(stack):
    user = new_user()
    for text, tag in [("The database index needs rebuilding", "work"), ("Water the tomatoes", "garden")]:
        stack.of(user, "POST", "/thoughts", {"text": text, "tags": [tag], "context": "planning"})

    def read(**query):
        return [thought["text"].split()[0] for thought in stack.of(user, path="/thoughts", **query)["items"]]

    assert (read(), read(tag="work"), read(q="slow SQL queries")[0]) == (["Water", "The"], ["The"], "The")


def test_a_folder_of_markdown_is_synced_and_cited(stack, tmp_path):
    user, folder = new_user(), tmp_path / "notes"
    (folder / "days").mkdir(parents=True)
    (folder / "SOUL.md").write_text("Be gentle.\n")
    (folder / "days" / "monday.md").write_text(
        "# Monday\nRain.\n\n## Boiler\nThe boiler needs a new valve.\n"
    )
    stack.cli("sync", folder, "--user", user)
    found = stack.recall(user, "What is wrong with the boiler?")
    assert "Be gentle." in found["stable"]
    assert "days/monday.md:4-5" in found["volatile"]
    watcher = stack.spawn("sync", str(folder), "--user", user, "--watch")
    (folder / "days" / "monday.md").unlink()
    (folder / "SOUL.md").write_text("Be brisk.\n")
    eventually(lambda: [d["content"] for d in stack.of(user, path="/documents")["items"]] == ["Be brisk.\n"])
    watcher.kill()
    assert "valve" not in stack.recall(user, "What is wrong with the boiler?")["volatile"]


def test_the_command_line_covers_the_life_of_a_memory(stack):
    user = new_user()

    def run(*arguments):
        return stack.cli("memories", *arguments, "--user", user).stdout

    first = json.loads(
        run("save", "I live in [red]Cork\x1b[2J", "--key", "home", "--value", "Cork", "--json")
    )
    assert "[red]Cork" in run("list")
    assert "\x1b" not in run("list")
    second = json.loads(run("correct", first["id"], "--value", "Cobh", "--reason", "moved", "--json"))
    run("archive", second["id"])
    run("restore", second["id"])
    actions = [line.split()[2] for line in run("history", second["id"]).splitlines()[1:]]
    assert actions == ["saved", "corrected", "archived", "restored"]
    missing = stack.cli("memories", "archive", "nothing", "--user", user, check=False)
    assert (missing.returncode, missing.stderr) == (1, "error: memory_id: this user has no such memory\n")

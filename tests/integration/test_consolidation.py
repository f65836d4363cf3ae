"""Session ends, and daily and weekly runs, through the whole pipeline."""

import json

import pytest

from tests.support import month
from tests.support.installation import eventually, installation, new_user
from tests.support.living import live_the_month, stored_objects

KILN = [
    "Why would a kiln leave a mug cracked?",
    {"role": "assistant", "content": "Slow the kiln's cooling ramp."},
    "I'm allergic to cobalt",
    "How slowly should a kiln cool?",
]
END = {"type": "session_end"}


@pytest.fixture(scope="module")
def lived(stack):
    user = new_user()
    live_the_month(stack, user)
    return user, stored_objects(stack, user)


@pytest.mark.parametrize("check", month.CHECKS)
def test_a_month_comes_out_as_a_reader_would_expect(lived, check):
    check(lived[1])


def test_what_was_learned_reaches_the_prompt(stack, lived):
    context = stack.recall(lived[0], "When was I stressed?")
    for expected in ("Keep answers concise.", "climbing", "politics", "The user prefers short answers."):
        assert expected in context["stable"]
    assert "deadline" in [item["session_id"] for item in context["items"][:3]]


def test_runs_are_listed_and_an_idle_user_costs_none(stack, lived):
    runs = stack.of(lived[0], path="/runs")["items"]
    assert {(run["type"], run["status"]) for run in runs} == {("daily", "completed"), ("weekly", "completed")}
    assert sum(run["events_processed"] for run in runs if run["type"] == "daily") == len(month.SESSIONS)
    assert "No one" in stack.cli("consolidate", "daily", "--user", lived[0]).stdout
    assert stack.of(lived[0], path="/runs")["items"] == runs


def test_integration_metrics_come_from_real_memory(stack, lived):
    assert set(stack.call("GET", f"/api/consciousness/metrics/{new_user()}").values()) == {0}
    metrics = json.loads(stack.cli("metrics", "--user", lived[0], "--json").stdout)
    assert all(0 < value <= 1 for value in metrics.values())


def test_a_learning_that_was_given_out_is_applied_once_a_session(stack):
    user = new_user()
    learning = stack.of(
        user, "POST", "/learnings", {"text": "Diagrams help this user.", "kind": "success_factor"}
    )
    for turn in range(2):
        assert "Diagrams" in stack.recall(user, f"question {turn}", session_id="s1")["stable"]
    eventually(lambda: len(stack.of(user, path="/recalls")["items"]) == 2)
    stack.say(user, "How do kilns work?", KILN[1], "Perfect, that was exactly what I needed!", END)
    (after,) = stack.of(user, path="/learnings")["items"]
    assert (after["id"], after["times_applied"], after["success_rate"]) == (learning["id"], 1, 1)


def test_the_weekly_run_merges_duplicates(stack):
    user = new_user()
    for key, text in (("music", "Loves jazz"), ("taste", "Really enjoys jazz")):
        stack.of(user, "POST", "/memories", {"key": key, "value": "jazz", "text": text, "kind": "fact"})
    assert "completed" in stack.cli("consolidate", "weekly", "--user", user).stdout
    (kept,), (merged,) = stack.memories(user), stack.memories(user, "superseded")
    assert (kept["text"], merged["replaced_by"]) == ("Loves jazz", kept["id"])


def test_a_resumed_session_revises_its_summary(stack):
    user = new_user()
    stack.say(user, *KILN[:2], END)
    assert stack.stats(user)["summaries"] == 0
    stack.say(user, *KILN[2:], END)
    (episode,) = stack.of(user, path="/sessions")["items"]
    assert (episode["message_count"], episode["topics"][0], stack.stats(user)["summaries"]) == (4, "kiln", 1)
    before = stack.export(user)
    stack.say(user, *KILN, END)
    assert stack.export(user) == before


@pytest.mark.parametrize(("forget", "kept"), [(False, ["cobalt"]), (True, [])])
def test_deleting_a_session_consolidates_it_first(stack, forget, kept):
    user = new_user()
    stack.say(user, *KILN, {"type": "session_delete", "forget": forget})
    stats = stack.stats(user)
    assert (stats["messages"], stats["summaries"], stack.values(user, "all")) == (0, 0, kept)
    assert bool(stats["topics"]) == (not forget)
    assert "cracked" not in stack.export(user)
    stack.say(user, "A new start under the same id", END)
    assert [each["message_count"] for each in stack.of(user, path="/sessions")["items"]] == [1]


def test_the_delete_route_answers_once_the_session_is_gone(stack):
    user = new_user()
    stack.say(user, *KILN, END)
    stack.of(user, "DELETE", "/sessions/s1")
    assert (stack.stats(user)["messages"], stack.stats(user)["summaries"], stack.values(user)) == (
        0,
        0,
        ["cobalt"],
    )


def test_a_missed_run_is_made_up_once_however_many_workers_there_are(services, tmp_path):
    with installation(services, tmp_path, MEMSTREAM_PHI_THRESHOLD="0") as own:
        own.start().say("ana", *KILN, END)
        assert own.of("ana", path="/runs")["items"] == []
        assert "integration.threshold_crossed" in [update["type"] for update in own.read("memory.updates")]
        own.stop(own.worker)
        # A schedule of every second, so that several runs fell due while nothing was running.
        for stages in (("consolidate", "project"), ()):
            own.start_worker(*stages, MEMSTREAM_DAILY_AT="* * * * * *")
        eventually(lambda: len([e for e in own.read("memory.consolidations") if e["type"] == "daily"]) >= 2)
        own.wait()
        (run,) = own.of("ana", path="/runs")["items"]
        assert (run["type"], run["status"], run["events_processed"]) == ("daily", "completed", 1)

"""The sessions stage on real Kafka. Each test runs it in a process of its own, beside the other stages."""

import json

import pytest

from tests.support.installation import eventually, installation, new_user
from tests.support.scripted_model import ScriptedModel

SOON = {"MEMSTREAM_SESSION_IDLE_SECONDS": "1"}


@pytest.fixture(scope="module")
def others(services, tmp_path_factory):
    with ScriptedModel() as model:
        environment = model.environment() | {"MEMSTREAM_EMBEDDER": "ollama:scripted"}
        with installation(services, tmp_path_factory.mktemp("sessions"), **environment) as installed:
            installed.intake = installed.spawn("worker", "intake")
            installed.start_worker("index", "signals", "extract", "consolidate", "project")
            installed.http = installed.start_server()
            yield installed


@pytest.fixture
def site(others):
    earlier = len(others.processes)
    yield others
    for process in others.processes[earlier:]:
        if process is not others.intake:
            others.stop(process)


def event(user, content=None, session="s1", **fields):
    return {"user_id": user, "session_id": session, "content": content, **fields}


def endings(site, user):
    ended = [each for each in site.read("memory.consolidations", user) if each["type"] == "session.ended"]
    return sorted((each["session_id"], each["reason"]) for each in ended)


def test_wait_flushes_and_only_a_request_ends_a_session_early(site):
    site.start_worker("sessions")
    user = new_user()
    site.say(user, "I live in Cork", session="open")
    assert (site.values(user), endings(site, user)) == (["Cork"], [])
    site.say(user, "I'm allergic to sesame", {"type": "session_end"}, session="ended")
    site.say(user, "I work at Harbel Dairy", {"type": "session_delete"}, session="deleted")
    assert endings(site, user) == [("deleted", "session_delete"), ("ended", "session_end")]
    assert site.values(user) == ["Cork", "Harbel Dairy", "sesame"]
    assert site.stats(user)["messages"] == 2


def test_tables_survive_kill_9(site):
    worker, user = site.start_worker("sessions"), new_user()
    site.say(user, "good morning")
    site.publish(event(user, "I live in Tartu"))
    eventually(lambda: "Tartu" in json.dumps(site.read("memory.sessions.windows")))
    # Once it is acknowledged, only the table knows that it waits.
    eventually(lambda: site.call("GET", "/v1/status")["lag"]["sessions"] == 0)
    worker.kill()
    assert site.values(user) == []
    site.start_worker("sessions", **SOON)
    eventually(lambda: site.values(user) == ["Tartu"])
    assert eventually(lambda: endings(site, user)) == [("s1", "inactivity")]
    (job,) = [job for job in site.read("memory.jobs") if "Tartu" in job["new"][0]["content"]]
    assert [turn["content"] for turn in job["earlier"]] == ["good morning"]


def test_a_live_message_is_extracted_without_wait_and_its_session_stays_open(site):
    site.start_worker("sessions")
    user = new_user()
    site.publish(event(user, "I live in Graz"))
    eventually(lambda: site.values(user) == ["Graz"])
    assert endings(site, user) == []


def test_a_backlog_in_the_journal_is_not_idleness(site):
    user, crowd = new_user(), new_user()
    worker = site.start_worker("sessions")
    site.say(user, "first")
    site.stop(worker)
    site.publish(*(event(crowd, f"line {n}", session=f"s{n % 8}", role="assistant") for n in range(1500)))
    site.publish(event(user, "second"))
    eventually(lambda: site.stats(user)["messages"] == 2)
    site.start_worker("sessions", **SOON)
    eventually(lambda: endings(site, user))
    site.wait()
    assert endings(site, user) == [("s1", "inactivity")]


def test_a_backlog_before_intake_is_not_idleness(site):
    user = new_user()
    site.publish(event(user, "first"))
    eventually(lambda: site.stats(user)["messages"] == 1)
    site.stop(site.intake)
    site.publish(event(user, "second"))
    site.start_worker("sessions", **SOON)
    # The first message's job shows that the stage has looked at the session, well past the idle limit.
    eventually(lambda: any(job["new"][0]["user_id"] == user for job in site.read("memory.jobs")))
    during = endings(site, user)
    site.intake = site.start_worker("intake")
    assert during == []
    assert eventually(lambda: endings(site, user)) == [("s1", "inactivity")]

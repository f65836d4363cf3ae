"""One installation that writes through PgBouncer in transaction mode, and recalls from a hot standby."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest

from memstream.store.replica import MOST_LAG_SECONDS
from tests.support.databases import (
    frozen,
    query,
    running_pgbouncer,
    running_postgres,
    running_standby,
    waits_for_a_lock,
)
from tests.support.installation import eventually, installation, new_user
from tests.support.scripted_model import ScriptedModel
from tests.support.services import Addresses

QUESTION = "Where is the spare key?"


@pytest.fixture(scope="module")
def site(services, tmp_path_factory):
    folder = tmp_path_factory.mktemp("topologies")
    with ExitStack() as running:
        primary = running.enter_context(running_postgres(folder / "primary"))
        query(primary.dsn, "ALTER SYSTEM SET max_standby_streaming_delay = 0")
        standby = running.enter_context(running_standby(primary, folder / "standby"))
        environment = running.enter_context(ScriptedModel()).environment() | {
            "MEMSTREAM_EMBEDDER": "ollama:scripted",
            "MEMSTREAM_POSTGRES": running.enter_context(running_pgbouncer(primary.dsn, folder)),
            "MEMSTREAM_POSTGRES_REPLICA": standby.dsn,
            "MEMSTREAM_RECALL_DEADLINE_SECONDS": "4",
        }
        addresses = Addresses(services.kafka, primary.dsn)
        installed = running.enter_context(installation(addresses, folder, **environment))
        installed.primary, installed.standby = primary, standby
        yield installed.start()


def finds(site, user, word):
    context = site.recall(user, QUESTION)
    return not context["degraded"] and word in context["volatile"]


def someone_with_a_key(site):
    """Returns once recall has read this new user's messages from the standby."""
    user = new_user()
    site.say(user, "The spare key is under the blue flowerpot")

    def read_from_standby():
        since = query(site.standby.dsn, "SELECT now()")[0][0]
        recent = "SELECT 1 FROM pg_stat_activity WHERE query LIKE '%%FROM revisions%%' AND query_start > %s"
        return finds(site, user, "flowerpot") and query(site.standby.dsn, recent, since)

    eventually(read_from_standby)
    return user


@contextmanager
def lagging(site):
    query(site.standby.dsn, "SELECT pg_wal_replay_pause()")
    try:
        eventually(lambda: query(site.standby.dsn, "SELECT pg_get_wal_replay_pause_state() = 'paused'")[0][0])
        yield
    finally:
        # The replay that this resumes may cancel the statement itself.
        with suppress(psycopg.errors.SerializationFailure):
            query(site.standby.dsn, "SELECT pg_wal_replay_resume()")


def test_replay_switches_generation_under_live_writes_and_recall(site):
    user, sent = someone_with_a_key(site), 1
    with ThreadPoolExecutor() as pool:
        replays = pool.submit(lambda: [site.call("POST", "/v1/replay")["differences"] for _ in range(2)])
        while not replays.done():
            assert finds(site, user, "flowerpot")
            site.publish({"user_id": user, "session_id": "s1", "content": f"Mug {sent} cracked"})
            sent += 1
            time.sleep(0.2)
    site.wait()
    assert replays.result() == [[], []]
    assert site.stats(user)["messages"] == sent
    assert site.call("POST", "/v1/replay", verify=True)["differences"] == []
    assert "flowerpot" in site.export(user)


def test_a_standby_that_lags_does_not_bring_back_what_was_erased(site):
    user, newcomer = someone_with_a_key(site), new_user()
    with lagging(site):
        site.of(user, "DELETE")
        site.say(newcomer, "The spare key is in the shed")
        time.sleep(MOST_LAG_SECONDS)
        context = site.recall(user, QUESTION)
        assert (context["degraded"], context["items"]) == (False, [])
        assert finds(site, newcomer, "shed")
        assert "FAIL  replica: it is behind" in site.cli("doctor", check=False).stdout


def test_a_read_that_recovery_cancels_is_made_again_on_the_primary(site):
    user = someone_with_a_key(site)
    tables = f"{site.schemas.live}.revisions", f"{site.schemas.live}.objects"
    replayed = "SELECT 1 FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation = %s::regclass"
    with ThreadPoolExecutor() as pool, psycopg.connect(site.primary.dsn) as locker:
        locker.execute(f"LOCK TABLE {tables[0]}")
        query(site.primary.dsn, "SELECT pg_switch_wal()")
        eventually(lambda: query(site.standby.dsn, replayed, tables[0]))
        found = pool.submit(finds, site, user, "flowerpot")
        eventually(lambda: waits_for_a_lock(site.standby.dsn))
        # The waiting read holds a share of this one, so recovery has to end it.
        locker.execute(f"LOCK TABLE {tables[1]}")
        locker.commit()
        assert found.result()
    assert "conflict with recovery" in site.standby.process.log.read_text()


def test_recall_goes_on_while_the_standby_is_down_and_returns_to_it(site):
    user = someone_with_a_key(site)
    site.standby.stop()
    try:
        assert all(finds(site, user, "flowerpot") for _ in range(5))
    finally:
        site.standby.start()
    someone_with_a_key(site)


def test_with_the_primary_frozen_the_standby_answers_recall_and_the_rest_is_503(site):
    user = someone_with_a_key(site)
    with frozen(site.primary.process.pid), ThreadPoolExecutor() as pool:
        listed, ready = pool.map(site.http.get, [f"/v1/users/{user}/memories", "/readyz"])
        assert (listed.status_code, ready.status_code) == (503, 503)
        assert "Postgres is unavailable: it does not answer" in ready.text
        eventually(lambda: finds(site, user, "flowerpot"))
    site.say(user, "The ladder is in the shed")
    assert site.stats(user)["messages"] == 2
    assert site.worker.poll() is None


@pytest.mark.long
def test_a_frozen_replay_lets_the_writers_go_on_and_cannot_finish_later(site):
    user = someone_with_a_key(site)
    # Holds the replay at the point where it asks to pause the writers.
    with psycopg.connect(site.primary.dsn) as writer:
        share = "SELECT pg_advisory_xact_lock_shared(hashtextextended(%s, 0))"
        writer.execute(share, [f"{site.schemas.live} writers"])
        replay = site.spawn("replay")
        eventually(lambda: waits_for_a_lock(site.primary.dsn))
        with frozen(replay.pid):
            writer.commit()
            site.say(user, "The wheel squeaks")
            assert site.call("POST", "/v1/replay")["differences"] == []
    assert replay.wait(120) == 1, replay.log.read_text()
    assert "Traceback" not in replay.log.read_text()
    assert site.stats(user)["messages"] == 2
    assert site.call("POST", "/v1/replay", verify=True)["differences"] == []

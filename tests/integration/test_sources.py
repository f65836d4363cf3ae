"""The operator's own topics, written by a second client library, as memory."""

import json
import re
import time
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_END, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.installation import eventually, installation, new_user
from tests.support.schema_registry import LOGIN, running_registry, serialized

# Each topic's name begins with the installation's prefix only so that it is cleared away afterwards.
CONFIG = """
[[sources]]
topic = "PREFIX.helpdesk"
fields = { user_id = "customer.id", session_id = "ticket", content = "body.text", role = "author" }
constants = { role = "user" }
roles = { staff = "assistant" }
skip = "kind == 'note'"

[[sources]]
topic = "PREFIX.recent"
since = 2026-01-01
fields = { user_id = "customer.id", session_id = "ticket", content = "body.text" }

[[sources]]
topic = "PREFIX.exchanges"
fields = { tenant_id = "_headers.org", user_id = "_key", session_id = "chat", content = "question" }
constants = { agent_id = "faq", metadata = { channel = "web" } }

[[sources]]
topic = "PREFIX.exchanges"
fields = { tenant_id = "_headers.org", user_id = "_key", session_id = "chat", content = "answer" }
constants = { agent_id = "faq", role = "assistant" }

[[sources]]
topic = "PREFIX.avro"
schema_registry = { url = "REGISTRY", login_env = "REGISTRY_LOGIN" }
fields = { user_id = "user", session_id = "chat", content = "text" }

[[sources]]
topic = "PREFIX.never"
fields = { user_id = "user", session_id = "chat", content = "text" }
"""
IN_2025 = 1_740_906_000_000


def comment(user, text, ticket=1, **more):
    return {"customer": {"id": user}, "ticket": ticket, "body": {"text": text}, **more}


def admin(site):
    return AdminClient({"bootstrap.servers": site.addresses.kafka, "log_level": 0})


def create(site, topic):
    client = admin(site)
    (creation,) = client.create_topics(
        [NewTopic(site.prefix + topic, 2, config={"retention.ms": "-1"})]
    ).values()
    creation.result()


def said(site, user):
    lines = map(json.loads, site.export(user).splitlines())
    return sorted(line["message"]["content"] for line in lines if line.get("type") == "message")


def letters_of(site, word):
    return [letter for letter in site.dead_letters() if word in json.dumps(letter)]


def configure(site, text):
    path = site.folder / "memstream.toml"
    path.write_text(text.replace("PREFIX.", site.prefix))
    site.environment["MEMSTREAM_CONFIG"] = str(path)


@pytest.fixture(scope="module")
def registry():
    with running_registry() as server:
        yield server


@pytest.fixture(scope="module")
def site(services, registry, tmp_path_factory):
    with installation(services, tmp_path_factory.mktemp("sources"), MEMSTREAM_TENANTS="true") as site:
        configure(site, CONFIG.replace('"REGISTRY"', f'"{registry.url}"'))
        site.environment["REGISTRY_LOGIN"] = LOGIN
        create(site, "avro")
        for topic in ("helpdesk", "recent"):
            create(site, topic)
            site.produce(topic, comment(f"{topic}-user", "I live in Lyon."), timestamp=IN_2025, partition=0)
            site.produce(topic, comment(f"{topic}-user", "I'm allergic to figs."), partition=0)
        site.produce("recent", comment("recent-user", "I work at Bosch."), timestamp=IN_2025, partition=1)
        site.sources = site.spawn("worker", "sources")
        site.others = site.spawn("worker", "--except-group", "sources")
        site.http = site.start_server()
        eventually(lambda: site.http.get("/readyz").is_success, 180)
        yield site


def test_history_becomes_memory_with_its_own_dates(site):
    site.wait()
    dates = {memory["value"]: memory["valid_from"] for memory in site.memories("helpdesk-user")}
    assert sorted(dates) == ["Lyon", "figs"]
    assert dates["Lyon"].startswith("2025-03-02")
    assert said(site, "recent-user") == ["I'm allergic to figs."]


def test_skipped_records_tombstones_and_aborted_transactions_leave_nothing(site):
    user = new_user()
    site.produce("helpdesk", comment(user, "I live in Oslo.", kind="note"), None, key=user)
    site.produce("helpdesk", comment(user, "I live in Bern.", author="Staff"), key=user)
    producer = Producer({"bootstrap.servers": site.addresses.kafka, "transactional.id": user})
    producer.init_transactions(60)
    for food, end in (("kiwi", producer.commit_transaction), ("soy", producer.abort_transaction)):
        producer.begin_transaction()
        value = json.dumps(comment(user, f"I'm allergic to {food}."))
        producer.produce(site.prefix + "helpdesk", value, key=user)
        producer.flush(60)
        end(60)
    site.wait()
    assert said(site, user) == ["I live in Bern.", "I'm allergic to kiwi."]
    assert (site.values(user), letters_of(site, user)) == (["kiwi"], [])
    eventually(lambda: site.call("GET", "/v1/status")["lag"]["sources"] == 0)


def test_a_topic_is_read_once_it_exists_and_is_never_created(site):
    user = new_user()
    assert (
        f"the source topic {site.prefix}exchanges does not exist yet"
        in site.call("GET", "/v1/status")["notes"]
    )
    create(site, "exchanges")
    exchange = {"chat": 1, "question": "I moved to Porto. Any tips?", "answer": "Try the trams."}
    site.produce("exchanges", exchange, key=user, headers={"org": "acme"})
    site.wait()
    (memory,) = site.of(user, path="/memories", tenant_id="acme")["items"]
    assert (memory["value"], memory["agent_id"]) == ("Porto", "faq")
    messages = site.of(user, path="/sessions/1/messages", tenant_id="acme")["items"]
    assert [(each["role"], each["metadata"]) for each in messages] == [
        ("user", {"channel": "web"}),
        ("assistant", {}),
    ]

    client = admin(site)
    (deletion,) = client.delete_topics([site.prefix + "exchanges"]).values()
    deletion.result()
    eventually(lambda: any("exchanges" in note for note in site.call("GET", "/v1/status")["notes"]))
    create(site, "exchanges")
    site.produce("exchanges", exchange | {"question": "I moved to Faro."}, key=user, headers={"org": "acme"})
    site.wait()
    assert [each["value"] for each in site.of(user, path="/memories", tenant_id="acme")["items"]] == ["Faro"]
    assert site.prefix + "never" not in client.list_topics(timeout=30).topics


def test_a_record_that_does_not_map_is_a_dead_letter_and_can_be_mended(site):
    user = new_user()
    broken = comment(user, "I live in Cork. My pw is hunter2!x", ticket=None)
    site.produce("helpdesk", broken, f"not JSON {user}".encode(), comment(user, "I own a kayak."), key="k")
    site.wait()
    unmapped, unparsed = sorted(letters_of(site, user), key=lambda letter: letter["offset"])
    assert unmapped["cause"] == "session_id (ticket): the record has no such value"
    assert (unmapped["stage"], unmapped["topic"]) == ("sources", site.prefix + "helpdesk")
    assert "hunter2" not in unmapped["original"]
    assert unparsed["cause"].startswith("invalid JSON")
    assert said(site, user) == ["I own a kayak."]

    before, retry = len(site.records("helpdesk")), f"/v1/dead-letters/{unmapped['id']}/retry"
    assert "session_id (ticket)" in site.http.post(retry).text
    site.call("POST", retry, broken | {"ticket": 2})
    site.wait()
    assert "Cork" in site.values(user)
    assert (letters_of(site, user), len(site.records("helpdesk"))) == ([unparsed], before)


def test_an_event_that_was_relayed_after_an_erasure_is_judged_by_when_it_was_sent(site):
    user, sent_at = new_user(), str(round(time.time() * 1000))
    site.of(user, "DELETE")
    event = {"user_id": user, "session_id": "s1", "content": "I live in Lyon."}
    site.produce("chat.events", event, headers={"memstream-sent-at": sent_at})
    site.wait()
    assert said(site, user) == []


def test_reading_a_topic_again_repeats_nothing_and_brings_nobody_back(site):
    kept, erased, partly = (new_user(name) for name in ("kept", "erased", "partly"))
    for user in (kept, erased, partly):
        site.produce(
            "helpdesk", comment(user, "I live in Ghent."), comment(user, "I have a cat.", 2), key=user
        )
    site.produce("helpdesk", comment(erased, "I live in Ghent.", ticket=None))
    site.wait()
    assert len(letters_of(site, erased)) == 1
    site.of(erased, "DELETE")
    site.call("POST", "/v1/commands", {"type": "forget", "user_id": partly, "session_id": "1"})
    site.produce("helpdesk", comment(erased, "I moved to Turin."), key=erased)
    site.wait()
    assert letters_of(site, erased) == []

    def copies():
        topics = ("chat.events", "memory.dead-letters")
        return [sum(erased in json.dumps(each) for each in site.read(topic)) for topic in topics]

    events, letters = copies()
    site.stop(site.sources)
    client = admin(site)
    (deletion,) = client.delete_consumer_groups([f"{site.prefix}memstream.sources"]).values()
    deletion.result()
    status = site.call("GET", "/v1/status")
    assert status["lag"]["sources"] > 7
    assert "no worker is running sources" in status["problems"]
    site.sources = site.start_worker("sources")
    site.wait()
    assert copies() == [events + 1, letters]
    assert said(site, kept) == ["I have a cat.", "I live in Ghent."]
    assert {memory["votes"] for memory in site.memories(kept)} == {1}
    assert (said(site, erased), said(site, partly)) == (["I moved to Turin."], ["I have a cat."])


def test_records_that_the_topic_lost_before_they_were_read_are_reported(site):
    site.wait()
    assert site.call("GET", "/v1/status")["expired"] == {}
    site.stop(site.sources)
    site.produce("recent", *[comment(new_user(), "Hello")] * 3, partition=0)
    client = admin(site)
    (deletion,) = client.delete_records([TopicPartition(site.prefix + "recent", 0, OFFSET_END)]).values()
    deletion.result()
    site.sources = site.start_worker("sources")
    eventually(lambda: site.call("GET", "/v1/status")["expired"] == {site.prefix + "recent": 3})


def failing_sources(site):
    report = site.cli("doctor", check=False).stdout
    return report.partition("FAIL  sources: ")[2].partition("\n")[0]


def test_avro_waits_for_its_registry_and_its_dead_letters_can_be_read(site, registry):
    user, fields = (
        new_user(),
        [{"name": name, "type": ["null", "string"]} for name in ("user", "chat", "text")],
    )
    schema = {"type": "record", "name": "Chat", "fields": fields}
    good, bad = (
        serialized(registry, schema, {"user": user, "chat": chat, "text": "I live in Graz."})
        for chat in ("c1", None)
    )
    registry.is_down = True
    site.produce("avro", bad)
    eventually(lambda: any("Schema Registry" in each for each in site.call("GET", "/v1/status")["problems"]))
    registry.is_down = False
    site.wait()
    (letter,) = letters_of(site, user)
    assert json.loads(letter["original"]) == {"user": user, "chat": None, "text": "I live in Graz."}
    assert f"{site.prefix}avro, 0 of its latest 1 records map and 1 are refused" in failing_sources(site)
    site.produce("avro", good)
    site.wait()
    assert site.values(user) == ["Graz"]
    assert f"{site.prefix}avro, 1 of its latest 2 records map and 1 are refused" in failing_sources(site)


def test_history_waits_for_the_later_stages_and_live_records_do_not(site):
    user = new_user()
    site.stop(site.others)
    history = [comment(user, f"Result {number}", author="tool") for number in range(3000)]
    site.produce("helpdesk", *history, timestamp=IN_2025, partition=0)
    eventually(lambda: site.call("GET", "/v1/status")["lag"]["intake"] >= 1000)
    site.produce("helpdesk", comment(user, "I live in Bonn."), partition=1)
    eventually(lambda: any("Bonn" in each.get("content", "") for each in site.read("chat.events", user)))
    assert site.call("GET", "/v1/status")["lag"]["sources"] > 1000
    site.others = site.spawn("worker", "--except-group", "sources")
    site.wait()
    assert (site.values(user), len(site.read("chat.events", user))) == (["Bonn"], 3001)


def test_the_page_shows_what_its_record_becomes(site):
    page = (Path(__file__).parents[2] / "docs" / "sources.md").read_text()
    site.produce("helpdesk", json.loads(re.findall(r"```json\n(.*?)```", page, re.S)[0]))
    site.wait()
    assert site.values("4410") == ["Porto"]


def test_without_a_source_there_is_no_such_stage(stack):
    assert "sources" not in stack.call("GET", "/v1/status")["lag"]

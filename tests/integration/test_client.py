import asyncio
import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from memstream import AsyncMemory, Memory, Misconfigured, NotFound, Refused, Snapshot, Unavailable
from memstream.local.identity import start_mark
from memstream.local.state import StackState, write_state
from tests.support.installation import eventually, new_user

SECRET = "sk-test-4f9a8b7c6d5e4f3a2b1c"
TOKEN = "a-service-token-for-tests"


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("MEMSTREAM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MEMSTREAM_HOME", str(tmp_path))


def by_http(stack):
    return {"url": str(stack.http.base_url), "recall_timeout": 60}


def by_kafka(stack):
    return {"kafka": stack.addresses.kafka, "topic_prefix": stack.prefix, "recall_timeout": 60}


@pytest.fixture
def memory(stack):
    with Memory(**by_http(stack)) as client:
        yield client


@pytest.fixture
def kafka_only(stack):
    with Memory(**by_kafka(stack)) as client:
        yield client


@pytest.fixture(params=["memory", "kafka_only"])
def either(request):
    return request.getfixturevalue(request.param)


def test_what_is_added_is_recalled_and_its_secrets_never_reach_kafka(stack, either):
    user = new_user()
    said = either.add(user, f"My API key is {SECRET} and I live in Oulu", metadata={"password": "hunter2222"})
    either.log_thought(user, f"The key {SECRET} was pasted")
    stack.wait()

    context = either.recall(user, f"Where do I live? {SECRET}", strict=True)

    assert "Oulu" in context.stable
    assert stack.memories(user)[0]["source_message_ids"] == [said]
    sent = [stack.read(topic, user) for topic in ("chat.events", "memory.commands", "memory.recall.requests")]
    assert json.dumps(sent).count("[secret]") >= 3
    assert SECRET not in json.dumps(sent)


def test_memory_is_managed_alike_over_both_transports(stack, either):
    user = new_user()

    def values(status="active"):
        stack.wait()
        return stack.values(user, status)

    either.remember(user, "I live in Bergen")
    assert values() == ["Bergen"]
    either.correct(user, stack.memories(user)[0]["id"], value="Bodø")
    assert values() == ["Bodø"]
    corrected = stack.memories(user)[0]["id"]
    either.archive(user, corrected, reason="moved away")
    assert "Bodø" in values("archived")
    assert stack.of(user, path=f"/memories/{corrected}")["reason"] == "moved away"
    either.restore(user, corrected)
    assert values() == ["Bodø"]
    either.forget_user(user)
    assert values("all") == []


def test_erasing_a_session_or_a_memory_leaves_the_rest(stack, either):
    user = new_user()
    lines = {
        "a": "I live in Cork",
        "b": "I'm allergic to sesame",
        "c": "I work at Harbel",
        "d": "I love figs",
    }
    either.publish({"user_id": user, "session_id": name, "content": line} for name, line in lines.items())
    stack.wait()

    either.delete_session(user, "a")
    either.delete_session(user, "b", forget=True)
    either.forget_memory(user, next(m["id"] for m in stack.memories(user) if m["value"] == "Harbel"))
    stack.wait()

    assert stack.values(user) == ["Cork", "figs"]
    assert stack.stats(user)["messages"] == 1


def test_an_odd_id_never_widens_an_erasure(memory):
    user = f"team/{new_user()}?x=%2F é"
    kept = memory.remember(user, "I live in Cork")

    for odd in ("..", ".", "../..", "", None):
        for change in (memory.archive, memory.forget_memory):
            with pytest.raises(Refused):
                change(user, odd)
    with pytest.raises(Refused, match="session_id"):
        memory.delete_session(user, None, forget=True)

    assert memory.memories(user) == [kept]
    assert kept.user_id == user


def test_everything_about_a_user_can_be_read_and_written(memory):
    user, alias = new_user(), new_user()
    assert memory.change_settings(user, time_zone="Europe/Lisbon", aliases=[alias]) == memory.settings(alias)
    lines = [
        "I live in Lisbon",
        "Tell me about sourdough",
        "How do I feed a sourdough starter?",
        "Shorter, please",
    ]
    for line in lines:
        memory.add(user, line, session_id="s1")
    memory.end_session(user, "s1")
    memory.wait()
    memory.consolidate(user)
    memory.wait()

    (home,) = memory.memories(user, search="lisbon")
    assert memory.get(user, home.id) == home
    assert [entry.action for entry in memory.history(user, home.id)] == ["stated"]
    assert [message.content for message in memory.sources(user, home.id)] == lines[:1]
    assert memory.style(user).levels["verbosity"] < 0.5
    assert any("sourdough" in topic.name for topic in memory.topics(user))
    assert [session.session_id for session in memory.sessions(user)] == ["s1"]
    assert memory.runs(user)[0].type == "daily"
    assert memory.user_model(user).user_id == user
    assert 0 <= memory.integration_metrics(user).phi <= 1
    assert memory.distil(user, "s1", title="Baking").title == "Baking"
    memory.remember(user, "Kubectl is a tool", kind="vocabulary", value="kubectl", aliases=["cube cuddle"])
    assert "cube cuddle" in memory.vocabulary(user)[0].mishearings
    assert memory.add_learning(user, "Examples help", kind="preference") in memory.learnings(user)
    thought = memory.log_thought(user, "The oven runs hot", tags=["kitchen"])
    assert memory.thoughts(user, tag="kitchen", search="oven") == [thought]
    assert [memory.put_document(user, "notes/a b.md", "# Bread")] == memory.documents(user)
    memory.remove_document(user, "notes/a b.md")
    assert memory.stats(user).documents == 0
    assert len(memory.memories(user, limit=2)) == 2 < len(memory.memories(user))
    memory.recall(user, "Where do I live?", correlation_id="asked", strict=True)
    assert eventually(lambda: memory.recalls(user))[0].correlation_id == "asked"
    with pytest.raises(NotFound):
        memory.get(user, "nothing")


def test_an_export_comes_back_whole(memory):
    user = new_user()
    memory.add(user, "I live in Cork.\u2028It rains\x85a lot")
    memory.wait()
    lines = list(memory.export(user))
    memory.forget_user(user)

    assert all(json.loads(line)["type"] for line in lines)
    assert memory.import_user(lines) == 1
    memory.wait()
    assert [each.value for each in memory.memories(user)] == ["Cork"]


def test_a_list_longer_than_one_request_takes_is_published(stack, memory):
    user = new_user()
    # System turns are accepted and dropped, which keeps this quick.
    memory.publish(
        {"user_id": user, "session_id": "s", "role": "system", "content": str(n)} for n in range(1001)
    )

    assert [event["content"] for event in stack.read("chat.events", user)] == list(map(str, range(1001)))


def test_with_kafka_alone_commands_return_nothing_and_reads_say_what_is_missing(kafka_only):
    assert kafka_only.remember(new_user(), "I live in Cork") is None
    for read in (
        kafka_only.memories,
        kafka_only.stats,
        kafka_only.snapshot,
        lambda u: list(kafka_only.export(u)),
    ):
        with pytest.raises(Misconfigured, match="give it a url"):
            read("ana")


def test_a_wrong_topic_prefix_is_named(stack):
    with Memory(kafka=stack.addresses.kafka, topic_prefix=f"{uuid.uuid4().hex}.") as memory:
        with pytest.raises(Unavailable, match="check the prefix"):
            memory.add("ana", "hello")
        assert memory.recall("ana", "hello").degraded


def test_with_no_arguments_it_finds_a_stack_that_starts_later(stack, tmp_path):
    user = new_user()
    with Memory(recall_timeout=60) as memory:
        assert "memstream up" in memory.recall(user, "hello").error
        state = StackState(
            *(os.getpid(), start_mark(os.getpid()), True, str(stack.http.base_url), stack.addresses.kafka),
            *("", None, "rules", "", stack.prefix, []),
        )
        write_state(tmp_path, state)

        assert memory.remember(user, "I live in Cork").value == "Cork"


def test_one_client_serves_threads_a_running_loop_and_a_forked_child(memory):
    user = new_user()
    memory.remember(user, "I live in Cork")

    def knows(_=None):
        return "Cork" in memory.recall(user, "Where do I live?", strict=True).stable

    async def inside_a_loop():
        return knows()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(knows, range(16)))
    assert asyncio.run(inside_a_loop())
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if knows() else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert knows()


def test_the_asynchronous_client_outlives_an_event_loop(stack):
    user, memory = new_user(), AsyncMemory(**by_http(stack))

    async def read():
        async with memory:
            return await asyncio.gather(memory.memories(user), memory.recall(user, "Where do I live?"))

    saved = asyncio.run(memory.remember(user, "I live in Cork"))
    listed, context = asyncio.run(read())

    assert listed == [saved]
    assert "Cork" in context.stable


def test_a_subscription_starts_from_a_snapshot_and_resumes(memory):
    user = new_user()
    first = memory.remember(user, "I live in Cork")
    feed = memory.subscribe(user)
    snapshot = next(feed)
    second = memory.remember(user, "I'm allergic to sesame")
    update = next(feed)
    feed.close()
    memory.archive(user, first.id)

    assert [each.id for each in snapshot.memories] == [first.id]
    assert (update.type, update.memory.id) == ("memory.created", second.id)
    rest = memory.subscribe(user, after=(update.epoch, update.sequence), follow=False)
    assert [each.type for each in rest] == ["memory.archived"]


def test_missed_updates_are_replaced_by_a_snapshot(memory):
    user = new_user()
    start = memory.snapshot(user)
    erased, kept = memory.remember(user, "I live in Cork"), memory.remember(user, "I'm allergic to sesame")
    memory.forget_memory(user, erased.id)

    first, *_ = memory.subscribe(user, after=(start.epoch, start.sequence), follow=False)

    assert isinstance(first, Snapshot)
    assert [each.id for each in first.memories] == [kept.id]


def test_closing_ends_a_subscription_in_another_thread(memory):
    feed = memory.subscribe(new_user())
    next(feed)
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(list, feed)
        memory.close()
        assert rest.result(60) == []


def test_updates_from_kafka_come_once_and_resume(stack, memory, kafka_only):
    user, other = new_user(), new_user()
    for name, text in (
        (user, "I live in Cork"),
        (other, "I live in Leeds"),
        (user, "I'm allergic to sesame"),
    ):
        memory.remember(name, text)
    stack.wait()
    first, second = kafka_only.subscribe(user, follow=False)
    repeated = next(each for each in stack.records("memory.updates") if each.key() == user.encode())
    stack.produce("memory.updates", repeated.value(), key=repeated.key(), partition=repeated.partition())

    rest = list(kafka_only.subscribe_all(after={user: (first.epoch, first.sequence)}, follow=False))

    assert [first.memory.value, second.memory.value] == ["Cork", "sesame"]
    assert [each for each in rest if each.user_id == user] == [second]
    assert [each.memory.value for each in rest if each.user_id == other] == ["Leeds"]


def test_tokens_are_sent_and_a_users_reaches_no_one_else(stack):
    user, server = new_user(), stack.start_server(MEMSTREAM_TOKEN=TOKEN)
    url = str(server.base_url)
    with Memory(url, token=TOKEN) as service, Memory(url) as nobody:
        with Memory(url, token=service.make_token(user)) as own:
            assert own.remember(user, "I live in Cork").value == "Cork"
            with pytest.raises(Refused, match="another user"):
                own.memories(new_user())
        with pytest.raises(Misconfigured, match="token"):
            next(nobody.subscribe(user))
    stack.stop(server.process)

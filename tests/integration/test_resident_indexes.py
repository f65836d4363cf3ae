"""The indexes that recall keeps in memory follow Postgres without being rebuilt."""

import asyncio

import pytest

from memstream.api.service.wiring import Backend
from memstream.domain.events import ChatEvent
from memstream.domain.recall import RecallRequest
from memstream.recall import indexes, resident_objects
from memstream.recall.indexes import ResidentIndexes
from memstream.settings import Settings
from memstream.store import visible
from memstream.store.visible import VisibleObjects, read_audience_state
from tests.support.installation import new_user
from tests.support.services import CACHE


def _backend(stack, **settings):
    place = {"kafka": stack.addresses.kafka, "postgres": stack.addresses.postgres}
    return Backend(Settings(cache=CACHE, topic_prefix=stack.prefix, **place, **settings))


def _contents(index):
    return sorted(each.content for each in index.messages)


def test_an_index_loads_in_pages_and_takes_edits_and_erasures_in_place(stack, monkeypatch):
    monkeypatch.setattr(indexes, "_PAGE_MESSAGES", 2)
    ana, ben = new_user("ana"), new_user("ben")
    stack.say(ana, {"content": "one", "message_id": "m"}, "two", session="own")
    stack.say(ben, "three", session="ours", participants=[ana, ben])
    stack.say(ana, "four", "five " * 200, session="other")

    async def follow():
        async with _backend(stack) as backend:
            resident = ResidentIndexes(backend.database, 1 << 30)

            async def current():
                return await resident.current(await read_audience_state(backend.database, ana))

            index = await current()
            assert _contents(index) == ["five " * 200, "four", "one", "three", "two"]
            edit = {"content": "uno", "message_id": "m", "edited_at": "2099-01-01T00:00:00Z"}
            stack.say(ana, edit, session="own")
            stack.of(ana, "DELETE", "/sessions/other", forget=True)
            assert await current() is index
            assert _contents(index) == ["three", "two", "uno"]

            stack.of(ben, "DELETE")
            await resident.drop_outdated()
            await asyncio.gather(*resident._loads)
            assert "three" not in _contents(index)

    asyncio.run(follow())


def test_a_long_history_answers_with_what_has_loaded_when_postgres_is_too_slow(stack, monkeypatch):
    monkeypatch.setattr(indexes, "_MOST_AWAITED_MESSAGES", 0)
    monkeypatch.setattr(indexes, "_PAGE_MESSAGES", 1)
    ana = new_user("ana")
    stack.say(ana, "The spare key is under the fern", "We sold the boat")

    scanning, read = asyncio.Event(), ResidentIndexes._read

    async def read_pages_later(*arguments, **first_page):
        if not first_page:
            await scanning.wait()
        return await read(*arguments, **first_page)

    async def too_slow(self, *_):
        scanning.set()
        await asyncio.gather(*self._loads)
        raise TimeoutError

    monkeypatch.setattr(ResidentIndexes, "_read", read_pages_later)
    monkeypatch.setattr(ResidentIndexes, "shortlist", too_slow)

    async def ask():
        async with _backend(stack, recall_deadline_seconds=60) as backend:
            request = RecallRequest(user_id=ana, query="Where is the spare key?", kinds=["message"])
            return [await backend.recaller.recall(request) for _ in range(2)]

    first, second = asyncio.run(ask())
    assert (first.degraded, second.degraded) == (True, False)
    assert "fern" in first.volatile


def test_a_published_message_loads_its_user_before_they_ask(stack):
    ana = new_user("ana")
    stack.say(ana, "We sold the boat")

    async def expect():
        async with _backend(stack) as backend:
            recaller = backend.recaller
            recaller.expect([ChatEvent(user_id=ana, session_id="live", content="hello")])
            await asyncio.gather(*recaller._warming.values())
            await asyncio.gather(*recaller._indexes._loads)
            state = await read_audience_state(backend.database, ana)
            return _contents(recaller._indexes.held(state.generation, state.audience))

    assert asyncio.run(expect()) == ["We sold the boat"]


def test_objects_load_in_pages_and_lose_what_is_erased(stack, monkeypatch):
    monkeypatch.setattr(visible, "_PAGE_OBJECTS", 1)
    ana = new_user("ana")
    stack.say(ana, "I live in Graz and I'm allergic to sesame")
    stack.say(ana, "I work at Harbel Dairy", session="work")

    async def follow():
        async with _backend(stack) as backend:
            objects = VisibleObjects(backend.database)

            async def values():
                seen = await objects.seen(await read_audience_state(backend.database, ana))
                return sorted(each.value for each, _ in seen if each.object_type == "memory")

            assert await values() == ["Graz", "Harbel Dairy", "sesame"]
            stack.of(ana, "DELETE", "/sessions/work", forget=True)
            stack.say(ana, "I'm allergic to walnuts")
            assert await values() == ["Graz", "sesame", "walnuts"]

    asyncio.run(follow())


@pytest.fixture
def vast(stack, monkeypatch):
    """A user with more objects than a recall waits for. Their load stands still until the event is set."""
    monkeypatch.setattr(resident_objects, "_MOST_AWAITED_OBJECTS", 15)
    ana, may_load, owned = new_user("ana"), asyncio.Event(), VisibleObjects.owned
    stack.say(ana, "I'm allergic to sesame", "I live in Graz", "I love kayaking", "I love sudoku")
    stack.say(ana, "I live in Tartu")
    for number in range(15):
        stack.of(ana, "POST", "/memories", {"text": f"Locker {number} holds my skates"})

    async def held_up(*arguments):
        await may_load.wait()
        return await owned(*arguments)

    monkeypatch.setattr(VisibleObjects, "owned", held_up)
    return ana, may_load


def _around_the_load(stack, vast, **settings):
    ana, may_load = vast
    request = RecallRequest(user_id=ana, query="Graz, kayaking and sudoku", min_score=0)

    async def ask():
        async with _backend(stack, **settings) as backend:
            first = await backend.recaller.recall(request)
            may_load.set()
            (load,) = backend.recaller._objects._updates.values()
            await load
            return first, await backend.recaller.recall(request)

    return asyncio.run(ask())


def test_a_vast_memory_answers_from_its_essentials_while_it_loads(stack, vast):
    (sudoku,) = (each for each in stack.memories(vast[0]) if each["value"] == "sudoku")
    stack.call("POST", "/v1/commands", {"type": "archive", "user_id": vast[0], "memory_id": sudoku["id"]})
    first, second = _around_the_load(stack, vast, recall_deadline_seconds=60)
    assert (first.degraded, second.degraded) == (True, False)
    assert "sesame" in first.stable
    assert "I love kayaking" in first.volatile
    assert "I live in Graz [outdated; now: The user lives in Tartu.]" in first.volatile
    assert "sudoku" not in first.model_dump_json()
    assert ("skates" in first.model_dump_json(), "skates" in second.model_dump_json()) == (False, True)


def test_with_a_block_a_vast_memory_shows_nothing_until_it_has_loaded(stack, vast):
    stack.of(vast[0], "PATCH", "/settings", {"blocked_categories": ["preference", "hobby"]})
    first, second = _around_the_load(stack, vast, recall_deadline_seconds=5)
    assert (first.degraded, first.stable, first.volatile) == (True, "", "")
    assert "sesame" in second.stable
    assert "kayaking" not in second.model_dump_json()

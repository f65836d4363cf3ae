"""The whole pipeline with a real model in a real Ollama."""

import pytest

from tests.support import month
from tests.support.installation import installation, new_user
from tests.support.living import live_the_month, stored_objects
from tests.support.services import running_ollama

MODEL = "hf/HuggingFaceTB/SmolLM2-1.7B-Instruct"
PATIENCE = 1800

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def own(services, tmp_path_factory):
    with running_ollama(MODEL) as ollama:
        chosen = {"MEMSTREAM_LLM": f"ollama:{MODEL}", "OLLAMA_HOST": ollama.host}
        # One call at a time, and time for each: the model may have only two cores.
        limits = {"MEMSTREAM_LLM_CONCURRENCY": "1", "MEMSTREAM_LLM_TIMEOUT_SECONDS": "600"}
        with installation(services, tmp_path_factory.mktemp("real"), **chosen, **limits) as started:
            started.start().http.timeout = PATIENCE
            yield started


def test_statements_become_memories_and_small_talk_does_not(own):
    user = new_user()
    for line in ("morning!", "I live in Leeds", "how many ounces in a pound?", "I moved to Cork last week"):
        own.publish({"user_id": user, "session_id": "s1", "content": line})
    own.wait(PATIENCE)
    texts = [memory["text"] for memory in own.memories(user)]
    assert any("Cork" in text for text in texts)
    assert not any(word in text for text in texts for word in ("Leeds", "ounces", "morning"))


@pytest.fixture(scope="module")
def lived(own):
    user = new_user()
    live_the_month(own, user, PATIENCE)
    return stored_objects(own, user)


@pytest.mark.parametrize("check", month.CHECKS)
def test_a_month_comes_out_as_a_reader_would_expect(lived, check):
    check(lived)


def test_what_the_model_decided_replays_without_it(own, lived):
    assert own.dead_letters() == []
    assert "identical" in own.cli("replay", "--verify").stdout

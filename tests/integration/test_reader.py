"""The reader through the whole pipeline: requests in a chat, other languages, and no hub."""

import json
import socket
from pathlib import Path

import pytest

from memstream.language.reader.network import ENCODERS
from memstream.settings import MULTILINGUAL_EMBEDDER
from tests.support.installation import eventually, new_user
from tests.support.services import CACHE

LANGUAGES = Path(__file__).parents[2] / "benchmarks" / "data" / "languages.jsonl"
STATEMENTS = [json.loads(line) for line in LANGUAGES.read_text(encoding="utf-8").splitlines()]
END = {"type": "session_end"}


def reply(content):
    return {"role": "assistant", "content": content}


def shown(stack, user, query, **fields):
    context = stack.recall(user, query, min_score=0, **fields)
    return json.dumps(
        [context[part] for part in ("stable", "recent", "volatile", "items")], ensure_ascii=False
    )


def test_forgetting_archives_withholds_the_words_and_can_be_undone(stack):
    user = new_user()
    stack.say(user, "I live in Porto. Is chess hard?", reply("Porto is lovely. Chess takes time."))
    stack.say(user, "I love chess", reply("Good."), END)
    stack.say(user, "Forget that I live in Porto", reply("I will not mention Porto."), session="s2")
    [archived] = stack.memories(user, "archived")
    everything = shown(stack, user, "Do I live in Porto? What did I forget? Is chess hard?")
    assert "Porto" not in everything
    assert "Is chess hard?" in everything
    assert "Chess takes time." in everything
    assert "memory.archived" in [update["type"] for update in stack.read("memory.updates", user)]
    stack.of(user, "POST", f"/memories/{archived['id']}/restore", {})
    assert "Porto is lovely" in shown(stack, user, "Is Porto lovely?")


@pytest.mark.parametrize(
    ("lines", "word"),
    [
        (["Don't remember this, but I work at Halvorsen Bank"], "Halvorsen"),
        (["My ex keeps texting", reply("That sounds hard."), "forget what i said about my ex"], "my ex"),
        (["I take warfarin", reply("Noted."), "please forget that"], "warfarin"),
    ],
)
def test_what_is_to_be_forgotten_is_in_no_block(stack, lines, word):
    user = new_user()
    stack.say(user, "I play the oboe", reply("Nice."), *lines, reply("Understood."), END)
    everything = shown(stack, user, word).casefold()
    assert "oboe" in everything
    assert word.casefold() not in everything


def test_erasing_what_stands_for_forgotten_words_erases_those_words(stack):
    user = new_user()
    stack.say(user, "What is the best way to serve kumquats?", "forget what i said about kumquats")
    [stand_in] = stack.memories(user, "archived")
    stack.of(user, "POST", f"/memories/{stand_in['id']}/forget")
    assert "kumquat" not in stack.export(user)


def test_a_standing_request_is_shown_to_its_author_alone(stack):
    user, friend = new_user(), new_user()
    stack.of(user, "PATCH", "/settings", {"default_visibility": "shared"})
    stack.say(user, "always use pnpm, never npm", "I play the oboe")
    assert "The user asked: “always use pnpm, never npm”" in stack.recall(user, "hello")["stable"]
    in_company = shown(stack, user, "pnpm", participants=[friend])
    assert "oboe" in in_company
    assert "pnpm" not in in_company


def test_a_passing_thing_reaches_stable_only_when_it_is_repeated(stack):
    user = new_user()
    stack.say(user, "I've got a bit of a cold")
    assert stack.memories(user)
    assert "cold" not in stack.recall(user, "hello")["stable"]
    stack.say(user, "I've got a bit of a cold", session="s2")
    assert "cold" in stack.recall(user, "hello")["stable"]


def test_health_can_be_blocked(stack):
    user = new_user()
    stack.cli("settings", "--user", user, "--never-tag", "health")
    stack.say(user, "im on sertraline 50mg, helps a bit", "I live in Oulu")
    assert stack.values(user) == ["Oulu"]
    refusal = stack.http.post(f"/v1/users/{user}/memories", json={"text": "I have asthma"})
    assert (refusal.status_code, "health" in refusal.text) == (422, True)


def test_today_is_the_day_on_the_authors_clock(stack):
    user = new_user()
    stack.say(user, "I passed my exam today", created_at="2026-03-10T19:30:00-07:00")
    assert [memory["occurred_at"][:10] for memory in stack.memories(user)] == ["2026-03-10"]


def test_interests_and_summaries_come_from_what_the_reader_kept(stack):
    user = new_user()
    sessions = [
        ["I'm new to Python. How do I read a CSV file?", "And how do I skip its header in Python?"],
        ["My Python script fails with a KeyError", "Let's not talk about politics by the way"],
        ["I'm planning a trip to Japan", 'Tidy up this note: "Hi, my name is Greg and I live in Leeds"'],
        ["The delivery is on Thursday", "no I said Tuesday"],
    ]
    for number, (first, second) in enumerate(sessions):
        stack.say(user, first, reply("I see."), second, reply("Right."), END, session=f"s{number}")
    profile = [json.loads(line) for line in stack.export(user).splitlines()]
    topics = {line["topic"]["name"]: line["topic"]["avoid"] for line in profile if line["type"] == "topic"}
    summaries = " ".join(line["summary"]["text"] for line in profile if line["type"] == "summary")
    [model] = [line["user_model"] for line in profile if line["type"] == "user_model"]
    assert topics.items() >= {"Python": False, "Japan": False, "politics": True}.items()
    assert not topics.keys() & {"KeyError", "CSV", "file"}
    assert model["proficiency"]["Python"] < 0.3
    assert ("Tuesday" in summaries, "Thursday" in summaries, "Greg" in summaries) == (True, False, False)


def test_status_notices_other_languages_and_any_then_reads_them(fresh):
    fresh.start()
    fresh.publish(*({"user_id": f"u{n}", "session_id": "s", **line} for n, line in enumerate(STATEMENTS)))
    fresh.wait()
    assert "MEMSTREAM_LANGUAGES=any" in fresh.call("GET", "/v1/status")["notes"][0]
    assert "FAIL  reader" in fresh.cli("doctor", check=False).stdout
    fresh.stop(fresh.worker)
    fresh.environment["MEMSTREAM_LANGUAGES"] = "any"
    fresh.start_worker()
    fresh.cli("replay", "--re-extract")
    kept = [
        any(line["value"] in memory["text"] for memory in fresh.memories(f"u{n}"))
        for n, line in enumerate(STATEMENTS)
    ]
    assert sum(kept) >= 0.9 * len(kept)
    # It has vectors, so it keeps its embedder, and nothing is wrong with that.
    assert fresh.cli("doctor").returncode == 0


def test_a_new_multilingual_installation_finds_by_meaning_across_languages(fresh):
    fresh.environment |= {"MEMSTREAM_LANGUAGES": "any", "MEMSTREAM_STANDING_REQUESTS": "false"}
    fresh.start()
    fresh.say("ana", "Soy alérgica a las nueces", "Mein Fahrrad ist kaputt", "always answer me in French")
    assert fresh.call("GET", "/v1/status")["embedder"] == MULTILINGUAL_EMBEDDER
    assert "nueces" in fresh.recall("ana", "walnut allergy", kinds=["message"], limit=1)["items"][0]["text"]
    keys = {memory["key"]: memory["value"] for memory in fresh.memories("ana")}
    assert (keys["allergy"], "instruction" in keys) == ("las nueces", False)


def test_without_the_hub_only_reading_waits_until_a_folder_is_given(fresh, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        no_hub = f"http://127.0.0.1:{unused.getsockname()[1]}"
    folder = ENCODERS["en"].folder(CACHE)
    offline = {"MEMSTREAM_CACHE": str(tmp_path / "cache"), "HF_ENDPOINT": no_hub, "HF_HUB_OFFLINE": "1"}
    fresh.environment |= offline | {"MEMSTREAM_EMBEDDER": f"onnx:{folder}"}
    fresh.start()
    fresh.publish({"user_id": "ana", "session_id": "s", "content": "I live in Oulu"})
    eventually(lambda: "Oulu" in fresh.recall("ana", "Oulu")["volatile"])
    fresh.of("ana", "POST", "/memories", {"text": "Ana keeps bees"})
    assert fresh.values("ana") == ["Ana keeps bees"]
    assert "MEMSTREAM_READER_FOLDER" in fresh.cli("doctor", check=False).stdout
    fresh.stop(fresh.worker)
    wrong = fresh.cli("worker", check=False, MEMSTREAM_READER_FOLDER=str(tmp_path))
    assert (wrong.returncode != 0, "model.safetensors" in wrong.stdout + wrong.stderr) == (True, True)
    fresh.start_worker(MEMSTREAM_READER_FOLDER=str(folder))
    fresh.wait()
    assert fresh.values("ana") == ["Ana keeps bees", "Oulu"]

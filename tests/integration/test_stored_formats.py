"""What an earlier release stored still opens. The fixtures are never edited."""

import json
from pathlib import Path

from tests.support.installation import eventually
from tests.support.living import exported

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def _lines(name):
    return [json.loads(line) for line in (FORMAT_1 / name).read_text(encoding="utf-8").splitlines()]


def _assert_holds_what_was_exported(installation):
    """Later releases may add fields and objects, and may not lose or change any."""
    expected = [line for line in _lines("export.jsonl") if "id" in line.get(line["type"], {})]
    held = {
        (line["type"], line.get(line["type"], {}).get("id")): line for line in exported(installation, "ana")
    }
    # Which side of its threshold phi is on depends on the reader's settings.
    expected = [line for line in expected if line["type"] != "integration"]
    assert len(expected) > 20
    for line in expected:
        kind = line["type"]
        assert line[kind].items() <= held[kind, line[kind]["id"]][kind].items()
    assert "cracked mug" in installation.recall("ana", "Which mug cracked in the kiln?")["volatile"]
    assert "quinces" not in installation.export("ana")


def test_logs_of_format_1_replay_into_the_same_memory(fresh):
    worker = fresh.start_worker("index", "project")
    fresh.http = fresh.start_server()
    for record in _lines("logs.jsonl"):
        fresh.produce(record["topic"], record["value"], key=record["key"], partition=record["partition"])
    eventually(lambda: not any(map(fresh.call("GET", "/v1/status")["lag"].get, ("index", "project"))))
    fresh.stop(worker)
    fresh.drop_database()
    fresh.cli("replay")
    _assert_holds_what_was_exported(fresh)


def test_an_export_of_format_1_imports_whole(stack):
    stack.cli("import", FORMAT_1 / "export.jsonl", "--wait")
    try:
        _assert_holds_what_was_exported(stack)
    finally:
        stack.of("ana", "DELETE")


def test_rows_without_the_newer_fields_verify_and_take_votes(fresh):
    fresh.start().say("ana", "I live in Cork")
    newer = ["exact", "passing", "tags", "foreign", "utc_offset", "restored"]
    fresh.sql("UPDATE objects SET body = body - %s::text[]", newer)
    fresh.sql("UPDATE findings SET body = body - %s::text[]", newer)
    fresh.sql("UPDATE journal SET body = (body::jsonb - %s::text[])::json", newer)
    assert "identical" in fresh.cli("replay", "--verify").stdout
    fresh.say("ana", "i live in cork", session="s2")
    assert [memory["votes"] for memory in fresh.memories("ana") if memory["key"] == "home"] == [2]

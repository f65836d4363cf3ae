"""mem0 and Hindsight on the same messages, questions, embedding model and Postgres server."""

import json
import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import urlsplit

import psycopg
from psycopg import sql

from benchmarks.harness.bench import Bench, Timings, degraded, timed
from benchmarks.harness.datasets import Question, share_found
from benchmarks.harness.launcher import ANYONE
from benchmarks.harness.results import ROOT, Figure
from benchmarks.harness.usage import settle

PEERS = {"mem0": "mem0", "hindsight": "Hindsight"}
_RATE = "messages/s"
# A peer gets none of the caller's keys: only what it needs to run, and to download its models.
_INHERITED = ("PATH", "HOME", "LANG", "XDG_CACHE_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "HF_HOME")
_PRIVATE = {
    "OPENAI_API_KEY": "dummy",
    "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
    "MEM0_TELEMETRY": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}


def _run(bench: Bench, peer: str, job: dict[str, Any]) -> Any:
    assert bench.peers
    folder, server = bench.services.folder / peer, bench.services.postgres.dsn
    folder.mkdir()
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(peer)))
    postgres = urlsplit(server)._replace(path=f"/{peer}").geturl()
    (folder / "job.json").write_text(json.dumps({**job, "postgres": postgres}))
    environment = {n: v for n, v in os.environ.items() if n in _INHERITED or n.startswith("HF_HUB_")}
    python, driver = bench.peers.absolute() / peer / "bin/python", ROOT / f"benchmarks/peers/{peer}_driver.py"
    ran = subprocess.run(
        [python, driver, "job.json", "result.json"],
        cwd=folder,
        env=environment | _PRIVATE | {"MEM0_DIR": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if ran.returncode:
        raise RuntimeError(f"{peer} failed:\n{ran.stdout[-4000:]}")
    return json.loads((folder / "result.json").read_text())


def _quality(key: str, name: str, questions: Sequence[Question], found: Iterable[list[str]]) -> Figure:
    share = fmean(share_found(*pair) for pair in zip(questions, found, strict=True))
    return Figure(f"{key}_recall", f"{name}, recall@10 on {len(questions)} questions", share)


def _spread(questions: Sequence[Question], number: int) -> list[Question]:
    number = min(number, len(questions))
    return [questions[at * len(questions) // number] for at in range(number)]


def _held_out_weights(bench: Bench) -> Path | None:
    """A file that gives every user the weights which were fitted without the compared conversation."""
    if bench.folds is None:
        return None
    path = bench.services.folder / "folds.json"
    path.write_text(json.dumps({ANYONE: json.loads(bench.folds.read_text())[bench.questions[0]["user_id"]]}))
    return path


def peers(bench: Bench) -> Iterator[Figure]:
    """Ingest, search and recall@10 beside mem0 and Hindsight. Needs --peers."""
    present = {peer: title for peer, title in PEERS.items() if bench.peers and (bench.peers / peer).is_dir()}
    if not present:
        raise RuntimeError(f"{bench.peers} holds no environment named {' or '.join(PEERS)}")
    installation = bench.installation("real", folds=_held_out_weights(bench))
    user, questions = bench.name("compared"), bench.questions
    # Without a copy's tag, since quality is measured. No other section sends these texts.
    events = [{**event, "user_id": user} for event in bench.copies.events[: bench.user_messages]]
    few = _spread(questions, bench.slow_queries)
    seconds = installation.ingest(events)
    installation.require_complete(events)
    settle(installation)
    ours = timed(installation.http.recall, user, bench.copies.queries(questions, len(questions)))
    yield Figure("memstream_ingest", f"memstream, ingest of {len(events):,}", len(events) / seconds, _RATE)
    yield from ours.figures("memstream", "memstream, a whole context over HTTP")
    yield degraded(ours)
    for key, asked in (("memstream", questions), ("memstream_few", few)):
        yield _quality(key, "memstream", asked, (installation.http.top_ten(user, q["query"]) for q in asked))
    bench.stop()

    job = {
        "warm_up": bench.copies.history("warm-up", 20),
        "events": events,
        "queries": [question["query"] for question in questions],
        "slow_queries": [question["query"] for question in few],
    }
    ingests, searches = [], []
    for peer, title in present.items():
        result = _run(bench, peer, job)
        name = f"{title} {result['version']}"
        ingests.append(result["ingest_seconds"])
        searches.append(Timings(result["plain"]["milliseconds"]))
        yield Figure(f"{peer}_ingest", f"{name}, ingest", len(events) / ingests[-1], _RATE)
        yield from searches[-1].figures(peer, f"{name}, search without reranking")
        yield _quality(peer, name, questions, result["plain"]["found"])
        if reranked := result.get("reranked"):
            yield from Timings(reranked["milliseconds"]).figures(f"{peer}_reranked", f"{name}, reranked")
            yield _quality(f"{peer}_reranked", f"{name}, reranked", few, reranked["found"])
    rival = "the faster peer" if len(present) > 1 else next(iter(present.values()))
    yield Figure("ingest_ratio", f"Ingest against {rival}", min(ingests) / seconds, "×", at_least=3)
    for rank in ("p50", "p95"):
        ratio = getattr(ours, rank) / min(getattr(timings, rank) for timings in searches)
        yield Figure(f"{rank}_ratio", f"Recall {rank} against {rival}", ratio, "×", at_most=0.33)

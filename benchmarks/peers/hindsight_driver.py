"""Hindsight's server on loopback, without a language model, first without its reranker and then with it."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
from job import EMBEDDER, read_job, searched, seconds_for, text_of, write_result

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_BATCH = 1000
_START_SECONDS = 600


@contextmanager
def _server(postgres: str) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "DATABASE_URL": postgres,
        "HOST": "127.0.0.1",
        "PORT": str(port),
        "LLM_PROVIDER": "none",
        "EMBEDDINGS_PROVIDER": "local",
        "EMBEDDINGS_LOCAL_MODEL": EMBEDDER,
        "RERANKER_LOCAL_MODEL": RERANKER,
        "OTEL_TRACES_ENABLED": "false",
        "LOG_LEVEL": "warning",
    }
    environment = os.environ | {f"HINDSIGHT_API_{name}": value for name, value in settings.items()}
    server = subprocess.Popen([Path(sys.executable).with_name("hindsight-api")], env=environment)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=3600, trust_env=False) as client:
            give_up_at = time.monotonic() + _START_SECONDS
            while server.poll() is None and time.monotonic() < give_up_at:
                with suppress(httpx.TransportError):
                    if client.get("/health").is_success:
                        break
                time.sleep(0.5)
            else:
                sys.exit("Hindsight did not start")
            yield client
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(30)
        server.kill()


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    job = read_job()
    # Some results come without their metadata.
    by_text = {text_of(e).strip(): {"id": e["message_id"]} for e in (*job["warm_up"], *job["events"])}
    with _server(job["postgres"]) as client:

        def call(method: str, path: str, **body: Any) -> Any:
            return client.request(method, f"/v1/default/banks/{path}", json=body).raise_for_status().json()

        def add(bank: str, events: list[dict[str, Any]]) -> None:
            items = [
                {"content": text_of(e), "timestamp": e["created_at"], "metadata": {"id": e["message_id"]}}
                for e in events
            ]
            for start in range(0, len(items), _BATCH):
                call("POST", f"{bank}/memories", items=items[start : start + _BATCH])

        def search(bank: str, query: str) -> list[str]:
            options = {"max_tokens": 1000, "include": {"entities": None}}
            results = call("POST", f"{bank}/memories/recall", query=query, **options)["results"]
            return [(result.get("metadata") or by_text[result["text"].strip()])["id"] for result in results]

        add("warm-up", job["warm_up"])
        seconds = seconds_for(add, "measured", job["events"])
        modes = {}
        for mode, queries in (("plain", job["queries"]), ("reranked", job["slow_queries"])):
            for bank in ("warm-up", "measured"):
                call("PATCH", f"{bank}/config", updates={"enable_reranking": mode == "reranked"})
            modes[mode] = searched(search, queries)
    write_result(version=version("hindsight-api-slim"), ingest_seconds=seconds, **modes)


if __name__ == "__main__":
    main()

"""A sentence model run in this process.

Each text is run alone. An int8 model scales its activations by the whole batch, so a batched text's
vector would depend on its batch mates. Cores are used by running several texts at once, each on one
thread, so that no thread ever spins.
"""

import asyncio
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from memstream.domain.errors import Misconfigured
from memstream.language.bert import open_session
from memstream.language.hub import TOKENIZER
from memstream.language.loading import Lazy
from memstream.language.threads import bulk_threads, thread_count
from memstream.providers.embedders.cached import unit
from memstream.providers.embedders.embedder import Vector
from memstream.providers.embedders.onnx_config import pooling, prompts
from memstream.providers.embedders.onnx_files import locate
from memstream.settings import Settings

_MAX_TOKENS = 256
_TOKEN_INPUTS = {"input_ids", "attention_mask", "token_type_ids", "position_ids"}
_TEXTS_PER_JOB = 8
# Bulk work stands aside for queries, but an endless stream of them must not stop it.
_MAX_YIELD_SECONDS = 0.02
_RETRY_DOWNLOAD_SECONDS = 5


class _Model:
    def __init__(self, name: str, cache: Path) -> None:
        folder, graph = locate(name, cache)
        from tokenizers import Tokenizer, Truncation

        try:
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._session = open_session(graph)
        except Exception as error:  # neither library's errors have a narrower base
            raise Misconfigured(f"cannot load the embedder in {folder}: {error}") from error
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        inputs = self._session.get_inputs()
        self._past = {node.name: _empty(node) for node in inputs if node.name.startswith("past_key_values")}
        self._inputs = {node.name for node in inputs} - self._past.keys()
        if unknown := self._inputs - _TOKEN_INPUTS:
            raise Misconfigured(f"{name} is not a sentence model: it needs the input {min(unknown)}")
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self._pool, self.prefixes = pooling(name, folder), prompts(folder)

    def embed(self, text: str) -> Vector | None:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        feed = {name: known[name] for name in self._inputs} | self._past
        states = self._session.run([self._output], feed)[0][0]
        return unit(states if states.ndim == 1 else self._pool(states))


def _empty(past: Any) -> Any:
    """A decoder's cache of earlier tokens, for one text and with none in it."""
    sizes = [size if isinstance(size, int) else 0 for size in past.shape[1:]]
    return np.zeros([1, *sizes], np.float16 if "float16" in past.type else np.float32)


class OnnxEncoder:
    def __init__(self, name: str, settings: Settings) -> None:
        self._model = Lazy(lambda: _Model(name, settings.cache), _RETRY_DOWNLOAD_SECONDS)
        self._queries = ThreadPoolExecutor(thread_count(), "embed-query")
        self._bulk = bulk_threads("embed-bulk")
        self._queries_waiting = 0
        self._no_queries = threading.Event()
        self._no_queries.set()

    async def encode(self, texts: Sequence[str], *, urgent: bool) -> list[Vector | None]:
        run = asyncio.get_running_loop().run_in_executor
        if not urgent:
            parts = (texts[at : at + _TEXTS_PER_JOB] for at in range(0, len(texts), _TEXTS_PER_JOB))
            done = await asyncio.gather(*(run(self._bulk, self._embed, part, False) for part in parts))
            return [vector for part in done for vector in part]
        self._queries_waiting += 1
        self._no_queries.clear()
        try:
            return await run(self._queries, self._embed, texts, True)
        finally:
            self._queries_waiting -= 1
            if not self._queries_waiting:
                self._no_queries.set()

    async def prefixes(self) -> tuple[str, str]:
        return (await asyncio.get_running_loop().run_in_executor(self._queries, self._model.get)).prefixes

    async def close(self) -> None:
        for pool in (self._queries, self._bulk):
            pool.shutdown(wait=False, cancel_futures=True)
        self._model.value = None

    def _embed(self, texts: Sequence[str], urgent: bool) -> list[Vector | None]:
        model = self._model.get()
        vectors = []
        for text in texts:
            if not urgent:
                self._no_queries.wait(_MAX_YIELD_SECONDS)
            vectors.append(model.embed(text))
        return vectors

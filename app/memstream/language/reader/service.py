"""The reader as a process uses it: loaded once, run off the event loop, and remembering what it read."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar

from cachetools import LRUCache

from memstream.domain.ids import digest
from memstream.language.bert import Array
from memstream.language.loading import Lazy
from memstream.language.reader.annotation import Annotation
from memstream.language.reader.decoding import decode
from memstream.language.reader.inputs import ASSISTANT, USER, question_in
from memstream.language.reader.network import ENCODERS, Network, SentenceEncoder
from memstream.language.threads import bulk_threads, thread_count

Arguments = ParamSpec("Arguments")
ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

# A session's summary needs the same readings as its extraction did, some minutes later.
_CLAUSES_REMEMBERED = 20_000
_RETRY_DOWNLOAD_SECONDS = 15


class Reader:
    def __init__(self, languages: str, cache: Path, folder: Path | None = None) -> None:
        self._encoder, self._cache, self._folder = ENCODERS[languages], cache, folder
        self.name = self._encoder.model
        self._network = Lazy(self._load, _RETRY_DOWNLOAD_SECONDS)
        self._sentences = Lazy(lambda: SentenceEncoder(self._encoder, self._encoder_folder(), cache))
        self._remembering = threading.Lock()
        self._read: LRUCache[str, Annotation] = LRUCache(
            _CLAUSES_REMEMBERED, getsizeof=lambda read: min(_CLAUSES_REMEMBERED, len(read.clauses) + 1)
        )
        self._threads: ThreadPoolExecutor = bulk_threads("read")

    @property
    def is_loaded(self) -> bool:
        return self._network.value is not None

    def load(self) -> Network:
        """Raises Unavailable while the encoder cannot be downloaded, and Misconfigured for a wrong folder."""
        return self._network.get()

    def _load(self) -> Network:
        return Network(self._encoder, self._encoder_folder(), self._cache)

    def _encoder_folder(self) -> Path:
        return self._folder.expanduser() if self._folder else self._encoder.folder(self._cache)

    def embed(self, text: str) -> Array:
        """A unit vector, whichever embedder the installation has. It blocks, and raises what `load` does."""
        ids = self.load().tokenizer.ids(text)
        return self._sentences.get().run(ids)

    def read(self, text: str, previous: str = "", *, by_assistant: bool = False) -> Annotation:
        """Reads a message with the turn before it. It blocks, and raises what `load` does."""
        key = digest(by_assistant, question_in(previous), previous[-400:], text)
        with self._remembering:
            annotation = self._read.get(key)
        if annotation is None:
            network = self.load()
            windows = network.tokenizer.windows(text, previous, ASSISTANT if by_assistant else USER)
            runs = [(window, network.run(window)) for window in windows]
            annotation = decode(text, runs, self._encoder.foreign_from)
            with self._remembering:
                self._read[key] = annotation
        return annotation

    async def run(
        self, work: Callable[Arguments, ResultT], *arguments: Arguments.args, **named: Arguments.kwargs
    ) -> ResultT:
        """Runs work that reads, on one of the reader's threads."""
        return await asyncio.wrap_future(self._threads.submit(work, *arguments, **named))

    async def map(self, work: Callable[[ItemT], ResultT], items: Sequence[ItemT]) -> list[ResultT]:
        """Shares the items among the threads, so that one user's import has every core."""
        size = max(1, -(-len(items) // thread_count()))

        def share_from(start: int) -> list[ResultT]:
            return [work(item) for item in items[start : start + size]]

        shares = (self.run(share_from, start) for start in range(0, len(items), size))
        return [result for share in await asyncio.gather(*shares) for result in share]


@cache
def shared_reader(languages: str, cache: Path, folder: Path | None) -> Reader:
    """One for each process. Cheap: nothing is downloaded or loaded before the first text."""
    return Reader(languages, cache, folder)

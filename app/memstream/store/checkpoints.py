"""The long folds that a worker keeps between batches, so that one more vote need not read all the others."""

from cachetools import LRUCache

from memstream.caches import erasable
from memstream.kinds.folding import SlotFold
from memstream.store.generations import Write
from memstream.store.objects import Slot

# A shorter slot is quick to read again.
_FEWEST_ENTRIES = 20
_MOST_ENTRIES = 8_000  # each costs up to a kilobyte


class Checkpoints:
    """Those of one partition. They hold only while nothing else has written it since this worker did."""

    def __init__(self) -> None:
        self._folds: LRUCache[Slot, SlotFold] = erasable(
            LRUCache(_MOST_ENTRIES, getsizeof=lambda fold: min(fold.size, _MOST_ENTRIES // 2))
        )
        self._reached: tuple[str, int] | None = None

    def begin(self, write: Write) -> None:
        """Forgets them after a failed batch, another worker's turn, a replay or a restored backup."""
        if self._reached != (write.generation, write.next_offset):
            self.clear()
        self._reached = None

    def committed(self, write: Write, next_offset: int) -> None:
        self._reached = write.generation, next_offset

    def take(self, slot: Slot) -> SlotFold | None:
        return self._folds.pop(slot, None)

    def keep(self, slot: Slot, fold: SlotFold) -> None:
        if fold.is_resumable and fold.size >= _FEWEST_ENTRIES:
            self._folds[slot] = fold

    def clear(self) -> None:
        self._folds.clear()

"""Runs a batch through the network, and scores each head against its targets."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from memstream.language.reader.labels import HEADS
from training.network import Tagger
from training.targets import IGNORED, Targets

ROW_TOKENS = 144
Batch = Sequence[Sequence[Targets]]

# A word's loss against a clause's or a mark's.
_WORD_WEIGHTS = {"edge": 0.5, "mark": 0.7, "verb": 0.3, "topic": 0.3}


class Scored(NamedTuple):
    logits: Tensor
    wanted: Tensor
    weights: Tensor

    def loss(self, temperature: float = 1.0) -> Tensor:
        """Class numbers are wanted of a softmax, and rows of truths of sigmoids."""
        logits = self.logits / temperature
        if self.wanted.dim() == 1:
            return functional.cross_entropy(logits, self.wanted, reduction="none") @ self.weights
        each = functional.binary_cross_entropy_with_logits(logits, self.wanted.float(), reduction="none")
        return each.sum(1) @ self.weights


def _packed(rows: Batch) -> tuple[list[Tensor], list[int]]:
    """The network's inputs, and the place among them of each word."""
    tokens: list[tuple[int, int, int, int]] = []
    places = []
    for row in rows:
        for owner, targets in enumerate(row, 1):
            window = targets.window
            places += [len(tokens) + at for at in window.places]
            tokens += [(token, window.segments[at], at, owner) for at, token in enumerate(window.ids)]
        tokens += [(0, 0, 0, 0)] * (-len(tokens) % ROW_TOKENS)
    return list(torch.tensor(tokens).reshape(len(rows), ROW_TOKENS, 4).unbind(2)), places


def _averaged(logits: Tensor, ranges: Sequence[tuple[int, int]]) -> Tensor:
    sums = functional.pad(logits.cumsum(0), (0, 0, 1, 0))
    first, end = torch.tensor(ranges, dtype=torch.long).reshape(-1, 2).T
    return (sums[end] - sums[first]) / (end - first)[:, None]


def score(tagger: Tagger, rows: Batch) -> dict[str, Scored]:
    inputs, places = _packed(rows)
    words = tagger(*inputs).flatten(0, 1)[places]
    batch = [targets for row in rows for targets in row]

    marks, clauses, messages, offset = [], [], [], 0
    for targets in batch:
        marks += [((offset + first, offset + end), *rest) for first, end, *rest in targets.marks]
        clauses += [((offset + first, offset + end), *rest) for first, end, *rest in targets.clauses]
        messages.append(
            ((offset + len(targets.window.context), offset + len(targets.weights)), [targets.foreign])
        )
        offset += len(targets.weights)

    scored = {}
    for head in ("role", *_WORD_WEIGHTS):
        wanted = torch.tensor([int(label) for targets in batch for label in targets.words[head]])
        weights = torch.tensor([_WORD_WEIGHTS.get(head, weight) for t in batch for weight in t.weights])
        known, logits = wanted != IGNORED, words[:, HEADS[head]]
        wanted = wanted[:, None] if logits.shape[1] == 1 else wanted
        scored[head] = Scored(logits[known], wanted[known], weights[known])
    statements = [clause for clause in clauses if clause[1] != IGNORED]
    pooled = {
        "key": (marks, 1, 1.3),
        "act": (marks, 2, 1.5),
        "kind": (statements, 1, 0.5),
        "quality": (statements, 2, 0.5),
        "remark": (clauses, 3, 2.5),
        "foreign": (messages, 1, 0.5),
    }
    for head, (units, column, weight) in pooled.items():
        if units:
            logits = _averaged(words[:, HEADS[head]], [unit[0] for unit in units])
            wanted = torch.tensor([unit[column] for unit in units])
            scored[head] = Scored(logits, wanted, torch.full((len(units),), weight))
    return scored

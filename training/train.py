"""Trains the reader, and writes its weights into the package: `python -m training.train DATA`."""

import argparse
import random
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from memstream.language.hub import TOKENIZER
from memstream.language.reader.inputs import WordTokenizer
from memstream.language.reader.labels import HEADS
from memstream.language.reader.network import ENCODERS
from memstream.settings import Settings
from training.augment import Augmenter
from training.corpus import Corpus
from training.losses import ROW_TOKENS, Batch, Scored, score
from training.markup import Example
from training.network import Tagger
from training.targets import Targets, targets_of

SEED = 7
_BATCH_ROWS, _OPEN_ROWS = 5, 30
# The encoder's states are small, so the head needs large weights before the layers under it can learn.
_HEAD_RATE = 1.5e-2
_WARM_UP = 0.04
_TEMPERATURES = [step / 20 for step in range(14, 41)]


@dataclass(frozen=True)
class Recipe:
    frozen: int  # layers
    epochs: int
    rate: float


# The multilingual encoder's lower layers are what carries English examples over to other languages.
RECIPES = {"en": Recipe(frozen=0, epochs=5, rate=2e-4), "any": Recipe(frozen=3, epochs=2, rate=2e-4)}


def batches(examples: Iterable[Example], tokenizer: WordTokenizer, chance: random.Random) -> list[Batch]:
    """Windows are packed into rows, so that a batch mixes all lengths and little of it is padding."""
    every = [targets for example in examples for targets in targets_of(example, tokenizer)]
    chance.shuffle(every)
    rows: list[list[Targets]] = []
    room: list[int] = []
    for targets in every:
        size = len(targets.window.ids)
        at = next(
            (at for at in range(max(0, len(rows) - _OPEN_ROWS), len(rows)) if room[at] >= size), len(rows)
        )
        if at == len(rows):
            rows.append([])
            room.append(ROW_TOKENS)
        rows[at].append(targets)
        room[at] -= size
    chance.shuffle(rows)
    return [rows[at : at + _BATCH_ROWS] for at in range(0, len(rows), _BATCH_ROWS)]


def fit(tagger: Tagger, steps: Sequence[Batch], rate: float) -> None:
    groups = [
        {"params": list(tagger.body.values())},
        {"params": list(tagger.head.values()), "lr": _HEAD_RATE},
    ]
    optimiser = torch.optim.Adam(groups, lr=rate, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (_WARM_UP * len(steps)), 1.0, 1.5 * (1 - step / len(steps)))
    )
    started, losses = time.monotonic(), []
    for number, batch in enumerate(steps, 1):
        loss = sum(head.loss() for head in score(tagger, batch).values()) / len(batch)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(
            [weight for group in groups for weight in group["params"]], 1.0, foreach=True
        )
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if number % 100 == 0:
            minutes = (time.monotonic() - started) / 60
            print(
                f"step {number} of {len(steps)}: loss {sum(losses[-100:]) / 100:.2f}, {minutes:.1f} min",
                flush=True,
            )


@torch.no_grad()
def calibrate(tagger: Tagger, unseen: Sequence[Batch]) -> None:
    """Scales each head so that its probabilities fit examples that it was not trained on."""
    scored = [score(tagger, batch) for batch in unseen]
    for name, rows in HEADS.items():
        head = Scored(*map(torch.cat, zip(*(each[name] for each in scored if name in each), strict=True)))
        temperature = min(_TEMPERATURES, key=lambda temperature: head.loss(temperature).item())
        for weight in tagger.head.values():
            weight[rows] /= temperature
        print(f"{name}: {_accuracy(head):.3f} right, temperature {temperature}")


def _accuracy(head: Scored) -> float:
    if head.wanted.dim() == 1:
        return (head.logits.argmax(1) == head.wanted).float().mean().item()
    return ((head.logits > 0) == head.wanted).all(1).float().mean().item()


def train(data: Path, languages: str, epochs: int | None, output: Path | None) -> None:
    torch.manual_seed(SEED)
    chance, encoder, recipe = random.Random(SEED), ENCODERS[languages], RECIPES[languages]
    folder = encoder.folder(Settings().cache)
    tokenizer, corpus = WordTokenizer(folder / TOKENIZER), Corpus.load(data, languages)
    augmenter = Augmenter(corpus.labelled, SEED)
    drawn = (augmenter.epoch(corpus.draw(chance)) for _ in range(epochs or recipe.epochs))
    steps = [batch for examples in drawn for batch in batches(examples, tokenizer, chance)]
    print(f"{encoder.model}: {len(corpus.labelled)} labelled examples, {len(steps)} steps", flush=True)
    tagger = Tagger(folder, encoder.layers, recipe.frozen)
    fit(tagger, steps, recipe.rate)
    calibrate(tagger, batches(corpus.calibration, tokenizer, chance))
    tagger.save(output or encoder.tuning)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds open/")
    parser.add_argument("--languages", choices=ENCODERS, help="train only this reader")
    parser.add_argument("--epochs", type=int, help="fewer, for a quick look")
    parser.add_argument("--output", type=Path, help="write the weights here, with --languages")
    options = parser.parse_args()
    for languages in [options.languages] if options.languages else ENCODERS:
        train(options.data, languages, options.epochs, options.output)


if __name__ == "__main__":
    main()

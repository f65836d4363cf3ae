"""The reader's network in PyTorch. `memstream.language.bert` builds the same one for onnxruntime."""

from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor
from torch.nn import functional

from memstream.language.bert import SEGMENTS, WEIGHTS
from memstream.language.reader.labels import HEADS, OUTPUTS
from memstream.language.reader.network import STEP

_ATTENTION_HEADS = 12
_EPSILON = 1e-12
_DROPOUT = 0.1
# A difference is stored in steps of this share of its spread: about four bits a weight, once compressed.
_STEP_SHARE = 0.25
_RARE = -5.0


def _dropped(states: Tensor) -> Tensor:
    return functional.dropout(states, _DROPOUT, training=torch.is_grad_enabled())


class Tagger:
    """The first `frozen` of `layers` keep their weights, and so do the words' embeddings."""

    def __init__(self, folder: Path, layers: int, frozen: int) -> None:
        base = {name: torch.from_numpy(weight) for name, weight in load_file(folder / WEIGHTS).items()}
        self._layers, self._base = layers, base
        tuned = tuple(f"encoder.layer.{layer}." for layer in range(frozen, layers))
        self.body = {name: weight.clone() for name, weight in base.items() if name.startswith(tuned)}
        width = base[SEGMENTS].shape[1]
        # Context, the user and the assistant have to look different to the frozen layers too.
        segments = base[SEGMENTS][[1, 0, 0]].clone()
        segments[2] += 0.3 * base[SEGMENTS].std() * torch.randn(width)
        self.head = {"head.weight": 0.02 * torch.randn(OUTPUTS, width), "head.bias": torch.zeros(OUTPUTS)}
        for name in ("remark", "verb", "topic"):
            self.head["head.bias"][HEADS[name]] = _RARE
        self._weights = base | self.body | self.head | {SEGMENTS: segments}
        self.body |= {} if frozen else {SEGMENTS: segments}
        for weight in (*self.body.values(), *self.head.values()):
            weight.requires_grad_()

    def __call__(self, ids: Tensor, segments: Tensor, positions: Tensor, owners: Tensor) -> Tensor:
        """Logits for each token. A row holds several windows, and a token sees those of its own owner."""
        weights = self._weights
        states = weights["embeddings.word_embeddings.weight"][ids]
        states = states + functional.embedding(segments, weights[SEGMENTS])
        states = states + weights["embeddings.position_embeddings.weight"][positions]
        states = _dropped(self._normalised(states, "embeddings"))
        mask = owners[:, None, :, None] == owners[:, None, None, :]
        for layer in range(self._layers):
            states = self._layer(states, mask, f"encoder.layer.{layer}")
        return self._linear(_dropped(states), "head")

    def _layer(self, states: Tensor, mask: Tensor, name: str) -> Tensor:
        query, key, value = (
            self._linear(states, f"{name}.attention.self.{part}")
            .unflatten(2, (_ATTENTION_HEADS, -1))
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attended = functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
        states = states + _dropped(self._linear(attended, f"{name}.attention.output.dense"))
        states = self._normalised(states, f"{name}.attention.output")
        inner = functional.gelu(self._linear(states, f"{name}.intermediate.dense"))
        return self._normalised(
            states + _dropped(self._linear(inner, f"{name}.output.dense")), f"{name}.output"
        )

    def _linear(self, states: Tensor, name: str) -> Tensor:
        return functional.linear(states, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])

    def _normalised(self, states: Tensor, name: str) -> Tensor:
        weight, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(states, weight.shape, weight, bias, _EPSILON)

    def save(self, path: Path) -> None:
        """The head, and how the other weights differ from the encoder's."""
        stored = {name: weight.detach().numpy() for name, weight in self.head.items()}
        stored[SEGMENTS] = (self._weights[SEGMENTS] - self._base[SEGMENTS][0]).detach().numpy()
        for name in sorted(self.body.keys() - {SEGMENTS}):
            stored[name] = (self.body[name] - self._base[name]).detach().numpy()
            if stored[name].ndim == 2:
                step = stored[name + STEP] = np.float32(stored[name].std() * _STEP_SHARE)
                stored[name] = np.rint(stored[name] / step).clip(-127, 127).astype(np.int8)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, **stored)

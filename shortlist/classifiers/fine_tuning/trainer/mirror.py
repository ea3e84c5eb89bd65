"""The encoder's Network in PyTorch. As in its graph, only attention sees the texts padded."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .job import Job

ACTIVATIONS = {
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
}


class Mirror:
    def __init__(self, job: Job, device: str) -> None:
        self.job, self.recipe = job, job.recipe
        self.tensor = partial(torch.as_tensor, device=device)
        self.weights = {name: self.tensor(array) for name, array in job.weights.items()}
        self.starts = np.cumsum(job.counts) - job.counts
        tuned = tuple(f"{at}." for at in range(self.recipe.frozen_layers, self.recipe.layers))
        self.tuned = {
            name: weight.requires_grad_()
            for name, weight in self.weights.items()
            if name.startswith(tuned)
        }

    def vectors(self, rows: np.ndarray) -> Tensor:
        """Unit vectors of the last layer and the middle one, shaped (rows, 2, width).

        The mean of the tokens stands in for any pooling but that of the first token.
        """
        counts = self.job.counts[rows]
        filled = np.arange(counts.max()) < counts[:, None]
        texts, positions = np.nonzero(filled)
        ids = self.job.ids[self.starts[rows][texts] + positions]
        slots = self.tensor((np.cumsum(filled) - 1).clip(min=0))
        places, mask = self.tensor(np.flatnonzero(filled)), self._mask(filled)

        words = self.weights["words"][self.tensor(ids)]
        tokens = self._norm("norm", words + self.weights["positions"][self.tensor(positions)])
        for layer in range(self.recipe.layers):
            if layer == self.recipe.middle:
                middle = tokens
            seen = self._attend(layer, tokens, slots, mask).index_select(0, places)
            tokens = self._norm(f"{layer}.mix_norm", tokens + self._apply(f"{layer}.mix", seen))
            wide = ACTIVATIONS[self.recipe.activation](self._apply(f"{layer}.widen", tokens))
            tokens = self._norm(
                f"{layer}.narrow_norm", tokens + self._apply(f"{layer}.narrow", wide)
            )

        own = self.tensor(np.arange(len(rows))[:, None] == texts).float()
        pooled = own * self.tensor(positions == 0) if self.recipe.pools_first_token else own
        return functional.normalize(torch.stack([pooled @ tokens, own @ middle], dim=1), dim=2)

    def _mask(self, filled: np.ndarray) -> Tensor:
        mask = self.tensor(np.where(filled, 0, -np.inf).astype(np.float32))[:, None, None]
        if (distances := self.weights.get("distances")) is None:
            return mask
        positions = np.arange(filled.shape[1])
        ahead = positions - positions[:, None] + distances.shape[1] // 2
        return mask + distances[:, self.tensor(ahead)]

    def _attend(self, layer: int, tokens: Tensor, slots: Tensor, mask: Tensor) -> Tensor:
        shape = len(mask), mask.shape[-1], self.recipe.heads, -1
        padded = [
            self._apply(f"{layer}.{sublayer}", tokens)
            .index_select(0, slots)
            .view(shape)
            .transpose(1, 2)
            for sublayer in ("query", "key", "value")
        ]
        seen = functional.scaled_dot_product_attention(*padded, mask)
        return seen.transpose(1, 2).reshape(len(slots), -1)

    def _apply(self, name: str, tokens: Tensor) -> Tensor:
        return functional.linear(tokens, *self._part(name))

    def _norm(self, name: str, tokens: Tensor) -> Tensor:
        width = tokens.shape[1:]
        return functional.layer_norm(tokens, width, *self._part(name), self.recipe.epsilon)

    def _part(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

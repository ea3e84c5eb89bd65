"""A transformer of the BERT family, under names that are the same for all its members."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

SUBLAYERS = ("query", "key", "value", "mix", "mix_norm", "widen", "narrow", "narrow_norm")
MATRICES = tuple(sublayer for sublayer in SUBLAYERS if not sublayer.endswith("_norm"))


@dataclass(frozen=True)
class Family:
    layer: str
    attention: tuple[str, ...]  # the first five SUBLAYERS
    rest: tuple[str, ...] = ("intermediate.dense", "output.dense", "output.LayerNorm")
    counts_from_padding: bool = False  # positions begin after the padding token's id


_SELF = ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm")
_BERT = tuple(f"attention.{name}" for name in _SELF)
_MPNET = (*(f"attention.attn.{name}" for name in "qkvo"), "attention.LayerNorm")
_DISTILBERT = (*(f"attention.{name}_lin" for name in ("q", "k", "v", "out")), "sa_layer_norm")
FAMILIES = {
    **dict.fromkeys(("bert", "electra"), Family("encoder.layer", _BERT)),
    **dict.fromkeys(
        ("camembert", "roberta", "xlm-roberta"),
        Family("encoder.layer", _BERT, counts_from_padding=True),
    ),
    "distilbert": Family(
        "transformer.layer", _DISTILBERT, ("ffn.lin1", "ffn.lin2", "output_layer_norm")
    ),
    "mpnet": Family("encoder.layer", _MPNET, counts_from_padding=True),
}
ACTIVATIONS = {
    "gelu": "gelu",
    "relu": "relu",
    **dict.fromkeys(("gelu_fast", "gelu_new", "gelu_pytorch_tanh"), "gelu_tanh"),
}
WORDS = "embeddings.word_embeddings.weight"
OLD_ENDINGS = {"gamma": "weight", "beta": "bias"}


@dataclass(frozen=True, eq=False)
class Network:
    """A BERT-like network's weights, of any floating-point type.

    A matrix is shaped (outputs, inputs).

    tokens = norm(words[ids] + positions[: len(ids)])
    and then in layer N, with the weights "N.query.weight", "N.query.bias" and so on:
    tokens = mix_norm(tokens + mix(attention(query(tokens), key(tokens), value(tokens))))
    tokens = narrow_norm(tokens + narrow(activation(widen(tokens))))

    If there are "distances", shaped (heads, 2 * positions - 1), attention adds to the score that
    token i gives token j their column j - i + positions - 1.
    """

    weights: Mapping[str, np.ndarray]
    layers: int
    heads: int
    activation: str  # a value of ACTIVATIONS
    epsilon: float

    @property
    def width(self) -> int:
        return self.weights["words"].shape[1]

    @property
    def middle(self) -> int:
        """How many layers the tokens have passed at the middle layer."""
        return self.layers // 2

    @property
    def multiplications(self) -> int:
        return self.layers * sum(self.weights[f"0.{sublayer}.weight"].size for sublayer in MATRICES)


def objection(config: dict[str, Any]) -> str:
    """Why the network of this config.json cannot be run from its weights, if it cannot."""
    if (kind := config.get("model_type")) not in FAMILIES:
        return f"its architecture, {kind}, is not one of {', '.join(sorted(FAMILIES))}"
    if (positions := config.get("position_embedding_type") or "absolute") != "absolute":
        return f"its kind of positions, {positions}, is not supported"
    if _activation(config) not in ACTIVATIONS:
        return f"its activation, {_activation(config)}, is not supported"
    if "embedding_size" in config and config["embedding_size"] != config.get("hidden_size"):
        return "its word vectors are not as wide as its layers"
    return "it is a decoder" if config.get("is_decoder") else ""


def read_network(config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Network:
    family = FAMILIES[config["model_type"]]
    outer = next((name.removesuffix(WORDS) for name in arrays if name.endswith(WORDS)), "")
    stored = {_plain(name.removeprefix(outer)): array for name, array in arrays.items()}
    layers = config.get("num_hidden_layers") or config["n_layers"]

    modules = {"norm": "embeddings.LayerNorm"}
    for layer in range(layers):
        for sublayer, name in zip(SUBLAYERS, family.attention + family.rest, strict=True):
            modules[f"{layer}.{sublayer}"] = f"{family.layer}.{layer}.{name}"
    names = {"words": WORDS, "positions": "embeddings.position_embeddings.weight"}
    for end in ("weight", "bias"):
        names |= {f"{ours}.{end}": f"{theirs}.{end}" for ours, theirs in modules.items()}
    if missing := [name for name in names.values() if name not in stored]:
        raise ValueError(f"its weights lack {missing[0]}")
    weights = {ours: stored[theirs] for ours, theirs in names.items()}

    first = config.get("pad_token_id", 1) + 1 if family.counts_from_padding else 0
    weights["positions"] = weights["positions"][first:].astype(np.float32)
    if (types := stored.get("embeddings.token_type_embeddings.weight")) is not None:
        weights["positions"] += types[0].astype(np.float32)
    if (buckets := stored.get("encoder.relative_attention_bias.weight")) is not None:
        weights["distances"] = buckets[_distance_buckets(len(weights["positions"]))].T
    return Network(
        weights,
        layers,
        heads=config.get("num_attention_heads") or config["n_heads"],
        activation=ACTIVATIONS[_activation(config)],
        epsilon=config.get("layer_norm_eps", 1e-12),
    )


def _activation(config: dict[str, Any]) -> str:
    return config.get("hidden_act") or config.get("activation") or "gelu"


def _plain(name: str) -> str:
    module, _, end = name.rpartition(".")
    return f"{module}.{OLD_ENDINGS.get(end, end)}"


def _distance_buckets(positions: int) -> np.ndarray:
    """MPNet's bucket for each distance between tokens.

    It has 16 in each direction: one a distance below 8, then two for every doubling.
    """
    ahead = np.arange(1 - positions, positions)
    far = np.abs(ahead)
    halves = np.log2(np.maximum(far, 8) ** 2 / 64).astype(int)
    return 16 * (ahead > 0) + np.minimum(np.minimum(far, 8) + halves, 15)

"""An encoder some of whose weights have been fine-tuned."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakValueDictionary

import numpy as np

from shortlist.classifiers.encoders.local import Identity
from shortlist.classifiers.encoders.transformer import TransformerEncoder


class TunedEncoder(TransformerEncoder):
    """A fine-tuned encoder.

    Its address opens only the original, so whoever stores it must store `weights` too.
    """

    def __init__(
        self, original: TransformerEncoder, weights: Mapping[str, np.ndarray], digest: str
    ) -> None:
        self.original, self.weights = original, weights
        network = replace(original.network, weights={**original.network.weights, **weights})
        identity = Identity(original.name, original.address, digest)
        super().__init__(identity, original.tokens, original.description, original.threads, network)


# Several parts of a model may name the same encoder.
_in_use = WeakValueDictionary[tuple[TransformerEncoder, str], TunedEncoder]()


def with_weights(encoder: TransformerEncoder, weights: Mapping[str, np.ndarray]) -> TunedEncoder:
    """The weights are rounded to 16 bits at once, so that storing them changes no vector."""
    if isinstance(encoder, TunedEncoder):
        return with_weights(encoder.original, {**encoder.weights, **weights})
    rounded = {name: np.ascontiguousarray(weights[name], np.float16) for name in sorted(weights)}
    digest = hashlib.sha256(encoder.digest.encode())
    for name, array in rounded.items():
        digest.update(name.encode() + array.tobytes())
    key = encoder, digest.hexdigest()
    _in_use[key] = tuned = _in_use.get(key) or TunedEncoder(encoder, rounded, digest.hexdigest())
    return tuned

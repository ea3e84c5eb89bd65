"""From an encoder's files to the encoder.

The files do not settle everything: a prefix may be known only from a name, and an ONNX file may
have several outputs. A new model gets the right choices, or a refusal. The choices are part of the
digest, so a stored model's digest tells which ones it was trained with, wherever the files lie now.
"""

import hashlib
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from shortlist.classifiers.encoders import NO_ONNX_MEAN
from shortlist.classifiers.encoders.description import (
    CONFIG,
    EVERY_PREFIX,
    Description,
    known_prefix,
    read_description,
    read_json,
)
from shortlist.classifiers.encoders.encoder import Encoder, OnlyForStoredModels
from shortlist.classifiers.encoders.exported import OnnxEncoder
from shortlist.classifiers.encoders.files import EncoderFiles
from shortlist.classifiers.encoders.local import Identity
from shortlist.classifiers.encoders.network import read_network
from shortlist.classifiers.encoders.onnx_file import OnnxFile, external_files, vector_output
from shortlist.classifiers.encoders.safetensors import WEIGHTS, map_arrays
from shortlist.classifiers.encoders.tokens import Tokens
from shortlist.classifiers.encoders.transformer import TransformerEncoder
from shortlist.classifiers.reporting.errors import EncoderUnavailable

# Training asks for an encoder by its name and a model file by its address. They get the same one.
_in_use = WeakValueDictionary[tuple[EncoderFiles, int, str | None], Encoder]()
# Callers keep encoders by their address, which does not lead to these.
_lately_reopened = deque[Encoder](maxlen=2)


def open_encoder(source: EncoderFiles, threads: int, stored: str | None = None) -> Encoder:
    """`stored` is the digest that a stored model asks for, and None for a new model."""
    if encoder := _in_use.get((source, threads, stored)):
        return encoder
    try:
        weights = source.weights()
        opening = _transformer if weights.name == WEIGHTS else _onnx
        encoder = opening(source, weights, threads, stored)
        encoder.encode(["Does this model run?"])
    except OnlyForStoredModels as refusal:
        refusal.as_stored = partial(open_encoder, source, threads)
        raise
    except Exception as error:  # tokenizers and ONNX Runtime raise plain exceptions
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise EncoderUnavailable(
            f"The encoder {source.name} cannot be run ({reason}). It must be a sentence encoder "
            f"of the BERT family in {WEIGHTS}, or an ONNX file that takes input_ids and returns "
            "token or sentence vectors."
        ) from error
    if encoder.digest == stored:
        _lately_reopened.append(encoder)
    if source.fixed or encoder.digest == stored:
        _in_use[source, threads, stored] = encoder
    return encoder


def _transformer(source: EncoderFiles, weights: Path, threads: int, stored: str | None) -> Encoder:
    config = source.folder / CONFIG
    network = read_network(read_json(config), map_arrays(weights))
    description = read_description(source.folder)
    hashes = _hashes([weights, source.tokenizer, config, *description.files])
    prefixes = {
        _digest(hashes, f"{network.middle} {prefix}"): prefix
        for prefix in _prefixes(source, description, hashes[0])
    }
    identity = _identity(source, threads, list(prefixes), stored)
    longest = min(description.max_tokens, len(network.weights["positions"]))
    description = replace(description, max_tokens=longest, prefix=prefixes[identity.digest])
    tokens = Tokens(source.tokenizer, description)
    return TransformerEncoder(identity, tokens, description, threads, network)


def _onnx(source: EncoderFiles, graph: Path, threads: int, stored: str | None) -> Encoder:
    if source.onnx_mean and stored is None:
        raise OnlyForStoredModels(NO_ONNX_MEAN)
    description = Description() if source.onnx_mean else read_description(source.folder)
    file = OnnxFile(graph)
    outline = file.outline().graph
    right = 0 if source.onnx_mean else vector_output(outline, has_pooling=description.has_pooling)
    if right is None and stored is None and outline.output:
        raise OnlyForStoredModels(
            f"The encoder {source.name} does not say which vector stands for a text. Its ONNX "
            f"file gives {', '.join(output.name for output in outline.output)}. It needs an output "
            f"named sentence_embedding, or the tokens' vectors and 1_Pooling/{CONFIG}. Name the "
            "repository that it was made from, or add that one's pooling to a copy of its folder."
        )
    hashes = _hashes([graph, source.tokenizer, *external_files(graph), *description.files])
    choices = {
        _digest(hashes, f"{prefix} output {output}" if output else prefix): (prefix, output)
        for prefix in _prefixes(source, description, hashes[0])
        for output in (right or 0, 0)
    }
    identity = _identity(source, threads, list(choices), stored)
    prefix, output = choices[identity.digest]
    description = replace(description, prefix=prefix)
    tokens = Tokens(source.tokenizer, description)
    return OnnxEncoder(identity, tokens, description, threads, file, output)


def _prefixes(source: EncoderFiles, description: Description, weights_hash: bytes) -> list[str]:
    """Every prefix that a stored model may have used, with the right one first."""
    if description.prefix:
        return [description.prefix]
    if source.onnx_mean:
        return [""]
    return [known_prefix(source.name, weights_hash.hex()), *EVERY_PREFIX]


def _identity(
    source: EncoderFiles, threads: int, digests: list[str], stored: str | None
) -> Identity:
    """The encoder's identity, with the `stored` digest if that is among `digests`, or the first."""
    digest = stored if stored is not None and stored in digests else digests[0]
    return Identity(source.name, source.address, digest, partial(open_encoder, source, threads))


def _hashes(paths: Sequence[Path]) -> list[bytes]:
    hashes = []
    for path in paths:
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").digest())
    return hashes


def _digest(hashes: Sequence[bytes], choices: str) -> str:
    """`choices` is what decides the vectors and is in no file."""
    return hashlib.sha256(b"".join(hashes) + choices.encode()).hexdigest()

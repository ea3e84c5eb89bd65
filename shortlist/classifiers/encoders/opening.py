"""From an encoder's files to the encoder."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from shortlist.classifiers.encoders.description import (
    CONFIG,
    Description,
    read_description,
    read_json,
)
from shortlist.classifiers.encoders.encoder import Encoder
from shortlist.classifiers.encoders.exported import OnnxEncoder
from shortlist.classifiers.encoders.files import Source
from shortlist.classifiers.encoders.local import Identity
from shortlist.classifiers.encoders.network import read_network
from shortlist.classifiers.encoders.onnx_file import OnnxFile, external_files
from shortlist.classifiers.encoders.safetensors import WEIGHTS, map_arrays
from shortlist.classifiers.encoders.tokens import Tokens
from shortlist.classifiers.encoders.transformer import TransformerEncoder
from shortlist.classifiers.errors import EncoderUnavailable

# Training asks for an encoder by its name and a model file by its address. They get the same one.
_in_use = WeakValueDictionary[tuple[Source, int], Encoder]()


def open_encoder(source: Source, threads: int) -> Encoder:
    if encoder := _in_use.get((source, threads)):
        return encoder
    try:
        weights = source.weights()
        encoder = (_transformer if weights.name == WEIGHTS else _onnx)(source, weights, threads)
        encoder.encode(["Does this model run?"])
    except Exception as error:  # tokenizers and ONNX Runtime raise plain exceptions
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise EncoderUnavailable(
            f"The encoder {source.name} cannot be run ({reason}). It must be a sentence encoder "
            f"of the BERT family in {WEIGHTS}, or an ONNX file that takes input_ids and returns "
            "token or sentence vectors."
        ) from error
    if source.fixed:
        _in_use[source, threads] = encoder
    return encoder


def _transformer(source: Source, weights: Path, threads: int) -> Encoder:
    config = source.folder / CONFIG
    network = read_network(read_json(config), map_arrays(weights))
    description = read_description(source.folder, source.name)
    longest = min(description.max_tokens, len(network.weights["positions"]))
    description = replace(description, max_tokens=longest)
    files = weights, source.tokenizer, config, *description.files
    identity = _identity(source, files, f"{network.middle} {description.prefix}")
    tokens = Tokens(source.tokenizer, description)
    return TransformerEncoder(identity, tokens, description, threads, network)


def _onnx(source: Source, graph: Path, threads: int) -> Encoder:
    description = (
        Description() if source.onnx_mean else read_description(source.folder, source.name)
    )
    files = graph, source.tokenizer, *external_files(graph), *description.files
    identity = _identity(source, files, description.prefix)
    tokens = Tokens(source.tokenizer, description)
    return OnnxEncoder(identity, tokens, description, threads, OnnxFile(graph))


def _identity(source: Source, files: Iterable[Path], choices: str) -> Identity:
    """`choices` is what decides the vectors and is in no file."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    digest.update(choices.encode())
    return Identity(source.name, source.address, digest.hexdigest())

"""A sentence encoder on ONNX Runtime."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from scipy import sparse
from tokenizers import Tokenizer

from shortlist.classifiers.encoders.quantise import quantise
from shortlist.classifiers.errors import EncoderUnavailable

MAX_TOKENS = 256
MAX_CHARACTERS = 8 * MAX_TOKENS  # spares the tokenizer what would be cut anyway
BATCH_TOKENS = 256  # larger batches fall out of the processor's cache and run slower
INTEGER_TYPES = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}
ERRORS_ONLY = 3


class OnnxEncoder:
    """Texts are batched only with texts of the same token count, so nothing is ever padded.

    Each batch runs on one thread, which makes a vector the same for any number of threads.
    """

    def __init__(self, name: str, model: Path, tokenizer: Path, threads: int = 0) -> None:
        self.name = name
        self._threads = threads or os.cpu_count() or 1
        try:
            self.digest = _digest(model, tokenizer)
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(MAX_TOKENS)
            network = onnx.load(model, load_external_data=False)
            self._words = _word_vectors(network.graph)
            self._session = _open(network)
            self._inputs = {
                entry.name: INTEGER_TYPES[entry.type] for entry in self._session.get_inputs()
            }
            self._shape = self._run([self._tokens("Does this model run?")]).shape[1:]
        except Exception as error:  # tokenizers and ONNX Runtime raise plain exceptions
            raise EncoderUnavailable(
                f"The encoder {name} cannot be run ({error}). It must be a sentence encoder in "
                "one ONNX file that takes input_ids and returns token or sentence vectors."
            ) from error

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return self.encode_layers(texts)[:, 0]

    def encode_layers(self, texts: Sequence[str]) -> np.ndarray:
        tokens = [self._tokens(text) for text in texts]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            if ids:
                by_length[len(ids)].append(row)
        batches = []
        for length, rows in by_length.items():
            size = max(1, BATCH_TOKENS // length)
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]

        vectors = np.zeros((len(texts), *self._shape), dtype=np.float32)

        def fill(rows: list[int]) -> None:
            vectors[rows] = self._run([tokens[row] for row in rows])

        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(fill, batches))
        return vectors

    def encode_words(self, texts: Sequence[str]) -> np.ndarray:
        if self._words is None:
            return np.empty((len(texts), 1, 0), dtype=np.float32)
        tokens = [self._tokens(text) for text in texts]
        starts = np.cumsum([0, *map(len, tokens)])
        ids = np.fromiter(chain.from_iterable(tokens), np.int32)
        counts = np.ones(len(ids), np.float32), ids, starts
        sums = sparse.csr_matrix(counts, shape=(len(texts), len(self._words))) @ self._words
        return _unit(sums[:, None])

    def _tokens(self, text: str) -> list[int]:
        # The tokenizer refuses lone surrogates, which JSON can carry.
        return self._tokenizer.encode(text[:MAX_CHARACTERS].encode(errors="replace").decode()).ids

    def _run(self, tokens: list[list[int]]) -> np.ndarray:
        ids = np.array(tokens)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        feed = {name: known[name].astype(kind) for name, kind in self._inputs.items()}
        outputs = self._session.run(None, feed)
        layers = [output.mean(axis=1) if output.ndim == 3 else output for output in outputs]
        return _unit(np.stack([each for each in layers if each.shape == layers[0].shape], axis=1))


def _unit(layers: np.ndarray) -> np.ndarray:
    return layers / np.maximum(np.linalg.norm(layers, axis=2, keepdims=True), 1e-12)


def _word_vectors(graph: onnx.GraphProto) -> np.ndarray | None:
    """The table in which the graph looks its tokens up."""
    tables = {
        node.input[0]
        for node in graph.node
        if node.op_type == "Gather" and node.input[1] == "input_ids"
    }
    for tensor in graph.initializer:
        if tensor.name in tables and tensor.data_type == onnx.TensorProto.FLOAT:
            return onnx.numpy_helper.to_array(tensor)
    return None


def _open(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    _show_middle_layer(model.graph)
    quantise(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = ERRORS_ONLY
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def _show_middle_layer(graph: onnx.GraphProto) -> None:
    """Leave the graph its first output, and add the tokens that enter its middle block.

    They keep wording and grammar that the last layer has dropped. A transformer block's input is
    known by feeding three matrices: queries, keys and values.
    """
    constants = {tensor.name for tensor in graph.initializer}
    uses = Counter(
        node.input[0]
        for node in graph.node
        if node.op_type == "MatMul" and node.input[1] in constants
    )
    blocks = [name for name, count in uses.items() if count == 3]
    del graph.output[1:]
    if blocks:
        middle = blocks[len(blocks) // 2]
        graph.output.append(
            onnx.helper.make_tensor_value_info(middle, onnx.TensorProto.FLOAT, None)
        )


def _digest(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()

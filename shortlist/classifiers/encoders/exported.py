"""An encoder that comes as an ONNX file."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper

from shortlist.classifiers.encoders import ONNX_MEAN, sessions
from shortlist.classifiers.encoders.description import Description
from shortlist.classifiers.encoders.encoder import Encoding, Rows
from shortlist.classifiers.encoders.local import Identity, LocalEncoder, LocalEncoding
from shortlist.classifiers.encoders.onnx_file import OnnxFile
from shortlist.classifiers.encoders.quantise import quantise
from shortlist.classifiers.encoders.tokens import Tokens

INTEGER_TYPES = {"tensor(int64)": np.int64, "tensor(int32)": np.int32}
WORD_VECTORS = "shortlist/word_vectors"


class OnnxEncoder(LocalEncoder):
    """Texts are batched only with texts of the same token count, so nothing is ever padded."""

    def __init__(
        self,
        identity: Identity,
        tokens: Tokens,
        description: Description,
        threads: int,
        file: OnnxFile,
        output: int,
    ) -> None:
        super().__init__(identity, tokens, description, threads)
        outline = file.outline().graph
        table = _word_table(outline, file)
        self.word_vectors = file.matrices.get(table)
        self.cost = _multiplications(outline)

        def build(in_integers: bool) -> onnx.ModelProto:
            model = file.outline()
            del model.graph.output[output + 1 :], model.graph.output[:output]
            _show_middle_layer(model.graph)
            if self.word_vectors is not None:
                _take_word_vectors(model.graph, table, self.word_vectors.shape[1])
            if in_integers:
                quantise(model, file.matrices)
            file.fill(model)
            return model

        # Floats would move the answers of models that were stored before a GPU was ever used.
        try_gpu = not self.address.endswith(ONNX_MEAN)
        self._session = sessions.start(build, optimise=True, try_gpu=try_gpu)
        self.on_gpu = sessions.on_gpu(self._session)
        self._inputs = {entry.name: entry.type for entry in self._session.get_inputs()}
        if unknown := set(self._inputs) - set(self._feed(np.zeros((1, 1), np.int64))):
            raise ValueError(f"it takes {', '.join(sorted(unknown))}, which no text gives")
        self.shape = self.run([tokens.of("Does this model run?")]).shape[1:]

    def begin(self, texts: Sequence[str]) -> Encoding:
        return _Encoding(texts, self)

    def run(self, ids: list[list[int]]) -> np.ndarray:
        known = self._feed(np.array(ids))
        feed = {
            name: known[name].astype(INTEGER_TYPES.get(kind, np.float32), copy=False)
            for name, kind in self._inputs.items()
        }
        last, *inner = self._session.run(None, feed)
        layers = [np.array([self.pool(each) for each in last]) if last.ndim == 3 else last]
        layers += [output.mean(axis=1) if output.ndim == 3 else output for output in inner]
        return np.stack([each for each in layers if each.shape == layers[0].shape], axis=1)

    def _feed(self, ids: np.ndarray) -> dict[str, np.ndarray]:
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        if self.word_vectors is not None:
            feed[WORD_VECTORS] = self.word_vectors[ids]
        return feed


class _Encoding(LocalEncoding):
    def __init__(self, texts: Sequence[str], encoder: OnnxEncoder) -> None:
        super().__init__(texts, encoder)
        self._encoder = encoder

    def layers(self, rows: Rows) -> np.ndarray:
        return self._in_batches(rows, self._encoder.shape, self._encoder.run)


def _lookups(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    return [node for node in graph.node if node.op_type == "Gather"]


def _word_table(graph: onnx.GraphProto, file: OnnxFile) -> str:
    """The name of the matrix in which the graph looks its tokens up, if there is one."""
    tables = {node.input[0] for node in _lookups(graph) if node.input[1] == "input_ids"}
    return next((name for name in file.matrices if name in tables), "")


def _take_word_vectors(graph: onnx.GraphProto, table: str, width: int) -> None:
    """Give the graph its tokens' vectors as an input, so that it need not hold the table."""
    for node in _lookups(graph):
        if node.input == [table, "input_ids"]:
            node.CopyFrom(helper.make_node("Identity", [WORD_VECTORS], list(node.output)))
    [ids] = (entry for entry in graph.input if entry.name == "input_ids")
    shape = [size.dim_param or None for size in ids.type.tensor_type.shape.dim] or [None, None]
    graph.input.append(
        helper.make_tensor_value_info(WORD_VECTORS, TensorProto.FLOAT, [*shape, width])
    )


def _multiplications(graph: onnx.GraphProto) -> int:
    tables = {node.input[0] for node in _lookups(graph)}
    matrices = [tensor for tensor in graph.initializer if len(tensor.dims) == 2]
    return sum(math.prod(tensor.dims) for tensor in matrices if tensor.name not in tables)


def _show_middle_layer(graph: onnx.GraphProto) -> None:
    """Add to the graph's outputs the tokens that enter its middle block.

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
    if blocks:
        middle = blocks[len(blocks) // 2]
        graph.output.append(helper.make_tensor_value_info(middle, TensorProto.FLOAT, None))

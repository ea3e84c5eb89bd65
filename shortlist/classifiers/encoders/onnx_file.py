"""Reading an ONNX file with its weights left in place, so that all processes share one copy.

`onnx.load` would read them all into memory, twice. So this walks the file's outer fields itself.
"""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, TensorProto

from shortlist.classifiers.encoders.safetensors import map_file

# The kinds of field in a protocol buffer.
NUMBER, SIZED, FIXED_SIZES = 0, 2, {1: 8, 5: 4}
SENTENCE_NAMES = ("sentence_embedding", "sentence_embeddings")
TOKEN_NAMES = ("last_hidden_state", "token_embeddings")
# These come from a head that was trained for another task.
HEAD_NAMES = ("logits", "pooler_output")


class OnnxFile:
    def __init__(self, path: Path) -> None:
        self._outline, self._bytes = _read_outline(path)
        for tensor, file, span in _external(self._outline, path):
            self._bytes[tensor.name] = map_file(file)[span]
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        self.matrices = {
            tensor.name: self._bytes[tensor.name].view("<f4").reshape(tensor.dims)
            if tensor.name in self._bytes
            else onnx.numpy_helper.to_array(tensor)
            for tensor in self._outline.graph.initializer
            if len(tensor.dims) == 2 and tensor.data_type == TensorProto.FLOAT
        }

    def outline(self) -> ModelProto:
        """A copy of the model whose initializers are empty until it is filled."""
        return ModelProto.FromString(self._outline.SerializeToString())

    def fill(self, model: ModelProto) -> None:
        """Put in the weights that the graph still uses, and drop the others."""
        graph = model.graph
        used = set(_inputs(graph))
        unused = {tensor.name for tensor in graph.initializer} - used
        for entries in (graph.initializer, graph.input):
            for at in reversed(range(len(entries))):
                if entries[at].name in unused:
                    del entries[at]
        for tensor in graph.initializer:
            if tensor.name in self._bytes:
                tensor.raw_data = self._bytes[tensor.name].tobytes()


def external_files(path: Path) -> list[Path]:
    return sorted({file for _, file, _ in _external(_read_outline(path)[0], path)})


def _external(model: ModelProto, path: Path) -> Iterator[tuple[TensorProto, Path, slice]]:
    for tensor in model.graph.initializer:
        if tensor.data_location == TensorProto.EXTERNAL:
            entry = {each.key: each.value for each in tensor.external_data}
            location = PurePosixPath(entry["location"])
            if location.is_absolute() or ".." in location.parts:
                raise ValueError(f"its weights, {location}, lie outside its folder")
            start = int(entry.get("offset", 0))
            end = start + int(entry["length"]) if "length" in entry else None
            yield tensor, path.parent / location, slice(start, end)


def _inputs(graph: GraphProto) -> Iterator[str]:
    yield from (output.name for output in graph.output)
    for node in graph.node:
        yield from node.input
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _inputs(attribute.g)


def _read_outline(path: Path) -> tuple[ModelProto, dict[str, np.ndarray]]:
    """The model without its initializers' raw data, and that data by name."""
    model, raw = ModelProto(), {}
    rest, graphs = _take_out(map_file(path).data, ModelProto.GRAPH_FIELD_NUMBER)
    model.MergeFromString(rest)
    for graph in graphs:
        rest, tensors = _take_out(graph, GraphProto.INITIALIZER_FIELD_NUMBER)
        model.graph.MergeFromString(rest)
        for tensor in tensors:
            rest, data = _take_out(tensor, TensorProto.RAW_DATA_FIELD_NUMBER)
            model.graph.initializer.append(TensorProto.FromString(rest))
            if data:
                raw[model.graph.initializer[-1].name] = np.frombuffer(data[-1], np.uint8)
    return model, raw


def _take_out(message: memoryview, field: int) -> tuple[bytes, list[memoryview]]:
    """A message without one of its fields, and that field's values."""
    rest, values, at = [], [], 0
    while (start := at) < len(message):
        key, at = _number(message, at)
        if (kind := key & 7) == NUMBER:
            size, at = 0, _number(message, at)[1]
        elif kind == SIZED:
            size, at = _number(message, at)
        else:
            size = FIXED_SIZES.get(kind, len(message))
        if (at := at + size) > len(message):
            raise ValueError("its ONNX file is damaged")
        if key >> 3 == field:
            values.append(message[at - size : at])
        else:
            rest.append(message[start:at])
    return b"".join(rest), values


def _number(message: memoryview, start: int) -> tuple[int, int]:
    """A number of seven bits a byte, and where it ends."""
    value = 0
    for count, byte in enumerate(message[start : start + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, start + count + 1
    raise ValueError("its ONNX file is damaged")


def vector_output(graph: onnx.GraphProto, *, has_pooling: bool) -> int | None:
    """The position of the sentence vector, or else of the tokens that the pooling is for.

    It is None if that could only be guessed.
    """
    names = [output.name for output in graph.output]
    if named := [at for at, name in enumerate(names) if name in SENTENCE_NAMES]:
        return named[0]
    axes = {
        at: len(output.type.tensor_type.shape.dim)
        for at, output in enumerate(graph.output)
        if output.name not in HEAD_NAMES
    }
    # Beside other outputs, a vector of an unknown name is most often the pooler's.
    if len(names) == 1 and axes.get(0) == 2:
        return 0
    tokens = [at for at, count in axes.items() if count != 2 and has_pooling]
    return min(tokens, key=lambda at: names[at] not in TOKEN_NAMES, default=None)

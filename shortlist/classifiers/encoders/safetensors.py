"""Reading a safetensors file in place, so that all processes share one copy of it."""

import json
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

WEIGHTS = "model.safetensors"
LONGEST_HEADER = 100_000_000
FLOATS: dict[str, np.dtype] = {
    "F32": np.dtype("<f4"),
    "F16": np.dtype("<f2"),
    "BF16": helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16),
}


def map_file(path: Path) -> np.ndarray:
    """The file's bytes, read from the disk as they are touched."""
    return np.asarray(np.memmap(path, mode="r"))


def map_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of floating-point numbers, each in its stored type."""
    content = map_file(path)
    length = int.from_bytes(content[:8].tobytes(), "little")
    if length > min(LONGEST_HEADER, len(content) - 8):
        raise ValueError(f"{path.name} is not a safetensors file")
    header, body = json.loads(content[8 : 8 + length].tobytes()), content[8 + length :]
    arrays = {}
    for name, entry in header.items():
        if name != "__metadata__" and entry["dtype"] in FLOATS:
            start, end = entry["data_offsets"]
            if end > len(body):
                raise ValueError(f"{path.name} is cut short")
            arrays[name] = body[start:end].view(FLOATS[entry["dtype"]]).reshape(entry["shape"])
    return arrays

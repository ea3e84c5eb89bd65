"""Vectors as whole numbers, whose products are exact and so the same in any batch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import InferenceSession

from shortlist.classifiers.encoders import sessions
from shortlist.classifiers.encoders.quantise import WEIGHT_LIMIT

UNCLIPPED_SHARE = 0.99  # of the rows
BYTE_ZERO = 128


@dataclass(frozen=True, eq=False)
class WholeVectors:
    rows: np.ndarray  # bytes, which multiply five times as fast as wider numbers
    unit: float  # what stands for 1

    @classmethod
    def of(cls, vectors: np.ndarray) -> "WholeVectors":
        largest = np.quantile(np.abs(vectors).max(axis=1), UNCLIPPED_SHARE)
        unit = WEIGHT_LIMIT / max(float(largest), vectors.shape[1] ** -0.5)
        return cls(np.rint(vectors * unit).clip(-WEIGHT_LIMIT, WEIGHT_LIMIT).astype(np.int8), unit)

    def whole(self, vectors: np.ndarray) -> np.ndarray:
        """Others in the same unit, as float32."""
        limit = np.iinfo(self.rows.dtype).max
        return np.rint(vectors * self.unit).clip(-limit, limit).astype(np.float32)

    def cosines(self, whole: np.ndarray) -> np.ndarray:
        """Shaped (queries, rows), for queries from `whole`."""
        if self.rows.dtype == np.int8:
            feed = {"queries": (whole + BYTE_ZERO).astype(np.uint8)}
            products = self._session.run(None, feed)[0].astype(np.float32)
        else:
            products = whole @ self._floats.T
        products /= self.unit**2
        return products

    @cached_property
    def _floats(self) -> np.ndarray:
        return self.rows.astype(np.float32)

    @cached_property
    def _session(self) -> InferenceSession:
        """NumPy has no fast product of bytes."""
        constants = {"rows": self.rows.T, "zero": np.array(BYTE_ZERO, np.uint8)}
        graph = helper.make_graph(
            [helper.make_node("MatMulInteger", ["queries", *constants], ["products"])],
            "products",
            [helper.make_tensor_value_info("queries", TensorProto.UINT8, None)],
            [helper.make_tensor_value_info("products", TensorProto.INT32, None)],
            [numpy_helper.from_array(array, name) for name, array in constants.items()],
        )
        model = onnx.ModelProto(
            ir_version=10, graph=graph, opset_import=[helper.make_opsetid("", 18)]
        )
        return sessions.session(model, sessions.CPU, optimise=False)

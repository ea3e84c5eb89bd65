"""Starting a graph in ONNX Runtime, on a GPU if it has one."""

import logging
from collections.abc import Callable

import onnx
import onnxruntime
from onnxruntime import InferenceSession

logger = logging.getLogger(__name__)

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
ERRORS_ONLY = 3

# Makes the graph: in 8-bit integers if asked, which only a processor runs well, or else in floats.
Build = Callable[[bool], onnx.ModelProto]


def start(build: Build, *, optimise: bool, try_gpu: bool = True) -> InferenceSession:
    if try_gpu and CUDA in onnxruntime.get_available_providers():
        try:
            onnxruntime.preload_dlls()
            started = session(build(False), CUDA, optimise=True)
            # Without its libraries, CUDA is left out with no error.
            if on_gpu(started):
                return started
        except Exception as error:  # ONNX Runtime raises plain exceptions
            logger.warning("The GPU refused the encoder: %s", error)
        logger.warning("CUDA did not start, so the encoder runs on the processor.")
    return session(build(True), CPU, optimise=optimise)


def on_gpu(started: InferenceSession) -> bool:
    return CUDA in started.get_providers()


def session(graph: onnx.ModelProto, provider: str, *, optimise: bool) -> InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = ERRORS_ONLY
    options.enable_mem_pattern = False  # It plans anew for every shape, and hardly one recurs.
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Falling back by itself, ONNX Runtime would run the slow graph of floats on the processor.
    return InferenceSession(graph.SerializeToString(), options, [provider], enable_fallback=False)

"""Which output of an ONNX file gives a text's vector."""

import onnx

SENTENCE_NAMES = ("sentence_embedding", "sentence_embeddings")
TOKEN_NAMES = ("last_hidden_state", "token_embeddings")
# These come from a head that was trained for another task.
HEAD_NAMES = ("logits", "pooler_output")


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

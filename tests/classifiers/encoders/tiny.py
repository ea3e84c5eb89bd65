"""Tiny encoders with random weights, and what they should give, worked out in plain NumPy."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.special import erf, softmax
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = ["[UNK]", "[CLS]", "[SEP]", "red", "green", "blue", "query", ":"]
WIDTH, HEADS, LAYERS, POSITIONS = 32, 4, 2, 40
BERT = [
    f"encoder.layer.{{}}.{name}"
    for name in [
        *("attention.self.query", "attention.self.key", "attention.self.value"),
        *("attention.output.dense", "attention.output.LayerNorm"),
        *("intermediate.dense", "output.dense", "output.LayerNorm"),
    ]
]
MODULES = {
    "distilbert": [
        f"transformer.layer.{{}}.{name}"
        for name in [
            *("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"),
            *("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
        ]
    ],
    "mpnet": [
        *(f"encoder.layer.{{}}.attention.attn.{name}" for name in "qkvo"),
        "encoder.layer.{}.attention.LayerNorm",
        *BERT[5:],
    ],
}
STORED_TYPES = {"float32": "F32", "float16": "F16", "bfloat16": "BF16"}
BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)


def write_json(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content))


def write_safetensors(path, arrays):
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, array in arrays.items():
        span, end = [end, end + array.nbytes], end + array.nbytes
        kind = STORED_TYPES[array.dtype.name]
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    body = b"".join(array.tobytes() for array in arrays.values())
    path.write_bytes(len(text).to_bytes(8, "little") + text + body)


def write_tokenizer(folder, marks=True):
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    if marks:
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(folder / "tokenizer.json"))


def write_onnx(folder, opset=17, seed=0, outputs=("tokens",), pooling="mean", **saving):
    """Writes an embedding table and one matrix, and returns the exact vector of each word.

    An output with "tokens" or "state" in its name has those. Any other has their largest values.
    """
    table, matrix = np.split(np.random.default_rng(seed).normal(size=(40, 32)).astype("f"), [8])
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["embedded"]),
        helper.make_node("MatMul", ["embedded", "matrix"], ["product"]),
    ]
    results = []
    for name in outputs:
        if "tokens" in name or "state" in name:
            node, shape = helper.make_node("Identity", ["product"], [name]), ["batch", "length", 32]
        else:
            node = helper.make_node("ReduceMax", ["product"], [name], axes=[1], keepdims=0)
            shape = ["batch", 32]
        nodes.append(node)
        results.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "length"])],
        results,
        [numpy_helper.from_array(table, "table"), numpy_helper.from_array(matrix, "matrix")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    onnx.save(model, folder / "model.onnx", **saving)
    if pooling:
        write_json(folder / "1_Pooling/config.json", {"pooling_mode": pooling})
    write_tokenizer(folder, marks=False)
    return dict(zip(WORDS, table @ matrix, strict=True))


def unit(vector):
    return vector / np.linalg.norm(vector)


class Transformer:
    def __init__(self, folder, kind="bert", stored=np.float32, rename=str, seed=0, **config):
        self.kind, self.modules = kind, MODULES.get(kind, BERT)
        shapes = {
            "embeddings.word_embeddings": (len(WORDS), WIDTH),
            "embeddings.position_embeddings": (POSITIONS, WIDTH),
        }
        if kind == "mpnet":
            shapes["encoder.relative_attention_bias"] = 32, HEADS
        elif kind != "distilbert":
            shapes["embeddings.token_type_embeddings"] = 2, WIDTH
        shapes = {f"{name}.weight": shape for name, shape in shapes.items()}
        layer = [*[(WIDTH, WIDTH)] * 4, (WIDTH,), (48, WIDTH), (WIDTH, 48), (WIDTH,)]
        parts = {"embeddings.LayerNorm": (WIDTH,)}
        for at in range(LAYERS):
            parts |= zip([name.format(at) for name in self.modules], layer, strict=True)
        for name, shape in parts.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
        chance, arrays = np.random.default_rng(seed), {}
        for name, shape in shapes.items():
            centre = name.lower().endswith("norm.weight")
            arrays[name] = chance.normal(centre, 0.2, shape).astype("f").astype(stored)
        self.weights = {name: array.astype(float) for name, array in arrays.items()}

        folder.mkdir(exist_ok=True)
        renamed = {rename(name): array for name, array in arrays.items()}
        write_safetensors(folder / "model.safetensors", renamed)
        sizes = {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
        if kind == "distilbert":
            sizes = {"n_layers": LAYERS, "n_heads": HEADS}
        write_json(folder / "config.json", {"model_type": kind} | sizes | config)
        write_tokenizer(folder)

    def tokens(self, text):
        """The text's tokens after each layer."""
        ids = [WORDS.index(word) for word in ["[CLS]", *text.split(), "[SEP]"]]
        first = 2 if self.kind in ("roberta", "xlm-roberta", "camembert", "mpnet") else 0
        tokens = self.weights["embeddings.word_embeddings.weight"][ids]
        tokens += self.weights["embeddings.position_embeddings.weight"][first : first + len(ids)]
        tokens += self.weights.get("embeddings.token_type_embeddings.weight", [0])[0]
        tokens, layers = self._apply("embeddings.LayerNorm", tokens), []
        for at in range(LAYERS):
            *three, mix, norm, widen, narrow, last = (name.format(at) for name in self.modules)
            query, key, value = (
                self._apply(name, tokens).reshape(len(ids), HEADS, -1) for name in three
            )
            scores = np.einsum("ihd,jhd->ijh", query, key) / np.sqrt(WIDTH / HEADS)
            if self.kind == "mpnet":
                buckets = [[_bucket(j - i) for j in range(len(ids))] for i in range(len(ids))]
                scores += self.weights["encoder.relative_attention_bias.weight"][buckets]
            seen = np.einsum("ijh,jhd->ihd", softmax(scores, axis=1), value).reshape(-1, WIDTH)
            tokens = self._apply(norm, tokens + self._apply(mix, seen))
            wide = self._apply(widen, tokens)
            wide *= (1 + erf(wide / np.sqrt(2))) / 2
            layers.append(tokens := self._apply(last, tokens + self._apply(narrow, wide)))
        return layers

    def _apply(self, name, tokens):
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        if weight.ndim == 2:
            return tokens @ weight.T + bias
        centred = tokens - tokens.mean(axis=1, keepdims=True)
        return centred / centred.std(axis=1, keepdims=True) * weight + bias


def _bucket(ahead):
    starts = [1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91]
    return 16 * (ahead > 0) + sum(abs(ahead) >= start for start in starts)

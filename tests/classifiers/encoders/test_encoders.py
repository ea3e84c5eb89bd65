import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

from shortlist import home
from shortlist.classifiers import DEFAULT_ENCODER, EncoderUnavailable, Settings, fit, load_encoder
from shortlist.classifiers.llm import OllamaServer
from tests.classifiers.rows import sample, synthetic, without_llm
from tests.stand_in import STAND_IN_EMBEDDER, StandIn

WORDS = ["[UNK]", "red", "green", "blue"]


def tiny_encoder(folder, opset=17, seed=0):
    """Writes an embedding table and one matrix, and returns the exact vector of each word."""
    table, matrix = np.split(np.random.default_rng(seed).normal(size=(36, 32)).astype("f"), [4])
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "input_ids"], ["embedded"]),
            helper.make_node("MatMul", ["embedded", "matrix"], ["tokens"]),
        ],
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "length"])],
        [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, ["batch", "length", 32])],
        [numpy_helper.from_array(table, "table"), numpy_helper.from_array(matrix, "matrix")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    onnx.save(model, folder / "model.onnx")
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return table @ matrix


@pytest.mark.parametrize("opset", [14, 18])
def test_an_encoder_from_a_folder_stays_close_to_its_float_weights(tmp_path, opset):
    exact = tiny_encoder(tmp_path, opset)[1:3].mean(axis=0)

    vectors = load_encoder(str(tmp_path)).encode(["red green", ""])

    assert vectors[0] @ exact / np.linalg.norm(exact) == pytest.approx(1, abs=1e-3)
    assert not vectors[1].any()


def test_other_weights_have_another_digest(tmp_path):
    digests = set()
    for seed in (0, 0, 1):
        tiny_encoder(tmp_path, seed=seed)
        digests.add(load_encoder(str(tmp_path)).digest)

    assert len(digests) == 2


def test_a_missing_or_broken_folder_is_named(tmp_path):
    with pytest.raises(EncoderUnavailable, match="must hold tokenizer"):
        load_encoder(str(tmp_path / "nowhere"))
    tiny_encoder(tmp_path)
    (tmp_path / "model.onnx").write_bytes(b"not a model")
    with pytest.raises(EncoderUnavailable, match="cannot be run"):
        load_encoder(str(tmp_path))


def test_the_default_encoder_knows_meaning_and_ignores_the_batch(encoder):
    texts = ["my parcel is late", "the delivery never came", "I forgot my password"]
    others = sample("test")[0][:50]

    layers = encoder.encode_layers(texts)

    late, missing, password = layers[:, 0]
    assert late @ missing > late @ password + 0.1
    assert layers.shape == (3, 2, 384)
    assert (encoder.encode_layers(others + texts)[-3:] == layers).all()


def test_word_vectors_know_synonyms_and_ignore_order_and_the_batch(encoder):
    texts = ["late parcel", "parcel late", "delayed package", "forgotten password"]

    words = encoder.encode_words(texts)

    late, swapped, delayed, password = words[:, 0]
    assert late @ swapped == pytest.approx(1)
    assert late @ delayed > late @ password + 0.1
    assert (encoder.encode_words(sample("test")[0][:50] + texts)[-4:] == words).all()


def test_with_the_hub_down_a_cached_encoder_loads_and_another_is_unavailable(encoder, tmp_path):
    with StandIn() as stopped:
        url = stopped.url
    script = (
        "import sys; from shortlist.classifiers import DEFAULT_ENCODER, load_encoder\n"
        "print(load_encoder(DEFAULT_ENCODER, cache=sys.argv[1]).digest)\n"
        "load_encoder(DEFAULT_ENCODER, cache=sys.argv[2])"
    )

    result = subprocess.run(
        [sys.executable, "-c", script, home.cache() / "encoders", tmp_path],
        env=os.environ | {"HF_ENDPOINT": url},
        capture_output=True,
        text=True,
        check=False,
    )

    assert result.stdout.strip() == encoder.digest
    assert f"EncoderUnavailable: The encoder {DEFAULT_ENCODER} could not" in result.stderr
    assert "Retrying" not in result.stderr


def test_an_ollama_model_can_be_the_encoder():
    name = f"ollama:{STAND_IN_EMBEDDER}"
    texts, labels = synthetic(60, signal=1)
    with StandIn() as stand_in:
        server = OllamaServer(stand_in.url)
        fitted = fit(texts, labels, Settings(), encoder=load_encoder(name, ollama=server))

        assert fitted.encoder_name == name
        assert fitted.encoder.digest == stand_in.models[STAND_IN_EMBEDDER]
        assert [each.label for each in without_llm(fitted).predict(texts[:5])] == labels[:5]
        with pytest.raises(EncoderUnavailable, match="ollama:absent"):
            load_encoder("ollama:absent", ollama=server)
    with pytest.raises(EncoderUnavailable, match="OLLAMA_HOST"):
        load_encoder(name)

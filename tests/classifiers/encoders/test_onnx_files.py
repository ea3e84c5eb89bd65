"""Encoders that come as ONNX files."""

import hashlib
import io
import random

import numpy as np
import pytest

from shortlist.classifiers import EncoderUnavailable, Fitted, Settings, fit, load_encoder
from shortlist.classifiers.encoders import ONNX_MEAN, reopen
from shortlist.classifiers.encoders.onnx_file import OnnxFile
from shortlist.classifiers.labelling import Neighbourhood
from tests.classifiers.encoders.tiny import Transformer, unit, write_json, write_onnx

EXTERNAL = {"save_as_external_data": True, "location": "model.onnx_data", "size_threshold": 0}


@pytest.mark.parametrize("options", [{"opset": 14}, {"opset": 18}, EXTERNAL])
def test_an_encoder_from_a_folder_stays_close_to_its_float_weights(tmp_path, options):
    exact = write_onnx(tmp_path, **options)

    encoding = load_encoder(str(tmp_path)).begin(["red green", ""])

    [[vector], [empty]] = encoding.layers([0, 1])
    assert vector @ unit(exact["red"] + exact["green"]) == pytest.approx(1, abs=1e-3)
    assert not empty.any()
    assert encoding.words().shape == (2, 1, 32)


def test_the_graph_of_floats_is_exact(tmp_path, in_floats):
    exact = write_onnx(tmp_path, **EXTERNAL)

    [vector] = load_encoder(str(tmp_path)).encode(["blue"])

    assert vector == pytest.approx(unit(exact["blue"]), abs=1e-5)


@pytest.mark.parametrize("options", [{}, EXTERNAL])
def test_other_weights_have_another_digest(tmp_path, options):
    digests = set()
    for at, seed in enumerate((0, 0, 1)):
        (folder := tmp_path / str(at)).mkdir()
        write_onnx(folder, seed=seed, **options)
        digests.add(load_encoder(str(folder)).digest)

    assert len(digests) == 2


def test_its_own_pooling_and_prefix_are_used(tmp_path):
    exact = write_onnx(tmp_path, pooling="cls")
    prompts = {"prompts": {"Classification": "blue "}}
    write_json(tmp_path / "config_sentence_transformers.json", prompts)

    assert load_encoder(str(tmp_path)).encode(["red green"])[0] @ unit(exact["blue"]) > 0.999


@pytest.mark.parametrize(
    ("outputs", "pooling", "pool"),
    [
        (("last_hidden_state", "sentence_embedding"), None, np.maximum),
        (("last_hidden_state", "sentence_embedding"), "mean", np.maximum),
        (("embeddings",), None, np.maximum),
        (("pooler_output", "last_hidden_state"), "mean", np.add),
        (("output_1", "tokens"), "mean", np.add),
    ],
)
def test_the_output_that_stands_for_the_text_is_taken(tmp_path, outputs, pooling, pool):
    exact = write_onnx(tmp_path, outputs=outputs, pooling=pooling)

    [vector] = load_encoder(str(tmp_path)).encode(["red green"])

    assert vector @ unit(pool(exact["red"], exact["green"])) > 0.999


@pytest.mark.parametrize(
    ("outputs", "pooling"),
    [(("tokens",), None), (("tokens", "output_1"), None), (("logits",), "mean")],
)
def test_a_file_whose_vector_could_only_be_guessed_is_refused(tmp_path, outputs, pooling):
    write_onnx(tmp_path, outputs=outputs, pooling=pooling)

    with pytest.raises(EncoderUnavailable, match=f"gives {', '.join(outputs)}. .*1_Pooling"):
        load_encoder(str(tmp_path))


def test_a_new_model_cannot_ask_for_the_mean(tmp_path):
    write_onnx(tmp_path)

    with pytest.raises(EncoderUnavailable, match="Name the encoder without it"):
        load_encoder(f"{tmp_path}{ONNX_MEAN}")


@pytest.mark.parametrize(
    ("outputs", "ending"),
    [(("tokens",), ""), (("tokens", "sentence_embedding"), ""), (("tokens",), ONNX_MEAN)],
)
def test_what_was_stored_with_the_mean_of_the_first_output_keeps_it(tmp_path, outputs, ending):
    if ending:  # This address ignores all that lies beside the ONNX file.
        Transformer(tmp_path)
    exact = write_onnx(tmp_path, outputs=outputs, pooling="cls" if ending else None)
    files = [(tmp_path / name).read_bytes() for name in ("model.onnx", "tokenizer.json")]
    as_released = hashlib.sha256(b"".join(hashlib.sha256(file).digest() for file in files))
    earlier = reopen(load_encoder, f"{tmp_path}{ending}", as_released.hexdigest())
    texts, model, labelling = ["red", "red red", "blue", "blue green"], io.BytesIO(), io.BytesIO()
    fit(texts, list("aabb"), Settings(), encoder=earlier).save(model)
    Neighbourhood.build(texts, earlier).save(labelling)
    labelling.seek(0)

    for encoder in (
        Fitted.load(model, load_encoder).encoder,
        Neighbourhood.load(labelling, load_encoder).projection.encoder,
    ):
        assert (encoder.address, encoder.digest) == (f"{tmp_path}{ending}", as_released.hexdigest())
        assert encoder.encode(["red green"])[0] @ unit(exact["red"] + exact["green"]) > 0.999


def test_the_word_vectors_stay_in_the_file(tmp_path):
    write_onnx(tmp_path)

    encoder = load_encoder(str(tmp_path))

    assert not encoder.word_vectors.flags.writeable
    assert np.array_equal(encoder.word_vectors, OnnxFile(tmp_path / "model.onnx").matrices["table"])


def test_a_missing_or_broken_folder_is_named(tmp_path):
    with pytest.raises(EncoderUnavailable, match="must hold tokenizer"):
        load_encoder(str(tmp_path / "nowhere"))
    write_onnx(tmp_path, **EXTERNAL)
    graph = tmp_path / "model.onnx"
    whole = graph.read_bytes()
    (tmp_path / "model.onnx_data").unlink()
    with pytest.raises(EncoderUnavailable, match="onnx_data"):
        load_encoder(str(tmp_path))
    graph.write_bytes(whole.replace(b"model.onnx_data", b"../el.onnx_data"))
    with pytest.raises(EncoderUnavailable, match="outside its folder"):
        load_encoder(str(tmp_path))
    chance = random.Random(0)
    for content in (b"not a model", whole[:99], *(chance.randbytes(size) for size in range(20))):
        graph.write_bytes(content)
        with pytest.raises(EncoderUnavailable, match="cannot be run"):
            load_encoder(str(tmp_path))

"""Encoders that come as ONNX files."""

import hashlib
import random

import numpy as np
import pytest

from shortlist.classifiers import EncoderUnavailable, load_encoder
from shortlist.classifiers.encoders import ONNX_MEAN
from shortlist.classifiers.encoders.onnx_file import OnnxFile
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


def test_its_own_pooling_and_prefix_are_used_unless_the_address_says_otherwise(tmp_path):
    exact = write_onnx(tmp_path)
    write_json(tmp_path / "1_Pooling/config.json", {"pooling_mode_cls_token": True})
    prompts = {"prompts": {"Classification": "blue "}}
    write_json(tmp_path / "config_sentence_transformers.json", prompts)
    own = load_encoder(str(tmp_path))
    Transformer(tmp_path)
    write_onnx(tmp_path)

    plain = load_encoder(f"{tmp_path}{ONNX_MEAN}")

    assert own.encode(["red green"])[0] @ unit(exact["blue"]) > 0.999
    assert plain.encode(["red green"])[0] @ unit(exact["red"] + exact["green"]) > 0.999
    assert (plain.name, plain.address) == (str(tmp_path), f"{tmp_path}{ONNX_MEAN}")
    files = [(tmp_path / name).read_bytes() for name in ("model.onnx", "tokenizer.json")]
    as_released = hashlib.sha256(b"".join(hashlib.sha256(file).digest() for file in files))
    assert plain.digest == as_released.hexdigest() != own.digest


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

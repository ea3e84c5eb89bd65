"""Encoders that run from their safetensors."""

import random
import re

import numpy as np
import onnxruntime
import pytest

from shortlist.classifiers import EncoderUnavailable, load_encoder
from shortlist.classifiers.encoders import sessions
from shortlist.classifiers.encoders.network import FAMILIES, Network
from tests.classifiers.encoders.tiny import (
    BFLOAT16,
    Transformer,
    unit,
    write_json,
    write_onnx,
    write_safetensors,
)

CHANCE = random.Random(0)
TEXTS = [
    " ".join(CHANCE.choices(["red", "green", "blue"], k=CHANCE.randrange(36))) for _ in range(60)
]


def expected(network, texts):
    layers = [network.tokens(text) for text in texts]
    return np.array([[unit(last.mean(0)), unit(middle.mean(0))] for middle, last in layers])


def old_name(name):
    return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")


def with_modules(folder, *modules):
    listed = [{"type": f"models.{path[2:]}", "path": path} for path in modules]
    write_json(folder / "modules.json", [{"type": "models.Transformer", "path": ""}, *listed])


@pytest.mark.parametrize(
    "options",
    [
        *({"kind": kind} for kind in FAMILIES),
        {"stored": np.float16, "rename": old_name},
        {"stored": BFLOAT16},
    ],
)
def test_the_graph_of_floats_gives_what_plain_numpy_does(tmp_path, in_floats, options):
    network = Transformer(tmp_path, **options)

    layers = load_encoder(str(tmp_path)).encode_layers(TEXTS[:12])

    assert layers == pytest.approx(expected(network, TEXTS[:12]), abs=1e-5)


@pytest.mark.parametrize("kind", ["bert", "mpnet"])
def test_integers_stay_close_and_give_the_same_bits_by_any_way(tmp_path, kind):
    network = Transformer(tmp_path, kind)
    encoder = load_encoder(str(tmp_path), threads=1)

    together = encoder.encode_layers(TEXTS)

    assert (together * expected(network, TEXTS)).sum(axis=2).min() > 0.999
    assert (np.vstack([encoder.encode_layers([text]) for text in TEXTS]) == together).all()
    encoding = load_encoder(str(tmp_path), threads=3).begin(TEXTS)
    for count in (0, 1, 25, 70):
        rows = CHANCE.choices(range(len(TEXTS)), k=count)
        assert np.array_equal(encoding.layers(np.array(rows, int)), together[rows])


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True}, lambda tokens: tokens[0]),
        ({"pooling_mode_max_tokens": True}, lambda tokens: tokens.max(0)),
        ({"pooling_mode_lasttoken": True}, lambda tokens: tokens[-1]),
        ({"pooling_mode": "weightedmean"}, lambda tokens: np.arange(1, 7) @ tokens),
        ({"include_prompt": False}, lambda tokens: tokens[3:].mean(0)),
        (
            {"pooling_mode": ["cls", "mean_sqrt_len_tokens"]},
            lambda tokens: np.hstack([tokens[0], tokens.sum(0) / 6**0.5]),
        ),
    ],
)
def test_its_own_pooling_and_prefix_are_used(tmp_path, in_floats, config, pool):
    network = Transformer(tmp_path)
    write_json(tmp_path / "1_Pooling/config.json", config)
    prompts = {"prompts": {"query": "red ", "usual": "blue: "}, "default_prompt_name": "usual"}
    write_json(tmp_path / "config_sentence_transformers.json", prompts)

    [vector] = load_encoder(str(tmp_path)).encode(["red green"])

    assert vector == pytest.approx(unit(pool(network.tokens("blue : red green")[-1])), abs=1e-5)


def test_dense_modules_are_applied_in_their_order(tmp_path, in_floats):
    network = Transformer(tmp_path)
    weight = np.random.default_rng(0).normal(size=(8, 32)).astype("f")
    with_modules(tmp_path, "1_Pooling", "2_Normalize", "3_Dense")
    write_json(tmp_path / "3_Dense/config.json", {"activation_function": "torch.nn.Tanh"})
    with pytest.raises(EncoderUnavailable, match="Dense module has no"):
        load_encoder(str(tmp_path))
    arrays = {"linear.weight": weight, "linear.bias": weight[:, 0]}
    write_safetensors(tmp_path / "3_Dense/model.safetensors", arrays)

    [[own, middle]] = load_encoder(str(tmp_path)).encode_layers(["red"])

    [[pooled, inner]] = expected(network, ["red"])
    assert own[:8] == pytest.approx(unit(np.tanh(weight @ pooled + weight[:, 0])), abs=1e-5)
    assert middle == pytest.approx(inner, abs=1e-5)


def test_e5_gets_its_prefix_and_a_text_is_lowered_and_cut_as_declared(tmp_path, in_floats):
    network = Transformer(folder := tmp_path / "multilingual-e5-tiny")
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 6, "do_lower_case": True})
    encoder, text = load_encoder(str(folder)), "RED Green blue mauve \ud800"

    layers = encoder.encode_layers([text])

    assert layers == pytest.approx(expected(network, ["query : red green"]), abs=1e-5)
    assert encoder.token_counts([text, ""]) == [5, 0]


def test_a_text_is_cut_to_the_positions_there_are(tmp_path):
    Transformer(tmp_path, "roberta")

    vectors = load_encoder(str(tmp_path)).encode(["red " * count for count in (35, 36, 500)])

    assert (vectors[1] == vectors[2]).all()
    assert (vectors[0] != vectors[1]).any()


def test_all_that_changes_the_vectors_changes_the_digest(tmp_path, monkeypatch):
    folder, digests = tmp_path / "tiny", []
    for change in [
        lambda: Transformer(folder),
        lambda: Transformer(folder, seed=1),
        lambda: Transformer(folder, seed=1, hidden_act="relu"),
        lambda: write_json(folder / "1_Pooling/config.json", {"pooling_mode": "cls"}),
        lambda: write_json(folder / "sentence_bert_config.json", {"max_seq_length": 9}),
        lambda: monkeypatch.setattr(Network, "middle", 0),
    ]:
        change()
        digests.append(load_encoder(str(folder)).digest)

    assert len(set(digests)) == len(digests)
    assert load_encoder(str(moved := folder.rename(tmp_path / "moved"))).digest == digests[-1]
    assert load_encoder(str(moved.rename(tmp_path / "e5"))).digest not in digests


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"kind": "t5"}, "its architecture, t5, is not one of bert,"),
        ({"position_embedding_type": "alibi"}, "positions, alibi,"),
        ({"hidden_act": "silu"}, "activation, silu,"),
        ({"kind": "electra", "embedding_size": 8}, "not as wide"),
    ],
)
def test_another_architecture_is_refused_unless_it_has_an_onnx_file(tmp_path, config, reason):
    Transformer(tmp_path, **config)
    with pytest.raises(EncoderUnavailable, match=reason):
        load_encoder(str(tmp_path))

    exact = write_onnx(tmp_path)

    assert load_encoder(str(tmp_path)).encode(["red"])[0] @ unit(exact["red"]) > 0.999


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("model.safetensors", lambda old: old[:-9], "model.safetensors is cut short"),
        ("model.safetensors", lambda _: b"version https://git-lfs", "not a safetensors file"),
        ("model.safetensors", lambda old: old.replace(b"f.key", b"f.kay"), "self.key.weight"),
        ("config.json", lambda old: old[:-1], "config.json is not JSON"),
        ("modules.json", lambda old: old.replace(b"Pooling", b"LSTM"), "its module LSTM"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, file, content, reason):
    Transformer(tmp_path)
    with_modules(tmp_path, "1_Pooling")
    (tmp_path / file).write_bytes(content((tmp_path / file).read_bytes()))

    with pytest.raises(EncoderUnavailable, match=re.escape(reason)):
        load_encoder(str(tmp_path))


@pytest.mark.skipif(sessions.CUDA in onnxruntime.get_available_providers(), reason="has a GPU")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_that_does_not_start_leaves_the_work_to_the_processor(tmp_path, monkeypatch, caplog):
    Transformer(tmp_path)
    usual = load_encoder(str(tmp_path)).encode(TEXTS)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [sessions.CUDA])

    assert (load_encoder(str(tmp_path)).encode(TEXTS) == usual).all()
    assert "CUDA did not start" in caplog.text

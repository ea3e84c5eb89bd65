import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from shortlist import home
from shortlist.classifiers import DEFAULT_ENCODER, EncoderUnavailable, Settings, fit, load_encoder
from shortlist.classifiers.encoders import COMMITS, TONE_ENCODER, reopen
from shortlist.classifiers.encoders.files import find_files
from shortlist.classifiers.llm import OllamaServer, Outage
from tests.classifiers.rows import sample, synthetic, without_llm
from tests.stand_in import STAND_IN_EMBEDDER, StandIn, bag_of_words


def test_the_default_encoder_knows_meaning_and_ignores_the_batch(encoder):
    texts = ["my parcel is late", "the delivery never came", "I forgot my password"]
    others = sample("test")[0][:50]

    layers = encoder.encode_layers(texts)

    late, missing, password = layers[:, 0]
    assert late @ missing > late @ password + 0.05
    assert layers.shape == (3, 2, 384)
    assert (encoder.encode_layers(others + texts)[-3:] == layers).all()
    assert encoder.address == f"{DEFAULT_ENCODER}@{COMMITS[DEFAULT_ENCODER]}"


def test_a_text_of_any_length_gets_the_same_bits_alone(encoder):
    words = " ".join(sample("test")[0]).split()
    texts = [" ".join(words[count : 2 * count]) for count in (*range(14), 60, 61, 300)]

    layers = encoder.encode_layers(texts)

    assert (np.vstack([encoder.encode_layers([text]) for text in texts]) == layers).all()


@pytest.fixture(scope="module")
def tokenizer(encoder):
    source = find_files(encoder.address, home.cache() / "encoders")
    tokenizer = Tokenizer.from_file(str(source.tokenizer))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    return tokenizer


AWKWARD = [" ", "\n", "\u0301", "\0", "[SEP]", "ΟΔΟΣ", "包", "##", "x" * 101, "a, " * 70]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(AWKWARD) | st.text(max_size=5), max_size=9).map("".join))
def test_remembered_words_give_the_tokenizers_own_tokens(encoder, tokenizer, text):
    assert encoder.tokens.of(text) == tokenizer.encode(text).ids


def test_token_counts_show_a_language_that_the_tokenizer_does_not_fit(encoder):
    english, german = encoder.token_counts(["where is my parcel", "wo bleibt meine Sendung"])

    assert english == 4 < german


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

        assert fitted.encoder_name == fitted.encoder.address == name
        assert fitted.encoder.digest == stand_in.models[STAND_IN_EMBEDDER]
        assert [each.label for each in without_llm(fitted).predict(texts[:5])] == labels[:5]
        with pytest.raises(EncoderUnavailable, match="ollama:absent"):
            load_encoder("ollama:absent", ollama=server)
    with pytest.raises(EncoderUnavailable, match="OLLAMA_HOST"):
        load_encoder(name)


def test_e5_is_known_in_a_folder_of_any_name(tmp_path):
    cache, folder = home.cache() / "encoders", tmp_path / "encoder"
    folder.mkdir()
    for path in find_files(TONE_ENCODER, cache).folder.iterdir():
        (folder / path.name).symlink_to(path)

    assert load_encoder(str(folder)).description.prefix == "query: "


def test_an_ollama_model_gets_its_prefix_unless_a_stored_model_went_without():
    with StandIn() as stand_in:
        stand_in.models["nomic-embed-text:latest"] = weights = "n" * 64
        encoder = load_encoder("ollama:nomic-embed-text", ollama=OllamaServer(stand_in.url))
        for digest, read in ((encoder.digest, "classification: late"), (weights, "late")):
            stored = reopen(lambda _: encoder, encoder.address, digest)
            assert stored.digest == digest
            assert stored.encode(["late"])[0] == pytest.approx(bag_of_words(read))


def test_an_ollama_encoder_uses_every_server_that_has_its_weights():
    texts = [f"text number {n}" for n in range(200)]
    with StandIn() as without, StandIn() as one, StandIn() as two, StandIn() as stale:
        del without.models[STAND_IN_EMBEDDER]
        stale.models[STAND_IN_EMBEDDER] = "other weights"
        servers = [OllamaServer(each.url) for each in (without, one, two, stale)]
        encoder = load_encoder(f"ollama:{STAND_IN_EMBEDDER}", ollama=lambda: servers)
        vectors = encoder.encode(texts)
        assert vectors == pytest.approx(np.array([bag_of_words(text) for text in texts]))
        assert min(one.embedded, two.embedded) > 60
        one.stop()
        assert (encoder.encode(texts) == vectors).all()
        two.stop()
        with pytest.raises(Outage, match="other weights"):
            encoder.encode(texts)
        assert stale.embedded == 0


def test_onnx_runtime_starts_no_telemetry(tmp_path):
    """With it on, the import leaves a session file."""
    environment = {name: value for name, value in os.environ.items() if "ORT_" not in name}
    command = [sys.executable, "-c", "import shortlist.classifiers.encoders.sessions"]

    subprocess.run(command, env=environment | {"TMPDIR": str(tmp_path)}, check=True)

    assert list(tmp_path.iterdir()) == []

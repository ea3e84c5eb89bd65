"""What earlier releases stored gives the answers that it gave then."""

import io
import json
import zipfile
from functools import cache, partial

import numpy as np
import pytest

from shortlist import home
from shortlist.classifiers import (
    PRESETS,
    Classifier,
    Fitted,
    ModelFileError,
    Policy,
    load_encoder,
    text_key,
)
from shortlist.classifiers.labelling import Neighbourhood
from shortlist.classifiers.llm.weighing import LLMUse, Weights
from shortlist.classifiers.model.policy import Unaided
from tests.classifiers.rows import NoiseEncoder, synthetic, without_llm
from tests.releases.make import RELEASES

RELEASE = RELEASES / "0.1.0"
EXPORTS = json.loads((RELEASE / "answers.json").read_text())["exports"].values()
UNVERSIONED = {
    "preset": "auto",
    "score_limits": [0.5, 0.6],
    "ask_below": None,
    "vote_weight": None,
    "base_threshold": 0.8,
    "llm_threshold": None,
    "promised_accuracy": 0.95,
    "report": {"trial": None},
}


@pytest.fixture(scope="module")
def open_encoder():
    return cache(partial(load_encoder, cache=home.cache() / "encoders"))


@pytest.fixture(scope="module")
def models(open_encoder):
    with zipfile.ZipFile(RELEASE / "backup.zip") as backup:
        files = [backup.read(name) for name in backup.namelist() if name.endswith(".npz")]
    loaded = [Fitted.load(io.BytesIO(file), open_encoder) for file in files]
    return {fitted.preset: fitted for fitted in loaded}


@pytest.mark.parametrize(("preset", "records"), [*zip(PRESETS, EXPORTS, strict=True)])
def test_a_model_file_of_format_1_gives_the_same_answers(models, open_encoder, preset, records):
    fitted, texts = models[preset], [record["text"] for record in records]
    classifier = without_llm(fitted)

    predictions = classifier.predict(texts)

    for now, then in zip(predictions, records, strict=True):
        # Processors round the encoder's sums differently.
        tolerance = 0.05 if fitted.encoder else 1e-4
        confidence = now.probabilities[then["predicted_label"]]
        assert confidence == pytest.approx(then["confidence"], abs=tolerance)
    assert fitted.splits([text_key(fitted.pool.texts[0]), text_key(texts[0])]).tolist() == [1, 0]
    assert {doubt.label for doubt in fitted.doubts} <= set(fitted.labels)
    file = io.BytesIO()
    fitted.save(file)
    file.seek(0)
    again = Fitted.load(file, open_encoder)
    assert Classifier(again, classifier.policy).predict(texts) == predictions


def test_a_model_file_of_format_2_keeps_its_encoder(open_encoder):
    with zipfile.ZipFile(RELEASES / "0.2.0" / "backup.zip") as backup:
        files = [backup.read(name) for name in backup.namelist() if "projects/1/models" in name]

    addresses = set()
    for file in files:
        if encoder := Fitted.load(io.BytesIO(file), open_encoder).encoder:
            addresses.add((encoder.name, encoder.address))

    assert addresses == {("Xenova/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2#onnx-mean")}


@pytest.mark.parametrize(
    ("name", "address"), [("org/repo", "org/repo#onnx-mean"), ("ollama:tag", "ollama:tag")]
)
def test_a_labelling_of_format_1_keeps_its_encoder(name, address):
    encoder, file, older = NoiseEncoder(), io.BytesIO(), io.BytesIO()
    Neighbourhood.build(synthetic(30)[0], encoder).save(file)
    file.seek(0)
    outline = json.dumps({"format_version": 1, "encoder": name, "digest": encoder.digest})
    np.savez(older, **{**np.load(file), "outline": np.frombuffer(outline.encode(), np.uint8)})

    assert Neighbourhood.load(older, {address: encoder}.get).projection.encoder is encoder


@pytest.mark.parametrize(
    ("ask_below", "vote_weight", "use"),
    [(None, None, None), (2.0, None, LLMUse()), (0.9, 9.0, LLMUse(0.9, Weights(9.0)))],
)
def test_a_policy_without_a_version_keeps_its_meaning(ask_below, vote_weight, use):
    policy = Policy.from_json(UNVERSIONED | {"ask_below": ask_below, "vote_weight": vote_weight})

    unaided = Unaided(0.8 if use else None)
    assert policy == Policy("auto", [0.5, 0.6], use, 0.8, None, 0.95, {"trial": None}, (), unaided)
    assert Policy.from_json(json.loads(json.dumps(policy.to_json()))) == policy


def test_a_policy_of_a_later_release_is_refused():
    with pytest.raises(ModelFileError, match="format 99"):
        Policy.from_json({"format": 99})

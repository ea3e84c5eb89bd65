import io
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

from shortlist import home
from shortlist.classifiers import Fitted, ModelFileError, Settings, fit, load_encoder
from shortlist.classifiers.encoders.tuned import with_weights
from shortlist.classifiers.fine_tuning import (
    CannotFineTune,
    estimate_seconds,
    fine_tune,
    launching,
    recipe,
)
from shortlist.classifiers.fine_tuning.pytorch import python_with_torch
from shortlist.classifiers.reporting.progress import Progress
from tests.classifiers.encoders.tiny import Transformer, write_json, write_onnx
from tests.classifiers.rows import NoiseEncoder, sample

CHANCE, COLOURS = random.Random(0), ["red", "green", "blue"]
WORDS = [CHANCE.choices(COLOURS, k=CHANCE.randrange(4, 12)) for _ in range(900)]
TEXTS = [" ".join(words) for words in WORDS]
# A mean of random layers hardly shows which word stands where.
THIRD_WORD = np.array([COLOURS.index(words[2]) for words in WORDS])
RED_PLACES = np.array([[word == "red" for word in words[1:3]] for words in WORDS], int)

MIRROR = """
import sys, pathlib, numpy
from trainer.job import Job
from trainer.mirror import Mirror
for folder in map(pathlib.Path, sys.argv[1:]):
    job = Job.read(folder)
    vectors = Mirror(job, "cpu").vectors(numpy.argsort(job.targets))
    numpy.save(folder / "vectors.npy", vectors.detach().numpy())
"""

# With it, PyTorch offers a GPU on which nothing can be put, unless the GPU is hidden.
FULL_GPU = """
import os, runpy, sys, torch
as_tensor = torch.as_tensor
def on_full_gpu(array, device):
    if device == "cuda":
        raise torch.OutOfMemoryError("CUDA out of memory")
    return as_tensor(array)
torch.as_tensor = on_full_gpu
torch.cuda.is_available = lambda: os.environ.get("CUDA_VISIBLE_DEVICES") != ""
sys.argv = sys.argv[2:]
runpy.run_module("trainer", run_name="__main__")
"""


def test_the_mirror_gives_the_runtimes_vectors(tmp_path, in_floats):
    options = [{}, {"kind": "mpnet"}, {"hidden_act": "relu"}, {"hidden_act": "gelu_new"}]
    folders, texts, expected = [tmp_path / str(at) for at in range(4)], ["", *TEXTS[:9]], []
    folders[0].mkdir()
    write_json(folders[0] / "1_Pooling/config.json", {"pooling_mode": "cls"})
    for folder, each in zip(folders, options, strict=True):
        Transformer(folder, **each)
        encoder = load_encoder(str(folder))
        launching.make_job(encoder, texts, np.arange(10), Progress(), seed=0).write(folder)
        expected.append(encoder.encode_layers(texts))

    command = [*python_with_torch(Progress()), "-c", MIRROR, *folders]
    subprocess.run(command, cwd=Path(launching.__file__).parent, check=True)

    mirrored = np.array([np.load(folder / "vectors.npy") for folder in folders])
    assert mirrored == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("targets", [THIRD_WORD, RED_PLACES], ids=["labels", "tags"])
def test_tuning_learns_what_the_frozen_encoder_does_not_show(tiny, targets):
    def accuracy(encoder):
        vectors = encoder.encode(TEXTS)
        return (
            RidgeClassifier().fit(vectors[:600], targets[:600]).score(vectors[600:], targets[600:])
        )

    frozen, reports = accuracy(tiny), []
    progress = Progress(lambda *report: reports.append(report))

    tuned = fine_tune(tiny, TEXTS[:600], targets[:600], progress, seed=0)

    assert accuracy(tiny) == frozen < 0.75
    assert accuracy(tuned) > 0.9
    assert (tuned.name, tuned.address) == (tiny.name, tiny.address)
    assert (tuned.encode_words(TEXTS) == tiny.encode_words(TEXTS)).all()
    assert reports[-1] == ("Fine-tuning the encoder", 1)
    shares = [share for _, share in reports]
    assert shares == sorted(shares)


def test_a_gpu_that_fails_leaves_the_work_to_the_processor(tiny, monkeypatch, caplog):
    python = [*python_with_torch(Progress()), "-c", FULL_GPU]
    monkeypatch.setattr(launching, "python_with_torch", lambda _: python)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    tuned = fine_tune(tiny, TEXTS[:16], THIRD_WORD[:16], Progress(), seed=0)

    assert (tuned.encode(TEXTS[:3]) != tiny.encode(TEXTS[:3])).any()
    assert "failed on the GPU (CUDA out of memory)" in caplog.text


def test_a_model_file_brings_the_tuned_weights_back(encoder):
    name, (texts, labels) = "5.mix.weight", (column[:120] for column in sample("train"))
    tuned = with_weights(encoder, {name: 1.1 * encoder.network.weights[name]})
    file, vectors, digest = io.BytesIO(), tuned.encode_layers(texts[:9]), tuned.digest
    fit(texts, labels, Settings(), encoder=tuned).save(file)
    original = load_encoder(encoder.address, cache=home.cache() / "encoders", threads=1)

    loaded = Fitted.load(file, {encoder.address: original}.get).encoder

    assert loaded is not tuned
    assert (loaded.encode_layers(texts[:9]) == vectors).all()
    assert (original.encode_layers(texts[:9]) != vectors).any()
    assert loaded.digest == digest != original.digest
    with pytest.raises(ModelFileError, match="have changed"):
        Fitted.load(file, lambda _: NoiseEncoder())


@pytest.mark.parametrize("as_tags", [False, True])
def test_too_many_long_texts_are_cut_down_and_rare_labels_stay(tiny, monkeypatch, as_tags):
    monkeypatch.setattr(recipe, "TEXT_TOKENS", 5)
    monkeypatch.setattr(recipe, "TOTAL_TOKENS", 160)
    labels = np.array([0] * 897 + [1, 1, 2])
    targets = np.column_stack([labels >= 0, labels == 1, labels == 2]) if as_tags else labels

    job = launching.make_job(tiny, TEXTS, targets, Progress(), seed=0)

    assert (job.counts.tolist(), job.recipe.steps) == ([5] * 32, 2)
    assert sorted(np.unique(job.targets, axis=0, return_counts=True)[1]) == [1, 2, 29]
    closing = tiny.word_vectors[tiny.tokens.of("")[-1]]
    assert (job.weights["words"][job.ids[4::5]] == closing).all()


def test_the_estimate_grows_with_the_work_up_to_a_limit():
    assert 0 < estimate_seconds(0, 0) < estimate_seconds(300, 50) < estimate_seconds(5000, 50)
    assert estimate_seconds(5000, 50) < estimate_seconds(5000, 50, 2 * recipe.DEFAULT_COST)
    assert estimate_seconds(5_000_000, 100_000) == pytest.approx(estimate_seconds(30_000, 600))


def test_what_cannot_be_tuned_is_refused(tiny, tmp_path):
    write_onnx(tmp_path)

    with pytest.raises(CannotFineTune, match="not an ONNX file"):
        fine_tune(load_encoder(str(tmp_path)), TEXTS, THIRD_WORD, Progress(), seed=0)
    with pytest.raises(CannotFineTune, match="different labels"):
        fine_tune(tiny, TEXTS, 0 * THIRD_WORD, Progress(), seed=0)

import json
import random
import subprocess
import sys

import numpy as np
import pytest

from shortlist.classifiers import PRESETS, Settings, TrainingError, fit, text_key, training
from shortlist.classifiers.bases import lexical as lexical_stage
from shortlist.classifiers.bases import sampling, semantic, tuning
from shortlist.classifiers.progress import Progress
from tests.classifiers.rows import accuracy, sample, synthetic, without_llm

AWKWARD = ["", " ", "😀", "\ud800", "\x00", "a", "no-spaces-" * 5000, "未知の言葉"]


class NoiseEncoder:
    name = digest = "noise"

    def encode_layers(self, texts):
        vectors = [np.random.default_rng(abs(text_key(text))).normal(size=16) for text in texts]
        return np.array([[vector / np.linalg.norm(vector)] for vector in vectors], np.float32)

    encode_words = encode_layers


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["yes please", "no thanks"], ["yes", "no"]),
        (["?", "!", "!!"], ["question", "shout", "shout"]),
        ([*AWKWARD, "plain words", "plain words"], ["a", "b"] * 4 + ["c", "a"]),
    ],
)
def test_hard_data_trains_and_answers_with_known_labels(preset, texts, labels, encoder):
    fitted = fit(texts, labels, Settings(preset), encoder=encoder)
    classifier = without_llm(fitted)

    predictions = classifier.predict(AWKWARD + texts)

    assert {each.label for each in predictions} <= set(labels)
    assert all(0 <= each.confidence <= 1 for each in predictions)
    assert classifier.predict([]) == []
    assert len(classifier.similar("", 1)) == 1
    json.dumps([fitted.report, classifier.policy.to_json()], allow_nan=False)


@pytest.mark.parametrize("preset", ["auto", "cicle"])
def test_a_script_without_spaces_is_learned(preset):
    style = {"alphabet": "".join(map(chr, range(0x4E00, 0x4F00))), "space": "", "signal": 0.8}
    classifier = without_llm(fit(*synthetic(200, **style), Settings(preset)))

    texts, labels = synthetic(100, seed=1, **style)
    assert accuracy(classifier.predict(texts), labels) > 0.9


def test_words_far_into_a_long_ticket_count():
    def tickets(count, seed):
        texts, labels = synthetic(count, seed, signal=1)
        return ["This is our standard disclaimer. " * 150 + text for text in texts], labels

    classifier = without_llm(fit(*tickets(120, 0), Settings()))

    texts, labels = tickets(50, 1)
    assert accuracy(classifier.predict(texts), labels) > 0.9


def test_the_encoder_is_kept_where_it_helps(tickets):
    assert tickets.encoder_name in tickets.report["encoder_note"]
    assert tickets.report["blend_accuracy"] > tickets.report["lexical_accuracy"] + 0.05
    assert tickets.report["meta_sel_weights"]["encoder"] > 0


def test_the_encoder_is_dropped_where_it_does_not():
    fitted = fit(*synthetic(1200), Settings(), encoder=NoiseEncoder())

    assert fitted.encoder_name == ""
    assert "did not help" in fitted.report["encoder_note"]


def test_a_label_with_few_rows_is_also_known_by_its_name():
    texts, labels = (
        ["where is it", "not here yet", "too dear", "charged twice"],
        ["late_parcel"] * 2 + ["wrong-price"] * 2,
    )
    fitted = fit(texts, labels, Settings())

    predictions = without_llm(fitted).predict(["parcel", "price"])

    assert [each.label for each in predictions] == ["late_parcel", "wrong-price"]
    assert sorted(example.text for example in fitted.similar("late parcel", 10)) == sorted(texts)


@pytest.mark.parametrize("of_sentences", [True, False])
def test_leave_one_out_scores_equal_those_of_a_refit(of_sentences):
    layers, truths = NoiseEncoder().encode_layers(synthetic(300)[0]), np.arange(300) % 3
    layers[:, 0, :3] += 0.3 * np.eye(3)[truths]

    smoothing = semantic.Smoothing(2.0, 0.1)
    _, left_out = semantic.fit_semantic(layers, truths, smoothing, of_sentences, Progress())
    refit = semantic.fit_semantic(layers[1:], truths[1:], smoothing, of_sentences, Progress())[
        0
    ].score(layers[:1])

    for name in ("ridge", "nearest", "centre", "closest"):
        assert getattr(left_out, name)[0] == pytest.approx(getattr(refit, name)[0], abs=0.02)


def test_rows_beyond_every_cap_still_train_well(monkeypatch, encoder):
    monkeypatch.setattr(lexical_stage, "MAX_SHARD_ROWS", 150)
    monkeypatch.setattr(sampling, "MAX_CHECKED_SCORES", 12 * 400)
    monkeypatch.setattr(semantic, "MAX_ROWS", 200)
    monkeypatch.setattr(tuning, "MAX_TUNING_ROWS", 250)
    texts, labels = sample("train")

    fitted = fit(texts[:600], labels[:600], Settings(), encoder=encoder)

    assert len(fitted.pool) < 400
    assert fitted.report["accuracy"] > 0.72
    assert fitted.report["blend_accuracy"] == pytest.approx(fitted.report["accuracy"], abs=0.1)


@pytest.mark.parametrize("preset", ["auto", "cicle"])
def test_swapped_labels_lead_the_suspects(preset):
    texts, truths = synthetic(800, signal=0.7)
    swapped = set(random.Random(0).sample(range(800), 40))
    labels = [
        f"label {(int(label[-1]) + 1) % 6}" if row in swapped else label
        for row, label in enumerate(truths)
    ]

    fitted = fit(texts, labels, Settings(preset))

    findable = {
        (row, truths[row]) for row in swapped if preset == "auto" or not fitted.held_out[row]
    }
    top = {(row, label) for row, label, _ in fitted.suspects[: len(findable) + 5]}
    assert len(top & findable) >= 0.9 * len(findable)
    assert any(fitted.held_out[row] for row, _, _ in fitted.suspects) == (preset == "auto")


def test_held_out_labels_change_nothing_that_is_fitted():
    texts, labels = synthetic(400)
    held_out = [row < 100 for row in range(400)]
    queries = synthetic(20, seed=1)[0]

    honest, scrambled = (
        fit(texts, first + labels[100:], Settings(), held_out=held_out)
        for first in (labels[:100], labels[:100][::-1])
    )

    assert (
        honest.base.score(queries).probabilities == scrambled.base.score(queries).probabilities
    ).all()
    assert not set(honest.pool.texts) & set(texts[:100])
    assert honest.roles(
        [text_key(text) for text in (queries[0], texts[200], texts[0])]
    ).tolist() == [0, 1, 2]


def test_progress_rises_to_one_and_can_cancel():
    seen = []
    fit(*synthetic(200), Settings(), encoder=NoiseEncoder(), progress=lambda *at: seen.append(at))
    fractions = [round(fraction, 9) for _, fraction in seen]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1

    def cancel(stage, fraction):
        if fraction > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(*synthetic(200), Settings(), progress=cancel)


@pytest.mark.parametrize(
    "wrong", [{"preset": "x"}, {"llm_policy": "x"}, {"target_accuracy": 95}, {"target_coverage": 1}]
)
def test_a_bad_setting_is_named(wrong):
    with pytest.raises(TrainingError, match=next(iter(wrong))):
        Settings(**wrong)


def test_importing_the_package_stays_light():
    script = "import sys, shortlist.classifiers; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert not {"django", "sklearn", "onnxruntime"} & set(loaded)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_model_keeps_and_asks_about_only_the_start_of_a_long_text(preset):
    texts, labels = synthetic(30, labels=2)
    texts[:3] = [f"{text} " * 2000 for text in texts[:3]]
    fitted = fit(texts, labels, Settings(preset))
    classifier = without_llm(fitted, target_coverage=0.999)
    copies = [*texts[:3], *(text.replace(" ", "  ") for text in texts[:3])]

    questions = classifier.questions(copies, classifier.predict(copies))

    kept = fitted.pool.texts + fitted.tuning.texts + fitted.calibration.texts
    assert max(map(len, kept)) == 20_000
    assert fitted.roles([text_key(text) for text in copies]).all()
    for text, question in zip(texts[:3] * 2, questions, strict=True):
        assert len(question.text) == 20_000
        assert question.examples
        assert text[:20_000] not in [example.text for example in question.examples]


def test_many_labels_keep_fewer_rows_of_scores(monkeypatch):
    monkeypatch.setattr(training, "MAX_TUNING_SCORES", 6 * 50)

    assert len(fit(*synthetic(200), Settings()).tuning) == 50


@pytest.mark.parametrize("preset", PRESETS)
def test_label_names_alone_claim_no_accuracy(preset, encoder):
    names = sorted(set(sample("train")[1])) + [f"topic {number}" for number in range(20)]

    fitted = fit(names * 3, names * 3, Settings(preset), encoder=encoder)

    assert (fitted.report["accuracy"], fitted.report["macro_f1"]) == (None, None)
    assert "%" not in fitted.report["encoder_note"]
    assert without_llm(fitted).policy.report["curve"] == []

import json
import random
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest

from shortlist.classifiers import PRESETS, Settings, TrainingError, fit, text_key
from shortlist.classifiers.promise.split import FITTED, HELD_OUT
from tests.classifiers.rows import NoiseEncoder, accuracy, sample, synthetic, without_llm

AWKWARD = ["", " ", "😀", "\ud800", "\x00", "a", "no-spaces-" * 5000, "未知の言葉"]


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
def test_swapped_labels_lead_the_doubts(preset):
    texts, truths = synthetic(800, signal=0.7)
    swapped = set(random.Random(0).sample(range(800), 40))
    labels = [
        f"label {(int(label[-1]) + 1) % 6}" if row in swapped else label
        for row, label in enumerate(truths)
    ]

    fitted = fit(texts, labels, Settings(preset))

    findable = {(row, truths[row]) for row in swapped}
    top = {(row, label) for row, label, _ in fitted.doubts[: len(findable) + 5]}
    assert len(top & findable) >= 0.9 * len(findable)
    assert set(fitted.splits([text_key(texts[row]) for row, _ in top])) == {FITTED, HELD_OUT}


def test_progress_rises_to_one_and_can_cancel():
    seen = []
    dates = [datetime(2025, 1, 1 + row // 10, tzinfo=UTC) for row in range(200)]
    fit(
        *synthetic(200),
        Settings(),
        encoder=NoiseEncoder(),
        dates=dates,
        progress=lambda *at: seen.append(at),
    )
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

    assert not {"django", "sklearn", "onnxruntime", "crepes"} & set(loaded)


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
    assert fitted.splits([text_key(text) for text in copies]).all()
    for text, question in zip(texts[:3] * 2, questions, strict=True):
        assert len(question.text) < 1500 if preset == "auto" else len(question.text) == 20_000
        assert question.examples
        assert not any(each.text.startswith(text[:200]) for each in question.examples)


@pytest.mark.parametrize("preset", PRESETS)
def test_label_names_alone_claim_no_accuracy(preset, encoder):
    names = sorted(set(sample("train")[1])) + [f"topic {number}" for number in range(20)]

    fitted = fit(names * 3, names * 3, Settings(preset), encoder=encoder)

    assert (fitted.report["accuracy"], fitted.report["macro_f1"]) == (None, None)
    assert "%" not in fitted.report["encoder_note"]
    assert without_llm(fitted).policy.report["curve"] == []


def test_held_out_labels_change_nothing_that_is_fitted():
    texts, labels = synthetic(400)
    queries = synthetic(20, seed=1)[0]
    honest = fit(texts, labels, Settings())
    held_out = honest.splits([text_key(text) for text in texts]) == HELD_OUT

    misled = fit(texts, np.where(held_out, "label 0", labels).tolist(), Settings())

    assert (
        honest.base.score(queries).probabilities == misled.base.score(queries).probabilities
    ).all()
    assert set(honest.pool.texts) == set(np.array(texts)[~held_out]) != set(texts)
    assert not honest.splits([text_key(text) for text in queries]).any()


@pytest.mark.parametrize(
    ("texts", "labels", "more", "message"),
    [
        ([], [], {}, "no labelled rows"),
        (["a", "b"], ["spam", "spam"], {}, "Every row has the label “spam”"),
        (["same", "Same"], ["a", "b"], {}, "different texts"),
        (["text"] * 2001, [str(number) for number in range(2001)], {}, "2,001 different labels"),
        (["a", "b"], ["a", "b"], {"groups": [""]}, "2 texts but 1 groups"),
        (["a", "b"], ["a", "b"], {"dates": [None] * 3}, "2 texts but 3 dates"),
    ],
)
def test_rows_that_cannot_train_get_a_clear_message(texts, labels, more, message):
    with pytest.raises(TrainingError, match=message):
        fit(texts, labels, Settings(), **more)


@pytest.mark.parametrize("groups", [["all"] * 600, synthetic(600)[1]])
def test_groups_that_leave_nothing_to_test_on_still_give_a_model(groups):
    fitted = fit(*synthetic(600), Settings(), groups=groups, encoder=NoiseEncoder())

    texts, labels = synthetic(200, seed=1)
    assert accuracy(without_llm(fitted).predict(texts), labels) > 0.75
    assert fitted.report["accuracy"] is None

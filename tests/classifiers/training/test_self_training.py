import io
import random

import numpy as np
import pytest

from shortlist.classifiers import Decision, Fitted, Settings, fit, text_key
from shortlist.classifiers.promise.split import HELD_OUT
from tests.classifiers.rows import accuracy, sample, synthetic, without_llm

TEXTS, LABELS = synthetic(36, signal=0.6)
UNLABELLED, _ = synthetic(600, seed=1, signal=0.6)
NEW, NEW_LABELS = synthetic(600, seed=2, signal=0.6)


def stored(fitted):
    file = io.BytesIO()
    fitted.save(file)
    return io.BytesIO(file.getvalue())


def scores(fitted):
    return fitted.base.score(NEW).probabilities.tolist()


@pytest.fixture(scope="module")
def taught():
    return fit(TEXTS, LABELS, Settings(), unlabelled=UNLABELLED)


def test_unlabelled_texts_make_few_labels_go_further(taught):
    alone, helped = (
        accuracy(without_llm(each).predict(NEW), NEW_LABELS)
        for each in (fit(TEXTS, LABELS, Settings()), taught)
    )
    assert helped > alone + 0.02
    assert 200 < taught.report["unlabelled_learnt"] <= len(UNLABELLED)


def test_guesses_only_teach(taught):
    assert not taught.splits([text_key(text) for text in UNLABELLED]).any()
    assert set(taught.pool.texts) == set(taught.tuning.texts) == set(TEXTS)
    assert not len(taught.calibration)
    assert all(doubt.row < len(TEXTS) for doubt in taught.doubts)


def test_a_guess_does_not_tell_a_left_out_row_its_label():
    """Each row has variants, which take its label. Nothing else could tell that label."""
    chance = random.Random(0)
    texts, labels = synthetic(60, signal=0.9, labels=60)[0], chance.choices("abc", k=60)
    variants = [f"{text} {chance.choice(texts)[:4]}" for text in texts for _ in range(8)]
    fitted = fit(texts, labels, Settings(), unlabelled=variants)
    assert fitted.report["unlabelled_learnt"] > 100
    assert fitted.report["accuracy"] < 0.7


def test_plenty_of_labels_or_a_papers_preset_change_nothing():
    for rows, settings in ((synthetic(200), Settings()), ((TEXTS, LABELS), Settings("cicle"))):
        offered = fit(*rows, settings, unlabelled=UNLABELLED)
        assert offered.report["unlabelled_learnt"] == 0
        assert scores(offered) == scores(fit(*rows, settings))


def test_held_out_rows_reach_no_guess():
    texts, labels = synthetic(260, labels=10, signal=0.7)
    others = synthetic(200, seed=1, labels=10, signal=0.7)[0]
    fitted = fit(texts, labels, Settings(), unlabelled=others)
    held_out = fitted.splits([text_key(text) for text in texts]) == HELD_OUT
    assert held_out.any()
    assert fitted.report["unlabelled_learnt"]
    near_copies = [f"{text}!" for text in np.array(texts)[held_out]]
    changed = np.where(held_out, labels[0], labels).tolist()
    again = fit(texts, changed, Settings(), unlabelled=[*near_copies, *texts, *others])
    assert scores(again) == scores(fitted)


def test_texts_like_those_that_no_label_fits_get_no_guess():
    texts, labels = synthetic(90, signal=0.9)
    decisions = [
        Decision(text, None if label == "label 0" else label)
        for text, label in zip(texts, labels, strict=True)
    ]
    others, truths = synthetic(300, seed=1, signal=0.9)
    fitted = fit([], [], Settings(), decisions=decisions, unlabelled=others)
    assert 150 < fitted.report["unlabelled_learnt"] <= 300 - truths.count("label 0")


def test_decisions_and_unlabelled_texts_make_an_ordinary_model(encoder):
    rows = random.Random(0).sample(list(zip(*sample("train"), strict=True)), 400)
    decisions, others = [Decision(*row) for row in rows[:100]], [text for text, _ in rows[100:]]
    fitted = fit([], [], Settings(), encoder=encoder, decisions=decisions, unlabelled=others)
    assert fitted.report["unlabelled_learnt"] > 100
    texts, labels = sample("test")
    predictions = without_llm(Fitted.load(stored(fitted), lambda _: encoder)).predict(texts)
    assert predictions == without_llm(fitted).predict(texts)
    right = accuracy(predictions, labels)
    assert right > 0.75
    assert np.mean([each.confidence for each in predictions]) == pytest.approx(right, abs=0.1)

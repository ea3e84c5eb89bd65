import io
import random
from dataclasses import replace

import numpy as np
import pytest

from shortlist.classifiers import Decision, Fitted, Settings, fit, join_tags, text_key
from shortlist.classifiers.promise.split import HELD_OUT, NOT_IN_TRAINING
from shortlist.classifiers.training import fitting
from tests.classifiers.rows import accuracy, synthetic, without_llm

FEW, MORE, NEW = synthetic(100), synthetic(700, seed=2), synthetic(1500, seed=3)


@pytest.fixture(scope="module")
def plain():
    return fit(*FEW, Settings())


@pytest.fixture(scope="module")
def taught():
    """One label in twenty is wrong."""
    labels = [label if row % 20 else MORE[1][row - 1] for row, label in enumerate(MORE[1])]
    return fit(*FEW, Settings(), llm_labels=list(map(Decision, MORE[0], labels)))


def test_good_labels_teach_but_are_no_evidence_and_no_examples(plain, taught):
    before, after = (accuracy(without_llm(x).predict(NEW[0]), NEW[1]) for x in (plain, taught))

    assert after > before + 0.02
    assert taught.report["llm_labels_learnt"] > 600
    assert (taught.tuning.texts, taught.calibration.texts, taught.pool.texts) == (
        plain.tuning.texts,
        plain.calibration.texts,
        plain.pool.texts,
    )
    assert set(taught.splits([*map(text_key, MORE[0])])) == {NOT_IN_TRAINING}
    assert len(taught.keys) == len(plain.keys) + taught.report["llm_labels_learnt"]


def test_the_llms_mistakes_are_not_served_by_heart(taught):
    mistaken = [row for row in range(0, 700, 20) if MORE[1][row] != MORE[1][row - 1]]
    texts, wrong = [MORE[0][row] for row in mistaken], [MORE[1][row - 1] for row in mistaken]
    file = io.BytesIO()
    taught.save(file)
    file.seek(0)

    served = without_llm(Fitted.load(file, None)).predict(texts)

    by_heart = without_llm(replace(taught, unseen=None)).predict(texts)
    chances = (
        np.mean([x.probabilities.get(label, 0) for x, label in zip(each, wrong, strict=True)])
        for each in (served, by_heart)
    )
    assert 1.5 * next(chances) < next(chances)
    assert served == without_llm(taught).predict(texts)


def test_poor_labels_are_left_out(plain):
    labels = random.Random(0).sample(MORE[1], len(MORE[1]))

    fitted = fit(*FEW, Settings(), llm_labels=list(map(Decision, MORE[0], labels)))

    assert (fitted.report["llm_labels_tried"] > 600, fitted.report["llm_labels_learnt"]) == (
        True,
        0,
    )
    assert without_llm(fitted).predict(NEW[0][:100]) == without_llm(plain).predict(NEW[0][:100])


def test_peoples_texts_and_what_is_held_out_take_no_label_from_an_llm():
    rows = synthetic(300)
    held_out = fit(*rows, Settings()).splits([*map(text_key, rows[0])]) == HELD_OUT
    quoting = [text + "!" for text, is_out in zip(rows[0], held_out, strict=True) if is_out]
    decided = [Decision(text, None) for text in MORE[0][:100]]
    offered = [Decision(text, "label 0") for text in [*rows[0], *quoting, *MORE[0][:100]]]
    offered += [Decision(text, "a label that no person gave") for text in MORE[0][100:200]]
    offered += map(Decision, MORE[0][200:260], MORE[1][200:260])

    fitted = fit(*rows, Settings(), decisions=decided, llm_labels=offered)

    assert len(quoting) > 20
    assert fitted.report["llm_labels_tried"] == 60


def test_tags_are_learnt_too():
    def tags(labels):
        return [join_tags([label, "even"] if label[-1] in "024" else [label]) for label in labels]

    given = list(map(Decision, MORE[0], tags(MORE[1])))

    fitted = fit(FEW[0], tags(FEW[1]), Settings(several=True), llm_labels=given)

    assert fitted.report["llm_labels_learnt"] > 600
    assert 0.5 < accuracy(without_llm(fitted).predict(MORE[0]), tags(MORE[1])) < 0.97


def test_no_accuracy_is_measured_against_the_llms_labels(plain, taught):
    assert plain.report["lexical_accuracy"] is not None
    assert taught.report["lexical_accuracy"] is None


def test_peoples_decisions_keep_their_texts_as_read_and_share_their_threads(monkeypatch):
    lessons = []
    monkeypatch.setattr(fitting, "with_llm_labels", lambda *x: lessons.append(x) or x[0])
    threads = [f"thread {row}" for row in range(100)]
    offered = list(map(Decision, MORE[0], MORE[1], threads))
    offered += [Decision(f"<p>{text}</p>", "label 0") for text in FEW[0]]

    fit([], [], Settings(), decisions=list(map(Decision, *FEW, threads)), llm_labels=offered)

    [(lesson, taught)] = lessons
    groups = dict(zip(lesson.texts, lesson.groups, strict=True))
    assert {each.text: each.group for each in taught} == {
        text: groups[decided] for text, decided in zip(MORE[0], FEW[0], strict=False)
    }

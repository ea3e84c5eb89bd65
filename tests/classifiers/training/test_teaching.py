import numpy as np
import pytest

from shortlist.classifiers import Decision, Settings, fit, text_key
from shortlist.classifiers.promise.split import FITTED, HELD_OUT, NOT_IN_TRAINING
from tests.classifiers.rows import accuracy, synthetic, without_llm

TEXTS, LABELS = synthetic(300, signal=0.7)
GROUPS = [f"thread {row}" for row in range(300)]
KEYS = [text_key(text) for text in TEXTS]


@pytest.fixture(scope="module")
def plain():
    return fit(TEXTS, LABELS, Settings(), groups=GROUPS)


def rows_on(side, fitted):
    return np.flatnonzero(fitted.splits(KEYS) == side).tolist()


def taught(fitted):
    pool = fitted.pool
    return {
        text: pool.labels[label] for text, label in zip(pool.texts, pool.label_ids, strict=True)
    }


def test_a_fitted_text_takes_its_commonest_label():
    assert taught(fit(["x", "x", "x", "y"], ["b", "b", "a", "a"], Settings())) == {
        "x": "b",
        "y": "a",
    }


def test_a_decision_overrides_adds_or_removes_a_fitted_text(plain):
    changed, removed = (TEXTS[row] for row in rows_on(FITTED, plain)[:2])
    decisions = [
        Decision(changed.upper(), "new"),
        Decision(removed, None),
        Decision("Hello", "new"),
    ]

    fitted = fit(TEXTS, LABELS, Settings(), groups=GROUPS, decisions=decisions)

    expected = taught(plain) | {changed: "new", "Hello": "new"}
    del expected[removed]
    assert taught(fitted) == expected
    keys = [text_key(each.text) for each in decisions]
    assert fitted.splits(keys).tolist() == [FITTED, NOT_IN_TRAINING, FITTED]
    assert (fitted.report["decisions_learnt"], fitted.report["decisions_held_out"]) == (3, 0)


def test_decisions_about_held_out_groups_change_nothing(plain):
    first, second, third, fourth = rows_on(HELD_OUT, plain)[:4]
    decisions = [
        Decision(TEXTS[first], "new"),
        Decision(TEXTS[second], None),
        Decision("A follow-up", "new", GROUPS[third]),
        Decision(f"{TEXTS[fourth]}!", "new"),
    ]

    fitted = fit(TEXTS, LABELS, Settings(), groups=GROUPS, decisions=decisions)

    assert fitted.report == plain.report | {"decisions_held_out": 4}
    assert without_llm(fitted).policy == without_llm(plain).policy


def test_a_decision_that_joins_two_groups_moves_neither(plain):
    held_out, kept = rows_on(HELD_OUT, plain), rows_on(FITTED, plain)
    decisions = [
        Decision(TEXTS[one], LABELS[one], GROUPS[other])
        for one, other in zip(kept, held_out, strict=False)
    ] + [Decision(f"Another message {row}", LABELS[row], GROUPS[row]) for row in kept]

    fitted = fit(TEXTS, LABELS, Settings(), groups=GROUPS, decisions=decisions)

    assert (fitted.splits(KEYS) == plain.splits(KEYS)).all()
    assert fitted.calibration.texts == plain.calibration.texts


def test_decisions_alone_give_a_model_but_no_evidence():
    decisions = [Decision(text, label) for text, label in zip(TEXTS, LABELS, strict=True)]

    classifier = without_llm(fit([], [], Settings(), decisions=decisions))

    texts, labels = synthetic(100, seed=1, signal=0.7)
    assert accuracy(classifier.predict(texts), labels) > 0.8
    assert classifier.fitted.report["accuracy"] is None
    assert classifier.policy.promised_accuracy is None


def test_a_decided_text_is_not_doubted_again(plain):
    row = plain.doubts[0].row

    fitted = fit(
        TEXTS, LABELS, Settings(), groups=GROUPS, decisions=[Decision(TEXTS[row], LABELS[row])]
    )

    assert fitted.doubts == plain.doubts[1:]

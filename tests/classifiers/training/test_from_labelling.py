import io

import numpy as np
import pytest

from shortlist.classifiers import (
    Checked,
    Decision,
    Fitted,
    Settings,
    fit,
    join_tags,
    make_policy,
    text_key,
)
from shortlist.classifiers.model.classifier import Classifier
from shortlist.classifiers.promise.split import HELD_OUT
from tests.classifiers.rows import accuracy, sample, synthetic

TEXTS, LABELS = synthetic(900, signal=0.9)
NAMES = dict.fromkeys([*sorted(set(LABELS)), "never chosen"], "")


def served(fitted, target=0.9):
    return Classifier(fitted, make_policy(fitted, Settings(target_accuracy=target), None))


def test_names_and_unlabelled_texts_make_a_model_that_claims_nothing(encoder):
    texts, labels = (each[::5] for each in sample("train"))
    fitted = fit(
        [], [], Settings(), encoder=encoder, names=dict.fromkeys(labels, ""), unlabelled=texts
    )
    fitted.save(file := io.BytesIO())
    file.seek(0)
    new, truths = sample("test")
    predictions = served(Fitted.load(file, lambda _: encoder)).predict(new)
    assert accuracy(predictions, truths) > 0.6
    assert all(each.review_reason for each in predictions)
    assert np.mean([each.review_reason == "unfamiliar" for each in predictions]) < 0.2
    assert fitted.report["accuracy"] is None


@pytest.mark.parametrize(("agreeing", "is_promised"), [(True, True), (False, False)])
def test_checks_are_held_out_and_decide_the_promise(agreeing, is_promised):
    said = LABELS[100:220] if agreeing else [*LABELS[100:190], *[""] * 30]
    checks = [*map(Checked, TEXTS[100:220], said)]
    decisions = [*map(Decision, TEXTS[:220], LABELS[:220])]
    settings = Settings(target_accuracy=0.9)
    fitted = fit([], [], settings, names=NAMES, decisions=decisions, checks=checks)
    assert fitted.labels == sorted(NAMES)
    assert set(fitted.splits([text_key(each.text) for each in checks])) == {HELD_OUT}
    assert (served(fitted).policy.promised_accuracy == 0.9) == is_promised


def test_a_few_checks_teach_and_promise_nothing():
    checks, decisions = ([*map(kind, TEXTS[:25], LABELS[:25])] for kind in (Checked, Decision))
    fitted = fit([], [], Settings(), names=NAMES, decisions=decisions, checks=checks)
    assert fitted.report["held_out_rows"] == 0
    assert served(fitted).policy.promised_accuracy is None


def test_a_model_of_tags_knows_those_that_nobody_chose():
    decisions = [Decision("late parcel", join_tags(["late"])), Decision("hi", join_tags([]))]
    names = {"late": "", "broken": "damaged goods"}
    fitted = fit([], [], Settings(several=True), names=names, decisions=decisions)
    assert fitted.labels == ["broken", "late"]

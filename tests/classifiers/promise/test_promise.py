import numpy as np
import pytest
from scipy.stats import binom

from shortlist.classifiers import Settings, fit
from shortlist.classifiers.promise import Outcomes, certify, errors_allowed
from tests.classifiers.rows import accuracy, sample, synthetic, without_llm


def outcomes(random, rows, error_at):
    confidence = random.random(rows)
    return Outcomes(confidence, random.random(rows) >= error_at(confidence))


@pytest.mark.parametrize(
    ("error_at", "least_certified"),
    [
        (lambda confidence: 0.3 * (1 - confidence) ** 2, 0.9),
        (lambda confidence: np.full_like(confidence, 0.051), 0),  # just misses everywhere
        (lambda confidence: 0.03 + 0.1 * (confidence > 0.7), 0),  # the surest rows are the worst
    ],
)
def test_the_promise_fails_no_more_often_than_stated(error_at, least_certified):
    random, trials = np.random.default_rng(0), 300
    thresholds = [
        certify(outcomes(random, 1000, error_at), outcomes(random, 500, error_at), 0.95, 0.1)
        for _ in range(trials)
    ]

    certified = [threshold for threshold in thresholds if threshold is not None]
    failures = sum(error_at(np.linspace(start, 1, 1000)).mean() > 0.05 for start in certified)
    assert failures <= binom.ppf(0.99, trials, 0.1)
    assert len(certified) >= least_certified * trials


@pytest.mark.parametrize(("target", "rows"), [(0.95, 45), (0.98, 114)])
def test_the_fewest_rows_that_certify_a_target(target, rows):
    assert errors_allowed(np.array([0, rows - 1, rows]), target, 0.1).tolist() == [-1, -1, 0]


def test_a_higher_target_accepts_fewer_rows_and_both_are_kept(lexical):
    texts, labels = synthetic(3000, seed=1)
    shares = []
    for target in (0.9, 0.97):
        classifier = without_llm(lexical, target_accuracy=target)
        pairs = zip(classifier.predict(texts), labels, strict=True)
        taken = [(each, label) for each, label in pairs if not each.review_reason]

        assert accuracy(*zip(*taken, strict=True)) >= target
        shares.append(len(taken) / len(texts))
        reported = classifier.policy.report["promise"]["accepted_share"]
        assert reported == pytest.approx(shares[-1], abs=0.05)
    assert shares[0] > shares[1] > 0.3


def test_the_demo_certifies_the_default_target(tickets):
    classifier = without_llm(tickets)
    texts, labels = sample("test")

    assert classifier.policy.promised_accuracy == 0.95
    assert "at least 95%" in classifier.policy.report["promise"]["sentence"]
    assert accuracy(classifier.predict(texts), labels) > 0.85


def test_an_unreachable_target_accepts_nothing_and_says_what_would_work(lexical):
    classifier = without_llm(lexical, target_accuracy=0.999)
    promise = classifier.policy.report["promise"]
    predictions = classifier.predict(synthetic(100, seed=1)[0])

    assert classifier.policy.promised_accuracy is None
    assert all(each.label and each.review_reason for each in predictions)
    assert promise["why"]
    assert "more labelled rows" in promise["advice"]
    assert promise["more_rows"] is None
    lower = promise["certifiable_accuracy"]
    assert without_llm(lexical, target_accuracy=lower).policy.promised_accuracy == lower


def test_copies_are_not_evidence():
    texts, labels = synthetic(120, signal=1)

    fitted = fit(texts * 30, labels * 30, Settings())

    assert fitted.report["accuracy"] == 1
    assert not fitted.held_out.any()
    assert "too few" in without_llm(fitted).policy.report["promise"]["why"]


def test_labels_with_one_row_count_against_the_promise():
    texts, labels = synthetic(600, signal=1, labels=3)
    rare = [f"rare {number}" for number in range(30)]

    fitted = fit(texts, rare + labels[30:], Settings())

    assert set(rare) < set(fitted.labels)
    assert fitted.report["accuracy"] == pytest.approx(0.95, abs=0.01)

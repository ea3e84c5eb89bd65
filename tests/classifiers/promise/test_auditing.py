"""The audit's test, on made-up rows whose truth is known."""

import numpy as np
import pytest

from shortlist.classifiers.promise.auditing import (
    RIGHT,
    RISK,
    UNANSWERED,
    UNDRAWN,
    WRONG,
    _log_wealth,
    design_audit,
    judge,
    next_checks,
)


def audited(scores, right, random, *, impatient=False):
    """The rows that end up accepted, and the checks that took."""
    design = design_audit(scores, 0.95, random)
    outcomes = np.full(len(design.order), UNDRAWN)
    while (found := judge(design, outcomes)).goal is not None:
        if impatient and found.certified is not None:
            break
        drawn = next_checks(design, outcomes, found.goal, 40)
        outcomes[drawn] = np.where(right[design.order[drawn]], RIGHT, WRONG)
    threshold = np.inf if found.certified is None else design.thresholds[found.certified]
    return scores >= threshold, int((outcomes != UNDRAWN).sum())


@pytest.mark.parametrize(("size", "wrong"), [(60, 4), (400, 21), (5000, 251), (5000, 400)])
def test_the_wealth_seldom_ever_grows_tenfold_on_a_tier_that_misses_the_target(size, wrong):
    random, checks = np.random.default_rng(0), np.arange(1, min(size, 1500) + 1)
    rich = 0
    for _ in range(300):
        errors = (random.permutation(size)[: len(checks)] < wrong).cumsum()
        rich += _log_wealth(size, 0.95, checks, errors).max() >= np.log(10)
    assert rich / 300 <= 0.1


@pytest.mark.parametrize("new_subject", [0, 0.1])
def test_stopping_at_the_first_good_news_fails_no_more_often_than_stated(new_subject):
    failures = certified = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        scores = random.beta(3, 0.2, 2000)
        unknown = random.random(2000) < new_subject
        scores[unknown] = random.beta(3, 0.8, unknown.sum())
        right = (random.random(2000) < scores) & ~unknown
        accepted, _ = audited(scores, right, random, impatient=True)
        certified += accepted.any()
        failures += accepted.any() and right[accepted].mean() < 0.95
    assert certified >= 35
    assert failures <= RISK * 40


def test_a_good_model_is_certified_and_a_poor_one_given_up_quickly():
    random = np.random.default_rng(1)
    scores = random.beta(5, 0.1, 50_000)
    accepted, checks = audited(scores, random.random(50_000) < scores, random)
    assert (accepted.mean() > 0.85, checks <= 400) == (True, True)
    accepted, checks = audited(scores, random.random(50_000) < 0.7, random)
    assert (accepted.any(), checks <= 160) == (False, True)


def test_skipping_the_wrong_rows_certifies_nothing():
    random = np.random.default_rng(2)
    design = design_audit(random.random(3000), 0.95, random)
    skipping = np.where(random.random(len(design.order)) < 0.85, RIGHT, UNANSWERED)
    assert judge(design, skipping).certified is None
    assert judge(design, np.full(len(design.order), RIGHT)).certified == len(design.sizes) - 1

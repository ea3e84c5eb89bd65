import numpy as np
import pytest
from scipy.stats import binom

from shortlist.classifiers.promise.thresholds import Outcomes, certify, p_values

ALL = np.array([0.0])


def rows(right, confidence=None, sizes=None):
    """Each group's rows have one confidence, and are all right or all wrong."""
    count = len(right)
    confidence = np.ones(count) if confidence is None else confidence
    groups = np.repeat(np.arange(count), 1 if sizes is None else sizes)
    ones = np.ones(len(groups))
    right, no = np.array(right)[groups], ones == 0
    return Outcomes(ones, ones, confidence[groups], right, ones, groups, no, no)


def failures_allowed(trials):
    return binom.ppf(0.99, trials, 0.1)


@pytest.mark.parametrize("sizes", [[1], [1, 1, 1, 2, 8]])
@pytest.mark.parametrize(
    ("error_at", "least_certified"),
    [
        (lambda confidence: 0.3 * (1 - confidence) ** 2, 0.8),
        (lambda confidence: np.full_like(confidence, 0.051), 0),  # just misses everywhere
        (lambda confidence: 0.03 + 0.1 * (confidence > 0.7), 0),  # the surest rows are the worst
    ],
)
def test_the_promise_fails_no_more_often_than_stated(error_at, least_certified, sizes):
    random, trials = np.random.default_rng(0), 100

    def draw(count):
        confidence = random.random(count)
        right = random.random(count) >= error_at(confidence)
        return rows(right, confidence, random.choice(sizes, count))

    thresholds = [certify(draw(1000), draw(400 * len(sizes)), 0.95, 0.1) for _ in range(trials)]

    certified = [threshold for threshold in thresholds if threshold is not None]
    failures = sum(error_at(np.linspace(start, 1, 1000)).mean() > 0.05 for start in certified)
    assert failures <= failures_allowed(trials)
    assert len(certified) >= least_certified * trials


@pytest.mark.parametrize("count", [200, 1000])
@pytest.mark.parametrize(("size", "in_large_groups"), [(3, 1), (10, 1), (10, 0.5)])
def test_errors_cannot_hide_in_a_few_large_groups(count, size, in_large_groups):
    """The true accuracy is 95%, and some of the errors fill large groups that a sample may miss."""
    random, trials = np.random.default_rng(count), 100
    large, single = 0.05 * in_large_groups / size, 0.05 * (1 - in_large_groups)
    odds = np.array([0.95, single, large])

    def draw(count):
        kinds = random.choice(3, count, p=odds / odds.sum())
        return rows(kinds == 0, None, np.where(kinds == 2, size, 1))

    passes = sum(certify(draw(4 * count), draw(count), 0.95, 0.1) == 0 for _ in range(trials))

    assert passes <= failures_allowed(trials)


@pytest.mark.parametrize("size", [1, 30])
@pytest.mark.parametrize(("count", "wrong"), [(44, 0), (45, 0), (300, 10), (1500, 70), (5, 5)])
def test_groups_of_one_size_get_the_exact_binomial_test(count, wrong, size):
    outcomes = rows(np.arange(count) >= wrong, None, size)

    assert p_values(outcomes, ALL, size, 0.95)[0] == pytest.approx(binom.cdf(wrong, count, 0.05))


def test_a_recurring_text_counts_against_the_promise_but_vouches_for_no_other():
    def p_value(recurring_right, weight):
        right = np.append(np.arange(300) >= 10, recurring_right)
        weights, groups = np.append(np.ones(300), weight), np.arange(301)
        ones, last = np.ones(301), groups == 300
        outcomes = Outcomes(ones, ones, ones, right, weights, groups, last, last)
        return p_values(outcomes, ALL, 1, 0.95)

    assert p_value(True, 300) == pytest.approx(binom.cdf(10, 300, 0.05))
    assert p_value(False, 5) > 0.5

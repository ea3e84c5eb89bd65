import numpy as np
import pytest
from scipy.stats import binomtest, sem, ttest_1samp

from shortlist.classifiers.results.comparing import Changes, Gains


@pytest.mark.parametrize(
    ("fixed", "broken", "verdict"),
    [(5, 0, "unclear"), (6, 0, "better"), (7, 7, "unclear"), (40, 70, "worse")],
)
def test_changes_are_judged_by_an_exact_sign_test(fixed, broken, verdict):
    changes, rows = Changes(fixed, broken), fixed + broken
    low, high = changes.interval(200)

    assert changes.p_value == pytest.approx(binomtest(fixed, rows).pvalue)
    assert changes.luck == pytest.approx(binomtest(fixed, rows, alternative="greater").pvalue)
    assert changes.verdict == verdict
    assert low < (fixed - broken) / 200 < high


def test_rows_on_which_both_agree_prove_nothing():
    right = np.arange(100) > 10
    changes = Changes.between(right, right)

    assert (changes.luck, changes.p_value, changes.standard_errors) == (1, 1, 0)
    assert Changes.between(right, np.arange(100) != 50) == Changes(fixed=11, broken=1)
    assert Gains(np.zeros(100)).standard_errors == 0


def test_gains_are_judged_by_a_t_test():
    by_row = np.random.default_rng(0).normal(0.2, size=50)

    assert Gains(by_row).luck == pytest.approx(ttest_1samp(by_row, 0, alternative="greater").pvalue)
    assert Gains(by_row).error == pytest.approx(sem(by_row, ddof=0))

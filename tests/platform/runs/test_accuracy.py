from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from shortlist.classifiers.results.comparing import Changes
from shortlist.platform.runs.accuracy import label_figures, share

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


@quick
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("bcd")), min_size=1))
def test_macro_f1_agrees_with_scikit_learn(pairs):
    expected = f1_score(*zip(*pairs, strict=True), average="macro")
    assert label_figures(Counter(pairs))["macro_f1"] == pytest.approx(expected)


@quick
@given(st.integers(0, 50), st.integers(1, 50))
def test_intervals_and_the_paired_test_agree_with_scipy(first, second):
    for hits in (first, first + second):
        exact = binomtest(hits, first + second)
        assert share(hits, first + second)["interval"] == pytest.approx(list(exact.proportion_ci()))
    assert Changes(first, second).p_value == pytest.approx(binomtest(first, first + second).pvalue)

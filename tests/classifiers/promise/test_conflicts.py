import numpy as np
import pytest

from shortlist.classifiers.data.labelled import Labelled
from shortlist.classifiers.promise.conflicts import find_conflicts


def conflicts(texts, labels, seed=0):
    labelled = Labelled.gather(texts, labels)
    return find_conflicts(labelled, np.arange(len(labelled)), seed)


def test_the_texts_that_are_left_look_no_better_than_they_are():
    texts = np.repeat([f"text {number}" for number in range(2000)], 12)
    wrong = np.random.default_rng(0).random(len(texts)) < 0.2

    found = conflicts(texts.tolist(), np.where(wrong, "other", "usual").tolist())

    left = ~np.isin(texts, found.texts)
    assert 0.2 < left.mean() < 0.8
    assert wrong[left].mean() < 0.17  # which is what all of their copies would claim
    assert np.average(wrong[left], weights=found.row_counts[left]) == pytest.approx(0.2, abs=0.015)
    assert found.row_counts.sum() == pytest.approx(len(texts))


@pytest.mark.parametrize("seed", range(5))
def test_a_slip_is_no_conflict_and_the_order_of_the_rows_does_not_matter(seed):
    texts = ["slip"] * 11 + ["conflict"] * 60 + ["unclear"] * 20
    labels = ["a"] * 10 + ["b"] + ["a", "b"] * 30 + ["a"] * 17 + ["b"] * 3

    found, backwards = (conflicts(texts[::way], labels[::way], seed) for way in (1, -1))

    assert set(found.texts) - {"unclear"} == {"conflict"}
    assert found.texts == backwards.texts
    is_b = np.array(labels) == "b"
    assert found.row_counts[is_b].sum() == pytest.approx(backwards.row_counts[is_b[::-1]].sum())

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from shortlist import CicleSelector, ConformalShortlist, MetaSelSelector
from tests.classifiers.rows import synthetic


def test_shortlists_cover_as_asked_around_any_classifier():
    random = np.random.default_rng(0)
    labels = random.integers(4, size=4000) * 5
    points = random.normal(labels[:, None], 4)
    base = LogisticRegression().fit(points[:500], labels[:500])

    conformal = ConformalShortlist(base, points[500:2000], labels[500:2000], coverage=0.9)
    shortlists = conformal.predict(points[2000:])

    covered = [label in each for label, each in zip(labels[2000:], shortlists, strict=True)]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)
    assert [each[0] for each in shortlists] == base.predict(points[2000:]).tolist()
    with pytest.raises(ValueError, match="None of these labels"):
        ConformalShortlist(base, points[:2], ["a", "b"])


def test_the_classes_of_another_classifier_stay_apart_however_they_are_spelt():
    points, labels = [[0], [9]] * 20, ["spam", "Spam "] * 20
    conformal = ConformalShortlist(LogisticRegression().fit(points, labels), points, labels)
    assert conformal.predict(points[:2]) == [["spam"], ["Spam "]]


@pytest.mark.parametrize("selector", [CicleSelector, MetaSelSelector])
def test_examples_keep_their_labels_type(selector):
    texts, names = synthetic(150, labels=3, signal=0.9)
    labels = [int(name[-1]) for name in names]
    pool = selector(texts[:120], labels[:120])

    best = pool.select(texts[120:])
    assert {len(each) for each in best} == {5}
    assert np.mean(np.array([each[0].label for each in best]) == labels[120:]) > 0.9
    of_each = pool.select(texts[120:122], [[2, 0], []])
    assert [[example.label for example in each] for each in of_each] == [[2, 2, 0, 0], []]
    with pytest.raises(ValueError, match="a list of labels for each"):
        pool.select(texts[:2], [0, 1])

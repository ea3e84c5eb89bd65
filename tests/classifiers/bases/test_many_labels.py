import io

import numpy as np

from shortlist.classifiers import Fitted, Settings, fit
from shortlist.classifiers.bases import rounding, svm
from shortlist.classifiers.bases.ngrams import Vocabulary
from shortlist.classifiers.reporting.progress import Progress
from tests.classifiers.rows import synthetic


def test_labels_fitted_together_reach_the_least_loss(monkeypatch):
    monkeypatch.setattr(svm, "MANY_LABELS", 10)
    monkeypatch.setattr(svm, "PASSES", 30)
    texts, labels = synthetic(300, labels=30)
    truths = 2 * np.unique(labels, return_inverse=True)[1]  # as in a fold that lacks some labels
    tfidf = Vocabulary.fit(texts, 5000).transform(texts)

    found, weights, intercepts = zip(*svm.fit_svms(tfidf, truths, Progress()), strict=True)

    assert list(found) == sorted(set(truths))
    signs = np.where(truths[:, None] == found, 1, -1)
    shortfalls = (1 - signs * (tfidf @ np.transpose(weights) + intercepts)).clip(min=0)
    where_the_gradient_is_zero = 2 * tfidf.T @ (signs * shortfalls)
    np.testing.assert_allclose(np.transpose(weights), where_the_gradient_is_zero, atol=0.002)


def test_a_model_of_many_labels_is_rounded_to_a_small_file_and_the_same_answers(
    monkeypatch, encoder
):
    texts, labels = synthetic(600, labels=60, signal=0.6)
    monkeypatch.setattr(svm, "MANY_LABELS", 50)

    def trained(many_labels):
        monkeypatch.setattr(rounding, "MANY_LABELS", many_labels)
        file = io.BytesIO()
        fit(texts[:300], labels[:300], Settings(), encoder=encoder).save(file)
        size = file.tell()
        file.seek(0)
        return size, Fitted.load(file, lambda _: encoder).base.score(texts[300:]).probabilities

    (full_size, exact), (size, rounded) = trained(200), trained(50)

    assert size < 0.6 * full_size
    assert np.abs(rounded - exact).max(axis=1).mean() < 0.02


def test_rounded_coefficients_keep_their_running_sums():
    coefficients = np.random.default_rng(0).normal(0, 0.002, (1000, 201)).astype(np.float32)

    whole, unit = rounding.round_coefficients(coefficients)

    assert np.abs((whole / unit - coefficients).cumsum(axis=0)).max() < 0.51 / unit


def test_rounded_probabilities_keep_the_best_label_and_stay_within_a_hundredth():
    exact = np.random.default_rng(0).dirichlet(np.full(300, 1e5), 50).astype(np.float32)
    rounded = exact.copy()

    rounding.round_probabilities(rounded)

    assert len(np.unique(rounded)) < 100
    assert (rounded.argmax(axis=1) == exact.argmax(axis=1)).all()
    np.testing.assert_allclose(rounded, exact, rtol=0.01)

import random

import numpy as np
import pytest

from shortlist.classifiers import Settings, fit
from shortlist.classifiers.bases import semantic
from shortlist.classifiers.reporting.progress import Progress
from tests.classifiers.rows import NoiseEncoder, sample, synthetic, without_llm


@pytest.mark.parametrize("of_sentences", [True, False])
@pytest.mark.parametrize("size", [1, 4])
def test_scores_that_leave_a_group_out_equal_those_of_a_refit(of_sentences, size):
    layers, truths = NoiseEncoder().encode_layers(synthetic(300)[0]), np.arange(300) % 3
    layers[:, 0, :3] += 0.3 * np.eye(3)[truths]
    layers[:size] += layers[0]
    layers /= np.linalg.norm(layers, axis=2, keepdims=True)
    groups = np.arange(300) // size

    def fitted_from(start):
        rest = layers[start:], truths[start:], groups[start:]
        return semantic.fit_semantic(*rest, semantic.Smoothing(2.0, 0.1), of_sentences, Progress())

    left_out, refit = fitted_from(0)[1], fitted_from(size)[0].score(layers[:size])

    for name in ("ridge", "nearest", "centre", "closest"):
        assert getattr(left_out, name)[:size] == pytest.approx(
            getattr(refit, name), abs=0.02 * size
        )


def test_quotes_do_not_flatter_the_accuracy_when_nothing_is_held_out(encoder):
    texts = sample("train")[0][:100]
    labels = random.Random(0).sample("ab" * 50, 100)
    replies = [f"Any news?\n\n> {text}" for text in texts]

    report = fit(texts + replies, labels * 2, Settings(), encoder=encoder).report

    assert (report["held_out_rows"], report["measured_rows"]) == (0, 200)
    assert report["accuracy"] < 0.75


def test_quotes_do_not_make_new_tickets_look_unfamiliar():
    texts, labels = (column[:150] for column in sample("train"))
    replies = [f"Thanks.\n\n> {text}" for text in texts]

    classifier = without_llm(fit(texts + replies, labels * 2, Settings()))

    reasons = [each.review_reason for each in classifier.predict(sample("test")[0])]
    assert reasons.count("unfamiliar") < 0.1 * len(reasons)

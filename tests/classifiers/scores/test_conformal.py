import warnings

import numpy as np
import pytest

from shortlist.classifiers.scores.conformal import shortlist_limits, shortlisted


def draw(random, rows, labels=5):
    """Coarse probabilities, so that scores tie, and truths that follow them."""
    counts = random.multinomial(20, random.dirichlet(np.full(labels, 0.4), rows))
    return counts / 20, random.multinomial(1, counts / 20).argmax(axis=1)


def test_a_case_worked_by_hand():
    # Scores 0.1, 0.2, 0.3 and 0.6. A score of 0.3 has p = 3/5, 0.5 has 2/5, and 0.7 has 1/5.
    calibration = np.array([[0.9, 0.1], [0.2, 0.8], [0.7, 0.3], [0.6, 0.4]])
    (limits,) = shortlist_limits(calibration, np.array([0, 1, 0, 1]), [0.8])

    members = shortlisted(np.array([[0.7, 0.3], [0.5, 0.5]]), limits)

    assert members.tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize(("rows", "alpha"), [(9, 0.1), (19, 0.05), (99, 0.05), (200, 0.2)])
def test_the_limits_give_the_shortlists_that_crepes_gives(rows, alpha, per_class):
    with warnings.catch_warnings():  # importing crepes changes the warning filters
        from crepes import ConformalClassifier
    random = np.random.default_rng(rows)
    (calibration, truths), (queries, _) = draw(random, rows), draw(random, 40)
    scores = 1 - calibration[np.arange(rows), truths]
    oracle = ConformalClassifier().fit(scores, bins=truths if per_class else None)
    p_values = np.column_stack(
        [
            oracle.predict_p(
                1 - queries, bins=np.full(40, label) if per_class else None, smoothing=False
            )[:, label]
            for label in range(5)
        ]
    )

    members = shortlisted(queries, shortlist_limits(calibration, truths, [1 - alpha], per_class)[0])

    assert (members == (p_values > alpha)).all()


def test_coverage_holds_over_many_splits():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(200):
        (limits,) = shortlist_limits(*draw(random, 60), [0.9])
        queries, truths = draw(random, 100)
        covered.append(shortlisted(queries, limits)[np.arange(100), truths].mean())

    assert 0.9 <= np.mean(covered) <= 0.95

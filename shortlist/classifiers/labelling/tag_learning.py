"""Every text's set of tags, from the tags' names and the answers so far.

One ridge regression on vectors and n-grams together follows the answers. Each answer, left out in
turn, then shows what its scores are worth.
"""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from shortlist.classifiers.bases.logistic import fit_logistic
from shortlist.classifiers.bases.ridge import Ridge
from shortlist.classifiers.bases.tag_choosing import Chooser
from shortlist.classifiers.data.sampling import MAX_WEIGHING_SCORES
from shortlist.classifiers.data.truths import members
from shortlist.classifiers.labelling.learning import (
    MOST_FITTED_ANSWERS,
    ROWS_AT_ONCE,
    Answered,
    likeness,
    wording,
)
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood
from shortlist.classifiers.scores.scores import TagScores

SHARPNESS, PENALTY = 1.0, 0.3
PRIOR, PRIOR_SPREAD = np.array([-5.0, 5.0, 3.0, 2.0, 0.0]), 1.0


def learn_tags(sample: Neighbourhood, tags: Mapping[str, str], answered: Answered) -> TagScores:
    """Score every text. `tags` maps each name to a description, and each counts as an answer."""
    names, name_ngrams = sample.place([wording(name, tags[name]) for name in tags])
    rows = answered.rows[:MOST_FITTED_ANSWERS]
    true = members(answered.truths[:MOST_FITTED_ANSWERS], len(tags))
    targets = np.vstack([true, np.eye(len(tags))]).astype(np.float32)
    vectors = np.vstack([sample.vectors[rows], names])
    ngrams = sparse.vstack([sample.ngrams[rows], name_ngrams], format="csr")
    kernel = likeness(vectors, vectors, SHARPNESS) + (ngrams @ ngrams.T).toarray()
    regression = Ridge(kernel, PENALTY, targets)
    coefficients, left_out = regression.coefficients, regression.left_out()[: len(rows)]
    sizes = np.log(targets.sum(axis=0))

    def features(ridge: np.ndarray, texts: np.ndarray | slice) -> np.ndarray:
        to_names = sample.vectors[texts] @ names.T
        each = 1, ridge, np.sqrt(ridge.clip(min=0) + 0.01), to_names, sizes - sizes.mean()
        return np.stack(np.broadcast_arrays(*each))

    weighing = slice(MAX_WEIGHING_SCORES // len(tags))
    known, true = features(left_out[weighing], rows[weighing]), true[weighing]
    weights = fit_logistic(known, true, PRIOR, PRIOR_SPREAD)
    chooser = Chooser.fit(np.tensordot(weights, known, axes=1), true, np.ones(len(tags), bool))

    of_ngrams, blocks = ngrams.T @ coefficients, []
    for start in range(0, len(sample), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        ridge = likeness(sample.vectors[block], vectors, SHARPNESS) @ coefficients
        ridge += sample.ngrams[block] @ of_ngrams
        odds = np.tensordot(weights, features(ridge, block), axes=1)
        probabilities, given, chances = chooser.choose(odds)
        blocks.append(
            TagScores(probabilities.astype(np.float32), np.zeros(len(odds)), given, chances)
        )
    return TagScores.join(blocks)

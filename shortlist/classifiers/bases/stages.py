"""Fitting one stage of the blend, with scores of its first rows that did not see their labels."""

from dataclasses import astuple, dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from shortlist.classifiers.bases.blend import Head, first_features, second_features
from shortlist.classifiers.bases.lexical import Margins
from shortlist.classifiers.bases.novelty import NoveltyScale
from shortlist.classifiers.bases.sampling import groups_a_label
from shortlist.classifiers.bases.scores import Scores
from shortlist.classifiers.bases.semantic import Likeness, Semantic, Smoothing, fit_semantic
from shortlist.classifiers.progress import Progress

MAX_WEIGHING_SCORES = 1_000_000
# By the number of features. Weights are drawn towards values typical of public intent data, which
# matters on tiny sets only.
PRIORS = {1: np.array([5.0]), 5: np.array([2.0, 9.0, -6.0, 5.0, 4.0])}
PRIOR_SPREAD = 2.0
# The first suits thousands of rows. Fewer may want another, and make the comparison cheap.
SMOOTHINGS = (Smoothing(2.0, 0.1), Smoothing(1.0, 0.03), Smoothing(1.0, 0.5))
MAX_ROWS_TO_COMPARE_SMOOTHINGS = 4000


@dataclass(frozen=True, eq=False)
class StageFit:
    semantic: Semantic | None
    head: Head
    scores: Scores


def fit_head(
    features: list[np.ndarray], familiarity: np.ndarray, truths: np.ndarray, groups: np.ndarray
) -> Head:
    """Weigh the features of the first rows by log loss."""
    count, label_count = features[0].shape
    # Out of fold, a label's only group has just the name to go by, and would flatten the weights.
    rows = np.flatnonzero(groups_a_label(truths, groups)[truths[:count]] > 2)
    rows = rows[: MAX_WEIGHING_SCORES // label_count]
    stacked = np.stack([feature[rows] for feature in features]).astype(np.float64)
    right, prior = (np.arange(len(rows)), truths[rows]), PRIORS[len(features)]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.tensordot(weights, stacked, axes=1), axis=1)
        errors = np.exp(logs)
        errors[right] -= 1
        offsets = (weights - prior) / PRIOR_SPREAD
        gradient = np.tensordot(stacked, errors, axes=2) + offsets / PRIOR_SPREAD
        return offsets @ offsets / 2 - logs[right].sum(), gradient

    weights = minimize(loss, prior, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    return Head(weights, NoveltyScale.fit(familiarity))


def fit_stage(
    layers: np.ndarray,
    truths: np.ndarray,
    groups: np.ndarray,
    fitted: np.ndarray,
    margins: Margins,
    of_sentences: bool,
    progress: Progress,
) -> StageFit:
    """Fit on the rows `fitted`, with the smoothing that scores the rows of `margins` best."""
    count = len(margins.known)
    others = np.setdiff1d(np.arange(count), fitted)
    order = np.argsort(np.concatenate([fitted, others]))[:count]
    tried = SMOOTHINGS if len(fitted) <= MAX_ROWS_TO_COMPARE_SMOOTHINGS else SMOOTHINGS[:1]
    join = second_features if of_sentences else first_features
    fits = []
    for place, smoothing in enumerate(tried):
        part = progress.part(place / len(tried), (place + 1) / len(tried))
        semantic, left_out = fit_semantic(
            layers[fitted], truths[fitted], groups[fitted], smoothing, of_sentences, part
        )
        pairs = zip(astuple(left_out), astuple(semantic.score(layers[others])), strict=True)
        features = join(margins, Likeness(*(np.concatenate(pair)[order] for pair in pairs)))
        head = fit_head(*features, truths, groups)
        fits.append(StageFit(semantic, head, head.score(*features)))
    return min(fits, key=lambda fit: log_loss(fit.scores, truths))


def log_loss(scores: Scores, truths: np.ndarray) -> float:
    given = scores.probabilities[np.arange(len(scores)), truths[: len(scores)]]
    return float(-np.log(given.clip(min=1e-6)).mean())

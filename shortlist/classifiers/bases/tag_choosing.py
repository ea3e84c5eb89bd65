"""From the log odds of each tag to the set that a text gets, and the chance that it is right."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from shortlist.classifiers.bases.logistic import fit_logistic
from shortlist.classifiers.scores.scores import chances_of

# At these, the tags are taken to be independent, and their odds at their word.
CONTEXT_PRIOR, CONFIDENCE_PRIOR = np.array([0.0, 1, 0]), np.array([0.0, 1, 0, 0, 0, 0])
PRIOR_SPREAD = 0.7
LOWEST_THRESHOLD = 0.15  # lower ones would strew a tag that is hardly learnt over many texts
MOST_SURE = 1 - 1e-6


@dataclass(frozen=True, eq=False)
class Chooser:
    """Picks each text's tags.

    It adds term by term, without BLAS, so that a text gets the same answer in any batch.
    """

    context: np.ndarray  # the weights of `_in_context`
    thresholds: np.ndarray  # the probability from which each tag is given
    never_empty: bool  # whether a text that reaches none of them gets its likeliest tag
    confidence: np.ndarray  # the weights of `_signs`

    @classmethod
    def fit(cls, odds: np.ndarray, true: np.ndarray, learnt: np.ndarray) -> "Chooser":
        """`odds` are out of fold, and mean something only for the tags flagged as `learnt`."""
        features = np.stack(_in_context(odds))[:, :, learnt]
        context = fit_logistic(features, true[:, learnt], CONTEXT_PRIOR, PRIOR_SPREAD)
        probabilities = expit(_weighed(context, _in_context(odds)))
        thresholds = np.where(learnt, _thresholds(probabilities), 0.5)
        chooser = cls(context, thresholds, False, CONFIDENCE_PRIOR)
        empty, filled = (
            (replace(chooser, never_empty=never).given(probabilities) == true).all(axis=1).sum()
            for never in (False, True)
        )
        chooser = replace(chooser, never_empty=bool(filled > empty or true.any(axis=1).all()))
        given, fair = chooser.given(probabilities), ~true[:, ~learnt].any(axis=1) & learnt.any()
        signs, right = np.stack(_signs(probabilities, given)), (given == true).all(axis=1)
        confidence = fit_logistic(signs[:, fair], right[fair], CONFIDENCE_PRIOR, PRIOR_SPREAD)
        return replace(chooser, confidence=confidence)

    def choose(self, odds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each tag's probability, whether it is given, and each set's chance of being right."""
        probabilities = expit(_weighed(self.context, _in_context(odds)))
        given = self.given(probabilities)
        return probabilities, given, expit(_weighed(self.confidence, _signs(probabilities, given)))

    def given(self, probabilities: np.ndarray) -> np.ndarray:
        given = probabilities >= self.thresholds
        if self.never_empty:
            rows = np.flatnonzero(~given.any(axis=1))
            given[rows, probabilities[rows].argmax(axis=1)] = True
        return np.asarray(given)


def _weighed(weights: np.ndarray, features: list[np.ndarray]) -> np.ndarray:
    return np.sum([weight * each for weight, each in zip(weights, features, strict=True)], axis=0)


def _in_context(odds: np.ndarray) -> list[np.ndarray]:
    """Features that adjust a tag's odds.

    Where most texts have one tag, a tag is likelier if no other seems to fit.
    """
    logs = -np.logaddexp(0, odds)
    return [np.ones_like(odds), odds, np.exp(logs.sum(axis=1, keepdims=True) - logs)]


def _thresholds(probabilities: np.ndarray) -> np.ndarray:
    """Each tag's threshold, such that the expected micro-F1 and macro-F1 add up to most.

    Giving a tag raises an F1 if its probability is above half of that F1. No label is read, so a
    rare tag's threshold does not follow the luck of its few rows.
    """
    thresholds = np.full(probabilities.shape[1], 0.3)
    for _ in range(8):
        given = probabilities >= thresholds
        hits = (probabilities * given).sum(axis=0)
        sizes = probabilities.sum(axis=0) + given.sum(axis=0) + 1e-9
        own, pooled = 1 / (len(sizes) * sizes), 1 / sizes.sum()
        halves = own * hits / sizes + pooled * hits.sum() / sizes.sum()
        thresholds = (halves / (own + pooled)).clip(min=LOWEST_THRESHOLD)
    return thresholds


def _signs(probabilities: np.ndarray, given: np.ndarray) -> list[np.ndarray]:
    """The signs that a set is right. The second is its chance if the tags were independent."""
    sureness, sizes = chances_of(given, probabilities), given.sum(axis=1)
    whole, weakest = (
        logit(each.clip(1 - MOST_SURE, MOST_SURE))
        for each in (sureness.prod(axis=1), sureness.min(axis=1))
    )
    chance_of_none = (1 - probabilities).prod(axis=1)
    return [
        np.ones(len(sizes)),
        whole,
        weakest - whole,
        sizes == 0,
        sizes > 1,
        chance_of_none * (sizes > 0),
    ]

"""Logistic regression whose weights are drawn towards a prior, so that any data will do."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit


def fit_logistic(
    features: np.ndarray,
    outcomes: np.ndarray,
    prior: np.ndarray,
    spread: float,
    offsets: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The weights of least log loss. `features` has one array like `outcomes` for each weight."""
    features = features.reshape(len(prior), outcomes.size).astype(np.float64, copy=False)
    outcomes = outcomes.ravel()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = weights @ features + offsets, (weights - prior) / spread
        total = np.logaddexp(0, odds).sum() - odds[outcomes].sum() + away @ away / 2
        return total, features @ (expit(odds) - outcomes) + away / spread

    def curvature(weights: np.ndarray) -> np.ndarray:
        chances = expit(weights @ features + offsets)
        return (features * (chances * (1 - chances))) @ features.T + np.eye(len(prior)) / spread**2

    options = {"gtol": 0.05, "initial_trust_radius": 10.0}
    return minimize(loss, prior, jac=True, hess=curvature, method="trust-exact", options=options).x

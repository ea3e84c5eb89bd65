"""The best guess for every text, and what to ask next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from shortlist.classifiers.labelling.neighbourhood import Neighbourhood
from shortlist.classifiers.prediction import Prediction


@dataclass(frozen=True, eq=False)
class Guesses:
    labels: list[str]
    probabilities: np.ndarray
    ask: list[int]
    answers_left: int
    audit_now: bool

    def predictions(self) -> list[Prediction]:
        found = []
        for row in self.probabilities:
            top = {self.labels[at]: float(row[at]) for at in np.argsort(-row)[:5]}
            label, chance = next(iter(top.items()))
            found.append(
                Prediction(
                    label, label, chance, top, list(top), "base", "unsure", 1 - chance, 0.0, None
                )
            )
        return found


def guess(
    neighbourhood: Neighbourhood,
    labels: Mapping[str, str],
    answers: Mapping[int, str | None],
    *,
    copies: Sequence[int],
    total_rows: int,
    target: float,
) -> Guesses:
    names = list(labels)
    asked = sorted(answers)
    named = neighbourhood.place([f"{name} {labels[name]}".replace("_", " ") for name in names])
    rows = np.vstack([named, neighbourhood.vectors[asked]])
    given = [*names, *(answers[at] for at in asked)]
    targets = np.array([[each == name for name in names] for each in given], np.float32)
    weights = np.linalg.solve(np.exp(2 * (rows @ rows.T - 1)) + 0.1 * np.eye(len(rows)), targets)
    probabilities = softmax(12 * np.exp(2 * (neighbourhood.vectors @ rows.T - 1)) @ weights, axis=1)
    doubts = 1 - probabilities.max(axis=1)
    left = np.setdiff1d(np.arange(len(doubts)), asked)
    excess = doubts[left].sum() - 0.6 * (1 - target) * len(left)
    ask = left[np.argsort(-doubts[left])][:500].tolist()
    answers_left = min(total_rows, max(int(excess), 0) + min(300, len(left)))
    return Guesses(names, probabilities, ask, answers_left, bool(excess <= 0))

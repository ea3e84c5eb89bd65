"""The rule that turns scores into predictions. Serving and certifying both go through it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from shortlist.classifiers.bases.novelty import UNFAMILIAR
from shortlist.classifiers.bases.scores import Scores
from shortlist.classifiers.conformal import shortlisted
from shortlist.classifiers.llm import Answer
from shortlist.classifiers.prediction import Prediction

TOP_LABELS = 5
DECIMALS = 6
ANY_CONFIDENCE = 2.0


@dataclass(frozen=True)
class Policy:
    preset: str
    score_limits: list[float]  # the conformal limit of each label
    ask_below: float | None = None  # the base confidence under which the LLM is asked; None: never
    vote_weight: float | None = None  # multiplies the probability of the LLM's label; None: it wins
    # The confidence from which each route's rows are accepted; None: the route is not certified.
    base_threshold: float | None = 0.0
    llm_threshold: float | None = 0.0
    promised_accuracy: float | None = None
    report: dict[str, Any] = field(default_factory=dict)

    @property
    def uses_llm(self) -> bool:
        return self.ask_below is not None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Policy":
        return cls(**stored)

    def asks(self, scores: Scores) -> np.ndarray:
        """Whether each row goes to the LLM."""
        if self.ask_below is None:
            return np.zeros(len(scores), dtype=bool)
        asks = scores.probabilities.max(axis=1).astype(float).round(DECIMALS) < self.ask_below
        if self.preset != "meta-sel":
            asks &= shortlisted(scores.probabilities, np.array(self.score_limits)).sum(axis=1) > 1
        if self.preset == "auto":
            asks &= scores.novelty < 1
        return asks

    def decide(self, scores: Scores, labels: Sequence[str]) -> list[Prediction]:
        """Base predictions. Ties go to the earlier label."""
        members = shortlisted(scores.probabilities, np.array(self.score_limits))
        order, top = _best(scores.probabilities, TOP_LABELS)
        names = np.array(labels, dtype=object)
        shortlists = _shortlists(scores.probabilities, members, names)
        # The closest calls teach the next model most. A text unlike any other is seldom one.
        priorities = (1 - top[:, 0] + top[:, 1]) * np.where(scores.novelty < 1, 1, 0.5)

        predictions = []
        for best, probabilities, shortlist, priority, novelty, asks in zip(
            names[order].tolist(),
            top.tolist(),
            shortlists,
            priorities.round(DECIMALS).tolist(),
            scores.novelty.round(DECIMALS).tolist(),
            self.asks(scores).tolist(),
            strict=True,
        ):
            confidence = probabilities[0]
            predictions.append(
                Prediction(
                    label=best[0],
                    base_label=best[0],
                    confidence=confidence,
                    probabilities=dict(zip(best, probabilities, strict=True)),
                    shortlist=shortlist,
                    decided_by="base",
                    review_reason=self._review_reason(confidence, len(shortlist), novelty, asks),
                    priority=priority,
                    novelty=novelty,
                    llm_gain=1 - confidence if asks else None,
                )
            )
        return predictions

    def settle(self, prediction: Prediction, answer: Answer, rationed: bool = False) -> Prediction:
        """Apply the LLM's answer. An invalid one falls back to the base label.

        `rationed` says that a limit on calls left other rows of this route unasked. The rest are
        then not the rows that were certified, and go to review.
        """
        vote = answer.label
        if vote is None or (self.preset != "meta-sel" and vote not in prediction.shortlist):
            return replace(
                prediction, decided_by="fallback", review_reason="llm_invalid", llm_gain=None
            )
        label, confidence = self._count_vote(prediction, vote)
        if prediction.novelty > UNFAMILIAR:
            reason = "unfamiliar"
        elif self.llm_threshold is None or confidence < self.llm_threshold:
            reason = "llm_uncertified"
        else:
            reason = "llm_budget" if rationed and self.preset == "auto" else ""
        return replace(
            prediction,
            label=label,
            confidence=confidence,
            decided_by="llm" if label == vote else "base",
            review_reason=reason,
            llm_gain=None,
        )

    def _review_reason(
        self, confidence: float, shortlist_size: int, novelty: float, asks: bool
    ) -> str:
        if novelty > UNFAMILIAR:
            return "unfamiliar"
        if shortlist_size == 0:
            return "empty_shortlist"
        if asks:
            return "unsure"
        if self.preset != "auto":
            return "several_labels" if shortlist_size > 1 else ""
        if self.base_threshold is None:
            return "uncertified"
        return "unsure" if confidence < self.base_threshold else ""

    def _count_vote(self, prediction: Prediction, vote: str) -> tuple[str, float]:
        voted = probability_of(prediction, vote)
        if self.vote_weight is None:
            return vote, voted
        total = 1 + (self.vote_weight - 1) * voted
        base = prediction.probabilities[prediction.base_label]
        if self.vote_weight * voted >= base:
            return vote, round(self.vote_weight * voted / total, DECIMALS)
        return prediction.base_label, round(base / total, DECIMALS)


def probability_of(prediction: Prediction, label: str) -> float:
    """The label's base probability, or an upper bound on it when it is not among the top five."""
    known = prediction.probabilities
    if label in known:
        return known[label]
    return max(min(*known.values(), 1 - sum(known.values())), 0.0)


def _best(probabilities: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest labels and their rounded probabilities. Faster than sorting them all."""
    left = probabilities.astype(np.float64)
    rows = np.arange(len(left))
    order = np.empty((len(left), min(count, left.shape[1])), dtype=np.intp)
    top = np.empty(order.shape)
    for place in range(order.shape[1]):
        order[:, place] = best = left.argmax(axis=1)
        top[:, place] = left[rows, best]
        left[rows, best] = -1
    return order, top.round(DECIMALS)


def _shortlists(
    probabilities: np.ndarray, members: np.ndarray, names: np.ndarray
) -> list[list[str]]:
    rows, columns = np.nonzero(members)
    ranked = names[columns[np.lexsort((-probabilities[rows, columns], rows))]].tolist()
    sizes = members.sum(axis=1)
    return [
        ranked[end - size : end]
        for size, end in zip(sizes.tolist(), sizes.cumsum().tolist(), strict=True)
    ]

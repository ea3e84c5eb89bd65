"""Trying the LLM beside the base classifier, to learn whether and where it helps.

The trial runs in rounds on unsure rows that were scored out of fold, and stops early for an LLM
that shows no gain. If the LLM is to be used, a last round on held-out rows gives the evidence
that certifies its route. The same answers always lead to the same next round.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import binom, norm

from shortlist.classifiers.fitted import Evidence, Fitted
from shortlist.classifiers.llm import Answer, Question
from shortlist.classifiers.policy import ANY_CONFIDENCE, Policy, probability_of
from shortlist.classifiers.prediction import Prediction
from shortlist.classifiers.questions import build_questions
from shortlist.classifiers.settings import Settings
from shortlist.classifiers.shortlists import calibrate_shortlists

ROUND_ROWS = 40
MAX_CHOOSING_ROWS = 200
MAX_CERTIFYING_ROWS = 200
MAX_TRIAL_CALLS = MAX_CHOOSING_ROWS + MAX_CERTIFYING_ROWS
FEWEST_CERTIFYING_ROWS = 20
SIGNIFICANCE = 0.05
VOTE_WEIGHTS = np.geomspace(1, 1000, 61)


@dataclass(frozen=True, eq=False)
class Asked:
    """Rows for the LLM, with its answers so far."""

    texts: list[str]
    truths: list[str | None]
    predictions: list[Prediction]
    answers: Sequence[Answer] = ()

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: slice) -> "Asked":
        return Asked(self.texts[rows], self.truths[rows], self.predictions[rows])

    def answered(self, answers: Sequence[Answer]) -> "Asked":
        """The first rows, one for each answer."""
        return replace(self[: len(answers)], answers=answers)

    def settled(self, policy: Policy) -> list[Prediction]:
        return [
            policy.settle(prediction, answer) if _is_asked(prediction, policy) else prediction
            for prediction, answer in zip(self.predictions, self.answers, strict=True)
        ]

    def right(self, predictions: Sequence[Prediction]) -> np.ndarray:
        pairs = zip(predictions, self.truths, strict=True)
        return np.array([prediction.label == truth for prediction, truth in pairs], dtype=bool)

    def changes(self, policy: Policy) -> tuple[int, int]:
        """How many rows the LLM fixes under `policy`, and how many it breaks."""
        before, after = self.right(self.predictions), self.right(self.settled(policy))
        return int((after & ~before).sum()), int((before & ~after).sum())


@dataclass(frozen=True, eq=False)
class Trial:
    policy: Policy  # with its routes chosen, and no threshold yet
    choosing: Asked
    certifying: Asked
    pending: Asked  # the next round; empty when the trial is over


def trial_questions(
    fitted: Fitted,
    settings: Settings,
    descriptions: Mapping[str, str],
    answers: Sequence[Answer] = (),
) -> list[Question]:
    """The next round, given the answers to all earlier rounds in order; [] when it is over."""
    pending = run_trial(fitted, settings, answers).pending
    return build_questions(fitted, pending.texts, pending.predictions, descriptions)


def run_trial(fitted: Fitted, settings: Settings, answers: Sequence[Answer] | None) -> Trial:
    limits, _ = calibrate_shortlists(fitted, settings)
    without_llm = Policy(fitted.preset, limits.tolist())
    policy = always = replace(without_llm, ask_below=ANY_CONFIDENCE)
    nothing = Asked([], [], [])
    if answers is None or settings.effective_llm_policy == "never":
        return Trial(without_llm, nothing, nothing, nothing)

    choosing = nothing
    if settings.effective_llm_policy == "auto":
        unsure = _unsure(fitted, fitted.tuning, always, MAX_CHOOSING_ROWS)
        policy = without_llm
        for start in range(0, len(unsure), ROUND_ROWS):
            end = min(start + ROUND_ROWS, len(unsure))
            if len(answers) < end:
                return Trial(without_llm, choosing, nothing, unsure[len(answers) : end])
            choosing = unsure.answered(answers[:end])
            policy = _best_use(choosing, always)
            if _is_hopeless(choosing, always, policy):
                break
        if not _is_gain(*choosing.changes(policy)):
            return Trial(without_llm, choosing, nothing, nothing)

    held_out = _unsure(fitted, fitted.calibration, policy, MAX_CERTIFYING_ROWS)
    if fitted.preset != "auto" or len(held_out) < FEWEST_CERTIFYING_ROWS:
        return Trial(policy, choosing, nothing, nothing)
    rest = answers[len(choosing) :]
    if len(rest) < len(held_out):
        return Trial(policy, choosing, nothing, held_out[len(rest) :])
    return Trial(policy, choosing, held_out.answered(rest[: len(held_out)]), nothing)


def trial_report(trial: Trial, settings: Settings) -> dict[str, Any] | None:
    asked = trial.choosing if len(trial.choosing) else trial.certifying
    if not len(asked):
        return None
    alone = replace(trial.policy, ask_below=ANY_CONFIDENCE, vote_weight=None)
    chosen = trial.policy if trial.policy.uses_llm else _best_use(asked, alone)
    fixed, broken = asked.changes(chosen)
    # Agresti and Min's interval for a paired difference: half a row more in each of four cells.
    rows = len(asked) + 2
    margin = norm.ppf(0.95) * np.sqrt(fixed + broken + 1 - (fixed - broken) ** 2 / rows) / rows
    answers = [*trial.choosing.answers, *trial.certifying.answers]
    return {
        "rows": len(asked),
        "calls": len(answers),
        "base_accuracy": float(asked.right(asked.predictions).mean()),
        "llm_accuracy": float(asked.right(asked.settled(alone)).mean()),
        "combined_accuracy": float(asked.right(asked.settled(chosen)).mean()),
        "fixed": fixed,
        "broken": broken,
        "gain": (fixed - broken) / len(asked),
        "gain_interval": [float((fixed - broken) / rows + side * margin) for side in (-1, 1)],
        "invalid_answers": sum(answer.label is None for answer in answers),
        "seconds_per_call": float(np.mean([answer.seconds for answer in answers])),
        "decision": "use" if trial.policy.uses_llm else "do not use",
        "overridden": settings.effective_llm_policy == "always",
    }


def _unsure(fitted: Fitted, rows: Evidence, policy: Policy, count: int) -> Asked:
    """The first `count` rows about which `policy` asks the LLM."""
    asked = rows[np.flatnonzero(policy.asks(rows.scores))[:count]]
    return Asked(
        asked.texts, asked.names(fitted.labels), policy.decide(asked.scores, fitted.labels)
    )


def _is_asked(prediction: Prediction, policy: Policy) -> bool:
    return policy.ask_below is not None and prediction.confidence < policy.ask_below


def _best_use(asked: Asked, always: Policy) -> Policy:
    """Weigh the LLM's vote against the base probabilities, and ask only where it can matter."""
    weight = _vote_weight(asked)
    # From this confidence on, no vote can overturn the base label.
    decisive = weight / (1 + weight)
    median = float(np.median([prediction.confidence for prediction in asked.predictions]))
    everywhere = replace(always, vote_weight=weight, ask_below=decisive)
    least_sure = replace(everywhere, ask_below=min(median, decisive))
    gains = [np.subtract(*asked.changes(policy)) for policy in (everywhere, least_sure)]
    return least_sure if gains[1] >= gains[0] else everywhere


def _vote_weight(asked: Asked) -> float:
    """The factor on the voted label's probability that makes the true labels likeliest."""
    votes = [
        (probability_of(prediction, answer.label), answer.label == truth)
        for prediction, answer, truth in zip(
            asked.predictions, asked.answers, asked.truths, strict=True
        )
        if answer.label is not None
    ]
    voted = np.array([probability for probability, _ in votes])
    right = sum(is_right for _, is_right in votes)
    totals = np.log1p(np.outer(VOTE_WEIGHTS - 1, voted)).sum(axis=1)
    return float(VOTE_WEIGHTS[np.argmax(right * np.log(VOTE_WEIGHTS) - totals)])


def _is_hopeless(asked: Asked, always: Policy, best: Policy) -> bool:
    """No better than the base classifier, either alone or joined with it."""
    return all(np.subtract(*asked.changes(policy)) <= 0 for policy in (always, best))


def _is_gain(fixed: int, broken: int) -> bool:
    """A one-sided sign test on the rows that changed."""
    return binom.cdf(broken, fixed + broken, 0.5) <= SIGNIFICANCE

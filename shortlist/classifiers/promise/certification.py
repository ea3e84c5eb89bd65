"""From a Fitted, a target and the LLM's trial to the Policy that is served."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shortlist.classifiers import reports
from shortlist.classifiers.fitted import Fitted
from shortlist.classifiers.llm import Answer
from shortlist.classifiers.policy import Policy
from shortlist.classifiers.prediction import Prediction
from shortlist.classifiers.promise import RISK, Outcomes, certify, is_within_reach
from shortlist.classifiers.settings import Settings
from shortlist.classifiers.shortlists import calibrate_shortlists
from shortlist.classifiers.trial import Asked, Trial, run_trial, trial_report

LOWER_TARGETS = (0.99, 0.98, 0.97, 0.96, 0.95, 0.93, 0.9, 0.85, 0.8, 0.75, 0.7, 0.6, 0.5)


def make_policy(fitted: Fitted, settings: Settings, answers: Sequence[Answer] | None) -> Policy:
    """`answers` are those to every round of `trial_questions`, or None when there is no LLM."""
    trial = run_trial(fitted, settings, answers)
    if len(trial.pending):
        raise ValueError("The trial is not over: answer trial_questions() until it returns [].")
    policy = trial.policy
    reference = policy.decide(fitted.reference.scores, fitted.labels)
    base = _outcomes(reference, fitted.reference.names(fitted.labels))
    asked_share = float(np.mean([each.llm_gain is not None for each in reference]))

    if fitted.preset == "auto":
        policy, promise = _promise(fitted, settings.target_accuracy, trial, base, asked_share)
    else:
        promise = reports.no_promise(fitted.preset)
    has_curve = fitted.preset == "auto" and fitted.report["accuracy"] is not None
    tried = trial_report(trial, settings)
    report = {
        "promise": promise,
        "curve": reports.curve(base, len(reference)) if has_curve else [],
        "shortlists": calibrate_shortlists(fitted, settings)[1],
        "llm": reports.llm_use(policy, settings, answers is not None, asked_share, tried),
        "trial": tried,
    }
    return replace(policy, report=report)


def _promise(
    fitted: Fitted, target: float, trial: Trial, base: Outcomes, asked_share: float
) -> tuple[Policy, dict[str, Any]]:
    """Certify the two routes apart. They share the risk only if both are tested."""
    policy = trial.policy
    risk = RISK / 2 if len(trial.certifying) else RISK
    planning = _outcomes(
        policy.decide(fitted.tuning.scores, fitted.labels), fitted.tuning.names(fitted.labels)
    )
    llm_planning, llm = (
        _llm_outcomes(trial.choosing, policy),
        _llm_outcomes(trial.certifying, policy),
    )
    if not len(trial.choosing):
        # An overridden decision has no trial rows. The base's confidence in the LLM's label is
        # then taken at its word to plan the sequence, which reads no held-out label.
        llm_planning = Outcomes(llm.confidence, llm.confidence >= 0.5)

    def thresholds(target: float) -> tuple[float | None, float | None]:
        if not len(fitted.calibration):
            return None, None
        return certify(planning, base, target, risk), certify(llm_planning, llm, target, risk)

    base_threshold, llm_threshold = thresholds(target)
    routes = [reports.route("base", base, base_threshold, 1 / len(fitted.reference))]
    if policy.uses_llm:
        row_share = asked_share / max(len(trial.certifying), 1)
        routes.append(reports.route("llm", llm, llm_threshold, row_share))
    policy = replace(policy, base_threshold=base_threshold, llm_threshold=llm_threshold)
    if (base_threshold, llm_threshold) != (None, None):
        return replace(policy, promised_accuracy=target), reports.kept(target, routes)

    lower = (each for each in LOWER_TARGETS if each < target and thresholds(each) != (None, None))
    within_reach = is_within_reach(planning, target)
    return policy, reports.unkept(fitted, target, routes, next(lower, None), within_reach)


def _outcomes(predictions: Sequence[Prediction], truths: Sequence[str | None]) -> Outcomes:
    """The rows that a policy without thresholds accepts: a threshold can only take some away."""
    rows = [pair for pair in zip(predictions, truths, strict=True) if not pair[0].review_reason]
    return Outcomes(
        np.array([prediction.confidence for prediction, _ in rows]),
        np.array([prediction.label == truth for prediction, truth in rows], dtype=bool),
    )


def _llm_outcomes(asked: Asked, policy: Policy) -> Outcomes:
    return _outcomes(asked.settled(policy), asked.truths)

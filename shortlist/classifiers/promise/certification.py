"""From a Fitted, a target and the LLM's trial to the Policy that is served."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shortlist.classifiers.fitted import Fitted
from shortlist.classifiers.llm import Answer
from shortlist.classifiers.llm.trial import Asked, Trial, replay_trial
from shortlist.classifiers.policy import Policy
from shortlist.classifiers.prediction import Prediction
from shortlist.classifiers.presets import PRESETS
from shortlist.classifiers.promise import reporting
from shortlist.classifiers.promise.evidence import Evidence
from shortlist.classifiers.promise.shortlists import calibrate_shortlists
from shortlist.classifiers.promise.thresholds import RISK, Outcomes, certify, is_within_reach
from shortlist.classifiers.reports import PolicyReport, PromiseReport
from shortlist.classifiers.settings import Settings

LOWER_TARGETS = (0.99, 0.98, 0.97, 0.96, 0.95, 0.93, 0.9, 0.85, 0.8, 0.75, 0.7, 0.6, 0.5)


def make_policy(fitted: Fitted, settings: Settings, answers: Sequence[Answer] | None) -> Policy:
    """`answers` are what `try_llm` gave for the same settings, or None when there is no LLM."""
    limits, shortlists = calibrate_shortlists(fitted, settings)
    trial = Trial(Policy(fitted.preset, limits))
    if answers is not None:
        trial = replay_trial(fitted, settings, trial.policy, answers)
    policy, reference = trial.policy, fitted.reference
    asked_share = reference.mean(policy.asks(reference.scores))

    promise, curve = reporting.no_promise(fitted.preset), []
    if PRESETS[fitted.preset].promises:
        base = _base_outcomes(reference, policy, fitted.labels)
        policy, promise = _promise(fitted, settings.target_accuracy, trial, base, asked_share)
        if fitted.report["accuracy"] is not None:
            curve = reporting.curve(base, reference.weights.sum())
    report = PolicyReport(
        promise=promise,
        curve=curve,
        shortlists=shortlists,
        llm=reporting.llm_use(policy, settings, answers is not None, asked_share, trial.report),
        trial=trial.report,
    )
    return replace(policy, report=report)


def _promise(
    fitted: Fitted, target: float, trial: Trial, base: Outcomes, asked_share: float
) -> tuple[Policy, PromiseReport]:
    """Certify the two routes apart. They share the risk only if both are tested."""
    policy = trial.policy
    risk = RISK / 2 if trial.certifying else RISK
    planning = _base_outcomes(fitted.tuning, policy, fitted.labels)
    llm = _llm_outcomes(trial.certifying, policy) if trial.certifying else Outcomes.none()
    # An overridden decision has no trial rows. The base's confidence in the LLM's label is then
    # taken at its word to plan the sequence, which reads no held-out label.
    llm_planning = replace(llm, right=llm.confidence >= 0.5)
    if trial.choosing:
        llm_planning = _llm_outcomes(trial.choosing, policy)

    def thresholds(target: float) -> tuple[float | None, float | None]:
        if not len(fitted.calibration):
            return None, None
        return certify(planning, base, target, risk), certify(llm_planning, llm, target, risk)

    base_threshold, llm_threshold = thresholds(target)
    routes = [reporting.route("base", base, base_threshold, fitted.reference.weights.sum())]
    if policy.uses_llm:
        whole = trial.certifying.evidence.weights.sum() / asked_share if trial.certifying else 0
        routes.append(reporting.route("llm", llm, llm_threshold, whole))
    policy = replace(policy, base_threshold=base_threshold, llm_threshold=llm_threshold)
    if (base_threshold, llm_threshold) != (None, None):
        return replace(policy, promised_accuracy=target), reporting.kept(target, routes)

    lower = (each for each in LOWER_TARGETS if each < target and thresholds(each) != (None, None))
    cause = reporting.cause(fitted, target, base, is_within_reach(planning, target))
    return policy, reporting.unkept(target, routes, next(lower, None), *cause)


def _outcomes(
    evidence: Evidence, predictions: Sequence[Prediction], truths: Sequence[str | None]
) -> Outcomes:
    """The entries that a policy without thresholds accepts: a threshold only takes some away."""
    entries = [at for at, prediction in enumerate(predictions) if not prediction.review_reason]
    return Outcomes(
        confidence=np.array([predictions[entry].confidence for entry in entries]),
        right=np.array([predictions[entry].label == truths[entry] for entry in entries], bool),
        weights=evidence.weights[entries],
        groups=evidence.groups[entries],
        large=evidence.large[entries],
        recurring=evidence.recurring[entries],
    )


def _base_outcomes(evidence: Evidence, policy: Policy, labels: list[str]) -> Outcomes:
    return _outcomes(evidence, policy.decide(evidence.scores, labels), evidence.names(labels))


def _llm_outcomes(asked: Asked, policy: Policy) -> Outcomes:
    return _outcomes(asked.evidence, asked.settled(policy), asked.truths)

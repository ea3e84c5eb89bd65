"""From a Fitted, its targets and the LLM's trial to the Policy that is served."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shortlist.classifiers.by_label import by_label
from shortlist.classifiers.fitted import Fitted
from shortlist.classifiers.llm import Answer
from shortlist.classifiers.llm.trial import Asked, Trial, replay_trial
from shortlist.classifiers.policy import Policy
from shortlist.classifiers.prediction import Prediction
from shortlist.classifiers.presets import PRESETS
from shortlist.classifiers.promise import label_targets, reporting
from shortlist.classifiers.promise.evidence import Evidence
from shortlist.classifiers.promise.rare_labels import guard_rare_labels
from shortlist.classifiers.promise.shortlists import calibrate_shortlists
from shortlist.classifiers.promise.thresholds import Outcomes, certify, is_within_reach
from shortlist.classifiers.reports import (
    ByLabelReport,
    PolicyReport,
    PromiseReport,
    RareLabelsReport,
)
from shortlist.classifiers.settings import Settings

LOWER_TARGETS = (0.99, 0.98, 0.97, 0.96, 0.95, 0.93, 0.9, 0.85, 0.8, 0.75, 0.7, 0.6, 0.5)


class Tested(NamedTuple):
    """A policy with its thresholds, and the outcomes that they come from."""

    policy: Policy
    planning: Outcomes
    base: Outcomes
    llm: Outcomes


def make_policy(fitted: Fitted, settings: Settings, answers: Sequence[Answer] | None) -> Policy:
    """`answers` are what `try_llm` gave for the same settings, or None when there is no LLM."""
    limits, shortlists = calibrate_shortlists(fitted, settings)
    trial = Trial(Policy(fitted.preset, limits))
    if answers is not None:
        trial = replay_trial(fitted, settings, trial.policy, answers)
    policy, reference = trial.policy, fitted.reference
    measured = fitted.report["accuracy"] is not None

    promise, curve, targets = reporting.no_promise(fitted.preset), [], []
    if PRESETS[fitted.preset].promises:
        policy, planning, base, _ = tested = _test(fitted, settings, trial)
        promise = _promise(fitted, settings, trial, tested)
        testing = base if len(fitted.calibration) else Outcomes.none()
        targets = label_targets.certify_label_targets(fitted, settings, policy, planning, testing)
        if measured:
            curve = reporting.curve(base, reference.weights.sum())
    asked_share = reference.mean(policy.asks(reference.scores))
    report = PolicyReport(
        promise=promise,
        curve=curve,
        shortlists=shortlists,
        llm=reporting.llm_use(policy, settings, answers is not None, asked_share, trial.report),
        trial=trial.report,
        by_label=_by_label(fitted, policy, trial) if measured else None,
        rare_labels=RareLabelsReport(
            labels=sorted(each.label for each in policy.guards if each.reason == "rare_label"),
            held_share=_held_share(fitted, policy, "rare_label"),
        ),
        label_targets=targets,
    )
    return replace(policy, report=report)


def _guarded(fitted: Fitted, settings: Settings, policy: Policy) -> Policy:
    """The tuning rows choose every guard. A label's own recall target replaces the default."""
    tuning, labels = fitted.tuning, fitted.labels
    asked_for = label_targets.guard_recalls(fitted, settings)
    targeted = {each.label for each in asked_for}
    rare = guard_rare_labels(tuning, labels, settings.target_accuracy, but=targeted)
    if settings.each_label_target:
        left = _base_outcomes(tuning, replace(policy, guards=(*asked_for, *rare)), labels)
        asked_for += label_targets.guard_precisions(fitted, settings, left)
    return replace(policy, guards=(*asked_for, *rare))


def _test(fitted: Fitted, settings: Settings, trial: Trial) -> Tested:
    """Freeze the guards, then certify the routes apart. They share the risk if both are tested."""
    policy, target = _guarded(fitted, settings, trial.policy), settings.target_accuracy
    risk = label_targets.risk_for_accuracy(settings) / (2 if trial.certifying else 1)
    planning = _base_outcomes(fitted.tuning, policy, fitted.labels)
    base = _base_outcomes(fitted.reference, policy, fitted.labels)
    llm = _llm_outcomes(trial.certifying, policy, fitted) if trial.certifying else Outcomes.none()
    # An overridden decision has no trial rows. The base's confidence in the LLM's label is then
    # taken at its word to plan the sequence, which reads no held-out label.
    llm_planning = replace(llm, right=llm.confidence >= 0.5)
    if trial.choosing:
        llm_planning = _llm_outcomes(trial.choosing, policy, fitted)

    base_threshold = llm_threshold = None
    if len(fitted.calibration):
        base_threshold = certify(planning, base, target, risk)
        llm_threshold = certify(llm_planning, llm, target, risk)
    policy = replace(
        policy,
        base_threshold=base_threshold,
        llm_threshold=llm_threshold,
        promised_accuracy=None if (base_threshold, llm_threshold) == (None, None) else target,
    )
    return Tested(policy, planning, base, llm)


def _promise(fitted: Fitted, settings: Settings, trial: Trial, tested: Tested) -> PromiseReport:
    (policy, planning, base, llm), target = tested, settings.target_accuracy
    routes = [reporting.route("base", base, policy.base_threshold, fitted.reference.weights.sum())]
    if policy.uses_llm:
        routes.append(reporting.route("llm", llm, policy.llm_threshold, _llm_whole(fitted, trial)))
    if policy.promised_accuracy:
        return reporting.kept(target, routes)

    def is_met(lower: float) -> bool:
        lowered = replace(settings, target_accuracy=lower)
        return _test(fitted, lowered, trial).policy.promised_accuracy is not None

    lower = (each for each in LOWER_TARGETS if each < target and len(fitted.calibration))
    held_share = _held_share(fitted, policy, "label_target")
    cause = reporting.cause(fitted, target, base, is_within_reach(planning, target), held_share)
    return reporting.unkept(target, routes, next(filter(is_met, lower), None), *cause)


def _llm_whole(fitted: Fitted, trial: Trial) -> float:
    """The weight that stands for all rows, among the held-out ones that the LLM answered."""
    if not trial.certifying:
        return 0
    asked_share = fitted.reference.mean(trial.policy.asks(fitted.reference.scores))
    return float(trial.certifying.evidence.weights.sum() / asked_share)


def _held_share(fitted: Fitted, policy: Policy, reason: str) -> float:
    return fitted.reference.mean(policy.held(fitted.reference.scores) == reason)


def _by_label(fitted: Fitted, policy: Policy, trial: Trial) -> ByLabelReport:
    """Of the policy as it is served. The LLM's tested answers stand for all of its route."""
    reference, labels = fitted.reference, fitted.labels

    def cells(
        evidence: Evidence, predictions: list[Prediction], scale: float = 1
    ) -> list[tuple[tuple[str, str, float], str]]:
        entries = zip(evidence.names(labels), predictions, evidence.weights.tolist(), strict=True)
        return [
            ((true or "", each.label, scale * weight), each.review_reason)
            for true, each, weight in entries
            if weight
        ]

    base, llm = cells(reference, policy.decide(reference.scores, labels)), []
    if asked := trial.certifying:
        scale = float(reference.weights.sum()) / _llm_whole(fitted, trial)
        llm = cells(asked.evidence, _settled(asked, policy, labels), scale)
    return by_label([cell for cell, _ in base], [cell for cell, why in base + llm if not why])


def _outcomes(evidence: Evidence, predictions: Sequence[Prediction], labels: list[str]) -> Outcomes:
    """The entries that a policy without thresholds accepts: a threshold only takes some away."""
    given = np.array([each.label for each in predictions], dtype=object)
    confidence = np.array([each.confidence for each in predictions])
    truths = np.array(evidence.names(labels), dtype=object)
    accepted = np.array([not each.review_reason for each in predictions], dtype=bool)
    return Outcomes.of(evidence, given, truths, confidence)[accepted]


def _base_outcomes(evidence: Evidence, policy: Policy, labels: list[str]) -> Outcomes:
    return _outcomes(evidence, policy.decide(evidence.scores, labels), labels)


def _llm_outcomes(asked: Asked, policy: Policy, fitted: Fitted) -> Outcomes:
    return _outcomes(asked.evidence, _settled(asked, policy, fitted.labels), fitted.labels)


def _settled(asked: Asked, policy: Policy, labels: list[str]) -> list[Prediction]:
    """The trial knew of no guards, so it also asked about rows that they hold."""
    predictions = policy.decide(asked.evidence.scores, labels)
    return replace(asked, predictions=predictions).settled(policy)

"""What a model that uses an LLM can accept and promise where that LLM is not asked at all."""

from dataclasses import replace

import numpy as np

from shortlist.classifiers.fitted import Fitted
from shortlist.classifiers.policy import Policy
from shortlist.classifiers.promise import reporting
from shortlist.classifiers.promise.thresholds import Outcomes
from shortlist.classifiers.reports import PromiseReport


def unaided_policy(policy: Policy) -> Policy:
    """Its usual threshold was tested with the LLM's answers, and may not hold without them."""
    if not (policy.uses_llm and policy.promised_accuracy):
        return policy
    usual, alone = policy.base_threshold, policy.unaided.base
    return replace(
        policy, base_threshold=None if usual is None or alone is None else max(usual, alone)
    )


def unaided_promise(fitted: Fitted, policy: Policy, target: float) -> PromiseReport:
    policy, rows = unaided_policy(policy), fitted.reference
    predictions = policy.decide(rows.scores, fitted.labels)
    outcomes = Outcomes.of(
        rows,
        np.array([each.label for each in predictions], dtype=object),
        np.array(rows.names(fitted.labels), dtype=object),
        np.array([each.confidence for each in predictions]),
    )[np.array([not each.review_reason for each in predictions], dtype=bool)]
    route = reporting.route("base", outcomes, policy.base_threshold, rows.weights.sum())
    if route["accepted_share"]:
        return reporting.kept(target, [route])
    return reporting.unkept(target, [route], None, "It needs its LLM for that.", "Give llm_server.")

"""What a model that uses an LLM can accept and promise where that LLM is not asked at all."""

from dataclasses import replace

from shortlist.classifiers.fitted import Fitted
from shortlist.classifiers.policy import Policy
from shortlist.classifiers.promise import reporting
from shortlist.classifiers.promise.certification import base_outcomes
from shortlist.classifiers.reports import PromiseReport


def unaided_policy(policy: Policy) -> Policy:
    """Its usual threshold was tested with the LLM's answers, and may not hold without them."""
    if policy.unaided.llm is not None:  # Then it was also tested as a model that has no LLM.
        return replace(policy, llm=None, base_threshold=policy.unaided.llm)
    if not (policy.uses_llm and policy.promised_accuracy):
        return policy
    return replace(policy, base_threshold=policy.unaided.base)


def unaided_promise(fitted: Fitted, unaided: Policy, target: float) -> PromiseReport:
    rows = fitted.reference
    tested = base_outcomes(rows, replace(unaided, base_threshold=0.0), fitted.labels)
    route = reporting.route("base", tested, unaided.base_threshold, rows.weights.sum())
    if route["accepted_share"]:
        return reporting.kept(target, [route])
    return reporting.unkept(target, [route], None, "It needs its LLM for that.", "Give llm_server.")

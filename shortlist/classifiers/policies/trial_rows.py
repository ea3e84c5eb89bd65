"""Which labelled rows the trial asks the LLM about."""

from dataclasses import replace

import numpy as np

from shortlist.classifiers.model.fitted import Fitted
from shortlist.classifiers.model.policy import Policy
from shortlist.classifiers.promise.evidence import Evidence

MAX_CHOOSING_ROWS = 200
MAX_CERTIFYING_ROWS = 300
# A tested answer that stood for more held-out rows would blur the promise, and so cost acceptance.
MOST_ROWS_AN_ANSWER = 2


def one_a_group(evidence: Evidence, policy: Policy) -> Evidence:
    """Independent entries about which `policy` asks the LLM, each weighing for its group's.

    Where there are enough, they come from the less sure half: a vote seldom changes the others.
    """
    unsure = np.flatnonzero(policy.asks(evidence.scores))
    order = np.argsort(evidence.scores.confidence[unsure], kind="stable")
    asked = evidence[np.sort(unsure[order[: max(len(unsure) // 2, MAX_CHOOSING_ROWS)]])]
    _, firsts, group_of = np.unique(asked.groups, return_index=True, return_inverse=True)
    weights = np.bincount(group_of, asked.weights)[group_of]
    return replace(asked, weights=weights)[np.sort(firsts)[:MAX_CHOOSING_ROWS]]


def whole_groups(evidence: Evidence, policy: Policy) -> Evidence:
    """The entries about which `policy` asks the LLM, of as many groups as the calls allow.

    Large groups must all be among them, and keep their share of the rows.
    """
    asked = np.flatnonzero(policy.asks(evidence.scores))
    route = evidence[asked[np.argsort(~evidence.large[asked], kind="stable")]]
    taken = ~np.isin(route.groups, route.groups[MAX_CERTIFYING_ROWS:])
    sampled = route.weights[taken & ~route.large].sum()
    if not sampled or not taken[route.large].all():
        return route[np.arange(0)]
    scale = np.where(route.large, sampled / route.weights[~route.large].sum(), 1)
    return replace(route, weights=route.weights * scale)[np.flatnonzero(taken)]


def testable_below(fitted: Fitted, policy: Policy) -> float:
    """The highest base confidence up to which the LLM may be asked. It reads no held-out row."""
    scores = fitted.tuning.scores
    asked = np.sort(scores.confidence[policy.asks(scores)])
    share = MOST_ROWS_AN_ANSWER * MAX_CERTIFYING_ROWS / max(len(fitted.calibration), 1)
    most = int(share * len(scores))
    return float(asked[most]) if most < len(asked) else 1.0


def needed_below(fitted: Fitted, policy: Policy, allowed: float | None) -> float:
    """The base confidence up to which the LLM must be asked to leave `allowed` unasked errors."""
    if allowed is None or not fitted.report["llm_labels_learnt"]:
        return 1.0
    scores = fitted.tuning.scores
    surest_first = np.sort(scores.confidence[policy.asks(scores)])[::-1]
    left = unasked_errors(fitted, policy) + np.cumsum(1 - surest_first) / len(scores)
    spared = surest_first[left <= allowed]
    return float(spared[-1]) if len(spared) else 1.0


def unasked_errors(fitted: Fitted, policy: Policy) -> float:
    """The share of rows that are wrong and do not go to the LLM, as the confidences have it."""
    scores = fitted.tuning.scores
    return float(((1 - scores.confidence) * ~policy.asks(scores)).sum() / max(len(scores), 1))

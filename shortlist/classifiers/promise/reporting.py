"""A policy's report: figures, and the plain sentences that pages show with them."""

import math
from typing import Any

import numpy as np

from shortlist.classifiers.fitted import Fitted
from shortlist.classifiers.policy import Policy
from shortlist.classifiers.promise import RISK, Outcomes
from shortlist.classifiers.settings import Settings

CURVE_POINTS = 50


def curve(outcomes: Outcomes, rows: int) -> list[dict[str, float]]:
    """Accuracy against the share of `rows` accepted, from the strictest threshold down."""
    if not len(outcomes):
        return []
    shares = np.arange(CURVE_POINTS) / CURVE_POINTS
    thresholds = np.unique(np.quantile(outcomes.confidence, shares, method="lower"))[::-1]
    return [
        {
            "threshold": float(threshold),
            "accepted_share": float(accepted / rows),
            "accuracy": float(1 - wrong / accepted),
        }
        for threshold, accepted, wrong in zip(thresholds, *outcomes.counts(thresholds), strict=True)
    ]


def route(
    name: str, outcomes: Outcomes, threshold: float | None, row_share: float
) -> dict[str, Any]:
    """`row_share` is the share of all rows that one tested row stands for."""
    right = outcomes.right[outcomes.confidence >= (math.inf if threshold is None else threshold)]
    return {
        "route": name,
        "certified": threshold is not None,
        "threshold": threshold,
        "tested_rows": len(outcomes),
        "accepted_share": len(right) * row_share,
        "accepted_accuracy": float(right.mean()) if len(right) else None,
    }


def kept(target: float, routes: list[dict[str, Any]]) -> dict[str, Any]:
    certified = [each for each in routes if each["certified"]]
    share = sum(each["accepted_share"] for each in certified)
    right = sum(each["accepted_share"] * each["accepted_accuracy"] for each in certified)
    return _promise(
        certified=True,
        target_accuracy=target,
        accepted_share=share,
        accepted_accuracy=right / share,
        routes=routes,
        headline=f"About {share:.0%} of rows accepted, at least {_percent(target)} of them right",
        sentence=(
            f"On texts like the training data, at least {_percent(target)} of the rows that this "
            f"model accepts are right, with {1 - RISK:.0%} confidence; the rest go to review."
        ),
    )


def unkept(
    fitted: Fitted,
    target: float,
    routes: list[dict[str, Any]],
    certifiable: float | None,
    within_reach: bool,
) -> dict[str, Any]:
    """The advice names no number of rows: that depends on how much the model learns from them."""
    goal = _percent(target)
    advice = "Add more labelled rows and train again."
    if not len(fitted.calibration):
        why = "There are too few labelled rows to set any aside for checking."
    elif within_reach:
        why = f"The {len(fitted.calibration):,} held-out rows are not enough to prove {goal}."
    else:
        why = f"Even the rows that the model is surest of are not clearly {goal} right."
        advice = f"Look for wrong labels, and for labels that overlap. {advice}"
    if certifiable is not None:
        advice = f"A target of {_percent(certifiable)} can be certified now. {advice}"
    return _promise(
        target_accuracy=target,
        accepted_share=0.0,
        routes=routes,
        headline=f"{goal} could not be certified",
        sentence=(
            f"This model cannot promise {goal}: every row gets its best label and goes to review."
        ),
        why=why,
        advice=advice,
        certifiable_accuracy=certifiable,
    )


def no_promise(preset: str) -> dict[str, Any]:
    return _promise(
        headline="No accuracy promise",
        sentence=(
            f"The {preset} preset follows its paper and promises no accuracy; "
            "train with auto for that."
        ),
    )


def llm_use(
    policy: Policy,
    settings: Settings,
    has_llm: bool,
    asked_share: float,
    trial: dict[str, Any] | None,
) -> dict[str, Any]:
    asked = f"The LLM is asked about {asked_share:.0%} of rows"
    if not has_llm:
        sentence = "This model has no LLM: the base classifier answers every row."
    elif settings.effective_llm_policy == "never":
        sentence = "The LLM is switched off: the base classifier answers every row."
    elif settings.effective_llm_policy == "always":
        sentence = f"{asked}, and its answer always stands."
    elif trial is None:
        sentence = "The LLM is not used: the base classifier left no unsure rows to try it on."
    else:
        figures = (
            f"On {trial['rows']} unsure rows, the base classifier got {trial['base_accuracy']:.0%} "
            f"right, the LLM {trial['llm_accuracy']:.0%}, and the two together "
            f"{trial['combined_accuracy']:.0%}."
        )
        verdict = asked if policy.uses_llm else "The LLM is not used, as it showed no clear gain"
        sentence = f"{verdict}. {figures}"
    return {
        "policy": settings.effective_llm_policy,
        "used": policy.uses_llm,
        "asked_share": asked_share,
        "vote_weight": policy.vote_weight,
        "sentence": sentence,
    }


def _promise(**known: Any) -> dict[str, Any]:
    """Every promise has the same keys."""
    return {
        "certified": False,
        "target_accuracy": None,
        "confidence": 1 - RISK,
        "accepted_share": None,
        "accepted_accuracy": None,
        "routes": [],
        "why": "",
        "advice": "",
        "certifiable_accuracy": None,
        "more_rows": None,
    } | known


def _percent(fraction: float) -> str:
    return f"{round(fraction * 100, 4):g}%"

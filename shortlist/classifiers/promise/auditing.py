"""Certifying a run's own rows from people's checks, validly whenever they stop.

Before any check, the rows are ranked by score and cut into tiers: the surest fifth, the surest
half, and so on, each holding the ones before it. They are also shuffled once. A tier's evidence is
its own rows in that order, so it does not matter which tier people were asked about, or when.

For each tier, a gambler bets that it has few enough errors. His wealth is a mixture of likelihood
ratios for drawing without replacement (Waudby-Smith and Ramdas), so if the tier misses the target,
the chance that he ever multiplies it by 1/a is at most a. The tiers share the risk, and one that is
certified hands its share on to the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # It loads scipy.special, which is slow, on first use.

# All audits of one file share this risk, and the first takes most of it.
RISK, FIRST_RISK, ROUND_SHARE = 0.1, 0.09, 0.4
# Each tier's share of the rows, and of the risk.
TIERS = {
    0.12: 2, 0.25: 4, 0.4: 8, 0.52: 10, 0.61: 8, 0.68: 6, 0.75: 4,
    0.81: 2, 0.86: 2, 0.9: 2, 0.94: 1, 0.97: 1, 1.0: 2,
}  # fmt: skip
# The bets: that a tier has these fractions of the errors that the target allows.
BETS = np.array([0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7])
FEWEST_CHECKS, MOST_CHECKS = 30, 3000
# Unless people ask for more, an audit takes at most so many checks, or this share of the rows.
USUAL_CHECKS, SHARE_CHECKED = 400, 0.1
# To be worth making, a check has to spare a review and win this share of the run besides.
CHECK_COST = 0.00004
# How many checks the model's own confidence is worth when the audit plans ahead.
PRIOR_CHECKS = 10
# An audit that goes badly is given up early, so it costs about this part of its planned checks.
PLANNED_PART = 0.3
RIGHT, WRONG, UNANSWERED, UNDRAWN = range(4)


@dataclass(frozen=True, eq=False)
class Design:
    """All that is fixed before the first check. The tiers run from the surest to the widest."""

    target: float
    risk: float
    check_cost: float
    thresholds: np.ndarray  # each tier's lowest score
    sizes: np.ndarray
    weights: np.ndarray  # each tier's share of the risk
    expected_errors: np.ndarray  # each tier's error rate, as the model sees it
    order: np.ndarray  # the rows that may be checked, shuffled
    tiers: np.ndarray  # for each of those, the first tier that holds it
    held: int = 0  # the rows that an earlier audit has certified already


@dataclass(frozen=True)
class Finding:
    certified: int | None  # the widest tier that is certified
    goal: int | None  # the tier to go on checking; None when more checks would gain little
    checks_left: int  # about how many the goal still takes


def risk_of_attempt(earlier: int) -> float:
    """Give the risk of an audit that follows so many full ones."""
    spent: list[float] = []
    for _ in range(earlier):
        spent.append(risk_after(spent))
    return risk_after(spent)


def risk_after(spent: Sequence[float], *, is_round: bool = False) -> float:
    """Give the risk of an audit that follows others of these risks. All add up to RISK at most.

    A labelling's short round of checks takes less, since a full audit is likely to follow.
    """
    left = RISK - sum(spent)
    if is_round:
        return ROUND_SHARE * left
    return left * (FIRST_RISK / RISK if left > RISK / 4 else 1 / (len(spent) + 1))


def score_of(confidence: Any, novelty: Any) -> Any:
    """What an audit ranks rows by, of arrays or of a query's columns.

    A model can be sure of a text on a subject that it has never met, so the least familiar rows
    lose up to half of their confidence.
    """
    return confidence * (1 - novelty**16 / 2)


def design_audit(
    scores: np.ndarray,
    target: float,
    random: np.random.Generator,
    risk: float = FIRST_RISK,
    check_cost: float = CHECK_COST,
    lots: np.ndarray | None = None,
) -> Design:
    """`scores` rank at least one row, and from 0 to 1 they are also its chance of being right.

    Audits that share their rows' random `lots` are shuffled alike, so they check the same rows.
    """
    cuts = np.quantile(scores, 1 - np.array(list(TIERS)), method="lower")
    rising, same = np.unique(cuts, return_inverse=True)
    weights = np.bincount(same, list(TIERS.values()))[::-1]
    tiers = len(rising) - np.searchsorted(rising, scores, side="right")
    sizes = np.bincount(tiers).cumsum()
    shuffled = random.permutation(len(scores)) if lots is None else np.argsort(lots)
    reachable = [np.flatnonzero(tiers[shuffled] <= k)[:MOST_CHECKS] for k in range(len(sizes))]
    order = shuffled[np.unique(np.concatenate(reachable))]
    errors = np.bincount(tiers, 1 - scores.clip(0, 1)).cumsum() / sizes
    shares = weights / weights.sum()
    return Design(
        target, risk, check_cost, rising[::-1], sizes, shares, errors, order, tiers[order]
    )


def judge(design: Design, outcomes: np.ndarray) -> Finding:
    """`outcomes` holds RIGHT, WRONG, UNANSWERED or UNDRAWN for each row of `design.order`.

    An unanswered row counts as wrong, so skipping a hard one cannot help.
    """
    certified, carried, levels = None, 0.0, []
    for tier, size in enumerate(design.sizes):
        drawn = _drawn(design, outcomes, tier)
        levels.append(carried + design.risk * design.weights[tier])
        checks, errors = np.arange(1, len(drawn) + 1), np.cumsum(drawn != RIGHT)
        if (_log_wealth(size, design.target, checks, errors) >= -np.log(levels[-1])).any():
            certified, carried = tier, levels[-1]
        else:
            carried = 0.0
    return Finding(certified, *_plan(design, outcomes, certified, levels))


def next_checks(design: Design, outcomes: np.ndarray, tier: int, count: int) -> np.ndarray:
    """The places in `design.order` of the next rows to draw from a tier."""
    of_tier = np.flatnonzero(design.tiers <= tier)[:MOST_CHECKS]
    return of_tier[outcomes[of_tier] == UNDRAWN][:count]


def _drawn(design: Design, outcomes: np.ndarray, tier: int) -> np.ndarray:
    """The tier's outcomes in their order, up to its first row that was not drawn."""
    of_tier = outcomes[design.tiers <= tier][:MOST_CHECKS]
    return of_tier[: np.argmax(np.append(of_tier, UNDRAWN) == UNDRAWN)]


def _log_wealth(size: int, target: float, checks: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """After so many checks with so many errors, in a tier of `size` rows."""
    too_many = np.floor(size * (1 - target) + 1e-9) + 1

    def log_chance(wrong_rows: np.ndarray | float) -> np.ndarray:
        """Of that sequence, up to a factor that does not depend on `wrong_rows`."""
        return _log_falling(wrong_rows, errors) + _log_falling(size - wrong_rows, checks - errors)

    bets = np.round(BETS * (too_many - 1)).reshape(-1, *[1] * np.ndim(errors))
    with np.errstate(invalid="ignore"):
        summed = scipy.special.logsumexp(log_chance(bets), axis=0)
        wealth = summed - np.log(len(BETS)) - log_chance(too_many)
    # With this many right rows seen, the tier meets the target whatever the others are.
    return np.where(checks - errors > size - too_many, np.inf, np.nan_to_num(wealth, nan=-np.inf))


def _log_falling(count: np.ndarray | float, taken: np.ndarray) -> np.ndarray:
    left, gammaln = count - taken, scipy.special.gammaln
    return np.where(left >= 0, gammaln(count + 1) - gammaln(np.maximum(left, 0) + 1), -np.inf)


def _plan(
    design: Design, outcomes: np.ndarray, certified: int | None, levels: list[float]
) -> tuple[int | None, int]:
    """The tier whose likely gain most exceeds the cost of its checks, and how many those are.

    This only chooses what to ask. The certificate is valid however poor the choice is.
    """
    held = max(design.held, 0 if certified is None else int(design.sizes[certified]))
    cost = design.check_cost * design.sizes[-1]
    allowed = 1 - design.target
    answered = int(np.isin(outcomes, (RIGHT, WRONG)).sum())
    budget = int(max(USUAL_CHECKS, SHARE_CHECKED * design.sizes[-1])) - answered
    best: tuple[float, int | None, int] = (0.0, None, 0)
    for tier in range(0 if certified is None else certified + 1, len(design.sizes)):
        size, drawn = int(design.sizes[tier]), _drawn(design, outcomes, tier)
        errors = int((drawn == WRONG).sum())
        checks = errors + int((drawn == RIGHT).sum())
        if (room := min(min(size, MOST_CHECKS) - checks, budget)) <= 0 or size <= held:
            continue
        # The model's own view, kept within bounds: it may be far too bold or too timid.
        prior = np.clip(design.expected_errors[tier], allowed / 5, 2 * allowed)
        rates = scipy.special.betaincinv(
            errors + PRIOR_CHECKS * prior,
            checks - errors + PRIOR_CHECKS * (1 - prior),
            np.linspace(0.06, 0.94, 8),
        )
        more = np.unique(np.geomspace(1, room, 40).round())
        ahead = errors + np.outer(rates, more)
        wealth = _log_wealth(size, design.target, checks + more, ahead)
        # By then, the surer tiers will have handed on some of their risk.
        level = max(levels[tier], design.risk * design.weights[: tier + 1].sum() / 2)
        chance = _chance_by_then(wealth, level)
        # A check of a row that would otherwise go to review is no extra work.
        spared = (size - held) * (1 - (checks + more) / size)
        worth = chance * spared - more * (PLANNED_PART * held / size + cost)
        if worth.max() > best[0]:
            # The estimate lies halfway to what it takes if nothing is handed on after all.
            likely, alone = chance[worth.argmax()] / 2, _chance_by_then(wealth, levels[tier])
            soon, late = more[np.argmax(chance >= likely)], more[np.argmax(alone >= likely)]
            best = (float(worth.max()), tier, int(np.ceil((soon + max(soon, late)) / 2)))
    if best[1] is None and not held and answered < min(FEWEST_CHECKS, len(outcomes)):
        return len(design.sizes) - 1, min(FEWEST_CHECKS, len(outcomes)) - answered
    return best[1:]


def _chance_by_then(wealth: np.ndarray, level: float) -> np.ndarray:
    """That a tier has passed, over the error rates in the rows of `wealth`."""
    return np.maximum.accumulate(wealth >= -np.log(level), axis=1).mean(axis=0)

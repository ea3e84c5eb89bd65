"""Certifying a whole file, in which people's answers count as right.

The unanswered texts are walked from the surest down, and each keeps its label unless its secret lot
makes it a check. A wrong check is corrected, and the walk climbs to the next rung, whose rate of
checks is at least as high. If the rungs run out before the texts do, people answer the rest.

On one rung, every wrong row is caught at that rung's rate. So the wrong rows that slip through are
at most a sum of geometric numbers, one for each rung, whatever the labels and their order are. The
rates are fixed so that this sum passes the allowed number with no more than the risk.

A round of checks at one rate is the same test with rungs that never run out. It certifies whatever
the rungs that it used allow.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # It loads its parts, which are slow, on first use.

# The numbers of rungs that are tried, as multiples of the allowed errors to the power 2/3.
RUNGS, MOST_RUNGS = np.geomspace(0.05, 1.2, 10), 300
# The plan allows for the true errors being so many times the foretold ones.
SURPRISES = np.array([0.75, 1.05, 1.4])
# It also takes every row to be wrong at least this share as often as the mean row.
FLOOR = 0.05
STRETCHES = 80
MOST_EARLY_CHECKS = 100


@dataclass(frozen=True, eq=False)
class Plan:
    rates: np.ndarray  # of each rung. With none, people answer every text
    answers: float  # that it is expected to take: its checks, and the texts that it leaves


def early_checks_due(answers: int) -> int:
    """Say how many of a labelling's first answers are checks, for its estimate and plan."""
    return min(answers // 5, int(2 * answers**0.5), MOST_EARLY_CHECKS)


def allowed_errors(rows: int, target: float) -> int:
    return int(rows * (1 - target) + 1e-9)


def plan_ladder(chances: np.ndarray, copies: np.ndarray, allowed: int, risk: float) -> Plan:
    """Choose the cheapest rungs for texts with these chances of being right, the surest first.

    The chances only affect the cost. The certificate is valid however poor they are.
    """
    rough = sketch_ladder(chances, copies, np.ones(len(chances)), allowed, risk)
    if not len(rough.rates):
        return rough
    low, high = 0.0, 1 / rough.rates[0]
    for _ in range(24):
        middle = (low + high) / 2
        is_safe = chance_of_more(np.minimum(middle * rough.rates, 1), allowed) <= risk
        low, high = (low, middle) if is_safe else (middle, high)
    return Plan(np.minimum(high * rough.rates, 1), rough.answers)


def sketch_ladder(
    chances: np.ndarray, copies: np.ndarray, texts: np.ndarray, allowed: int, risk: float
) -> Plan:
    """Do as `plan_ladder` does, quickly, with rates that are only about right.

    Each entry stands for so many `texts`.
    """
    best = Plan(np.empty(0), float(texts.sum()))
    if not (len(chances) and allowed):
        return best
    # The stretches get shorter towards the end, where the errors are.
    starts = np.unique((len(chances) * (1 - np.linspace(1, 0, STRETCHES)[:-1] ** 2)).astype(int))
    texts, rows, errors = (
        np.add.reduceat(texts * each, starts).clip(min=1e-9)
        for each in (1, copies, copies * (1 - chances))
    )
    # Checks are cheapest at a rate that follows about the square root of the rate of errors.
    floor = FLOOR * min(errors.sum(), allowed) / rows.sum()
    shape = np.maximum.accumulate((errors / rows + floor) ** 0.6)
    so_far = np.append(0, errors.cumsum())
    # Where the errors are fewer than allowed, the spare rungs go on at the last rate.
    reach = np.linspace(0, allowed, STRETCHES + 1)
    shape = np.interp(reach[1:], so_far[1:], shape)
    for count in np.unique((RUNGS * allowed ** (2 / 3)).round().clip(1, MOST_RUNGS)):
        places = np.interp((np.arange(count) + 0.5) / count * shape.sum(), shape.cumsum(), shape)
        rates = _scaled(places, allowed, risk)
        answers = float(np.mean([_cost(rates, x * so_far, texts, rows) for x in SURPRISES]))
        best = Plan(rates, answers) if answers < best.answers else best
    return best


def chance_of_more(rates: np.ndarray, allowed: int) -> float:
    """Give the chance that these rungs let more than the `allowed` wrong rows through."""
    missed = np.zeros(allowed + 1)
    missed[0] = 1
    for rate in rates:
        missed = scipy.signal.lfilter([rate], [1, rate - 1], missed)
    return float(1 - missed.sum())


def most_missed(rate: float, caught: int, risk: float) -> int:
    """Give the most wrong rows that a round of checks has missed, if it caught so many."""
    return int(scipy.stats.nbinom.ppf(1 - risk, caught + 1, rate))


def first_rungs(copies: np.ndarray, rates: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Draw the rung from which each text is a check. Every row of it has a lot of its own."""
    return np.searchsorted(rates, random.beta(1, copies), side="right")


def walk(rungs: np.ndarray, is_wrong: np.ndarray, count: int) -> tuple[np.ndarray, int | None]:
    """Walk texts with these `first_rungs` over `count` rungs, as far as checks are known wrong.

    Give the rung on which each check is made, with -1 for the other texts, and the place at which
    the rungs run out, if they do. A further wrong check only adds checks or ends the walk sooner,
    so any of them can be handed out before the earlier ones are answered.
    """
    made, rung, start = np.full(len(rungs), -1), 0, 0
    for place in [*np.flatnonzero(is_wrong).tolist(), len(rungs)]:
        made[start : place + 1][rungs[start : place + 1] <= rung] = rung
        start = place + 1
        if place < len(rungs) and made[place] >= 0 and (rung := rung + 1) == count:
            return made, place
    return made, None


def _scaled(shape: np.ndarray, allowed: int, risk: float) -> np.ndarray:
    """Scale the rates to the risk, taking the sum of the missed rows for a gamma distribution."""
    scales = np.geomspace(0.5 / allowed / shape[-1], 1 / shape[0], 200)[:, None]
    rates = np.minimum(scales * shape, 1 - 1e-9)
    mean, variance = ((1 - rates) / rates).sum(axis=1), ((1 - rates) / rates**2).sum(axis=1)
    risks = scipy.special.gammaincc(mean**2 / variance, (allowed + 0.5) * mean / variance)
    return np.minimum(np.exp(np.interp(-risk, -risks, np.log(scales[:, 0]))) * shape, 1)


def _cost(rates: np.ndarray, errors: np.ndarray, texts: np.ndarray, rows: np.ndarray) -> float:
    """Give the mean answers of a walk. `errors` is a running total over stretches of texts."""
    # The wrong rows that have been met when each rung ends.
    mean, variance = (1 / rates).cumsum(), ((1 - rates) / rates**2).cumsum() + 1e-6
    middles = (errors[1:] + errors[:-1])[:, None] / 2
    passed = scipy.special.gammainc(mean**2 / variance, middles * mean / variance)
    on_rung = -np.diff(passed, axis=1, prepend=1, append=0)
    checked = 1 - (1 - np.append(rates, 1)) ** (rows / texts)[:, None]
    return float(texts @ (on_rung * checked).sum(axis=1))

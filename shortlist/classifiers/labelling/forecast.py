"""How many answers are still needed, and whether to spend the next on learning or on the audit."""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from shortlist.classifiers.labelling.learning import MOST_FITTED_ANSWERS
from shortlist.classifiers.promise.auditing import FEWEST_CHECKS, MOST_CHECKS, TIERS

FEWEST_ANSWERS = 50  # before which no confidence is trusted
LEARNING_RATE = 0.4  # errors fall as the number of answers to this power
VOTE_WORTH = 0.5  # in answers. What the LLM has taught, people cannot teach again
STEP = 25
# The evidence that certifies a tier, in nats: a little over the logarithm of one over the risk.
EVIDENCE = 3.0
# The true errors may be so many times the expected, and an audit cannot go back to learning.
SURPRISES = np.array([0.75, 1.0, 1.3])[:, None]
SHARES = np.array(list(TIERS))


class Forecast(NamedTuple):
    answers_left: int
    audit_now: bool


def forecast(
    chances: np.ndarray,
    copies: np.ndarray,
    *,
    answers: int,
    rows_left: int,
    target: float,
    votes: int = 0,
) -> Forecast:
    """Estimate the answers that are still needed, and whether to audit now.

    `chances` and `copies` describe the sample's unanswered texts, and `rows_left` the file.

    `votes` is the number of those texts on which an LLM's vote counts.
    """
    if not len(chances):
        return Forecast(int(min(rows_left, _checks(np.zeros(1), rows_left, target)[0])), True)
    order = np.argsort(-chances, kind="stable")
    rows = np.append(0, copies[order].cumsum())
    errors = np.append(0, (copies * (1 - chances))[order].cumsum())
    elsewhere = max(rows_left / rows[-1] - 1, 0)  # rows outside the sample, for each inside
    # Learning goes on with the least sure texts.
    most = min(len(chances), max(MOST_FITTED_ANSWERS - answers, 0))
    costs = []
    for more in (*range(0, most, STEP), most):
        kept = np.minimum(np.arange(len(rows)), len(chances) - more)
        left = rows[kept] + elsewhere * rows
        wrong = errors[kept] + elsewhere * errors
        wrong *= (1 + more / max(answers + VOTE_WORTH * votes, FEWEST_ANSWERS)) ** -LEARNING_RATE
        # An answer settles all of a text's copies.
        texts = kept + elsewhere * rows
        costs.append(more + _cost_of_audit(left, wrong, texts, target))
    # Where no audit is expected to spare anything, people may as well go on teaching.
    spares = costs[0] < len(chances) + elsewhere * rows[-1] - 1
    cheapest = costs[0] <= min(costs) and spares and answers >= FEWEST_ANSWERS
    return Forecast(round(min(costs)), bool(cheapest or not most))


def _cost_of_audit(rows: np.ndarray, errors: np.ndarray, texts: np.ndarray, target: float) -> float:
    """The answers that an audit takes: its checks, and the texts outside its tier.

    The arrays are running totals, the surest first.
    """
    if not rows[-1]:
        return 0.0
    sizes = SHARES * rows[-1]
    checks = _checks(SURPRISES * np.interp(sizes, rows, errors) / sizes, sizes, target)
    spared = np.interp(sizes, rows, texts) - checks
    return float(texts[-1] - spared.max(axis=1).clip(min=0).mean())


def _checks(rates: np.ndarray, sizes: np.ndarray | int, target: float) -> np.ndarray:
    """About how many checks certify tiers of these error rates and sizes, or infinity."""
    rates = rates.clip(max=1)
    gains = rel_entr(rates, 1 - target) + rel_entr(1 - rates, target)
    needed = np.maximum(EVIDENCE / gains.clip(min=1e-9), FEWEST_CHECKS)
    # Rows are drawn without replacement, which helps in a small tier.
    needed = sizes * needed / (sizes + needed)
    return np.where((rates < 1 - target) & (needed <= MOST_CHECKS), needed, np.inf)

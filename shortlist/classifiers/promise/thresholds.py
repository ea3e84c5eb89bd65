"""Certifying that the rows above a confidence threshold reach a target accuracy.

This is fixed-sequence testing, as in Angelopoulos et al., "Learn then Test": tests of ever lower
thresholds, stopping at the first that fails. The sequence is planned on other rows than the ones
it is tested on, so the chance of certifying a bad threshold is at most the risk.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.stats import beta, binom

from shortlist.classifiers.data.tags import split_tags
from shortlist.classifiers.promise.evidence import Evidence
from shortlist.classifiers.promise.split import HELD_OUT_SHARE

RISK = 0.1
FINEST_STEP = 0.005
ROWS_A_STEP = 8  # finer steps give a chance error more places to stop the sequence


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The entries of one route that could be accepted. The last four fields are as in Evidence."""

    labels: np.ndarray  # the names that they are given
    truths: np.ndarray  # and those that they have
    confidence: np.ndarray
    right: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    large: np.ndarray
    recurring: np.ndarray

    @classmethod
    def none(cls) -> "Outcomes":
        numbers, flags = np.empty(0), np.empty(0, dtype=bool)
        names = np.empty(0, dtype=object)
        return cls(names, names, numbers, flags, numbers, numbers, flags, flags)

    @classmethod
    def of(
        cls, evidence: Evidence, labels: np.ndarray, truths: np.ndarray, confidence: np.ndarray
    ) -> "Outcomes":
        shared = evidence.weights, evidence.groups, evidence.large, evidence.recurring
        return cls(labels, truths, confidence, labels == truths, *shared)

    def __getitem__(self, entries: np.ndarray) -> "Outcomes":
        return Outcomes(*(getattr(self, each.name)[entries] for each in fields(self)))

    def __len__(self) -> int:
        return len(self.right)

    def __add__(self, other: "Outcomes") -> "Outcomes":
        names = [each.name for each in fields(self)]
        blocks = [each for each in (self, other) if len(each)] or [self]
        return Outcomes(*(np.concatenate([getattr(x, name) for x in blocks]) for name in names))

    def under(self, label: str) -> "Outcomes":
        """The entries that are given a label. Whatever their other tags, they are right with it."""
        given, true = (
            np.array([label in split_tags(name or "") for name in names], dtype=bool)
            for names in (self.labels, self.truths)
        )
        return replace(self, right=true)[given]

    def totals(self, values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """The sum of `values` over the entries that each of the falling thresholds accepts."""
        first = np.searchsorted(-thresholds, -self.confidence)
        return np.bincount(first, values, len(thresholds) + 1)[:-1].cumsum()

    def group_totals(self, values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Each group's `totals` without its recurring texts, shaped (groups, thresholds)."""
        keys, group_of = np.unique(self.groups, return_inverse=True)
        totals = np.zeros((len(keys), len(thresholds) + 1))
        first = np.searchsorted(-thresholds, -self.confidence)
        np.add.at(totals, (group_of, first), values * ~self.recurring)
        return totals[:, :-1].cumsum(axis=1)


def certify(
    planning: Outcomes, testing: Outcomes, target: float, risk: float, heaviest: float = 1
) -> float | None:
    """The lowest threshold that is certified, or None.

    Where only a sample of some rows was tested, each of those counts `heaviest` times.
    """
    if not len(planning) or not len(testing):
        return None
    thresholds = candidates(planning, testing)
    unseen = heaviest * _wrong_group_weights(planning, thresholds)
    start = _likeliest_to_pass(planning, testing, thresholds, unseen, target, risk)
    passed = int(np.cumprod(p_values(testing, thresholds, unseen, target)[start:] < risk).sum())
    return float(thresholds[start + passed - 1]) if passed else None


def candidates(planning: Outcomes, testing: Outcomes) -> np.ndarray:
    """The thresholds that `certify` chooses from, falling. They depend on no testing label."""
    return _thresholds(planning, len(np.unique(testing.groups)))


def passes_all(
    planning: Outcomes, testing: Outcomes, thresholds: np.ndarray, target: float, risk: float
) -> bool:
    """Whether the test passes at every one of the falling thresholds."""
    if not len(testing):
        return False
    unseen = _wrong_group_weights(planning, thresholds)
    return bool((p_values(testing, thresholds, unseen, target) < risk).all())


def p_values(
    testing: Outcomes, thresholds: np.ndarray, unseen: np.ndarray, target: float
) -> np.ndarray:
    """A p-value for each threshold, against the hypothesis that its rows miss the target.

    A group is one observation: its wrong rows, less the wrong rows that the target allows it. The
    test adds a wholly wrong group of weight `unseen`, for the next one that might have come. It
    multiplies each observation by an exponential random number, and gives the chance that the sum
    is positive. That chance comes from gamma distributions with the mean and variance of the
    positive and of the negative terms, so it is approximate when groups differ in size. When they
    do not, this is precisely the exact binomial test.

    Each tested row of a recurring text is an observation of its own. The errors of such rows count,
    but they lend no credit to other texts: that a model knows them by heart says nothing of how it
    does on new ones.
    """
    excess = testing.weights * (target - testing.right)
    by_group = testing.group_totals(excess, thresholds)
    known = testing.totals(excess * testing.recurring, thresholds).clip(min=0)
    known_wrong = testing.totals(testing.weights * (testing.recurring & ~testing.right), thresholds)
    # A row of a recurring text weighs the share that was held out, and up to twice that where only
    # half of its copies are evidence.
    known_variance = 2 * HELD_OUT_SHARE * known_wrong * (known > 0)
    next_one = unseen * target
    over, under = by_group.clip(min=0), (-by_group).clip(min=0)
    over_mean, under_mean = over.sum(axis=0) + next_one + known, under.sum(axis=0)
    over_scale = ((over**2).sum(axis=0) + next_one**2 + known_variance) / over_mean
    with np.errstate(invalid="ignore"):
        under_scale = (under**2).sum(axis=0) / under_mean
    tipping = under_scale / (over_scale + under_scale)
    chances = beta.sf(tipping, over_mean / over_scale, under_mean / under_scale)
    return np.where(under_mean > 0, chances, 1.0)


def lowest_on_target(planning: Outcomes, target: float) -> float | None:
    """The lowest threshold at which these rows meet the target, with no margin for chance."""
    if not len(planning):
        return None
    thresholds = _thresholds(planning, len(planning))
    rows = planning.totals(planning.weights, thresholds)
    met = planning.totals(planning.weights * planning.right, thresholds) >= target * rows
    return float(thresholds[met][-1]) if met.any() else None


def is_within_reach(planning: Outcomes, target: float) -> bool:
    """Whether the surest rows look accurate enough, so that only more evidence is missing."""
    if not len(planning):
        return False
    return bool(_error_rates(planning, _thresholds(planning, len(planning))).min() < 1 - target)


def _wrong_group_weights(planning: Outcomes, thresholds: np.ndarray) -> np.ndarray:
    """How many rows go wrong together, as a wrong row finds it, at each threshold.

    The testing rows cannot say: errors may hide in a few heavy groups that they happen to lack.
    The planning rows are several times as many. One more group of the usual weight is taken to be
    wholly wrong, which settles the matter where they have hardly any error.
    """
    weights = planning.weights * ~planning.large
    whole = planning.group_totals(weights, np.zeros(1))
    usual = max((whole**2).sum() / max(whole.sum(), 1), 1)
    wrong = planning.group_totals(weights * ~planning.right, thresholds)
    return ((wrong**2).sum(axis=0) + usual**2) / (wrong.sum(axis=0) + usual)


def _likeliest_to_pass(
    planning: Outcomes,
    testing: Outcomes,
    thresholds: np.ndarray,
    unseen: np.ndarray,
    target: float,
    risk: float,
) -> int:
    """Where to start the sequence. A rough guess will do, but it must read no testing label."""
    trials = np.rint(testing.totals(testing.weights * ~testing.recurring, thresholds) / unseen)
    allowed = binom.ppf(risk, trials, 1 - target) - 1
    return int(np.argmin(binom.sf(allowed, trials, _error_rates(planning, thresholds))))


def _thresholds(planning: Outcomes, testing_groups: int) -> np.ndarray:
    """Thresholds from the strictest down to 0, each accepting about as many further rows."""
    steps = max(1, round(1 / max(FINEST_STEP, ROWS_A_STEP / testing_groups)))
    quantiles = np.quantile(planning.confidence, np.arange(1, steps) / steps, method="lower")
    return np.unique(np.append(quantiles, 0.0))[::-1]


def _error_rates(planning: Outcomes, thresholds: np.ndarray) -> np.ndarray:
    wrong = planning.totals(~planning.right, thresholds)
    return (wrong + 0.5) / (planning.totals(np.ones(len(planning)), thresholds) + 1)

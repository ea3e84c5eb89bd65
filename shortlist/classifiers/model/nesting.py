"""One field that lies under another, as a sub-category does under a category."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shortlist.classifiers.scores.scores import Scores

FEWEST_ROWS = 20
# Guessing the parent from the child may leave this share of the errors of guessing the commonest.
MOST_EXCEPTIONS = 0.15
LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True, eq=False)
class Nesting:
    """How a child field lies under its parent.

    The child's model holds it. Labels are in the order of each field's model.
    """

    parent: int  # the position of that field
    parent_labels: list[str]
    pairs: np.ndarray  # how many training texts have each, shaped (parent's labels, child's)
    say: float  # of the child in the parent's answer, from 0 to 1

    @property
    def possible(self) -> np.ndarray:
        """Whether each pair of labels can occur.

        A child's label that was never seen with a parent's may lie under any.
        """
        return (self.pairs > 0) | ~self.pairs.any(axis=0)

    def inform(self, parent: Scores, child: Scores) -> Scores:
        """The parent's scores, weighed with what the child's say of them."""
        under, of = np.nonzero(self.pairs)
        shares = self.pairs[under, of] / self.pairs.sum(axis=0)[of]
        having, starts = np.unique(under, return_index=True)
        own = parent.probabilities.astype(np.float64)
        implied = own.copy()
        sums = np.add.reduceat(child.probabilities[:, of] * shares, starts, axis=1)
        implied[:, having] = sums * own[:, having].sum(axis=1, keepdims=True)
        joined = own ** (1 - self.say) * (implied + LEAST_PROBABILITY) ** self.say
        return replace(parent, probabilities=joined / joined.sum(axis=1, keepdims=True))

    def restrict(self, parent: Scores, child: Scores) -> Scores:
        """The child's scores under the parent's answer. They add up to that answer's confidence."""
        possible = self.possible[parent.best]
        childless = ~possible.any(axis=1, keepdims=True)
        kept = child.probabilities.astype(np.float64).clip(min=1e-30) * (possible | childless)
        total = np.where(childless, LEAST_PROBABILITY, parent.confidence[:, None])
        return replace(child, probabilities=kept / kept.sum(axis=1, keepdims=True) * total)


def lies_under(pairs: np.ndarray) -> bool:
    """Whether the child's label all but settles the parent's. One seen once cannot show that."""
    pairs = pairs[:, pairs.sum(axis=0) > 1]
    rows = pairs.sum()
    if rows < FEWEST_ROWS:
        return False
    unexplained = rows - pairs.sum(axis=1).max()
    return bool(rows - pairs.max(axis=0).sum() < MOST_EXCEPTIONS * unexplained)


def nest(nestings: Sequence[Nesting | None], scores: Sequence[Scores]) -> list[Scores]:
    """Every field's scores of the same texts, so that their answers agree."""

    def depth(nesting: Nesting | None) -> int:
        return 1 + depth(nestings[nesting.parent]) if nesting else 0

    children = [(place, nesting) for place, nesting in enumerate(nestings) if nesting]
    children.sort(key=lambda child: depth(child[1]))
    nested = list(scores)
    for place, nesting in reversed(children):
        nested[nesting.parent] = nesting.inform(nested[nesting.parent], nested[place])
    for place, nesting in children:
        nested[place] = nesting.restrict(nested[nesting.parent], nested[place])
    return nested

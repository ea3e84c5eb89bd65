"""What the base classifier gives in a field of tags."""

from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.bases.scores import LEAST_PROBABILITY, Scores
from shortlist.classifiers.bases.truths import UNKNOWN, from_members, having, members


@dataclass(frozen=True, eq=False)
class TagScores(Scores):
    """Each tag has a probability of its own, so those of a text need not add up to 1."""

    given: np.ndarray  # (texts, tags): the set that each text gets
    chances: np.ndarray  # that the set is exactly right

    @property
    def best(self) -> np.ndarray:
        return from_members(self.given)

    @property
    def confidence(self) -> np.ndarray:
        return self.chances

    @property
    def sureness(self) -> np.ndarray:
        """The probability that each tag is rightly given, or rightly left out."""
        return chances_of(self.given, self.probabilities)

    def mistakes(self, truths: np.ndarray) -> np.ndarray:
        """Shaped (texts, tags)."""
        return np.asarray(self.given != members(truths, self.given.shape[1]))

    def right(self, truths: np.ndarray) -> np.ndarray:
        return ~self.mistakes(truths).any(axis=1) & ~having(truths, UNKNOWN)

    def losses(self, truths: np.ndarray) -> np.ndarray:
        chances = chances_of(members(truths, self.given.shape[1]), self.probabilities)
        return -np.log(chances.clip(min=LEAST_PROBABILITY)).sum(axis=1)


def chances_of(sets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """That each tag is in or out as `sets` has it. Both are shaped (texts, tags)."""
    return np.where(sets, probabilities, 1 - probabilities)

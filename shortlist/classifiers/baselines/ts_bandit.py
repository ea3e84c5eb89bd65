"""Meta-Sel's baseline TS-Bandit: Thompson sampling, with every pool row as an arm."""

import numpy as np

from shortlist.classifiers.baselines.learner import Episode, Learner
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.selectors.features import Features
from shortlist.classifiers.selectors.ranking import take_best


class TSBandit(Learner):
    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        # A Beta(1, 1) prior on each arm.
        self.successes = np.ones(len(self.pool))
        self.failures = np.ones(len(self.pool))

    def act(
        self, query: Features, allowed: np.ndarray, random: np.random.Generator, exploring: bool
    ) -> Episode:
        draws = random.beta(self.successes[allowed], self.failures[allowed])
        rows = allowed[take_best(draws[None], self.k)[0]]

        def reward(correct: bool) -> None:
            (self.successes if correct else self.failures)[rows] += 1

        return rows, reward

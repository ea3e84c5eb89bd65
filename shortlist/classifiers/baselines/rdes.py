"""Meta-Sel's baselines RDES and REINFORCE: Q-learning with replay.

RDES is from Wang et al., "Demonstration Selection for In-Context Learning via Reinforcement
Learning". The constants down to THRESHOLD are the Meta-Sel paper's. States and actions are ours:
an episode picks k of the query's nearest rows, a state is (picks so far, distinct labels so far),
and an action is an unused rank among those rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.baselines.learner import Episode, Learner
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.selectors.features import Features, word_cosine
from shortlist.classifiers.selectors.ranking import take_best

RATE = 0.1
DISCOUNT = 0.9
FIRST_EPSILON, LAST_EPSILON, EPSILON_DECAY = 0.9, 0.1, 0.001
BONUS = 0.5  # lambda
THRESHOLD = 0.5  # theta
NEAREST = 20
REPLAYED_STEPS = 32

State = tuple[int, int]


@dataclass
class Transition:
    state: State
    action: int
    reward: float
    next_state: State
    next_actions: list[int]  # none after the last pick


class RDES(Learner):
    bonus = BONUS
    threshold = THRESHOLD

    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.q = np.zeros((self.k + 1, self.k + 1, max(NEAREST, self.k)))
        self.memory: list[Transition] = []

    def act(
        self, query: Features, allowed: np.ndarray, random: np.random.Generator, exploring: bool
    ) -> Episode:
        cosines = word_cosine(query, self.pool.features)[0]
        near = allowed[take_best(cosines[allowed][None], self.q.shape[-1])[0]]
        steps = self._walk(self.pool.label_ids[near], random, self._epsilon() if exploring else 0)

        def reward(correct: bool) -> None:
            steps[-1].reward += correct
            self.memory += steps
            replayed = random.integers(len(self.memory), size=REPLAYED_STEPS)
            for step in steps + [self.memory[i] for i in replayed]:
                self._update(step)

        rows = near[sorted(step.action for step in steps)]
        return self._diversified(rows.tolist(), allowed, cosines), reward

    def _epsilon(self) -> float:
        decayed = math.exp(-EPSILON_DECAY * self.episodes)
        return LAST_EPSILON + (FIRST_EPSILON - LAST_EPSILON) * decayed

    def _walk(
        self, labels: np.ndarray, random: np.random.Generator, epsilon: float
    ) -> list[Transition]:
        unused = list(range(len(labels)))
        seen: set[int] = set()
        steps = []
        for picked in range(min(self.k, len(labels))):
            state = (picked, len(seen))
            explore = random.random() < epsilon
            # argmax gives a tie to the nearer row.
            place = random.integers(len(unused)) if explore else self.q[state][unused].argmax()
            action = unused.pop(place)
            seen.add(labels[action])
            rise_in_diversity = (len(seen) - state[1]) / self.k
            after = (picked + 1, len(seen))
            remaining = list(unused) if picked + 1 < self.k else []
            steps.append(
                Transition(state, action, self.bonus * rise_in_diversity, after, remaining)
            )
        return steps

    def _update(self, step: Transition) -> None:
        future = self.q[step.next_state][step.next_actions].max() if step.next_actions else 0
        cell = (*step.state, step.action)
        self.q[cell] += RATE * (step.reward + DISCOUNT * future - self.q[cell])

    def _diversified(self, rows: list[int], allowed: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        """Swap the farthest row with a repeated label for the nearest row of a new label."""
        labels = self.pool.label_ids[rows].tolist()
        while len(set(labels)) / self.k < self.threshold:
            repeated = [place for place, label in enumerate(labels) if labels.count(label) > 1]
            others = allowed[~np.isin(self.pool.label_ids[allowed], labels)]
            if not repeated or not len(others):
                break
            del rows[repeated[-1]]
            rows.append(others[cosines[others].argmax()])
            labels = self.pool.label_ids[rows].tolist()
        return np.array(rows)


class Reinforce(RDES):
    """Despite its name, the paper's REINFORCE is RDES without the two diversity terms."""

    bonus = 0.0
    threshold = 0.0

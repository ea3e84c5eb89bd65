"""Meta-Sel's baseline A2C: advantage actor-critic.

The paper gives the two rates and the entropy bonus. The linear actor and critic, on Meta-Sel's
two features, are ours.
"""

import numpy as np
from scipy.special import log_softmax, softmax

from shortlist.classifiers.baselines.learner import Episode, Learner
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.selectors.features import Features, length_ratio, word_cosine
from shortlist.classifiers.selectors.ranking import take_best

ACTOR_RATE = 0.01
CRITIC_RATE = 0.005
ENTROPY_BONUS = 0.01
LARGEST_LENGTH_RATIO = 10  # at these rates, a one-word query could otherwise make both diverge


class A2C(Learner):
    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.actor = np.zeros(2)  # cosine, length ratio
        self.critic = np.zeros(3)  # their means over the picked rows, and a constant

    def act(
        self, query: Features, allowed: np.ndarray, random: np.random.Generator, exploring: bool
    ) -> Episode:
        cosine = word_cosine(query, self.pool.features)[0]
        ratio = length_ratio(query, self.pool.features)[0].clip(max=LARGEST_LENGTH_RATIO)
        features = np.column_stack([cosine[allowed], ratio[allowed]])
        logits = features @ self.actor
        # The top k after adding Gumbel noise are a softmax sample without replacement.
        picks = take_best((logits + random.gumbel(size=len(logits)))[None], self.k)[0]

        def reward(correct: bool) -> None:
            state = np.append(features[picks].mean(axis=0), 1)
            advantage = correct - self.critic @ state
            self.critic += CRITIC_RATE * advantage * state
            self.actor += ACTOR_RATE * (
                advantage * log_probability_gradient(features, logits, picks)
                + ENTROPY_BONUS * entropy_gradient(features, logits)
            )

        return allowed[picks], reward

    def facts(self) -> dict[str, object]:
        return {"actor": dict(zip(("cosine", "length"), self.actor.tolist(), strict=True))}


def log_probability_gradient(
    features: np.ndarray, logits: np.ndarray, picks: np.ndarray
) -> np.ndarray:
    """The gradient, by the actor's weights, of drawing `picks` in order without replacement."""
    remaining = logits.copy()
    gradient = np.zeros(features.shape[1])
    for pick in picks:
        gradient += features[pick] - softmax(remaining) @ features
        remaining[pick] = -np.inf
    return gradient


def entropy_gradient(features: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The gradient, by the actor's weights, of the first draw's entropy."""
    logs = log_softmax(logits)
    probabilities = np.exp(logs)
    return -(probabilities * logs) @ (features - probabilities @ features)

"""What the four baselines that are rewarded by the LLM's answers have in common.

The paper lets them learn from each test label in turn. By default they learn from training rows
here, and are frozen before the test.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from shortlist.classifiers.baselines.interface import Choice, Selector
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.data.texts import text_key
from shortlist.classifiers.llm import Ask, Question
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.selectors.features import Features

# The pool rows picked, and a function that learns from whether they led to the right label.
Episode = tuple[np.ndarray, Callable[[bool], None]]


class Learner(Selector):
    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.random = np.random.default_rng(training.seed)
        self.every_row = np.arange(len(self.pool))
        self.episodes = 0

    @abstractmethod
    def act(
        self, query: Features, allowed: np.ndarray, random: np.random.Generator, exploring: bool
    ) -> Episode:
        """Pick up to k of the `allowed` pool rows for one query."""

    def pick(self, texts: Sequence[str], queries: Features) -> list[np.ndarray]:
        return [
            self.act(queries[i : i + 1], self.every_row, self.random_for(text), exploring=False)[0]
            for i, text in enumerate(texts)
        ]

    def learn(self, ask: Ask | None) -> None:
        if self.variant.online:
            return
        texts, labels = self.training.texts, self.training.labels
        keys = np.array([text_key(text) for text in texts])
        for row in self.random.permutation(len(texts))[: self.variant.learning_rows]:
            # Neither the row nor a copy of it may be its own example.
            others = np.flatnonzero(keys != keys[row])
            if len(others):
                self.practise(texts[row], labels[row], others, ask)

    def practise(self, text: str, label: str, allowed: np.ndarray, ask: Ask | None) -> Choice:
        """Choose for a text, and only then learn from its label."""
        query = self.pool.queries([text])
        rows, reward = self.act(query, allowed, self.random, exploring=True)
        examples = self.pool.examples(query, [rows])[0]
        question = self.question(text, self.pool.labels, examples, self.style)
        reward(label == (ask([question])[0].label if ask else commonest_label(question)))
        self.episodes += 1
        return Choice(question)


def commonest_label(question: Question) -> str:
    """The label that takes the place of the LLM's answer in a comparison that has no LLM."""
    return Counter(example.label for example in question.examples).most_common(1)[0][0]

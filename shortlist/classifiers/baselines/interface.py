"""What every method of the two papers is given, and what it does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.data.texts import text_key
from shortlist.classifiers.llm import Ask, Example, Question
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.selectors.features import Features


@dataclass(frozen=True)
class Choice:
    """What a method does with one text."""

    question: Question | None = None  # None: it calls no LLM
    label: str | None = None  # its answer when no LLM is asked, if it has one
    overruled: bool = False  # `label` stands whichever candidate the LLM picks
    shortlist: list[str] | None = None


class Method(ABC):
    """A way to classify, built from training rows alone.

    A text gets the same choice in any batch.
    """

    def __init__(self, training: Training, variant: Variant) -> None:
        self.training = training
        self.variant = variant

    def learn(self, ask: Ask | None) -> None:  # noqa: B027 (most methods have nothing to learn)
        """Put questions about training rows to the LLM, if there is one. Called once, first."""

    @abstractmethod
    def choose(self, texts: Sequence[str]) -> list[Choice]: ...

    def settle(self, texts: Sequence[str], choices: list[Choice], ask: Ask) -> list[Choice]:
        """A method's chance to weigh the LLM's answers. Those of the papers take its word."""
        return choices

    def facts(self) -> dict[str, object]:
        """What the method learned, as JSON."""
        return {}

    def question(
        self, text: str, candidates: Sequence[str], examples: Sequence[Example], style: str
    ) -> Question:
        return Question(text, tuple(candidates), tuple(examples), style, self.training.descriptions)

    def random_for(self, text: str) -> np.random.Generator:
        return np.random.default_rng([self.training.seed, text_key(text) % 2**64])


class Selector(Method):
    """The shape of Meta-Sel and its baselines: k pool rows, every label, always the LLM."""

    style: ClassVar[str] = "meta-sel"

    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.pool = training.pool
        self.k = min(variant.k, len(self.pool))

    @abstractmethod
    def pick(self, texts: Sequence[str], queries: Features) -> np.ndarray | list[np.ndarray]:
        """Each text's pool rows, best first."""

    def choose(self, texts: Sequence[str]) -> list[Choice]:
        queries = self.pool.queries(texts)
        examples = self.pool.examples(queries, self.pick(texts, queries))
        return [
            Choice(self.question(text, self.pool.labels, shown, self.style))
            for text, shown in zip(texts, examples, strict=True)
        ]

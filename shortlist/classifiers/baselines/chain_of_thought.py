"""Meta-Sel's chain-of-thought baselines: the reply gives its reasoning, then the label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shortlist.classifiers.baselines.interface import Selector
from shortlist.classifiers.baselines.random_examples import ICL
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.llm import Ask, Example, Question, reasoning_of
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.selectors.features import Features


class ZeroShotCoT(Selector):
    """A method whose prompt has the list of labels, and no examples."""

    style = "chain-of-thought"

    def pick(self, texts: Sequence[str], queries: Features) -> np.ndarray:
        return np.empty((len(texts), 0), dtype=np.intp)


class FewShotCoT(ICL):
    """ICL's examples, each with a sentence of reasoning.

    The paper does not say where that comes from. Here the LLM writes it from the text and label.
    """

    style = "chain-of-thought"

    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.reasonings = [""] * self.k

    def learn(self, ask: Ask | None) -> None:
        if ask:
            texts, labels = self.training.texts, self.training.labels
            questions = [
                Question(texts[row], (labels[row],), (), "explain", self.training.descriptions)
                for row in self.rows
            ]
            self.reasonings = [reasoning_of(answer) for answer in ask(questions)]

    def question(
        self, text: str, candidates: Sequence[str], examples: Sequence[Example], style: str
    ) -> Question:
        reasoned = [
            replace(example, reasoning=reasoning)
            for example, reasoning in zip(examples, self.reasonings, strict=True)
        ]
        return super().question(text, candidates, reasoned, style)

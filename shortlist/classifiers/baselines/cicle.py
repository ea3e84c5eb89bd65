"""CICLe, and its base classifier alone.

Pantelidis, Randl and Henriksson, "Efficient Text Classification with Conformal In-Context
Learning".
"""

from collections.abc import Sequence
from dataclasses import replace

from shortlist.classifiers.baselines.interface import Choice, Method
from shortlist.classifiers.baselines.per_class import nearest_first
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.llm.weighing import LLMUse
from shortlist.classifiers.model.asking import Asker
from shortlist.classifiers.model.policy import Policy
from shortlist.classifiers.presets.preset import CICLE, PAPERS_COVERAGE
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.scores.conformal import shortlist_limits


class Base(Method):
    """TF-IDF and logistic regression, on the same four fifths of the rows as in CICLe."""

    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.base, self.labels = training.base, training.lesson.labels

    def choose(self, texts: Sequence[str]) -> list[Choice]:
        likeliest = self.base.score(texts).probabilities.argmax(axis=1)
        return [Choice(label=self.labels[label]) for label in likeliest]


class Cicle(Base):
    """The `cicle` preset's policy and questions, without the folds that only a model needs."""

    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        (limits,) = shortlist_limits(*training.calibration, [PAPERS_COVERAGE], variant.per_class)
        self.policy = Policy(CICLE.name, limits.tolist(), LLMUse())
        self.asker = Asker(CICLE, training.cicle_pool)

    def choose(self, texts: Sequence[str]) -> list[Choice]:
        predictions = self.policy.decide(self.base.score(texts), self.labels)
        questions = self.asker.about_unsure(texts, predictions, self.training.descriptions)
        choices = []
        for prediction, asked in zip(predictions, questions, strict=True):
            question, shortlist = asked, prediction.shortlist
            if asked and self.variant.nearest_first:
                question = replace(asked, examples=nearest_first(asked.examples))
            # Calibrated per class, a shortlist need not hold the likeliest label of all.
            label = shortlist[0] if shortlist else prediction.label
            choices.append(Choice(question, label, shortlist=shortlist))
        return choices

"""CICLe, and its base classifier alone.

Pantelidis, Randl and Henriksson, "Efficient Text Classification with Conformal In-Context
Learning".
"""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.conformal import score_limits, shortlisted
from shortlist.classifiers.baselines.interface import Choice, Method
from shortlist.classifiers.baselines.per_class import nearest_first
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.baselines.variants import EXAMPLES_PER_LABEL, Variant
from shortlist.classifiers.selectors import nearest_per_label

COVERAGE = 0.95  # alpha = 0.05


class Base(Method):
    """TF-IDF and logistic regression, on the same four fifths of the rows as in CICLe."""

    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.base, self.labels = training.base, training.roles.labels

    def choose(self, texts: Sequence[str]) -> list[Choice]:
        likeliest = self.base.score(texts).probabilities.argmax(axis=1)
        return [Choice(label=self.labels[label]) for label in likeliest]


class Cicle(Base):
    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        self.pool = training.cicle_pool
        texts, truths = training.part(held_out=True)
        scored = self.base.score(texts).probabilities if texts else np.empty((0, len(self.labels)))
        self.limits = score_limits(scored, truths, COVERAGE, variant.per_class)

    def choose(self, texts: Sequence[str]) -> list[Choice]:
        probabilities = self.base.score(texts).probabilities
        orders = np.argsort(-probabilities, axis=1, kind="stable")
        shortlists = [
            [self.labels[label] for label in order[kept[order]]]
            for order, kept in zip(orders, shortlisted(probabilities, self.limits), strict=True)
        ]
        unsure = [shortlist if len(shortlist) > 1 else [] for shortlist in shortlists]
        found = nearest_per_label(self.pool, texts, unsure, EXAMPLES_PER_LABEL)
        choices = []
        for text, order, shortlist, examples in zip(texts, orders, shortlists, found, strict=True):
            question = None
            if len(shortlist) > 1:
                shown = nearest_first(examples) if self.variant.nearest_first else examples
                question = self.question(text, shortlist, shown, "cicle")
            # Calibrated per class, a shortlist need not hold the likeliest label of all.
            label = shortlist[0] if shortlist else self.labels[order[0]]
            choices.append(Choice(question, label, shortlist=shortlist))
        return choices

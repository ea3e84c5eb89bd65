"""Meta-Sel and its ablations. The selector itself is in `selectors/meta_sel.py`."""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.baselines.interface import Selector
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.presets.variants import META_TRAINING, Variant
from shortlist.classifiers.selectors import MetaSel
from shortlist.classifiers.selectors.features import Features
from shortlist.classifiers.selectors.ranking import rank


class MetaSelMethod(Selector):
    def __init__(self, training: Training, variant: Variant) -> None:
        super().__init__(training, variant)
        if sizes := META_TRAINING[variant.meta_training]:
            self.meta_sel = MetaSel.fit(self.pool, training.seed, *sizes)
        else:
            self.meta_sel = MetaSel(self.pool, {"cosine": 1.0})

    def pick(self, texts: Sequence[str], queries: Features) -> np.ndarray:
        return rank(queries, self.pool.features, self.meta_sel.merit, self.k)

    def facts(self) -> dict[str, object]:
        return {"weights": self.meta_sel.weights}

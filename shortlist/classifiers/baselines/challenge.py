"""Meta-Sel's challenge subset: the test texts nearest to a simple classifier's boundary.

The paper names neither the classifier nor the formula. Ours reads no test label.
"""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.bases.paper import PaperBase


def smallest_margins(
    train_texts: Sequence[str], train_labels: Sequence[str], test_texts: Sequence[str]
) -> np.ndarray:
    """Positions of the test texts, by the gap between their two highest probabilities."""
    names, truths = np.unique(train_labels, return_inverse=True)
    probabilities = PaperBase.fit(train_texts, truths, len(names)).score(test_texts).probabilities
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return np.argsort(first - second, kind="stable")

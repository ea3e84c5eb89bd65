"""Accuracy, F1 and their intervals, from counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy

Confusion = Mapping[tuple[str, str], int]
BOOTSTRAP_DRAWS = 300


def share(hits: int, rows: int) -> dict[str, Any]:
    """`accuracy` with its exact (Clopper-Pearson) 95% interval; both None without rows."""
    if not rows:
        return {"rows": 0, "accuracy": None, "interval": None}
    low = scipy.special.betaincinv(hits, rows - hits + 1, 0.025) if hits else 0
    high = scipy.special.betaincinv(hits + 1, rows - hits, 0.975) if hits < rows else 1
    return {"rows": rows, "accuracy": hits / rows, "interval": [float(low), float(high)]}


def label_figures(confusion: Confusion) -> dict[str, Any]:
    """Macro-F1 with a bootstrap 95% interval, and each label's precision, recall and F1.

    `confusion` counts (true, predicted) pairs. The mean is over the labels that occur on either
    side. An empty predicted label is a miss, not a label.
    """
    names = sorted({name for pair in confusion for name in pair})
    place = {name: number for number, name in enumerate(names)}
    pairs = sorted(confusion)
    true, predicted = np.array([[place[name] for name in pair] for pair in pairs]).T
    counts = np.array([confusion[pair] for pair in pairs])
    real = np.array([bool(name) for name in names])

    def tally(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return (
            np.bincount(true, cells * (true == predicted), len(names)),
            np.bincount(true, cells, len(names)),
            np.bincount(predicted, cells, len(names)),
        )

    def macro_f1(cells: np.ndarray) -> float:
        hits, rows, picks = tally(cells)
        present = real & (rows + picks > 0)
        return float(np.mean(2 * hits[present] / (rows + picks)[present]))

    draws = np.random.default_rng(0)
    resampled = [
        macro_f1(draws.multinomial(counts.sum(), counts / counts.sum()))
        for _ in range(BOOTSTRAP_DRAWS)
    ]
    return {
        "macro_f1": macro_f1(counts),
        "macro_f1_interval": np.quantile(resampled, [0.025, 0.975]).tolist(),
        "per_label": [
            {
                "label": name,
                "rows": int(rows),
                "precision": float(hits / picks) if picks else None,
                "recall": float(hits / rows) if rows else None,
                "f1": float(2 * hits / (rows + picks)),
            }
            for name, hits, rows, picks in zip(names, *tally(counts), strict=True)
            if name
        ],
    }

"""How often the promise fails, over seeded re-splits of one model's held-out and test rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import accepted, default_fit, header, read, row, without_llm
from shortlist.classifiers import Fitted
from shortlist.classifiers.promise.evidence import Evidence
from shortlist.classifiers.scores.scores import Scores

SPLITS = 200


def run(data: Path) -> None:
    header(
        f"The promise over {SPLITS} re-splits; it may fail in 10% of them",
        *("Dataset", "Target", "Certified", "Mean accepted"),
        *("Failed on all rows", "Failed on the other rows"),
    )
    for name in ("banking77", "clinc150"):
        fitted = default_fit(data / name)
        rows = _all_rows(fitted, data / name / "test.csv")
        for target in (0.95, 0.98):
            results = np.array([_split(fitted, rows, target, seed) for seed in range(SPLITS)])
            row(name, f"{target:.0%}", *(f"{mean:.1%}" for mean in results.mean(axis=0)))


def _all_rows(fitted: Fitted, path: Path) -> Evidence:
    test, held_out = read(path), fitted.calibration
    scores = fitted.base.score(test.texts)
    return Evidence.of_single_rows(
        held_out.texts + test.texts,
        np.concatenate([held_out.truths, [fitted.labels.index(name) for name in test.labels]]),
        Scores.join([held_out.scores, scores]),
    )


def _split(fitted: Fitted, rows: Evidence, target: float, seed: int) -> list[float]:
    """The promise is about the population, which all rows stand for.

    The rows left after calibration are a sample of it, so their accuracy adds noise of its own.
    """
    order = np.random.default_rng(seed).permutation(len(rows))
    calibration, others = np.split(order, [len(fitted.calibration)])
    policy = without_llm(replace(fitted, calibration=rows[calibration]), target).policy
    if policy.promised_accuracy is None:
        return [False, 0.0, False, False]
    taken = accepted(policy.decide(rows.scores, fitted.labels))
    right = rows.scores.probabilities.argmax(axis=1) == rows.truths
    return [
        True,
        taken[others].mean(),
        right[taken].mean() < target,
        right[others][taken[others]].mean() < target,
    ]


if __name__ == "__main__":
    run(corpus.parser(__doc__).parse_args().data)

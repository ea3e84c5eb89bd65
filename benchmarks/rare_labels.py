"""What becomes of a rare label: one of GoEmotions' as 3% of 2,900 rows, and all else `routine`."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import Rows, accepted, default_fit, header, read, row, train, without_llm

ROWS, RARE_SHARE, COMMON = 2900, 0.03, "routine"
TEST_RARE, TEST_COMMON = 300, 1200
SEEDS = {"anger": 5, "sadness": 3, "fear": 3, "disapproval": 3}


def run(data: Path) -> None:
    emotions = read(data / "goemotions" / "train.csv")
    header(
        "A rare label at the default target",
        *("Label", "Seed", "Accepted", "Of those, right", "Label lost", "Lost without its guard"),
        *("Doubts", "Of those, against the label"),
    )
    for rare, seeds in SEEDS.items():
        for seed in range(seeds):
            row(rare, seed, *_measure(*draw(emotions, rare, seed), rare, seed))
    banking = without_llm(default_fit(data / "banking77"))
    taken = accepted(banking.predict(read(data / "banking77" / "test.csv").texts))
    print(f"\nBANKING77 accepts {taken.mean():.1%} of its test rows.")


def _measure(rows: Rows, test: Rows, rare: str, seed: int) -> list[object]:
    fitted = train(rows, seed)
    policy, scores = without_llm(fitted).policy, fitted.base.score(test.texts)
    predictions = policy.decide(scores, fitted.labels)
    taken, right = accepted(predictions), test.right(predictions)
    unguarded = accepted(replace(policy, guards=()).decide(scores, fitted.labels))
    is_rare = np.array(test.labels) == rare
    weights = np.where(is_rare, RARE_SHARE / TEST_RARE, (1 - RARE_SHARE) / TEST_COMMON)
    shares = (
        weights[taken].sum(),
        weights[taken & right].sum() / weights[taken].sum(),
        (taken & ~right)[is_rare].mean(),
        (unguarded & ~right)[is_rare].mean(),
    )
    against = sum(rows.labels[doubt.row] == rare for doubt in fitted.doubts)
    return [*(f"{share:.1%}" for share in shares), len(fitted.doubts), against]


def draw(emotions: Rows, rare: str, seed: int) -> tuple[Rows, Rows]:
    """Training rows, and other rows to test on. Those hold more of the rare label than is due."""
    order = random.Random(seed).sample(range(len(emotions)), len(emotions))
    rows = Rows(emotions.texts, [rare if label == rare else COMMON for label in emotions.labels])
    few, many = ([at for at in order if rows.labels[at] == name] for name in (rare, COMMON))
    count = round(RARE_SHARE * ROWS)
    chosen = few[:count] + many[: ROWS - count]
    return rows.take(chosen), rows.take(few[-TEST_RARE:] + many[-TEST_COMMON:])


if __name__ == "__main__":
    run(corpus.parser(__doc__).parse_args().data)

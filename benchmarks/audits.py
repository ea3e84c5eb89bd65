"""How many rows an audit certifies, with how many checks, and how often it is wrong.

    python -m benchmarks.audits DATA

A model learns from 280 rows of BANKING77's 20 largest labels, which is too few to expect anything.
It classifies those labels' other rows, and true labels stand in for the people who check them.
"""

from collections import Counter

import numpy as np

from benchmarks.corpus import header, parser, read, row, train, without_llm
from shortlist.classifiers import Prediction
from shortlist.classifiers.promise import auditing

TARGET, AUDITS, CHECKS_AT_ONCE = 0.95, 200, 10


def audit(scores: np.ndarray, right: np.ndarray, seed: int) -> list[tuple[int, np.ndarray]]:
    """The checks and the accepted rows, at the first good news and at the end."""
    design = auditing.design_audit(scores, TARGET, np.random.default_rng(seed))
    outcomes, first = np.full(len(design.order), auditing.UNDRAWN), None
    while True:
        found = auditing.judge(design, outcomes)
        lowest = np.inf if found.certified is None else design.thresholds[found.certified]
        now = (int((outcomes != auditing.UNDRAWN).sum()), scores >= lowest)
        first = first or (now if found.certified is not None else None)
        if found.goal is None:
            return [first or now, now]
        drawn = auditing.next_checks(design, outcomes, found.goal, CHECKS_AT_ONCE)
        outcomes[drawn] = np.where(right[design.order[drawn]], auditing.RIGHT, auditing.WRONG)


def report(name: str, predictions: list[Prediction], right: np.ndarray) -> None:
    confidence, novelty = np.array([(p.confidence, p.novelty) for p in predictions]).T
    kept = np.array([p.review_reason not in ("rare_label", "label_target") for p in predictions])
    kept &= novelty < 1
    scores, total, right = auditing.score_of(confidence, novelty)[kept], len(right), right[kept]
    audits = [audit(scores, right, seed) for seed in range(AUDITS)]
    for stop, ends in zip(
        ("At the first good news", "At its end"), zip(*audits, strict=True), strict=True
    ):
        checks = np.array([count for count, _ in ends])
        shares = np.array([accepted.sum() / total for _, accepted in ends])
        failed = np.mean([rows.any() and right[rows].mean() < TARGET for _, rows in ends])
        row(
            name,
            stop,
            f"{checks.mean():.0f}, {checks.max()}",
            f"{shares.mean():.0%}, {shares.min():.0%}",
            f"{failed:.1%}",
        )


def main() -> None:
    rows = read(parser(__doc__).parse_args().data / "banking77" / "train.csv")
    random = np.random.default_rng(0)
    largest = {label for label, _ in Counter(rows.labels).most_common(20)}
    known = np.array([label in largest for label in rows.labels])
    shuffled = random.permutation(np.flatnonzero(known))
    taught, others = rows.take(shuffled[:280]), shuffled[280:]
    classifier = without_llm(train(taught))
    strangers = random.choice(np.flatnonzero(~known), len(others) // 9, replace=False)
    run = rows.take([*others, *strangers])
    predictions = classifier.predict(run.texts)
    right, count = run.right(predictions), len(others)
    print(f"{count:,} rows, {right[:count].mean():.1%} right; {len(strangers)} of other labels")
    header(
        f"{AUDITS} audits each",
        "Rows",
        "Stopped",
        "Checks: mean, most",
        "Accepted: mean, least",
        "Certificate wrong",
    )
    report("Known labels", predictions[:count], right[:count])
    report("A tenth from other labels", predictions, right)


if __name__ == "__main__":
    main()

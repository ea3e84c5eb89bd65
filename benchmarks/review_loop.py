"""What reviewing gains: the queue's order against a random one, and finding wrong labels."""

import random
from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import Rows, header, read, row, train, without_llm
from shortlist.classifiers import Decision

SEEDS = range(3)
REVIEWED = (0, 250, 500, 750, 1000)


def run(data: Path) -> None:
    rows, test = read(data / "banking77" / "train.csv"), read(data / "banking77" / "test.csv")
    header(f"Accuracy by rows reviewed, mean of {len(SEEDS)} seeds", "Order", *REVIEWED)
    for order in ("random", "queue", "queue, retrained every 250"):
        curves = [_curve(rows, test, order, seed) for seed in SEEDS]
        row(order, *(f"{accuracy:.1%}" for accuracy in np.mean(curves, axis=0)))
    wrong_labels(read(data / "hwu64" / "train.csv"))


def _curve(rows: Rows, test: Rows, order: str, seed: int) -> list[float]:
    """From 10 rows a label. True labels stand in for the reviewer, and reviews are only fitted."""
    known, decisions = rows.few_per_label(10, seed), []
    waiting = sorted(set(range(len(rows))) - set(known))
    random.Random(seed).shuffle(waiting)
    accuracies = []
    for reviewed in REVIEWED:
        classifier = without_llm(train(rows.take(known), decisions=decisions))
        accuracies.append(test.right(classifier.predict(test.texts)).mean())
        if order != "random" and (reviewed == 0 or order != "queue"):
            priorities = [each.priority for each in classifier.predict(rows.take(waiting).texts)]
            waiting = [waiting[at] for at in np.argsort(priorities, kind="stable")[::-1]]
        decisions += [Decision(rows.texts[at], rows.labels[at]) for at in waiting[: REVIEWED[1]]]
        waiting = waiting[REVIEWED[1] :]
    return accuracies


def wrong_labels(rows: Rows) -> None:
    chance, names, labels = random.Random(42), sorted(set(rows.labels)), list(rows.labels)
    swapped = chance.sample(range(len(rows)), len(rows) // 20)
    for at in swapped:
        labels[at] = chance.choice([name for name in names if name != labels[at]])
    fitted = train(Rows(rows.texts, labels))
    top = {at for at, _, _ in fitted.doubts[: round(0.07 * len(rows))]}
    found = np.mean([at in top for at in swapped])
    print(f"\nSwapped labels that are among the most doubted 7% of rows: {found:.1%}")


if __name__ == "__main__":
    run(corpus.parser(__doc__).parse_args().data)

"""Fields of several labels: F1, exact sets, the promise and the shortlists, on the test files."""

import csv
import time
from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import Rows, accepted, header, row, shared_encoder, without_llm
from shortlist.classifiers import (
    EFFORTS,
    Encoders,
    Settings,
    fit,
    join_tags,
    split_tags,
    tag_figures,
)

# Each with a target accuracy that a good part of its rows can meet.
TARGETS = {"nlupp_banking": 0.9, "goemotions_multi": 0.8}


def read_tagged(path: Path) -> Rows:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    labels = [join_tags(filter(None, each["labels"].split("|"))) for each in rows]
    return Rows([each["text"] for each in rows], labels)


def measure(folder: Path, effort: str) -> None:
    train, test = read_tagged(folder / "train.csv"), read_tagged(folder / "test.csv")
    started, settings = time.process_time(), Settings(several=True, effort=effort)
    fitted = fit(train.texts, train.labels, settings, encoder=Encoders(load=shared_encoder))
    classifier = without_llm(fitted, TARGETS[folder.name])
    seconds = time.process_time() - started
    predictions = classifier.predict(test.texts)
    figures = tag_figures(test.labels, [each.label for each in predictions], [1] * len(test))
    right, taken = test.right(predictions), accepted(predictions)
    coverage = classifier.policy.report["shortlists"]["target_coverage"]
    covered = [
        {*split_tags(each.label)} ^ {*split_tags(true)} <= {*each.shortlist}
        for each, true in zip(predictions, test.labels, strict=True)
    ]
    row(
        folder.name,
        fitted.encoder_name,
        f"{figures['micro_f1']:.3f}",
        f"{figures['macro_f1']:.3f}",
        f"{right.mean():.1%}",
        f"{np.mean([each.confidence for each in predictions]):.1%}",
        f"{taken.mean():.1%} at {TARGETS[folder.name]:.0%}",
        f"{right[taken].mean():.1%}" if taken.any() else "",
        f"{np.mean(covered):.1%} at {coverage:.1%}",
        f"{np.mean([len(each.shortlist) for each in predictions]):.1f}",
        f"{seconds:.0f}",
    )


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("--effort", choices=EFFORTS, default="quick")
    parser.add_argument("--only", choices=TARGETS, help="one dataset")
    arguments = parser.parse_args()
    header(
        f"Several labels, with {arguments.effort} effort",
        *("Dataset", "Encoder", "Micro-F1", "Macro-F1", "Exact sets", "Mean confidence"),
        *("Accepted", "Of those, exact", "Coverage", "Doubtful tags", "Seconds to train"),
    )
    for name in [arguments.only] if arguments.only else TARGETS:
        measure(arguments.data / name, arguments.effort)


if __name__ == "__main__":
    main()

"""Accuracy and rows accepted under the default settings, on each dataset's test file."""

import random
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from benchmarks import corpus
from benchmarks.corpus import Rows, accepted, default_fit, header, read, row, train, without_llm
from shortlist.classifiers import Fitted, Settings, fit
from shortlist.classifiers.selectors import MetaSel

DATASETS = ("banking77", "clinc150", "hwu64", "liu54", "ag_news")


def run(data: Path) -> None:
    full_data(data)
    little_data(data)
    strangers(data / "clinc150")
    examples(data / "banking77")
    cicle(data / "banking77")


def full_data(data: Path) -> None:
    header(
        "Default settings",
        *("Dataset", "Accuracy", "Asked for 95%: accepted / right", "Asked for 98%"),
        *("Skip the encoder", "Points lost by skipping", "Drift alarm"),
    )
    for name in DATASETS:
        fitted, test = default_fit(data / name, 0.95), read(data / name / "test.csv")
        classifier = without_llm(fitted)
        predictions = classifier.predict(test.texts)
        row(
            name,
            f"{test.right(predictions).mean():.1%}",
            *(_accepted(default_fit(data / name, target), test, target) for target in (0.95, 0.98)),
            f"{fitted.report['encoder_skipped_share']:.0%}",
            f"{100 * fitted.report['encoder_skip_cost']:.2f}",
            "yes" if classifier.drift(predictions)["drifted"] else "no",
        )


def little_data(data: Path) -> None:
    header("Little data", "Dataset", "Training rows", "Measure", "Result")
    for name in DATASETS[:3]:
        rows, test = read(data / name / "train.csv"), read(data / name / "test.csv")
        models = (train(rows.take(rows.few_per_label(10, seed))) for seed in range(3))
        mean = np.mean([test.right(without_llm(each).predict(test.texts)) for each in models])
        row(name, "10 a label", "accuracy, mean of 3 seeds", f"{mean:.1%}")

    rows, test = read(data / "goemotions" / "train.csv"), read(data / "goemotions" / "test.csv")
    fitted = train(rows.take(random.Random(42).sample(range(len(rows)), 5000)))
    predicted = [each.label for each in without_llm(fitted).predict(test.texts)]
    macro_f1 = f1_score(test.labels, predicted, average="macro")
    row("goemotions", "5,000", "macro-F1", f"{macro_f1:.3f}")


def strangers(folder: Path) -> None:
    classifier = without_llm(default_fit(folder))
    predictions = classifier.predict(read(folder / "oos_test.csv").texts)
    print(f"\nOut-of-scope queries sent to review: {1 - accepted(predictions).mean():.1%}")
    print(classifier.drift(predictions)["message"])


def examples(folder: Path) -> None:
    fitted, test = default_fit(folder), read(folder / "test.csv")
    vectors = corpus.shared_encoder().encode(test.texts)
    found = MetaSel(fitted.pool, fitted.meta_sel_weights).select(test.texts, 5, vectors)
    same = [
        example.label == label
        for label, five in zip(test.labels, found, strict=True)
        for example in five
    ]
    print(f"\nMeta-Sel's top 5 with the query's label, under auto: {np.mean(same):.1%}")


def cicle(folder: Path) -> None:
    rows, test = read(folder / "train.csv"), read(folder / "test.csv")
    predictions = without_llm(fit(rows.texts, rows.labels, Settings("cicle"))).predict(test.texts)
    sizes = np.array([len(each.shortlist) for each in predictions])
    covered = [
        label in each.shortlist for label, each in zip(test.labels, predictions, strict=True)
    ]
    print(
        f"\ncicle without an LLM: accuracy {test.right(predictions).mean():.1%}, coverage "
        f"{np.mean(covered):.1%}, {sizes.mean():.2f} labels a shortlist, "
        f"{(sizes == 1).mean():.1%} with one label"
    )


def _accepted(fitted: Fitted, test: Rows, target: float) -> str:
    predictions = without_llm(fitted, target).predict(test.texts)
    taken = accepted(predictions)
    if not taken.any():
        return "not certified"
    return f"{taken.mean():.1%} / {test.right(predictions)[taken].mean():.1%}"


if __name__ == "__main__":
    run(corpus.parser(__doc__).parse_args().data)

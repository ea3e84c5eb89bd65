"""The four fields of the food recalls in one model, against a model for each."""

import time
from pathlib import Path

from benchmarks import corpus
from benchmarks.corpus import Rows, default_encoder, header, row, without_llm
from benchmarks.real_texts import columns
from shortlist.classifiers import Encoders, FieldRows, Settings, fit_fields, predict_fields

FIELDS = ("hazard-category", "hazard", "product-category", "product")


def measure(title: str, train: list[Rows], test: list[Rows]) -> None:
    encoders = Encoders(load=lambda name: default_encoder(1, name))
    started = time.process_time()
    fields = [FieldRows(each.labels, Settings()) for each in train]
    classifiers = [*map(without_llm, fit_fields(train[0].texts, fields, encoder=encoders))]
    trained = time.process_time()
    answers = predict_fields(classifiers, test[0].texts)
    times = f"{trained - started:.0f}", f"{time.process_time() - trained:.1f}"
    shares = [rows.right(own).mean() for rows, own in zip(test, answers, strict=True)]
    row(title, ", ".join(f"{share:.1%}" for share in shares), *times)


def run(data: Path) -> None:
    train, test = (
        [columns("food_recalls", ("title", "text"), field, data, part) for field in FIELDS]
        for part in ("train", "test")
    )
    header("Processor seconds", "Fields", "Accuracy", "Training", "Classifying")
    measure("all four", train, test)
    for field, own_train, own_test in zip(FIELDS, train, test, strict=True):
        measure(field, [own_train], [own_test])


if __name__ == "__main__":
    run(corpus.parser(__doc__).parse_args().data)

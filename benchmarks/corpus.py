"""What the classifier benchmarks share: the datasets, the encoder and models fitted once."""

import argparse
import csv
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from shortlist import home
from shortlist.classifiers import (
    DEFAULT_ENCODER,
    Classifier,
    Decision,
    Encoder,
    Fitted,
    Prediction,
    Settings,
    fit,
    load_encoder,
    make_policy,
)
from shortlist.classifiers.encoders import Encoding
from shortlist.classifiers.llm import Answer, Question


@dataclass(frozen=True)
class Rows:
    texts: list[str]
    labels: list[str]

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int]) -> "Rows":
        return Rows([self.texts[row] for row in rows], [self.labels[row] for row in rows])

    def right(self, predictions: Sequence[Prediction]) -> np.ndarray:
        pairs = zip(predictions, self.labels, strict=True)
        return np.array([prediction.label == label for prediction, label in pairs])

    def few_per_label(self, count: int, seed: int) -> list[int]:
        by_label = defaultdict(list)
        for row in random.Random(seed).sample(range(len(self)), len(self)):
            by_label[self.labels[row]].append(row)
        return [row for rows in by_label.values() for row in rows[:count]]


class RememberingEncoder(Encoder):
    """Encodes each text once, which changes no result. Not for benchmarks that measure time."""

    def __init__(self, encoder: Encoder) -> None:
        self.name, self.address, self.digest = encoder.name, encoder.address, encoder.digest
        self.cost, self.pieces = encoder.cost, encoder.pieces
        self._encoder = encoder
        self._layers: dict[str, np.ndarray] = {}

    def begin(self, texts: Sequence[str]) -> Encoding:
        return RememberingEncoding(self._encoder.begin(texts), self._layers)


class RememberingEncoding(Encoding):
    def __init__(self, encoding: Encoding, layers: dict[str, np.ndarray]) -> None:
        super().__init__(encoding.texts)
        self.words = encoding.words
        self._encoding, self._layers = encoding, layers

    def layers(self, rows: Sequence[int]) -> np.ndarray:
        new = [row for row in rows if self.texts[row] not in self._layers]
        encoded = self._encoding.layers(new)
        self._layers.update(zip([self.texts[row] for row in new], encoded, strict=True))
        return np.array([self._layers[self.texts[row]] for row in rows]) if len(rows) else encoded


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder described in docs/benchmarks.md")
    return parser


def read(path: Path) -> Rows:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return Rows([row["text"] for row in rows], [row.get("label", "") for row in rows])


def default_encoder(threads: int = 0) -> Encoder:
    return load_encoder(DEFAULT_ENCODER, cache=home.cache() / "encoders", threads=threads)


@cache
def shared_encoder() -> Encoder:
    return RememberingEncoder(default_encoder())


def train(rows: Rows, seed: int = 42, decisions: Sequence[Decision] = ()) -> Fitted:
    settings = Settings(seed=seed)
    return fit(rows.texts, rows.labels, settings, encoder=shared_encoder(), decisions=decisions)


@cache
def default_fit(folder: Path) -> Fitted:
    return train(read(folder / "train.csv"))


def without_llm(fitted: Fitted, target_accuracy: float = 0.95) -> Classifier:
    settings = Settings(fitted.preset, target_accuracy)
    return Classifier(fitted, make_policy(fitted, settings, answers=None))


def with_llm(
    classifier: Classifier, texts: Sequence[str], llm: Callable[[Question], Answer]
) -> list[Prediction]:
    predictions = classifier.predict(texts)
    questions = classifier.fitted.asker.about_unsure(texts, predictions, {})
    return [
        classifier.settle(prediction, llm(question)) if question else prediction
        for prediction, question in zip(predictions, questions, strict=True)
    ]


def accepted(predictions: Sequence[Prediction]) -> np.ndarray:
    return np.array([not prediction.review_reason for prediction in predictions])


def row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(title: str, *cells: object) -> None:
    print(f"\n{title}\n")
    row(*cells)
    row(*["---"] * len(cells))

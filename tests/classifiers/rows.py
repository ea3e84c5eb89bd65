"""Labelled texts for tests: the model-written sample, and synthetic ones of a known difficulty."""

import csv
import random
from importlib.resources import files

import numpy as np

from shortlist.classifiers import Classifier, Settings, make_policy, text_key
from shortlist.classifiers.encoders import Encoder, Encoding


class MadeUpEncoder(Encoder):
    """Gives a text its `vector`, both as its words' and as its only layer."""

    cost = 1

    def begin(self, texts):
        return MadeUpEncoding(texts, self.vector)


class MadeUpEncoding(Encoding):
    def __init__(self, texts, vector):
        super().__init__(texts)
        self.vector = vector

    def words(self):
        return self.layers(range(len(self.texts)))

    def layers(self, rows):
        vectors = [self.vector(self.texts[row]) for row in rows]
        units = [vector / np.linalg.norm(vector) for vector in vectors]
        return np.array(units, np.float32).reshape(len(rows), 1, len(self.vector("")))


class NoiseEncoder(MadeUpEncoder):
    name = address = digest = "noise"

    def vector(self, text):
        return np.random.default_rng(abs(text_key(text))).normal(size=16)


def sample(name):
    with (files("shortlist") / "sample" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def synthetic(count, seed=0, labels=6, signal=0.45, alphabet="abcdefghijklmnop", space=" "):
    """Each of a text's seven words belongs to its label with probability `signal`."""
    spelling = random.Random(alphabet)
    words = ["".join(spelling.choices(alphabet, k=4)) for _ in range(10 * labels)]
    chance = random.Random(seed)
    truths = [chance.randrange(labels) for _ in range(count)]
    texts = [
        space.join(
            chance.choice(words[truth::labels] if chance.random() < signal else words)
            for _ in range(7)
        )
        for truth in truths
    ]
    return texts, [f"label {truth}" for truth in truths]


def without_llm(fitted, **settings):
    return Classifier(fitted, make_policy(fitted, Settings(fitted.preset, **settings), None))


def accuracy(predictions, labels):
    right = [each.label == label for each, label in zip(predictions, labels, strict=True)]
    return sum(right) / len(right)

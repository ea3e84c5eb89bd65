"""The base classifier of `auto`: a stage on words, then the encoder for the rows it leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from shortlist.classifiers.bases.lexical import Lexical, Margins
from shortlist.classifiers.bases.novelty import NoveltyScale, unreadable
from shortlist.classifiers.bases.scores import Scores
from shortlist.classifiers.bases.semantic import Likeness, Semantic
from shortlist.classifiers.encoders import Encoder

# Words alone cannot tell a stranger from a rare wording, so they settle neither.
MAX_SKIPPED_NOVELTY = 0.95

Features = tuple[list[np.ndarray], np.ndarray]  # and measures of familiarity


@dataclass(frozen=True, eq=False)
class Head:
    """Turns a stage's features, each shaped (texts, labels), into probabilities and novelty."""

    weights: np.ndarray
    scale: NoveltyScale

    def score(self, features: list[np.ndarray], familiarity: np.ndarray) -> Scores:
        logits = sum(weight * each for weight, each in zip(self.weights, features, strict=True))
        return Scores(softmax(logits, axis=1), self.scale.novelty(familiarity))


@dataclass(frozen=True, eq=False)
class SecondStage:
    encoder: Encoder
    semantic: Semantic
    head: Head
    skip_from: float | None  # the first stage's confidence from which a row is not encoded, if any


@dataclass(frozen=True, eq=False)
class Blend:
    lexical: Lexical
    words: Semantic | None  # on the encoder's word vectors, if it has any
    head: Head
    least_known: float
    second: SecondStage | None

    @property
    def encoder(self) -> Encoder | None:
        return self.second.encoder if self.second else None

    def score(self, texts: Sequence[str]) -> Scores:
        margins, second, likeness = self.lexical.score(texts), self.second, None
        if self.words and second:
            likeness = self.words.score(second.encoder.encode_words(texts))
        scores = self.head.score(*first_features(margins, likeness))
        if second and len(rows := np.flatnonzero(~settled(scores, second.skip_from))):
            layers = second.encoder.encode_layers([texts[row] for row in rows.tolist()])
            both = second.head.score(*second_features(margins[rows], second.semantic.score(layers)))
            scores.probabilities[rows], scores.novelty[rows] = both.probabilities, both.novelty
        scores.novelty[unreadable(texts, margins.known, self.least_known)] = 1
        return scores


def first_features(margins: Margins, words: Likeness | None = None) -> Features:
    if words is None:
        return [margins.margins], margins.familiarity
    return [margins.margins, *words.features], np.hstack([margins.familiarity, words.familiarity])


def second_features(margins: Margins, sentences: Likeness) -> Features:
    return [margins.margins, *sentences.features], sentences.familiarity


def settled(first: Scores, skip_from: float | None) -> np.ndarray:
    if skip_from is None:
        return np.zeros(len(first), dtype=bool)
    confident = first.probabilities.max(axis=1) >= skip_from
    return confident & (first.novelty <= MAX_SKIPPED_NOVELTY)

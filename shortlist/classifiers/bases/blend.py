"""The base classifier of `auto`: a lexical stage, then an encoder for the rows it leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from shortlist.classifiers.bases.lexical import Lexical, Margins
from shortlist.classifiers.bases.novelty import NoveltyScale, unreadable
from shortlist.classifiers.bases.scores import Scores
from shortlist.classifiers.bases.semantic import Likeness, Semantic
from shortlist.classifiers.encoders import Encoder

# The lexical stage cannot tell a stranger from a rare wording, so it settles neither.
MAX_SKIPPED_NOVELTY = 0.8


@dataclass(frozen=True, eq=False)
class Head:
    """Turns a stage's features, each shaped (texts, labels), into probabilities and novelty."""

    weights: np.ndarray
    scale: NoveltyScale

    def score(self, features: list[np.ndarray], familiarity: np.ndarray) -> Scores:
        return Scores(probabilities(self.weights, features), self.scale.novelty(familiarity))


@dataclass(frozen=True, eq=False)
class SecondStage:
    encoder: Encoder
    semantic: Semantic
    head: Head
    skip_from: float  # the lexical confidence from which a row is not encoded


@dataclass(frozen=True, eq=False)
class Blend:
    lexical: Lexical
    head: Head
    least_known: float
    second: SecondStage | None

    def score(self, texts: Sequence[str]) -> Scores:
        margins = self.lexical.score(texts)
        scores = self.head.score([margins.margins], margins.familiarity)
        if second := self.second:
            rows = np.flatnonzero(~settled(scores, second.skip_from))
            if len(rows):
                layers = second.encoder.encode_layers([texts[row] for row in rows.tolist()])
                both = second.head.score(*joined(margins[rows], second.semantic.score(layers)))
                scores.probabilities[rows], scores.novelty[rows] = both.probabilities, both.novelty
        scores.novelty[unreadable(texts, margins.known, self.least_known)] = 1
        return scores


def probabilities(weights: np.ndarray, features: list[np.ndarray]) -> np.ndarray:
    logits = sum(weight * feature for weight, feature in zip(weights, features, strict=True))
    return softmax(logits, axis=1)


def joined(margins: Margins, likeness: Likeness) -> tuple[list[np.ndarray], np.ndarray]:
    """The features and the measures of familiarity that the second stage's head takes."""
    return [margins.margins, *likeness.features], likeness.familiarity


def settled(lexical: Scores, skip_from: float) -> np.ndarray:
    confident = lexical.probabilities.max(axis=1) >= skip_from
    return confident & (lexical.novelty <= MAX_SKIPPED_NOVELTY)

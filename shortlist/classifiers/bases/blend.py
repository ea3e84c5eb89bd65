"""The base classifier of `auto`: a stage on words, then the encoder for the rows it leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from shortlist.classifiers.bases.excerpts import ExcerptEncoding, excerpts_of
from shortlist.classifiers.bases.imitation import Imitation
from shortlist.classifiers.bases.lexical import Margins
from shortlist.classifiers.bases.passages import Views
from shortlist.classifiers.bases.reader import Reader
from shortlist.classifiers.bases.semantic import Likeness, Semantic
from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.scores.novelty import NoveltyScale, unreadable
from shortlist.classifiers.scores.scores import Scores

# Words alone cannot tell a stranger from a rare wording, so they settle neither.
MAX_SKIPPED_NOVELTY = 0.95
OVERLONG_NOVELTY = 0.99

Features = tuple[list[np.ndarray], np.ndarray]  # and measures of familiarity


@dataclass(frozen=True, eq=False)
class Head:
    """Turns a stage's features, each shaped (texts, labels), into probabilities and novelty."""

    weights: np.ndarray  # (features, labels), or one for all labels
    offsets: np.ndarray  # for each label, or one for all
    scale: NoveltyScale

    def score(self, features: list[np.ndarray], familiarity: np.ndarray) -> Scores:
        return Scores(softmax(self.logits(features), axis=1), self.scale.novelty(familiarity))

    def logits(self, features: list[np.ndarray]) -> np.ndarray:
        weighed = (weight * each for weight, each in zip(self.weights, features, strict=True))
        return sum(weighed, self.offsets)


@dataclass(frozen=True, eq=False)
class SecondStage:
    encoder: Encoder
    semantic: Semantic
    head: Head
    skip_from: float | None  # the first stage's confidence from which a row is not encoded, if any


@dataclass(frozen=True, eq=False)
class Blend:
    reader: Reader
    words: Semantic | None  # on the encoder's word vectors, if it has any
    head: Head
    least_known: float
    second: SecondStage | None
    imitation: Imitation | None = None  # adds to the word vectors

    @property
    def encoder(self) -> Encoder | None:
        return self.second.encoder if self.second else None

    def score(self, texts: Sequence[str]) -> Scores:
        margins, excerpts = self.reader.read(texts)
        second = self.second
        encoding = ExcerptEncoding(second.encoder, excerpts) if second else None
        scores = self._first(margins, encoding)
        rows = np.flatnonzero(~settled(scores, second.skip_from if second else None))
        if second and encoding and len(rows):
            likeness = second.semantic.score(encoding.layers(rows))
            both = second.head.score(*blend_features(margins[rows], likeness, of_sentences=True))
            scores[rows] = both
        # Any long text has some sentence that looks familiar.
        overlong = np.array([self.reader.is_overlong(text) for text in texts], dtype=bool)
        scores.novelty[overlong] = scores.novelty[overlong].clip(min=OVERLONG_NOVELTY)
        scores.novelty[unreadable(texts, margins.known, self.least_known)] = 1
        return scores

    def glance(self, texts: Sequence[str]) -> Scores:
        """Score whole texts with the first stage alone, without finding their passages."""
        views = Views.undivided(self.reader.mask(texts))
        excerpts = excerpts_of(views, "opening")
        encoding = ExcerptEncoding(self.encoder, excerpts) if self.encoder else None
        return self._first(self.reader.margins(views), encoding)

    def _first(self, margins: Margins, encoding: ExcerptEncoding | None) -> Scores:
        if not (self.words and encoding):
            return self.head.score(*blend_features(margins))
        words = encoding.words()
        if self.imitation:
            words = self.imitation.beside(encoding.tokens(), words)
        return self.head.score(*blend_features(margins, self.words.score(words)))


def blend_features(
    margins: Margins, likeness: Likeness | None = None, *, of_sentences: bool = False
) -> Features:
    """What a head weighs. `likeness` comes from word vectors, unless it is `of_sentences`."""
    if likeness is None:
        return [margins.margins], margins.familiarity
    features = [margins.margins, *likeness.features]
    if of_sentences:
        return features, likeness.familiarity
    return features, np.hstack([margins.familiarity, likeness.familiarity])


def settled(first: Scores, skip_from: float | None) -> np.ndarray:
    if skip_from is None:
        return np.zeros(len(first), dtype=bool)
    confident = first.confidence >= skip_from
    return confident & (first.novelty <= MAX_SKIPPED_NOVELTY)

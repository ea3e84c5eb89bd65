"""Groups of texts that are about one thing, and the words that tell them apart."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize as unit_rows

from shortlist.classifiers.bases.ngrams import Vocabulary
from shortlist.classifiers.data.texts import normalise
from shortlist.classifiers.encoders import Encoder

READ_CHARACTERS = 1_000
MAX_FEATURES = 100_000
# The mean similarity at which two groups are still one theme, by meaning and by spelling alone.
ALIKE_IN_MEANING, ALIKE_IN_SPELLING = 0.3, 0.06
UNRELATED_PAIRS = 0.1  # at least this share of all pairs are taken to have no subject in common
FEWEST_TEXTS = 3
MOST_GROUPS = 60
REGROUPINGS = 10
TELLING_WORDS = 5
# Scripts that put no space between words. Their pairs of characters stand in for words.
UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


@dataclass(frozen=True)
class Theme:
    members: list[int]  # positions among the texts, the most typical first
    words: list[str]  # the most telling first


def find_themes(
    texts: Sequence[str], encoder: Encoder | None, *, everything: bool = False
) -> list[Theme]:
    """The texts' themes, the largest first.

    Scattered texts are in no theme, unless `everything` asks for them.

    Time and memory grow with the square of the texts, so pass a sample of a few thousand.
    """
    read = [text[:READ_CHARACTERS] for text in texts]
    vectors = encoder.encode(read) if encoder and read else None
    return themes_among(read, vectors, everything=everything)


def themes_among(
    texts: Sequence[str], vectors: np.ndarray | None, *, everything: bool = False
) -> list[Theme]:
    """As `find_themes`, for texts that are already cut and encoded."""
    if not texts:
        return []
    positions: dict[str, list[int]] = {}
    for position, text in enumerate(map(normalise, texts)):
        positions.setdefault(text, []).append(position)
    copies = list(positions.values())
    counts = np.array([len(each) for each in copies])
    if vectors is None:
        similar, alike = _by_spelling(list(positions)), ALIKE_IN_SPELLING
    else:
        similar, alike = _by_meaning(vectors[[each[0] for each in copies]]), ALIKE_IN_MEANING
    if everything:
        groups = _spread(similar, _seeds(similar, counts, alike))
    else:
        groups = _large_groups(_tree(similar), counts, alike)
    groups.sort(key=lambda group: -counts[group].sum())

    words = [_words(text) for text in positions]
    texts_with = Counter(word for each in words for word in each)
    themes = []
    for group in groups:
        typical = group[np.argsort(-similar[np.ix_(group, group)] @ counts[group], kind="stable")]
        members = [position for text in typical for position in copies[text]]
        themes.append(Theme(members, _telling([words[t] for t in typical], texts_with, len(words))))
    return themes


def _by_spelling(texts: list[str]) -> np.ndarray:
    ngrams = Vocabulary.fit(texts, MAX_FEATURES).transform(texts)
    return _above_unrelated((ngrams @ ngrams.T).toarray())


def _by_meaning(vectors: np.ndarray) -> np.ndarray:
    """Cosines around the texts' centre, so that what they all share brings none together."""
    # Each subject counts about once in the centre. A large one would be the centre, and fall apart.
    neighbours = np.square(_above_unrelated(vectors @ vectors.T).clip(min=0)).sum(axis=1)
    centre = np.average(vectors, axis=0, weights=1 / neighbours.clip(min=1))
    around = unit_rows(vectors - _discounted(len(vectors)) * centre)
    return np.asarray(around @ around.T)


def _above_unrelated(cosines: np.ndarray) -> np.ndarray:
    unrelated = _discounted(len(cosines)) * float(np.quantile(cosines, UNRELATED_PAIRS))
    return (cosines - unrelated) / (1 - unrelated)


def _discounted(texts: int) -> float:
    """How much of what all texts share is taken away. For a few, it may be their one subject."""
    return texts / (texts + 10)


def _tree(similar: np.ndarray) -> np.ndarray:
    if len(similar) == 1:
        return np.empty((0, 4))
    return np.asarray(linkage((1 - squareform(similar, checks=False)).clip(min=0), "average"))


def _large_groups(tree: np.ndarray, counts: np.ndarray, alike: float) -> list[np.ndarray]:
    groups = _gather(fcluster(tree, 1 - alike, "distance") if len(tree) else np.zeros(1))
    # The more texts there are, the more of them are alike by chance.
    fewest = max(FEWEST_TEXTS, math.sqrt(counts.sum()) / 4)
    return [group for group in groups if counts[group].sum() >= fewest]


def _seeds(similar: np.ndarray, counts: np.ndarray, alike: float) -> list[np.ndarray]:
    """Groups that hold half the texts. Long or varied texts need not be as alike as short ones."""
    tree, groups = _tree(similar), []
    for looser in alike * np.geomspace(1, 0.1, 16):
        groups = _large_groups(tree, counts, looser)
        groups = sorted(groups, key=lambda group: -counts[group].sum())[:MOST_GROUPS]
        if 2 * sum(counts[group].sum() for group in groups) >= counts.sum():
            break
    return groups or [np.array([text]) for text in range(min(len(counts), MOST_GROUPS))]


def _spread(similar: np.ndarray, groups: list[np.ndarray]) -> list[np.ndarray]:
    """Give every text to the group whose centre is nearest, as k-means does."""
    for _ in range(REGROUPINGS):
        sums = np.array([similar[group].sum(axis=0) for group in groups])
        squares = np.array([row[group].sum() for row, group in zip(sums, groups, strict=True)])
        groups = _gather((sums / np.sqrt(squares.clip(min=1e-9))[:, None]).argmax(axis=0))
    return groups


def _gather(numbers: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(numbers == number) for number in dict.fromkeys(numbers.tolist())]


def _words(text: str) -> list[str]:
    """A text's distinct words, in their order."""
    words: list[str] = []
    for kind, characters in groupby(text, _kind):
        run = "".join(characters)
        if kind == "unspaced":
            words += map("".join, pairwise(_with_marks(run)))
        elif kind == "spaced" and len(run) > 1:
            words.append(run)
    return list(dict.fromkeys(words))


@cache
def _kind(character: str) -> str:
    if unicodedata.category(character)[0] not in "LM":
        return "other"
    return "unspaced" if unicodedata.name(character, "").startswith(UNSPACED) else "spaced"


def _with_marks(run: str) -> list[str]:
    """The letters of a run, each with the vowel and tone marks that follow it."""
    letters: list[str] = []
    for character in run:
        if letters and unicodedata.category(character)[0] == "M":
            letters[-1] += character
        else:
            letters.append(character)
    return letters


def _telling(inside: list[list[str]], texts_with: Counter[str], texts: int) -> list[str]:
    """The words that many texts of a theme have, and few others."""
    counts = Counter(word for words in inside for word in words)

    def weight(word: str) -> float:
        elsewhere = (texts_with[word] - counts[word] + 1) / (texts - len(inside) + 20)
        share = counts[word] / len(inside)
        return share * math.log(share / elsewhere) * (0.1 if word in ENGLISH_STOP_WORDS else 1)

    shared = [word for word, count in counts.items() if count > 1] or list(counts)
    return sorted(shared, key=weight, reverse=True)[:TELLING_WORDS]

"""A label's name as one more training row, which must not tell a left-out row its own answer."""

import re
from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.data.texts import cut, normalise
from shortlist.classifiers.data.truths import having, join_truths, label_sizes, members, pairs
from shortlist.classifiers.data.words import MARKS
from shortlist.classifiers.scores.scores import Scores, TagScores

NAMED_BELOW_ROWS = 20
WORD = re.compile(rf"(?:[^\W_][{MARKS}]*)+")
LEAST_SHARE = 2 / 3  # of a name's runs of three letters, so that a slip of the hand is no disguise


def with_names(
    texts: Sequence[str], truths: np.ndarray, labels: Sequence[str]
) -> tuple[list[str], np.ndarray]:
    """Add the name of each label with few rows as one more row, to be fitted and never scored.

    Where one of several rows already is the name, that row takes its place.
    """
    names, sizes = {}, label_sizes(truths, len(labels))
    for label in np.flatnonzero(sizes < NAMED_BELOW_ROWS).tolist():
        own = [texts[row] for row in np.flatnonzero(having(truths, label)).tolist()]
        if len(own) == 1 or _letters(labels[label]) not in map(_letters, own):
            names[label] = re.sub(r"[_-]+", " ", labels[label])
    return [*texts, *names.values()], join_truths(truths, np.fromiter(names, truths.dtype))


def given_away(texts: Sequence[str], truths: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Whether each row is its label's only one and contains the name, so may be made from it."""
    rows, own = pairs(truths)
    only = label_sizes(truths)[own] == 1
    found = np.zeros(len(truths), dtype=bool)
    for row, label in zip(rows[only].tolist(), own[only].tolist(), strict=True):
        found[row] |= _contains(texts[row], labels[label])
    return found


def withhold_label(scores: Scores, truths: np.ndarray, withheld: np.ndarray) -> None:
    """In place, score the rows `withheld` as a model would that did not have their label."""
    rows = np.flatnonzero(withheld[: len(scores)])
    if isinstance(scores, TagScores):
        sizes = label_sizes(truths[: len(withheld)], scores.given.shape[1])
        kept = ~(members(truths[rows], len(sizes)) & (sizes == 1))
        scores.probabilities[rows] *= kept
        scores.given[rows] &= kept
        return
    others = scores.probabilities[rows].clip(min=np.finfo(np.float32).tiny)
    others[np.arange(len(rows)), truths[rows]] = 0
    scores.probabilities[rows] = others / others.sum(axis=1, keepdims=True)


def _contains(text: str, name: str) -> bool:
    runs = [word[at : at + 3] for word in _words(name) for at in range(max(len(word) - 2, 1))]
    letters = _letters(text)
    return sum(run in letters for run in runs) >= LEAST_SHARE * len(runs)


def _letters(text: str) -> str:
    return "".join(_words(text))


def _words(text: str) -> list[str]:
    return WORD.findall(normalise(cut(text)))

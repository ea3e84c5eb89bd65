"""Labels in the files that are likely to be wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shortlist.classifiers.bases.fitting import Lesson
from shortlist.classifiers.data.labelled import Labelled
from shortlist.classifiers.data.sampling import groups_a_label
from shortlist.classifiers.data.truths import (
    UNKNOWN,
    are_tags,
    from_members,
    having,
    having_any,
    label_sizes,
    members,
    names_of,
    untagged,
)

MAX_DOUBTS = 5000
# A power of 1 only undoes the model's leaning. That still doubts a third of a hard, rare label,
# which has no rows to spare.
RARITY_POWER = 1.5
ROWS_AT_ONCE = 1024


class Doubt(NamedTuple):
    row: int  # of the texts given to `fit`
    label: str  # the one that the model suggests
    score: float  # from 0.5 to 1: its share of the probability that it and the given label have


def find_doubts(
    labelled: Labelled,
    lesson: Lesson,
    scored: Sequence[tuple[np.ndarray, np.ndarray]],
    decided: np.ndarray,
) -> list[Doubt]:
    """The rows whose predicted label differs, worst first, but for texts with a `decided` key.

    Each of `scored` holds keys, and those texts' probabilities from a model that did not see them.

    A model favours common labels, so it would doubt most rows of a rare one. A commoner label must
    therefore be likelier than the given one by a factor that grows with how much commoner it is.
    """
    given = labelled.positions_in(lesson.labels)[labelled.label_of_row]
    row_keys = labelled.keys[labelled.text_of_row]
    # Out of fold, a label's only group is always given another label, which says nothing.
    lone = groups_a_label(lesson.truths, lesson.groups) == 1
    open_to_doubt = ~(having(given, UNKNOWN) | having_any(given, lone) | np.isin(row_keys, decided))
    doubts: list[Doubt] = []
    for keys, probabilities in scored:
        rows = np.flatnonzero(open_to_doubt & np.isin(row_keys, keys))
        order = np.argsort(keys)
        places = order[np.searchsorted(keys[order], row_keys[rows])]
        suggested, shares = _suggest(probabilities, places, given[rows], lesson.truths)
        at = np.flatnonzero(shares >= 0.5)
        names = [name or "" for name in names_of(suggested[at], lesson.labels)]
        doubts += map(Doubt, rows[at].tolist(), names, shares[at].tolist())
    return sorted(doubts, key=lambda doubt: (-doubt.score, doubt.row))[:MAX_DOUBTS]


def _suggest(
    probabilities: np.ndarray, places: np.ndarray, given: np.ndarray, taught: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the model suggests for the rows at `places`, and a score that is 0 where it agrees."""
    sizes = label_sizes(taught)
    if are_tags(taught):
        none = int(untagged(taught).sum())
        rarity = (sizes / max(sizes.max(), none)) ** RARITY_POWER
        return suggest_tags(probabilities, places, given, rarity, never_empty=not none)
    suggested = probabilities.argmax(axis=1)[places]
    best = probabilities[places, suggested].astype(np.float64)
    best *= np.minimum(sizes[given] / sizes[suggested], 1) ** RARITY_POWER
    return suggested, (suggested != given) * best / (best + probabilities[places, given])


def suggest_tags(
    probabilities: np.ndarray,
    places: np.ndarray,
    truths: np.ndarray,
    rarity: np.ndarray,
    never_empty: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's set, and the probability of its surest change; under 0.5 if there is none.

    `places` says where each row's probabilities are. A tag's `rarity`, which is up to 1, is the
    factor on the odds of taking it from a row, and of adding the commonest tag beside it.
    """
    suggested, scores = np.empty((len(truths), len(rarity)), dtype=bool), np.empty(len(truths))
    for start in range(0, len(truths), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        chances, true = (
            probabilities[places[rows]].astype(np.float64),
            members(truths[rows], len(rarity)),
        )
        rarest = np.where(true, rarity, 1).min(axis=1, keepdims=True)
        change = np.where(true, (1 - chances) * rarity, chances * (rarest / rarity).clip(max=1))
        change /= change + np.where(true, chances, 1 - chances)
        sets = true ^ (change >= 0.5)
        if never_empty:
            empty = np.flatnonzero(~sets.any(axis=1))
            sets[empty, chances[empty].argmax(axis=1)] = True
        suggested[rows], scores[rows] = sets, (change * (sets != true)).max(axis=1)
    return from_members(suggested), scores

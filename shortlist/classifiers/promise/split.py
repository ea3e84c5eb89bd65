"""Giving each distinct labelled text one role: fitted, or held out to calibrate and certify."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.errors import TrainingError
from shortlist.classifiers.settings import Settings
from shortlist.classifiers.texts import cut, text_key

MAX_LABELS = 2000
MAX_HELD_OUT_SCORES = 4_000_000  # rows x labels, which the model file keeps
FEWEST_HELD_OUT = 45  # fewer cannot certify 95% even without an error
FEWEST_ROWS_PER_LABEL = 15  # below this mean, holding rows out costs points of accuracy


@dataclass(frozen=True, eq=False)
class Roles:
    """One entry for each distinct text, sorted by key, so the order of a file does not matter."""

    keys: np.ndarray
    texts: list[str]
    labels: list[str]  # of the fitted texts, sorted
    truths: np.ndarray  # positions in `labels`; -1 for a label that only held-out texts have
    held_out: np.ndarray
    # Drawn to be held out, but fitted because their label has no other text. Their out-of-fold
    # scores calibrate in their place: leaving them out would hide the errors on rare labels.
    reclaimed: np.ndarray
    text_of_row: np.ndarray  # for each input row, its entry here


def assign_roles(
    texts: Sequence[str],
    labels: Sequence[str],
    settings: Settings,
    held_out: Sequence[bool | None] | None = None,
) -> Roles:
    """Draw a stratified random part to hold out, keeping the roles that `held_out` fixes."""
    names = _label_names(texts, labels)
    positions = {name: position for position, name in enumerate(names)}
    row_labels = np.array([positions[label] for label in labels])
    row_keys = np.fromiter(map(text_key, texts), dtype=np.int64, count=len(texts))
    keys, first_rows, text_of_row = np.unique(row_keys, return_index=True, return_inverse=True)

    given = np.array([None] * len(texts) if held_out is None else held_out, dtype=float)
    held = np.bincount(text_of_row, given == 1) > 0
    free = ~held & (np.bincount(text_of_row, given == 0) == 0)
    truths = _commonest_labels(text_of_row, row_labels, len(names))

    random = np.random.default_rng(settings.seed)
    share = _share_to_draw(len(keys), len(names), int(held.sum()), int(free.sum()), settings)
    drawn = _draw(np.flatnonzero(free), truths, share, random)
    held[drawn] = True
    orphans = drawn[~np.isin(truths[drawn], truths[~held])]
    reclaimed = np.zeros(len(keys), dtype=bool)
    reclaimed[orphans[np.unique(truths[orphans], return_index=True)[1]]] = True
    held &= ~reclaimed

    # A held-out text is one piece of evidence however many copies it has. It takes the label of a
    # random copy, because the commonest label would hide how often labellers disagree.
    copies = random.permutation(np.flatnonzero(held[text_of_row] & (given != 0)))
    truths[text_of_row[copies]] = row_labels[copies]

    kept = np.unique(truths[~held])
    if len(kept) < 2:
        raise TrainingError(
            "Training needs different texts for at least two labels, but these rows repeat the "
            "same texts under different labels. Check the text column."
        )
    renumbered = np.full(len(names), -1)
    renumbered[kept] = np.arange(len(kept))
    return Roles(
        keys=keys,
        texts=[cut(texts[row]) for row in first_rows],
        labels=[names[position] for position in kept],
        truths=renumbered[truths],
        held_out=held,
        reclaimed=reclaimed,
        text_of_row=text_of_row,
    )


def _label_names(texts: Sequence[str], labels: Sequence[str]) -> list[str]:
    if len(texts) != len(labels):
        raise TrainingError(f"There are {len(texts):,} texts but {len(labels):,} labels.")
    names = sorted(set(labels))
    if not names:
        raise TrainingError("There are no labelled rows. Choose the column that holds the labels.")
    if len(names) == 1:
        raise TrainingError(
            f"Every row has the label “{names[0]}”. Add rows of at least one other label."
        )
    if len(names) > MAX_LABELS:
        raise TrainingError(
            f"There are {len(names):,} different labels, and a model can have {MAX_LABELS:,}. "
            "Check the label column, or merge labels."
        )
    return names


def _commonest_labels(text_of_row: np.ndarray, row_labels: np.ndarray, count: int) -> np.ndarray:
    """Each text's commonest label among its copies. A tie goes to the latest row."""
    _, pair_of_row, copies = np.unique(
        text_of_row * count + row_labels, return_inverse=True, return_counts=True
    )
    order = np.lexsort((copies[pair_of_row], text_of_row))
    return row_labels[order[np.bincount(text_of_row).cumsum() - 1]]


def _share_to_draw(texts: int, labels: int, held: int, free: int, settings: Settings) -> float:
    wanted = texts / 5
    if not settings.follows_paper:
        wanted = min(wanted, max(1500, texts / 10), 10_000, MAX_HELD_OUT_SCORES / labels)
    # New rows always give their share, so that they are represented, and up to half to catch up.
    share = min(max(wanted / texts, (wanted - held) / max(free, 1)), 0.5)
    too_few = round(held + share * free) < FEWEST_HELD_OUT or texts < FEWEST_ROWS_PER_LABEL * labels
    return 0.0 if too_few and not settings.follows_paper else share


def _draw(
    rows: np.ndarray, truths: np.ndarray, share: float, random: np.random.Generator
) -> np.ndarray:
    """Every label gives `share` of its rows, rounded at random, so every row has equal odds."""
    shuffled = random.permutation(rows)
    by_label = shuffled[np.argsort(truths[shuffled], kind="stable")]
    steps = np.floor(random.random() + share * np.arange(len(rows) + 1))
    return by_label[np.diff(steps) > 0]

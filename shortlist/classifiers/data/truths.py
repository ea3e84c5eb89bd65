"""The labels of rows, as positions among a model's labels.

Where a row has one label, they are shaped (rows,). Where it has tags, they are shaped (rows, the
most tags of a row), and NO_TAG fills the spare places. These functions take either.
"""

from collections.abc import Sequence

import numpy as np

from shortlist.classifiers.data.tags import is_tags, join_tags, split_tags

UNKNOWN, NO_TAG = -1, -2  # the first is a label that the model does not have


def truths_of(given: Sequence[str], labels: Sequence[str]) -> np.ndarray:
    """The positions among `labels` of those `given`, which are all plain or all sets of tags."""
    positions = {label: position for position, label in enumerate(labels)}
    if not (given and is_tags(given[0])):
        return np.array([positions.get(label, UNKNOWN) for label in given], dtype=np.intp)
    truths = np.full((len(given), max(1, *(len(split_tags(x)) for x in set(given)))), NO_TAG, "i2")
    for row, label in enumerate(given):
        own = [positions.get(tag, UNKNOWN) for tag in split_tags(label)]
        truths[row, : len(own)] = own
    return truths


def names_of(truths: np.ndarray, labels: Sequence[str]) -> list[str | None]:
    """The label of each row. One that the model lacks is None, and such a tag has an empty name."""
    if not are_tags(truths):
        return [labels[truth] if truth >= 0 else None for truth in truths.tolist()]
    names = [*labels, ""]
    return [join_tags(names[tag] for tag in own if tag != NO_TAG) for own in truths.tolist()]


def are_tags(truths: np.ndarray) -> bool:
    return truths.ndim == 2


def in_columns(truths: np.ndarray) -> np.ndarray:
    return truths if are_tags(truths) else truths[:, None]


def join_truths(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Concatenate two arrays of truths.

    Beside tags, a single label is a row's only tag. An array without rows has no say in the shape.
    """
    arrays = [each for each in (first, second) if len(each)] or [first]
    if any(map(are_tags, arrays)):
        width = max(in_columns(each).shape[1] for each in arrays)
        arrays = [
            np.pad(each, ((0, 0), (0, width - each.shape[1])), constant_values=NO_TAG)
            for each in map(in_columns, arrays)
        ]
    return np.concatenate(arrays)


def pairs(truths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and labels: one entry for each known label of each row."""
    rows, places = np.nonzero(in_columns(truths) >= 0)
    return rows, in_columns(truths)[rows, places].astype(np.intp)


def label_sizes(truths: np.ndarray, label_count: int = 0) -> np.ndarray:
    """How many rows have each label."""
    return np.bincount(truths[truths >= 0], minlength=label_count)


def members(truths: np.ndarray, label_count: int) -> np.ndarray:
    """Whether each row has each label, shaped (rows, labels)."""
    found = np.zeros((len(truths), label_count), dtype=bool)
    found[pairs(truths)] = True
    return found


def from_members(found: np.ndarray) -> np.ndarray:
    """The tags of an array such as `members` gives."""
    counts = found.sum(axis=1)
    truths = np.full((len(found), counts.max(initial=1)), NO_TAG, dtype=np.int16)
    truths[np.arange(truths.shape[1]) < counts[:, None]] = np.nonzero(found)[1]
    return truths


def having(truths: np.ndarray, label: int) -> np.ndarray:
    return np.asarray((in_columns(truths) == label).any(axis=1))


def having_any(truths: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Whether each row has any of the labels that `wanted` flags."""
    return np.asarray(np.append(wanted, [False, False])[in_columns(truths)].any(axis=1))


def untagged(truths: np.ndarray) -> np.ndarray:
    return in_columns(truths)[:, 0] == NO_TAG


def kinds(truths: np.ndarray) -> np.ndarray:
    """One number a row to stratify by: its label, its rarest tag, or one more for no tags."""
    if not are_tags(truths):
        return truths
    sizes = label_sizes(truths)
    rarest = np.append(sizes, [len(truths) + 1] * 2)[truths].argmin(axis=1)
    return np.where(untagged(truths), len(sizes), truths[np.arange(len(truths)), rarest])

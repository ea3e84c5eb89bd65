"""What people have labelled: the rows of files, gathered by text, and their later decisions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shortlist.classifiers.data.tags import names_in
from shortlist.classifiers.data.texts import cut, text_key
from shortlist.classifiers.data.truths import truths_of


@dataclass(frozen=True, eq=False)
class Labelled:
    """The rows of labelled files, with one entry for each distinct text.

    The entries are sorted by key, so the order of a file does not matter.
    """

    keys: np.ndarray
    texts: list[str]
    groups: np.ndarray  # a key for each text's group
    labels: list[str]  # sorted; in a field of tags, the sets
    text_of_row: np.ndarray
    label_of_row: np.ndarray
    read: Callable[[str], str]  # made `texts` from those of the rows

    @classmethod
    def gather(
        cls,
        texts: Sequence[str],
        labels: Sequence[str],
        groups: np.ndarray | None = None,
        read: Callable[[str], str] = cut,
    ) -> "Labelled":
        """`groups` holds a key for each row. Without it, only copies form a group."""
        names = sorted(set(labels))
        positions = {name: position for position, name in enumerate(names)}
        row_keys = np.fromiter(map(text_key, texts), dtype=np.int64, count=len(texts))
        keys, first_rows, text_of_row = np.unique(row_keys, return_index=True, return_inverse=True)
        return cls(
            keys=keys,
            texts=[read(texts[row]) for row in first_rows],
            groups=keys if groups is None else groups[first_rows],
            labels=names,
            text_of_row=text_of_row,
            label_of_row=np.array([positions[label] for label in labels], dtype=np.intp),
            read=read,
        )

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def names(self) -> list[str]:
        """The labels that a model of these rows has."""
        return names_in(self.labels)

    @cached_property
    def copies(self) -> np.ndarray:
        """How many rows hold each text."""
        return np.bincount(self.text_of_row)

    @cached_property
    def commonest(self) -> np.ndarray:
        """Each text's commonest label among its copies. A tie goes to the latest row."""
        pairs = self.text_of_row * len(self.labels) + self.label_of_row
        _, pair_of_row, votes = np.unique(pairs, return_inverse=True, return_counts=True)
        order = np.lexsort((votes[pair_of_row], self.text_of_row))
        return self.label_of_row[order[self.copies.cumsum() - 1]]

    def positions_in(self, labels: Sequence[str]) -> np.ndarray:
        """Where each of these rows' labels stands in a model's `labels`; -1 if it is not there."""
        return truths_of(self.labels, labels)


@dataclass(frozen=True, slots=True)
class Decision:
    """What a person last said of a text.

    It teaches a model, and is never evidence: people decide the hard rows, not random ones.
    """

    text: str
    label: str | None  # None: no label fits, so the text is not fitted
    group: str = ""


@dataclass(frozen=True, slots=True)
class Checked:
    """What a person said of a text that was drawn at random. It is evidence, as a file's row is."""

    text: str
    label: str  # empty if no label fits
    # The rows that it stands for, as a share of those that one of the rarest draws stands for.
    weight: float = 1.0
    group: str = ""

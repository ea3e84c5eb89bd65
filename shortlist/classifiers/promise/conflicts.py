"""Common texts whose copies carry conflicting labels. They go to review, outside the promise.

No label is right for enough of such a text's rows, so one of them could sink the promise for all
others. But picking them by their labels is a choice, and the texts that were left would look better
than they are. So chance halves the copies of each common text. One half decides whether its labels
conflict, and if they do not, the other half alone is the evidence.
"""

from typing import NamedTuple

import numpy as np

from shortlist.classifiers.data.labelled import Labelled

FEWEST_COPIES = 10
# Labels conflict if more than this share of the deciding copies, and at least so many, differ from
# the commonest. Sending a text to review is cheap, since one answer settles all of its copies.
MOST_DISSENT, FEWEST_DISSENTING = 0.1, 2


class Conflicts(NamedTuple):
    texts: list[str]  # those whose labels conflict, as the model reads them
    row_counts: np.ndarray  # how many rows each row of the files stands for as evidence

    @classmethod
    def none(cls, labelled: Labelled) -> "Conflicts":
        return cls([], np.ones(len(labelled.text_of_row)))


def find_conflicts(labelled: Labelled, recurring: np.ndarray, seed: int) -> Conflicts:
    """`recurring` holds the positions of the texts that are common enough to come again."""
    found = Conflicts.none(labelled)
    for text in recurring[labelled.copies[recurring] >= FEWEST_COPIES].tolist():
        rows = np.flatnonzero(labelled.text_of_row == text)
        # The order of the file has no say in the halves, and neither have the other texts.
        rows = rows[np.argsort(labelled.label_of_row[rows], kind="stable")]
        random = np.random.default_rng([seed, 4, abs(int(labelled.keys[text]))])
        testing, deciding = np.array_split(random.permutation(rows), 2)
        dissenting = len(deciding) - np.bincount(labelled.label_of_row[deciding]).max()
        if dissenting >= FEWEST_DISSENTING and dissenting > MOST_DISSENT * len(deciding):
            found.texts.append(labelled.texts[text])
        else:
            found.row_counts[deciding], found.row_counts[testing] = 0, len(rows) / len(testing)
    return found

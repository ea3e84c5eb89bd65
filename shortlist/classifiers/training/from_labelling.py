"""What a labelling gives a model besides answers: the names of all labels, and random checks."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from shortlist.classifiers.data.labelled import Checked, Labelled
from shortlist.classifiers.data.tags import join_tags, names_in
from shortlist.classifiers.data.texts import text_key
from shortlist.classifiers.labelling.learning import wording
from shortlist.classifiers.promise.split import HeldOutSplit
from shortlist.classifiers.promise.thresholds import RISK
from shortlist.classifiers.training.teaching import TaughtText

# Fewer checks than a target needs, times this, would certify only if hardly any is wrong.
MARGIN = 1.5


def names_to_teach(
    names: Mapping[str, str], taught: Mapping[int, TaughtText], *, several: bool
) -> dict[int, TaughtText]:
    """Give each label that no text teaches its name and description for a text."""
    known = set(names_in([each.label for each in taught.values()]))
    keys = {name: text_key(f"\0{name}") for name in sorted(names.keys() - known)}
    return {
        key: TaughtText(wording(name, names[name]), join_tags([name]) if several else name, key)
        for name, key in keys.items()
    }


def split_off(labelled: Labelled, checks: Sequence[Checked], target: float) -> HeldOutSplit:
    """Hold out the checks, which are the last rows, with their groups.

    Too few to certify the target are fitted, and still measure the model out of fold.
    """
    groups = labelled.groups[labelled.text_of_row[-len(checks) :]]
    is_enough = len(checks) >= MARGIN * math.log(RISK) / math.log(target)
    drawn = np.isin(labelled.groups, groups) & is_enough
    return HeldOutSplit(labelled.groups, drawn, np.zeros_like(drawn))


def row_weights(rows: int, checks: Sequence[Checked]) -> np.ndarray:
    """Give what each of so many rows counts as evidence, where the checks are the last."""
    weights = np.array([each.weight for each in checks])
    return np.append(np.ones(rows - len(checks)), weights)

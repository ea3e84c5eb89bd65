"""Labels that may only stand in for a missing one, as scikit-learn's -1 does."""

import re
from collections.abc import Collection

from shortlist.classifiers.data.spelling import plain_key

# Python and pandas print a missing value as one of these.
PRINTED_GAPS = frozenset({"nan", "NaN", "None", "<NA>"})
_NEGATIVE = re.compile(r"-[1-9][0-9]*")


def are_placeholders(labels: Collection[str]) -> bool:
    """Whether a column holds nothing but -1, as a test file does whose labels are withheld."""
    return _keys(labels) == {"-1"}


def likely_placeholders(labels: Collection[str]) -> list[str]:
    """The labels that may only mark unlabelled rows. They count, but the user should be told.

    A negative number is suspect if it is the only one, except in the usual pair of -1 and 1.
    """
    keys = _keys(labels)
    negative = sorted(filter(_NEGATIVE.fullmatch, keys))
    is_odd = len(negative) == 1 and keys != {"-1", "1"}
    return (negative if is_odd else []) + sorted(PRINTED_GAPS.intersection(labels))


def _keys(labels: Collection[str]) -> set[str]:
    return {plain_key(label, as_number=True) for label in labels}

"""Whether a chosen label column says something else than the column that a field had so far."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from shortlist.classifiers.data.label_cells import UnreadableLabel
from shortlist.classifiers.data.spelling import label_key, plain_key
from shortlist.platform.datasets.intake.fields import Field, Fields
from shortlist.platform.datasets.intake.known_fields import columns_of
from shortlist.platform.datasets.intake.options import KnownField

COMPARED_ROWS = 50_000
LONGEST_COMPARED = 200
LEAST_KAPPA = 0.5  # Cohen's kappa is 0 where two columns agree only by chance, and at most 1.

Keys = frozenset[str]


def is_another_field(fields: Fields, chosen: Field, known: KnownField) -> bool:
    """It is if the file also has the field's own column, and the two do not agree.

    Equal label names prove nothing, because `urgent` and `spam` may both hold yes and no. So the
    columns are compared row by row, and a column of corrections still belongs to the field.
    """
    if not chosen.named or label_key(chosen.named) in map(label_key, known.names):
        return False
    columns = [known.column] if known.column in fields.names else columns_of(fields.names, [known])
    if not columns:
        return False
    both = [replace(x, separator=known.separator) for x in (*fields.named(columns), chosen)]
    pairs = Counter(_rows(fields, both))
    labels = {plain_key(key, as_number=True) for key in known.label_keys}

    def holds_its_labels(place: int) -> bool:
        filled = Counter[bool]()
        for pair, rows in pairs.items():
            filled[pair[place] <= labels] += rows * bool(pair[place])
        return filled[True] > filled[False]

    if not holds_its_labels(0):
        return False
    shared = Counter({pair: rows for pair, rows in pairs.items() if all(pair)})
    return not (_agree(shared) if shared else holds_its_labels(1))


def _rows(fields: Fields, both: list[Field]) -> Iterator[tuple[Keys, ...]]:
    padding = [""] * len(fields.places)
    for line, cells, problem in islice(fields.raw.records(), COMPARED_ROWS):
        if line >= fields.first_line and not problem:
            with suppress(UnreadableLabel):
                yield tuple(
                    frozenset(
                        plain_key(label[:LONGEST_COMPARED], as_number=True)
                        for label in each.labels(cells + padding) or ()
                    )
                    for each in both
                )


def _agree(pairs: Counter[tuple[Keys, ...]]) -> bool:
    first, second = Counter[Keys](), Counter[Keys]()
    for (one, other), rows in pairs.items():
        first[one] += rows
        second[other] += rows
    observed = sum(pairs[keys, keys] for keys in first) / pairs.total()
    by_chance = sum(first[keys] * second[keys] for keys in first) / pairs.total() ** 2
    return observed - by_chance >= LEAST_KAPPA * (1 - by_chance)

"""A confusion matrix that stays readable with many labels.

It keeps the labels with the most errors, puts those that are mistaken for each other side by side,
and spans each stretch of empty cells with one, so its size follows the errors.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

FEW_LABELS, MOST_LABELS = 20, 200
# The shares of a label's rows from which a cell takes the next darker shade.
SHADES = (0.05, 0.15, 0.4)


@dataclass(frozen=True)
class Cell:
    true_label: str
    label: str
    rows: int
    gap: int = 0  # empty cells to its left
    shade: int = 0


@dataclass(frozen=True)
class Line:
    label: str
    cells: list[Cell]
    gap: int  # empty cells at its end


@dataclass(frozen=True)
class Matrix:
    lines: list[Line]
    label_count: int


def confused_pairs(confusion: list[list[Any]]) -> list[Cell]:
    """`confusion` holds a true label, a predicted label and a count. Most rows first."""
    pairs = [Cell(true, label, rows) for true, label, rows in confusion if label not in (true, "")]
    return sorted(pairs, key=lambda pair: -pair.rows)


def matrix_of(confusion: list[list[Any]], most: int) -> Matrix:
    totals: Counter[str] = Counter()
    for true, label, rows in confusion:
        totals.update({true: rows})
        totals.update({label: 0} if label else {})
    labels = _ordered(confused_pairs(confusion), sorted(totals), most)
    place = {label: number for number, label in enumerate(labels)}
    shown = defaultdict(list)
    for true, label, rows in confusion:
        if true in place and label in place:
            shown[true].append((place[label], rows))
    lines = []
    for true in labels:
        cells, column = [], 0
        for number, rows in sorted(shown[true]):
            shade = sum(rows / totals[true] >= share for share in SHADES)
            cells.append(Cell(true, labels[number], rows, number - column, shade))
            column = number + 1
        lines.append(Line(true, cells, len(labels) - column))
    return Matrix(lines, len(totals))


def _ordered(pairs: list[Cell], labels: list[str], most: int) -> list[str]:
    """Take labels from the worst pairs down; each joins the label that it is mistaken for."""
    order: list[str] = []
    for pair in pairs:
        for label, partner in ((pair.true_label, pair.label), (pair.label, pair.true_label)):
            if len(order) < most and label not in order:
                order.insert(order.index(partner) + 1 if partner in order else len(order), label)
    placed = set(order)
    return [*order, *(label for label in labels if label not in placed)][:most]

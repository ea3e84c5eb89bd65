"""Tells cells such as `billing|login` from labels that merely have a comma in their name."""

import re
from collections import Counter
from typing import NamedTuple

from shortlist.classifiers.data.spelling import label_key

# For each, the share of the labelled rows that must look like lists before the user is asked.
SEPARATORS = dict.fromkeys("|;#,\n；，、", 0.02)
# Names are full of these, so every piece must also be a label by itself.
WEAK_SEPARATORS = dict.fromkeys("/+& ", 0.1)
# As Spark and PostgreSQL print a list: without quotation marks.
_BRACKETED = re.compile(r"\s*(?:\[([^\[\]]+)\]|\{([^{}]+)\})\s*")
_LIST_SEPARATOR = re.compile(r"[,;|\n]")


class Lists(NamedTuple):
    separator: str
    rows: int
    cells: list[str]  # the commonest first


def pieces_of(cell: str, separator: str) -> list[str]:
    if separator == "," and (inner := _BRACKETED.fullmatch(cell)):
        cell = inner[1] or inner[2]
    return [piece.strip() for piece in cell.split(separator) if piece.strip()]


def lists_among(cells: Counter[str], separator: str) -> Lists:
    """The cells that hold at least two pieces which other cells hold too."""
    pieces = {cell: frozenset(map(label_key, pieces_of(cell, separator))) for cell in cells}
    uses = Counter(piece for listed in set(pieces.values()) for piece in listed)
    alone = {piece for listed in pieces.values() if len(listed) == 1 for piece in listed}
    found = [
        cell
        for cell, _ in cells.most_common()
        if sum(uses[piece] > 1 for piece in pieces[cell]) > 1
        and (separator not in WEAK_SEPARATORS or pieces[cell] <= alone)
    ]
    return Lists(separator, sum(cells[cell] for cell in found), found)


def many_lists(cells: Counter[str]) -> Lists | None:
    """The lists among the cells, if they are many.

    Of two separators with as many rows, the earlier wins, because `a + b` also holds spaces.
    """
    many = [
        lists
        for separator, share in (SEPARATORS | WEAK_SEPARATORS).items()
        if (lists := lists_among(cells, separator)).rows >= max(2, share * cells.total())
        and not _are_paths(cells, separator)
    ]
    return max(many, key=lambda lists: lists.rows, default=None)


def list_like(counts: Counter[str]) -> list[str]:
    """Labels in brackets, or made of pieces that other labels have too.

    "Cereals, bakery" on its own is just a name with a comma in it.
    """
    pieces = {
        name: {label_key(piece) for piece in _LIST_SEPARATOR.split(name)} - {""} for name in counts
    }
    uses = Counter(piece for listed in pieces.values() for piece in listed)
    return [
        name
        for name, _ in counts.most_common()
        if (name[0] + name[-1] == "[]" and re.search("[,'\"]", name))
        or (len(pieces[name]) > 1 and any(uses[piece] > 1 for piece in pieces[name]))
    ]


def _are_paths(cells: Counter[str], separator: str) -> bool:
    """Whether cells are paths, as `Billing|Other` and `Shipping|Other` are.

    Paths have equally many pieces, and each piece keeps its place.
    """
    listed = [pieces_of(cell, separator) for cell in cells]
    placed = {(label_key(piece), place) for pieces in listed for place, piece in enumerate(pieces)}
    return len(set(map(len, listed))) == 1 and len(placed) == len(dict(placed))

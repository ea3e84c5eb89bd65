"""From a caller's labels to the strings that a model learns, and back to the caller's type."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shortlist.classifiers import join_tags, split_tags
from shortlist.library.texts import is_missing

FIELD = "label"  # as on a server, where nothing names it
Said = list[str | None]  # a field's label for each row, as a model has it


@dataclass(frozen=True, eq=False)
class Labels:
    """One field's labels, as the caller gave them."""

    field: str
    classes: np.ndarray
    several: bool = False
    categories: pd.CategoricalDtype | None = None
    matrix_type: np.dtype | None = None  # if tags came as a column of 0 and 1 for each

    @cached_property
    def positions(self) -> dict[str, int]:
        """In `classes`, by the model's name for each."""
        return {name_of(value): place for place, value in enumerate(self.classes.tolist())}

    @cached_property
    def _values(self) -> dict[str, Any]:
        return dict(zip(self.positions, self.classes.tolist(), strict=True))

    def values(self, names: Iterable[str]) -> list[Any]:
        return [self._values[name] for name in names]

    def column(self, labels: Sequence[str]) -> Any:
        """One label for each row, or one list of tags."""
        if self.several:
            lists = (self.values(self._in_order(split_tags(label))) for label in labels)
            return np.fromiter(lists, dtype=object, count=len(labels))
        values = self.classes[[self.positions[label] for label in labels]]
        return values if self.categories is None else pd.Categorical(values, dtype=self.categories)

    def as_given(self, labels: Sequence[str]) -> Any:
        if self.matrix_type is None:
            return self.column(labels)
        matrix = np.zeros((len(labels), len(self.classes)), dtype=self.matrix_type)
        for row, label in enumerate(labels):
            matrix[row, [self.positions[tag] for tag in split_tags(label)]] = 1
        return matrix

    def _in_order(self, names: list[str]) -> list[str]:
        return sorted(names, key=self.positions.__getitem__)


def name_of(value: Any) -> str:
    """`1.0` is `1`, because pandas makes floats of a column of whole numbers with a gap."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def read_labels(given: Any, rows: int) -> list[tuple[Labels, Said]]:
    """For each field. None stands for an unlabelled row."""
    given = _table(given)
    if _is_matrix(given):
        names = getattr(given, "columns", range(given.shape[1]))
        labels = Labels(FIELD, np.asarray(names), True, matrix_type=np.asarray(given).dtype)
        return [(labels, _from_matrix(given, labels, rows))]
    fields = []
    for field, column in _columns(given).items():
        cells = _cells(column, rows)
        fields.append((_describe(field, cells, getattr(column, "dtype", None)), _said(cells)))
    return fields


def read_truths(given: Any, rows: int, fields: Sequence[Labels]) -> list[Said]:
    """The labels of other rows, in the fields that a model has."""
    given = _table(given)
    if fields[0].several and not fields[1:] and _is_matrix(given):
        return [_from_matrix(given, fields[0], rows)]
    columns, names = _columns(given), [labels.field for labels in fields]
    if not columns.keys() >= set(names) and len(columns) != len(names):
        raise ValueError(f"Give a column of labels for each of these fields: {', '.join(names)}.")
    order = names if columns.keys() >= set(names) else columns
    return [_said(_cells(columns[name], rows)) for name in order]


def _table(given: Any) -> Any:
    if given is None:
        raise ValueError("This requires y to be passed, but the target y is None. Give labels.")
    if sparse.issparse(given):
        return given.toarray()
    if isinstance(given, list) and all(isinstance(row, list) for row in given):
        is_even = len({len(row) for row in given}) == 1
        is_marked = all(type(cell) in (int, bool) for row in given for cell in row)
        if is_even and is_marked and _is_matrix(matrix := np.array(given)):
            return matrix
    return given


def _is_matrix(given: Any) -> bool:
    """Whether it has a column of 0 and 1 for each tag, as `MultiLabelBinarizer` makes."""
    if getattr(given, "ndim", 1) != 2 or given.shape[1] < 2:
        return False
    matrix = np.asarray(given)
    return matrix.dtype.kind in "biuf" and bool(np.isin(matrix, (0, 1)).all())


def _from_matrix(matrix: Any, labels: Labels, rows: int) -> Said:
    if matrix.shape != (rows, len(labels.positions)):
        raise ValueError(
            f"There are {rows:,} texts and {len(labels.positions):,} different tags, but the "
            f"table of labels has the shape {matrix.shape}."
        )
    names = [name_of(name) for name in getattr(matrix, "columns", ())]
    order = np.array(names if set(names) == set(labels.positions) else [*labels.positions], object)
    return [join_tags(order[marks]) for marks in np.asarray(matrix, dtype=bool)]


def _columns(given: Any) -> dict[str, Any]:
    if isinstance(given, pd.DataFrame | Mapping):
        columns = {str(field): column for field, column in given.items()}
        if not columns or len(columns) < len(given.keys()):
            raise ValueError("Give at least one column of labels, each with a name of its own.")
        return columns
    if getattr(given, "ndim", 1) == 2:
        return {f"{FIELD}_{place}": column for place, column in enumerate(np.asarray(given).T)}
    return {str(getattr(given, "name", None) or FIELD): given}


def _cells(column: Any, rows: int) -> list[Any]:
    """Each is None, a label or a list of tags."""
    if isinstance(column, str | bytes | Set) or not isinstance(column, Iterable):
        raise ValueError(f"Give one label for each text, not {reprlib.repr(column)}.")
    cells = [
        [tag for tag in cell if not _is_blank(tag)]
        if isinstance(cell, list | tuple | Set | np.ndarray)
        else (None if _is_blank(cell) else cell)
        for cell in column
    ]
    if len(cells) != rows:
        raise ValueError(f"There are {rows:,} texts but {len(cells):,} labels.")
    return cells


def _is_blank(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else is_missing(value)


def _said(cells: list[Any]) -> Said:
    return [
        join_tags(map(name_of, cell)) if isinstance(cell, list) else _named(cell) for cell in cells
    ]


def _named(cell: Any) -> str | None:
    return None if cell is None else name_of(cell)


def _describe(field: str, cells: list[Any], dtype: Any) -> Labels:
    present = [cell for cell in cells if cell is not None]
    lists = [cell for cell in present if isinstance(cell, list)]
    if 0 < len(lists) < len(present):
        raise ValueError(
            f"“{field}” has both lists of tags and single labels. Put every label in a list."
        )
    values = [tag for tags in lists for tag in tags] if lists else present
    categories = dtype if isinstance(dtype, pd.CategoricalDtype) else None
    return Labels(field, _classes(field, values, dtype), bool(lists), categories)


def _classes(field: str, values: list[Any], dtype: Any) -> np.ndarray:
    """Sorted, as scikit-learn's metrics expect."""
    kinds = {_kind(each) for each in set(map(type, values))}
    if len(kinds) > 1 or not kinds <= {"strings", "booleans", "numbers"}:
        raise ValueError(
            f"The labels of “{field}” must be all strings, all whole numbers or all booleans. "
            f"They are {' and '.join(sorted(kinds))}."
        )
    if not values:
        raise ValueError(f"No row has a label in “{field}”.")
    distinct = sorted(set(values))
    if kinds == {"numbers"} and not all(float(value).is_integer() for value in distinct):
        raise ValueError(f"The labels of “{field}” are continuous numbers. A label names a class.")
    if isinstance(dtype := getattr(dtype, "numpy_dtype", dtype), np.dtype) and dtype.kind != "O":
        return np.array(distinct, dtype=dtype)
    return np.array(distinct, dtype=object if kinds == {"strings"} else None)


def _kind(cls: type) -> str:
    if issubclass(cls, str):
        return "strings"
    if issubclass(cls, bool | np.bool_):
        return "booleans"
    return "numbers" if issubclass(cls, Real) else f"of the type {cls.__name__}"

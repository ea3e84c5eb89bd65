"""From a caller's labels to the strings that a model learns, and back to the caller's type."""

import reprlib
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shortlist.classifiers import join_tags, split_tags
from shortlist.classifiers.data import label_cells
from shortlist.classifiers.data.label_lists import list_like, many_lists
from shortlist.classifiers.data.placeholders import are_placeholders, likely_placeholders
from shortlist.classifiers.data.spelling import label_key, label_names
from shortlist.library.tables import as_pandas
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
        """Each label's position in `classes`, by the model's name for it."""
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
    """A label as a string. `1.0` is `1`, as pandas makes floats of whole numbers with a gap."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def names_among(known: Collection[str], labels: Iterable[Any]) -> dict[str, str]:
    """By each label's `name_of`, the name in `known` that it spells, or else a name of its own."""
    meant = label_names(dict.fromkeys(map(name_of, labels)), known)
    whole = {name.strip(): name for name in known}
    return {typed: typed if typed in known else whole.get(x, x) for typed, x in meant.items()}


def read_labels(given: Any, rows: int) -> list[tuple[Labels, Said]]:
    """Each field's labels, read as an import reads them. It warns of what an import would note."""
    given = _table(given)
    if _is_matrix(given):
        names = getattr(given, "columns", range(given.shape[1]))
        labels = Labels(FIELD, np.asarray(names), True, matrix_type=np.asarray(given).dtype)
        return [(labels, _from_matrix(given, labels, rows))]
    fields = []
    for field, column in _columns(given).items():
        cells = _as_imported(field, _cells(column, rows), None)
        labels = _describe(field, cells, getattr(column, "dtype", None))
        names = names_among(labels.positions, _each_label(cells))
        for note in _notes(field, cells, names):
            warnings.warn(note, stacklevel=3)
        fields.append((labels, _said(cells, names)))
    return fields


def read_named(names: Any, given: Any, rows: int) -> list[tuple[Labels, Said]]:
    """Give the one field that has these labels, and what is `given` of it, if anything."""
    if isinstance(names, str | bytes) or len(listed := [*dict.fromkeys(names)]) < 2:
        raise ValueError(f"Give labels as a list of at least two, not {reprlib.repr(names)}.")
    if any(map(_is_blank, listed)):
        raise ValueError("One of the labels has no name.")
    labels = _describe(FIELD, listed, None)
    if given is None:
        return [(labels, [None] * rows)]
    column, *others = _columns(_table(given)).values()
    if others:
        raise ValueError("With labels, y must be one column.")
    cells = _cells(column, rows)
    labels = replace(labels, several=any(isinstance(cell, list) for cell in cells))
    meant = names_among(labels.positions, _each_label(cells))
    if unknown := sorted(set(meant.values()) - labels.positions.keys()):
        raise ValueError(f"y has “{unknown[0]}”, which is not among the labels.")
    return [(labels, _said(cells, meant))]


def read_truths(given: Any, rows: int, fields: Sequence[Labels]) -> list[Said]:
    """The labels of other rows, in the fields that a model has."""
    given = _table(given)
    if fields[0].several and not fields[1:] and _is_matrix(given):
        return [_from_matrix(given, fields[0], rows)]
    columns, names = _columns(given), [labels.field for labels in fields]
    if not columns.keys() >= set(names) and len(columns) != len(names):
        raise ValueError(f"Give a column of labels for each of these fields: {', '.join(names)}.")
    order = names if columns.keys() >= set(names) else columns
    truths = []
    for name, labels in zip(order, fields, strict=True):
        cells = _as_imported(name, _cells(columns[name], rows), labels)
        truths.append(_said(cells, names_among(labels.positions, _each_label(cells))))
    return truths


def _table(given: Any) -> Any:
    if given is None:
        raise ValueError("This requires y to be passed, but the target y is None. Give labels.")
    if sparse.issparse(given):
        return given.toarray()
    given = as_pandas(given)
    if isinstance(given, list | pd.Series) and all(isinstance(row, list) for row in given):
        is_even = len({len(row) for row in given}) == 1
        is_marked = all(type(cell) in (int, bool) for row in given for cell in row)
        if is_even and is_marked and _is_matrix(matrix := np.array(list(given))):
            return matrix
    return given


def _is_matrix(given: Any) -> bool:
    """Whether a table has a column of 0 and 1 for each tag, as `MultiLabelBinarizer` makes."""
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
        columns = {str(field): as_pandas(column) for field, column in given.items()}
        if not columns or len(columns) < len(given.keys()):
            raise ValueError("Give at least one column of labels, each with a name of its own.")
        return columns
    if getattr(given, "ndim", 1) == 2:
        return {f"{FIELD}_{place}": column for place, column in enumerate(np.asarray(given).T)}
    return {str(getattr(given, "name", None) or FIELD): given}


def _cells(column: Any, rows: int) -> list[Any]:
    """A column's cells, each as None, a label or a list of tags."""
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


def _as_imported(field: str, cells: list[Any], known: Labels | None) -> list[Any]:
    """Strings that spell out lists are read, and a column of nothing but -1 is emptied."""
    if any(isinstance(cell, list) for cell in cells):
        return cells
    names, several = (known.positions, known.several) if known else ({}, False)
    if "-1" not in names and are_placeholders(set(map(name_of, _each_label(cells)))):
        return [None] * len(cells)
    typed = dict.fromkeys(cell for cell in cells if isinstance(cell, str))
    if not several and label_cells.lists_are_names(typed, set(map(label_key, names))):
        return cells
    may_be_vector, read = label_cells.may_be_vectors(typed), {}
    for cell in typed:
        try:
            read[cell] = label_cells.labels_of_cell(cell, may_be_vector=may_be_vector)
        except label_cells.UnreadableLabel as error:
            row = f"The row at position {cells.index(cell)} has {reprlib.repr(cell)} in “{field}”."
            raise ValueError(f"{row} {error}") from None
    meant: dict[str, Any]
    if several or any(len(set(map(label_key, labels or ()))) > 1 for labels in read.values()):
        meant = {cell: None if tags is None else list(tags) for cell, tags in read.items()}
    else:
        meant = {cell: labels[0] if labels else None for cell, labels in read.items()}
    return [meant[cell] if isinstance(cell, str) else cell for cell in cells]


def _each_label(cells: list[Any]) -> Iterator[Any]:
    for cell in cells:
        if cell is not None:
            yield from cell if isinstance(cell, list) else [cell]


def _said(cells: list[Any], names: Mapping[str, str]) -> Said:
    def said(cell: Any) -> str:
        return join_tags(map(said, cell)) if isinstance(cell, list) else names[name_of(cell)]

    return [None if cell is None else said(cell) for cell in cells]


def _notes(field: str, cells: list[Any], names: Mapping[str, str]) -> Iterator[str]:
    if joined := [(typed, name) for typed, name in names.items() if typed != name]:
        pairs = ", ".join(f"{typed!r} as {name!r}" for typed, name in joined[:3])
        yield f"In “{field}”, several spellings of a label were read as one, such as {pairs}."
    for label in likely_placeholders(names):
        yield (
            f"In “{field}”, {label} was taken for a label. If it marks the unlabelled rows, "
            "replace it with a missing value: None, without quotation marks, means unlabelled."
        )
    counts = Counter(names[name_of(label)] for label in _each_label(cells))
    for interval in label_cells.lists_in(counts):
        del counts[interval]
    lists = many_lists(counts)
    if listed := lists.cells if lists else list_like(counts):
        yield (
            f"In “{field}”, some labels look like lists, such as {reprlib.repr(listed[0])}. Each "
            "was taken for one label. If they are tags, give a list for each text, as `str.split` "
            "makes."
        )


def _describe(field: str, cells: list[Any], dtype: Any) -> Labels:
    present = [cell for cell in cells if cell is not None]
    lists = [cell for cell in present if isinstance(cell, list)]
    if 0 < len(lists) < len(present):
        raise ValueError(
            f"“{field}” has both lists of tags and single labels. Put every label in a list."
        )
    classes = _classes(field, list(_each_label(cells)), dtype)
    # The categories of a column that spells out lists are not the labels within them.
    is_categorical = isinstance(dtype, pd.CategoricalDtype) and set(classes) <= {*dtype.categories}
    return Labels(field, classes, bool(lists), dtype if is_categorical else None)


def _classes(field: str, values: list[Any], dtype: Any) -> np.ndarray:
    """The distinct labels, sorted as scikit-learn's metrics expect."""
    kinds = {_kind(each) for each in set(map(type, values))}
    if len(kinds) > 1 or not kinds <= {"strings", "booleans", "numbers"}:
        raise ValueError(
            f"The labels of “{field}” must be all strings, all whole numbers or all booleans. "
            f"They are {' and '.join(sorted(kinds))}. An unlabelled row takes None."
        )
    if not values:
        raise ValueError(f"No row has a label in “{field}”: each is missing, or each is -1.")
    distinct = sorted(_one_spelling_each(values) if kinds == {"strings"} else set(values))
    if kinds == {"numbers"} and not all(float(value).is_integer() for value in distinct):
        raise ValueError(f"The labels of “{field}” are continuous numbers. A label names a class.")
    if isinstance(dtype := getattr(dtype, "numpy_dtype", dtype), np.dtype) and dtype.kind != "O":
        return np.array(distinct, dtype=dtype)
    return np.array(distinct, dtype=object if kinds == {"strings"} else None)


def _one_spelling_each(values: list[str]) -> Iterable[str]:
    """One of the caller's own spellings of each label, so that answers equal the labels given."""
    names = label_names(dict(Counter(values).most_common()))
    chosen: dict[str, str] = {}
    for spelling in sorted(names, key=lambda x: (x != x.strip(), x != names[x])):
        chosen.setdefault(names[spelling], spelling)
    return chosen.values()


def _kind(cls: type) -> str:
    if issubclass(cls, str):
        return "strings"
    if issubclass(cls, bool | np.bool_):
        return "booleans"
    return "numbers" if issubclass(cls, Real) else f"of the type {cls.__name__}"

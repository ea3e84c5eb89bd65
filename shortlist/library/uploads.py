"""Rows in memory as JSON: a file to upload, or the items of a call."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import IO, Any

import numpy as np
import pandas as pd

from shortlist.library.tables import as_pandas
from shortlist.library.texts import is_missing, read_texts


def write_rows(rows: Any, file: IO[bytes]) -> None:
    """Write rows as JSON Lines, from a DataFrame, a Series, or a list of records or texts."""
    for record in _records(as_pandas(rows)):
        file.write(json.dumps(_plain(record)).encode() + b"\n")
    if not file.tell():
        raise ValueError("There are no rows to upload.")
    file.flush()


def read_items(rows: Any, names: Sequence[str]) -> list[dict[str, Any]]:
    """Each row's cells with these names.

    A table's gap is refused, as null means “no label fits”.
    """
    rows = as_pandas(rows)
    is_table = isinstance(rows, pd.DataFrame)
    items = []
    for place, row in enumerate(_records_of_frame(rows) if is_table else rows):
        if not (isinstance(row, Mapping) and "id" in row):
            raise ValueError(f"Give dicts or a DataFrame, with “{names[0]}” and “{names[1]}”.")
        item = {name: row[name] for name in names if name in row}
        for name, cell in item.items():
            if is_missing(cell) and (is_table or cell is not None):
                raise ValueError(f"The item at position {place} has no {name}. Drop such rows.")
        items.append(_plain(item))
    return items


def _records(rows: Any) -> Iterator[Mapping[Any, Any]]:
    if isinstance(rows, pd.Series):
        rows = _frame_of(rows)
    if isinstance(rows, pd.DataFrame):
        yield from _records_of_frame(rows)
        return
    if isinstance(rows, Mapping | bytes) or hasattr(rows, "read") or not isinstance(rows, Iterable):
        raise ValueError(
            f"Give a path, a DataFrame, or a list of dicts or texts, not a {type(rows).__name__}."
        )
    rows = list(rows)
    if all(isinstance(row, Mapping) for row in rows):
        yield from rows
    else:
        # With a second cell, an empty text is not skipped as a blank row.
        yield from ({"id": row, "text": text} for row, text in enumerate(read_texts(rows)))


def _frame_of(series: pd.Series) -> pd.DataFrame:
    """A Series has no other place for ids than its index, so one without a name becomes `id`."""
    if all(isinstance(row, Mapping) for row in series):
        return pd.DataFrame(list(series), index=series.index, dtype=object)
    frame = pd.DataFrame({"text": read_texts(series)}, index=series.index)
    names = [
        name if name not in (None, "text") else f"id_{level + 1}" if level else "id"
        for level, name in enumerate(series.index.names)
    ]
    return frame.rename_axis(names)


def _records_of_frame(frame: pd.DataFrame) -> Iterator[Mapping[Any, Any]]:
    if named := [x for x in frame.index.names if x is not None and x not in frame.columns]:
        frame = frame.reset_index(named)
    columns = [str(name) for name in frame.columns]
    if len(set(columns)) < len(columns):
        raise ValueError("Two columns have the same name. Rename one.")
    # pandas makes floats of whole numbers with a gap, and the label 1 must not become 1.0.
    for cells in frame.convert_dtypes().itertuples(index=False, name=None):
        yield dict(zip(columns, cells, strict=True))


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(inner) for inner in value]
    if isinstance(value, Set):
        return sorted(map(_plain, value), key=str)
    if is_missing(value):
        return None
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return value if isinstance(value, int | float) else str(value)

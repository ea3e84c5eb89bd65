"""JSON that holds a table in another way than as a list of records, as pandas writes it.

Each of these is an object of objects or lists: by column, by row, or split into names and data.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any

import ijson

from shortlist.classifiers.data.cells import decoder
from shortlist.platform.datasets.intake import names
from shortlist.platform.datasets.intake.decoding import TextFile
from shortlist.platform.datasets.intake.json_cells import Parsed, as_json
from shortlist.platform.datasets.intake.json_events import DEEPEST_NESTING, feed_of
from shortlist.platform.datasets.intake.options import IntakeError

LARGEST_CELL_EVENTS = 100_000
EXAMINED_KEYS = 100
_OPENINGS, _CLOSINGS = ("start_map", "start_array"), ("end_map", "end_array")
_SPLIT_PARTS = {"columns", "data", "index", "index_names", "column_names"}
# The outer key, the inner key or the place in a list, and the value there.
Entry = tuple[str, str | int, Any]


class _NoFrame(IntakeError):
    def __init__(self) -> None:
        super().__init__(
            'The JSON starts as a table but does not go on as one. Save it with orient="records".'
        )


@dataclass
class _Part:
    """What lies under one outer key."""

    size: int = 0
    keys: list[str | int] = field(default_factory=list)  # the first ones
    plain: set[str | int] = field(default_factory=set)  # those of them that hold no list or object


def frame_records(file: TextFile) -> Callable[[], Iterator[Parsed]] | None:
    """None if the file is not such a table."""
    try:
        parts = _parts(file)
    except _NoFrame:
        return None
    if not parts:
        return None
    keys = [key for part in parts.values() for key in part.keys]
    is_even = len({part.size for part in parts.values()}) == 1
    has_texts = any(names.is_text(name) and part.plain for name, part in parts.items())
    if all(isinstance(key, int) for key in keys):
        if {"columns", "data"} <= parts.keys() <= _SPLIT_PARTS and parts["columns"].plain:
            return _turned(file, lambda: _split_entries(file))
        is_by_column = is_even and has_texts and len(parts) > 1
    elif any(isinstance(key, int) for key in keys):
        return None
    elif _holds_rows(parts) and not has_texts:
        return lambda: _rows(file)
    else:
        is_aligned = all(part.keys == next(iter(parts.values())).keys for part in parts.values())
        is_by_column = all(str(key).isdigit() for key in keys) or (is_aligned and has_texts)
    return _turned(file, lambda: _entries(file)) if is_by_column else None


def _holds_rows(parts: dict[str, _Part]) -> bool:
    if all(name.isdigit() for name in parts):
        return not all(str(key).isdigit() for part in parts.values() for key in part.keys) or (
            len(parts) > next(iter(parts.values())).size
        )
    shared = set.intersection(*(part.plain for part in parts.values()))
    is_aligned = len({tuple(part.keys) for part in parts.values()}) == 1
    is_flat = all(len(part.plain) == len(part.keys) for part in parts.values())
    return len(parts) > 1 and (
        any(names.is_text(str(key)) for key in shared)
        or (is_aligned and is_flat and len(parts) > len(shared))
    )


def _parts(file: TextFile) -> dict[str, _Part]:
    parts: dict[str, _Part] = {}
    for outer, inner, value in _entries(file):
        if not parts and inner == 0 and isinstance(value, dict):
            raise _NoFrame  # A list of records, which need not be read through here.
        if _lists_texts(value) and not (outer.isdigit() or str(inner).isdigit()):
            raise _NoFrame  # It only wraps the records.
        if outer not in parts:
            if len(parts) > file.limits.columns:
                break
            parts[outer] = _Part()
        part = parts[outer]
        part.size += 1
        if part.size <= EXAMINED_KEYS:
            part.keys.append(inner)
            if not isinstance(value, list | dict):
                part.plain.add(inner)
    return parts


def _lists_texts(value: Any) -> bool:
    match value:
        case [dict(first), *_]:
            return any(map(names.is_text, first))
        case dict():
            return any(map(_lists_texts, value.values()))
        case _:
            return False


def _entries(file: TextFile) -> Iterator[Entry]:
    with feed_of(file, file.limits) as feed:
        events = ijson.basic_parse(feed)
        if next(events)[0] != "start_map":
            raise _NoFrame
        for _, outer in iter(lambda: next(events), ("end_map", None)):
            if next(events)[0] not in _OPENINGS:
                raise _NoFrame
            for place, (event, value) in enumerate(events):
                if event in _CLOSINGS:
                    break
                feed.record_characters = 0
                if event == "map_key":
                    yield outer, value, _value(next(events), events)
                else:
                    yield outer, place, _value((event, value), events)
        next(events, None)  # raises if anything follows


def _value(first: tuple[str, Any], events: Iterator[tuple[str, Any]]) -> Any:
    event, value = first
    if event not in _OPENINGS:
        return value
    builder, depth = ijson.ObjectBuilder(), 1
    builder.event(event, value)
    for count, (inner_event, inner_value) in enumerate(events):
        builder.event(inner_event, inner_value)
        depth += (inner_event in _OPENINGS) - (inner_event in _CLOSINGS)
        if not depth:
            break
        if depth > DEEPEST_NESTING - 2 or count > LARGEST_CELL_EVENTS:
            raise _NoFrame
    return builder.value


def _rows(file: TextFile) -> Iterator[Parsed]:
    for number, (index, entries) in enumerate(groupby(_entries(file), itemgetter(0)), start=1):
        record, size = {"index": index}, 0
        for _, column, value in entries:
            record[str(column)] = value
            file.limits.check_columns(len(record))
            if (size := size + len(str(value))) > file.limits.row_characters:
                raise file.limits.cell_too_large(f"Record {number:,}")
        yield number, record, ""


def _split_entries(file: TextFile) -> Iterator[Entry]:
    header = []
    for part, _, name in _entries(file):
        if part == "columns":
            header.append(name if isinstance(name, str) else as_json(name))
            file.limits.check_columns(len(header))
    columns = names.unique(header)
    for part, place, value in _entries(file):
        if part == "index" and "index" not in columns:
            yield part, place, value
        elif part == "data":
            if not isinstance(value, list) or len(value) != len(columns):
                raise _NoFrame
            yield from ((name, place, cell) for name, cell in zip(columns, value, strict=True))


def _turned(file: TextFile, cells: Callable[[], Iterator[Entry]]) -> Callable[[], Iterator[Parsed]]:
    """Cells that come by column are sorted into rows on disk."""
    path = file.path.with_name("cells.sqlite")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = off")
        database.execute("CREATE TABLE cell (row, pair)")
        size = 0
        for name, row, value in cells():
            pair = f"{as_json(name)}: {as_json(value)}"
            # A name is written once in the file, but here for every row.
            file.limits.check_file((size := size + len(pair)) // 2)
            database.execute("INSERT INTO cell VALUES (?, ?)", (row, pair))
        database.execute("CREATE INDEX by_row ON cell (row)")

    def records() -> Iterator[Parsed]:
        with closing(sqlite3.connect(path)) as database:
            rows = database.execute("SELECT row FROM cell GROUP BY row ORDER BY min(rowid)")
            for number, (row,) in enumerate(rows, start=1):
                pairs, size = [], 0
                for (pair,) in database.execute(
                    "SELECT pair FROM cell WHERE row = ? ORDER BY rowid", (row,)
                ):
                    pairs.append(pair)
                    if (size := size + len(pair)) > file.limits.row_characters:
                        raise file.limits.cell_too_large(f"Record {number:,}")
                index = {"index": row} if isinstance(row, str) else {}
                yield number, index | decoder.decode(f"{{{', '.join(pairs)}}}"), ""

    return records

"""JSON and JSON Lines. Numbers keep their spelling, and nested keys become `outer.inner`."""

import json
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from itertools import islice
from typing import Any, TextIO

import ijson

from shortlist.platform.datasets.intake import names
from shortlist.platform.datasets.intake.decoding import TextFile
from shortlist.platform.datasets.intake.grid import Grid, Record
from shortlist.platform.datasets.intake.options import (
    IntakeError,
    Limits,
    NeedsInput,
    Options,
    quoted,
)

# A record's number, its value, and why the line could not be parsed (the value is then the line).
Parsed = tuple[int, Any, str]
DEEPEST_NESTING = 100
# ijson crashes the process on an integer of over 4,300 digits, which may lie across two blocks.
_ENDLESS_NUMBER = re.compile("(?<![0-9])[0-9]{2000}")


class _Number(str):
    """A JSON number as it was typed: `1.10` and `1.1` are different labels."""


_decoder = json.JSONDecoder(
    parse_int=_Number, parse_float=_Number, parse_constant=_Number, strict=False
)


def read_json(file: TextFile, options: Options, *, named_lines: bool) -> Grid:
    """`named_lines` says that the file's name promises JSON Lines, which may not be so."""
    used: dict[str, str | int] = {"encoding": file.encoding}
    if not options.records_key and _is_json_lines(file, named_lines):
        return _grid("jsonl", lambda: _lines(file), file.limits, used, {})
    lists = _lists(file)
    key = _records_key(lists, options.records_key)
    used["records_key"] = key
    choices = {"records_key": list(lists)} if key else {}
    return _grid("json", lambda: _items(file, key), file.limits, used, choices)


def _is_json_lines(file: TextFile, named_lines: bool) -> bool:
    start = file.start(file.limits.row_characters).lstrip()
    try:
        first, end = _decoder.raw_decode(start)
    except (ValueError, RecursionError):
        return named_lines and not start.startswith("[")
    if start[end:].strip():
        return "\n" not in start[:end]
    # A lone object is one record, or it wraps them and may have a "message" or "title" of its own.
    keys = first if isinstance(first, dict) else {}
    return any(
        isinstance(value, str) and (names.is_text(key) if named_lines else key == "text")
        for key, value in keys.items()
    )


def _lines(file: TextFile) -> Iterator[Parsed]:
    for number, line in enumerate(file.lines(), start=1):
        if line.strip():
            try:
                value = _decoder.decode(line)
                if line.count("[") + line.count("{") > DEEPEST_NESTING:
                    _json(value)  # raises here, where the line can still be set aside
                yield number, value, ""
            except json.JSONDecodeError as error:
                yield number, line.rstrip("\r\n"), f"Not valid JSON: {error.msg}."
            except RecursionError:
                yield number, line.rstrip("\r\n"), "The JSON is nested too deeply."


class _Feed:
    """Hands ijson UTF-8, and refuses a record that grows without end."""

    def __init__(self, text: TextIO, limits: Limits | None) -> None:
        self.text = text
        self.limits = limits
        self.record_characters = 0

    def read(self, size: int) -> bytes:
        block = self.text.read(size)
        self.record_characters += len(block)
        if self.limits and self.record_characters > self.limits.row_characters + len(block):
            raise self.limits.cell_too_large("A record")
        if self.limits and _ENDLESS_NUMBER.search(block):
            raise _unreadable("a number that is too large")
        return block.encode(errors="replace")


def _unreadable(what: str) -> IntakeError:
    return IntakeError(f"The JSON holds {what}. Remove it, or save the records as JSON Lines.")


@contextmanager
def _feed(file: TextFile, limits: Limits | None) -> Iterator[_Feed]:
    with file.open() as text:
        try:
            yield _Feed(text, limits)
        except InvalidOperation as error:
            raise _unreadable("a number that is too large") from error
        except UnicodeDecodeError as error:
            if error.object[error.start] != 0xED:  # the first byte of a surrogate
                raise
            raise _unreadable("half of a character, such as \\udc00") from error
        except ijson.JSONError as error:
            said = error.args[0]
            lines = (said.decode(errors="replace") if isinstance(said, bytes) else said).split("\n")
            near = f", near {quoted([lines[1].strip()])}" if "".join(lines[1:2]).strip() else ""
            raise IntakeError(
                f"The file is not valid JSON ({lines[0].rstrip('.')}{near}). Mend it there; "
                "JSON allows no comments, NaN or comma after the last item."
            ) from error


def _lists(file: TextFile) -> dict[str, set[str]]:
    """Each list that is not inside another, by its dotted key, with the keys of its objects."""
    lists: dict[str, set[str]] = {}
    path: list[str] = []  # the keys that lead here, outside a list
    depth = 0
    inside, list_depth = None, 0
    with _feed(file, file.limits) as feed:
        # Not ijson.parse: its path for each value takes memory by the square of the depth.
        for event, value in ijson.basic_parse(feed):
            if event == "map_key":
                if inside is None:
                    path[depth - 1 :] = [value]
                elif depth == list_depth + 1:
                    inside.add(value)
                    file.limits.check_columns(len(inside))
            elif event in ("start_map", "start_array"):
                if inside is None and event == "start_array":
                    inside = lists[".".join(path[:depth])] = set()
                    list_depth = depth + 1
                    file.limits.check_columns(len(lists))
                depth += 1
                if depth > DEEPEST_NESTING:
                    raise IntakeError(
                        f"The JSON is nested too deeply: past {DEEPEST_NESTING} levels. "
                        "Export flat records."
                    )
            elif event in ("end_map", "end_array"):
                depth -= 1
                if depth < list_depth:
                    inside = None
            if inside is None or depth == list_depth:
                feed.record_characters = 0
    return lists


def _records_key(lists: dict[str, set[str]], wanted: str | None) -> str:
    if "" in lists:
        return ""
    if wanted in lists:
        return wanted
    of_objects = [key for key in lists if lists[key]]
    if not of_objects and len(lists) != 1 and not (wanted and lists):
        raise IntakeError(
            'The JSON holds no list of records, such as [{"text": "...", "label": "..."}]. '
            'From pandas, save it with orient="records".'
        )
    with_text = [key for key in of_objects if any(map(names.is_text, lists[key]))]
    likely = with_text or of_objects or list(lists)
    if len(likely) == 1 and not wanted:
        return likely[0]
    cause = f"has no list under {quoted([wanted])}" if wanted else "holds several lists"
    raise NeedsInput(
        f"The JSON {cause}. Choose the key of the records: {quoted(lists)}.", "records_key", lists
    )


def _items(file: TextFile, key: str) -> Iterator[Parsed]:
    with _feed(file, None) as feed:  # _lists has checked the records' sizes
        for number, value in enumerate(ijson.items(feed, f"{key}.item" if key else "item"), 1):
            yield number, value, ""


def _grid(
    file_format: str,
    parsed: Callable[[], Iterator[Parsed]],
    limits: Limits,
    used: dict[str, str | int],
    choices: dict[str, list[str]],
) -> Grid:
    first = [value for _, value, problem in islice(parsed(), 20) if not problem]
    if first and all(isinstance(value, list) for value in first):
        return Grid(file_format, lambda: _list_records(parsed()), used, choices=choices)
    of_objects = any(isinstance(value, dict) for value in first)

    def fields() -> Iterator[Parsed]:
        for number, value, problem in parsed():
            if problem:
                yield number, value, problem
            elif isinstance(value, dict):
                yield number, _flatten(value), ""
            elif of_objects:
                yield number, _cell(value), "Not a JSON object, as the other records are."
            else:
                yield number, {"text": _cell(value)}, ""

    # Any record may bring a new key, so all are read before the columns are known.
    keys: dict[str, str] = {}
    for count, (_, value, problem) in enumerate(fields(), start=1):
        limits.check_rows(count)
        if not problem and not keys.keys() >= value.keys():
            keys.update(dict.fromkeys(value, ""))
            limits.check_columns(len(keys))

    def records() -> Generator[Record, None, None]:
        for number, value, problem in fields():
            yield Record(number, [value] if problem else list((keys | value).values()), problem)

    return Grid(file_format, records, used, list(keys), choices)


def _list_records(parsed: Iterator[Parsed]) -> Generator[Record, None, None]:
    for number, value, problem in parsed:
        cells = value if isinstance(value, list) else [value]
        yield Record(number, [_cell(cell) for cell in cells], problem)


def _flatten(record: dict[str, Any], depth: int = 0) -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in record.items():
        if type(value) is str:
            flat[key] = value
        elif isinstance(value, dict) and value and depth < 5:
            inner = {f"{key}.{name}": cell for name, cell in _flatten(value, depth + 1).items()}
            # A record may hold both "a.b" and {"a": {"b": ...}}; neither may hide the other.
            clashes = any(name in record or name in flat for name in inner)
            flat.update({key: _cell(value)} if clashes else inner)
        else:
            flat[key] = _cell(value)
    return flat


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return str(value) if isinstance(value, str) else _json(value)


def _json(value: Any) -> str:
    if isinstance(value, _Number | Decimal):
        return str(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_json, value))}]"
    if isinstance(value, dict):
        pairs = (f"{_json(key)}: {_json(inner)}" for key, inner in value.items())
        return f"{{{', '.join(pairs)}}}"
    return json.dumps(value, ensure_ascii=False)

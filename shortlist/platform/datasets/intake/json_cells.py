"""From JSON values to cells. Numbers keep their spelling, and nested keys become `outer.inner`."""

import json
from collections.abc import Callable, Generator, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

from shortlist.classifiers.data.cells import Number
from shortlist.platform.datasets.intake.options import Limits
from shortlist.platform.datasets.intake.raw import RawTable, Record

# A record's number, its value, and why the line could not be parsed (the value is then the line).
Parsed = tuple[int, Any, str]


_encode = json.JSONEncoder(ensure_ascii=False).encode


def raw_of(
    file_format: str,
    parsed: Callable[[], Iterator[Parsed]],
    limits: Limits,
    used: dict[str, str | int],
) -> RawTable:
    first = [value for _, value, problem in islice(parsed(), 20) if not problem]
    if first and all(isinstance(value, list) for value in first):
        return RawTable(file_format, lambda: _list_records(parsed()), used)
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

    return RawTable(file_format, records, used, list(keys))


def _list_records(parsed: Iterator[Parsed]) -> Generator[Record, None, None]:
    for number, value, problem in parsed:
        cells = value if isinstance(value, list) else [value]
        yield Record(number, [_cell(cell) for cell in cells], problem)


def _flatten(record: dict[str, Any], depth: int = 0) -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in record.items():
        if type(value) is str:
            flat[key] = value
        elif isinstance(value, dict) and _is_document(value):
            flat[key] = "\n".join(filter(None, map(str.strip, _words(value).split("\n"))))
        elif isinstance(value, dict) and value and depth < 5:
            inner = {f"{key}.{name}": cell for name, cell in _flatten(value, depth + 1).items()}
            # A record may hold both "a.b" and {"a": {"b": ...}}; neither may hide the other.
            clashes = any(name in record or name in flat for name in inner)
            flat.update({key: _cell(value)} if clashes else inner)
        else:
            flat[key] = _cell(value)
    return flat


def _is_document(value: dict[str, Any]) -> bool:
    return value.get("type") == "doc" and isinstance(value.get("content"), list)


def _words(node: Any) -> str:
    """Of a rich-text document, as Jira and many editors store one."""
    match node:
        case {"text": str(text)}:
            return text
        case {"content": list(children)}:
            return "".join(map(_words, children)) + "\n"
        case {"type": "hardBreak"}:
            return "\n"
        case {"attrs": {"text": str(text)} | {"url": str(text)} | {"shortName": str(text)}}:
            return text
        case _:
            return ""


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return str(value) if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    if isinstance(value, Number | Decimal):
        return str(value)
    if isinstance(value, list):
        return f"[{', '.join(map(as_json, value))}]"
    if isinstance(value, dict):
        pairs = (f"{as_json(key)}: {as_json(inner)}" for key, inner in value.items())
        return f"{{{', '.join(pairs)}}}"
    return _encode(value)

"""Parquet. Where the file names its numbered labels, as Hugging Face's do, cells get the names."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shortlist.platform.datasets.intake.apart import parse_apart
from shortlist.platform.datasets.intake.decoding import TextFile
from shortlist.platform.datasets.intake.json_cells import Parsed, raw_of
from shortlist.platform.datasets.intake.json_records import json_lines
from shortlist.platform.datasets.intake.options import IntakeError, Limits
from shortlist.platform.datasets.intake.raw import RawTable

PARQUET_MAGIC = b"PAR1"
Names = dict[str, Any]  # by the label's number


def read_parquet(path: Path, limits: Limits) -> RawTable:
    outcome = parse_apart("parquet_dump.py", path, limits)
    if "problem" in outcome:
        raise IntakeError(
            f"The file cannot be read as Parquet ({outcome['problem']}). "
            "Export it again, with fewer rows or columns if it is large."
        )
    numbered = _numbered_columns(outcome["description"])
    rows = TextFile(path.with_name("rows.jsonl"), "utf-8", limits)

    def named() -> Iterator[Parsed]:
        for number, record, problem in json_lines(rows):
            for column in () if problem else numbered.keys() & record.keys():
                record[column] = _named(record[column], numbered[column])
            yield number, record, problem

    return raw_of("parquet", named, limits, {})


def _numbered_columns(description: str) -> dict[str, Names]:
    try:
        features = json.loads(description)["info"]["features"]
        return {column: names for column in features if (names := _names(features[column]))}
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}


def _names(feature: Any) -> Names:
    """A column of lists describes its items, in one of two ways."""
    match feature:
        case {"names": list(names)}:
            return {"-1": None} | {str(number): name for number, name in enumerate(names)}
        case {"feature": item} | [item]:
            return _names(item)
        case _:
            return {}


def _named(value: Any, names: Names) -> Any:
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    return names.get(value, value) if isinstance(value, str) else value

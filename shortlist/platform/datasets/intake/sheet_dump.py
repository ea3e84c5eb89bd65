"""Writes a workbook's sheets as JSON Lines. Runs as a process of its own, under a memory limit.

A workbook of a few kilobytes with one far-off cell makes the parser ask for gigabytes, and the
parser aborts when it is refused. See apart.py for the arguments. Each visible sheet's rows go
beside the workbook, and the sheets' names are printed.
"""

import datetime
import json
import resource
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)


def cell_text(value: object) -> str:
    match value:
        case str():
            return value
        case bool():
            return str(value).upper()
        case float() if value.is_integer() and abs(value) < 1e21:
            return str(int(value))
        case float():
            return f"{value:.15g}"  # the digits that Excel keeps
        case datetime.date() | datetime.time():
            return value.isoformat()
        case CellError():
            return value.value
        case _:
            return str(value)


def dump(path: Path, most_bytes: int) -> list[str]:
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    sheets = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    written = 0
    for index, name in enumerate(sheets):
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        with path.with_name(f"sheet-{index}").open("wb") as rows:
            if sheet.start is None:
                continue
            values: Iterable[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
            last = 0
            for number, row in enumerate(values, start=1):
                if row.count("") < len(row):
                    if 0 < last < number - 1:
                        rows.write(b"[%d, []]\n" % (last + 1))  # A gap may set a footer apart.
                    record, last = [number, [cell_text(value) for value in row]], number
                    written += rows.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
                    if written > most_bytes:
                        raise MemoryError
    return sheets


if __name__ == "__main__":
    memory_bytes = int(sys.argv[2])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    try:
        print(json.dumps({"sheets": dump(Path(sys.argv[1]), int(sys.argv[3]))}))
    except PasswordError:
        print(json.dumps({"problem": "it has a password"}))
    except CalamineError as error:
        print(json.dumps({"problem": str(error)}))

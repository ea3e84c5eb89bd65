"""Excel workbooks."""

import json
import subprocess
import sys
import zipfile
from collections.abc import Generator
from functools import partial
from pathlib import Path

from shortlist.platform.datasets.intake import names
from shortlist.platform.datasets.intake.grid import Grid, Record
from shortlist.platform.datasets.intake.header import named_header
from shortlist.platform.datasets.intake.options import (
    IntakeError,
    Limits,
    NeedsInput,
    Options,
    in_units,
    quoted,
)

ZIP_MAGIC = b"PK\x03\x04"
OLE_MAGIC = b"\xd0\xcf\x11\xe0"  # .xls, and any workbook with a password
TIMEOUT_SECONDS = 600


def read_workbook(path: Path, options: Options, limits: Limits) -> Grid:
    if zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                limits.check_file(sum(member.file_size for member in archive.infolist()))
        except zipfile.BadZipFile as error:
            raise _unreadable(str(error)) from error
    sheets = _dump_sheets(path, limits)
    grids = {
        sheet: Grid("xlsx", partial(_records, rows), {"sheet": sheet}, choices={"sheet": sheets})
        for index, sheet in enumerate(sheets)
        if (rows := path.with_name(f"sheet-{index}")).stat().st_size
    }
    if not grids:
        raise IntakeError("The workbook's visible sheets are empty. Export or save it again.")
    if options.sheet:
        likely = [name for name in grids if name.casefold() == options.sheet.casefold()]
        cause = f"has no sheet {quoted([options.sheet])} with rows in it"
    else:
        likely = [name for name, grid in grids.items() if _has_text_column(grid)] or list(grids)
        cause = "has several sheets that could hold the rows"
    if len(likely) != 1:
        raise NeedsInput(
            f"The workbook {cause}. Choose one of {quoted(likely or grids)}.", "sheet", grids
        )
    return grids[likely[0]]


def _dump_sheets(path: Path, limits: Limits) -> list[str]:
    script = Path(__file__).with_name("sheet_dump.py")
    arguments = [path, limits.workbook_memory_bytes, limits.file_bytes]
    try:
        # -P keeps this folder's modules from shadowing the standard library's.
        child = subprocess.run(
            [sys.executable, "-P", script, *map(str, arguments)],
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise _unreadable(f"it takes more than {TIMEOUT_SECONDS} seconds") from error
    if child.returncode != 0:
        raise IntakeError(
            f"The workbook expands past the limit of {in_units(limits.file_bytes)} a file or "
            f"{in_units(limits.workbook_memory_bytes)} of memory, or is damaged. Delete any "
            "stray cells far from the table, or save the sheet as CSV."
        )
    outcome = json.loads(child.stdout)
    if "problem" in outcome:
        raise _unreadable(outcome["problem"])
    return list(outcome["sheets"])


def _unreadable(problem: str) -> IntakeError:
    return IntakeError(
        f"The file cannot be read as a workbook ({problem}). Save it again as xlsx or CSV; "
        "if it is a zip archive, upload the file inside it."
    )


def _records(rows: Path) -> Generator[Record, None, None]:
    with rows.open("rb") as file:
        for line in file:
            yield Record(*json.loads(line))


def _has_text_column(grid: Grid) -> bool:
    header = named_header(grid.sample())
    return header is not None and any(map(names.is_text, header.cells))

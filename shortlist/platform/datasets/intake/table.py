"""A file as a table: its columns, and each of its rows either read or set aside."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from shortlist import scratch
from shortlist.platform.datasets.formulas import is_formula, unguard
from shortlist.platform.datasets.intake import names
from shortlist.platform.datasets.intake.columns import ChosenColumns, choose_columns
from shortlist.platform.datasets.intake.decoding import unpack
from shortlist.platform.datasets.intake.formats import read_grid
from shortlist.platform.datasets.intake.grid import Grid, Record
from shortlist.platform.datasets.intake.header import find_header_row, usual_width
from shortlist.platform.datasets.intake.options import IntakeError, Limits, NeedsInput, Options

PREVIEW_ROWS = 10
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


class TableRow(NamedTuple):
    line: int
    cells: list[str]  # as typed
    text: str  # the text columns joined, without outer spaces
    label: str  # as typed; "" for none
    is_short: bool  # the line ended before its last cells


class SetAside(NamedTuple):
    line: int
    cells: list[str]
    reason: str
    is_misshapen: bool  # many such rows mean that the delimiter or quote is wrong


@dataclass
class Table:
    grid: Grid
    limits: Limits
    header: Record  # as typed; on line 0 and without cells where there is none
    columns: list[str]  # grows while rows() is read, if a column without a name proves to be used
    width: int  # cells in a whole row, counting unused columns at its end
    chosen: ChosenColumns
    preview: dict[str, Any]
    is_guarded: bool  # one of our own CSV exports

    def rows(self) -> Iterator[TableRow | SetAside]:
        """Every row below the header that is not blank, in order."""
        texts = [self.columns.index(name) for name in self.chosen.text_columns]
        label_at = (
            self.columns.index(self.chosen.label_column) if self.chosen.label_column else None
        )
        for line, typed, problem in self.grid.records():
            if line > self.header.line and (cells := self._storable(line, typed)):
                if problem:
                    yield SetAside(line, cells, problem, is_misshapen=True)
                else:
                    yield self._row(line, cells, texts, label_at)

    def cell(self, row: TableRow, column: str) -> str:
        """Without outer spaces; empty if no column is named."""
        return row.cells[self.columns.index(column)].strip() if column else ""

    @cached_property
    def _bulk_at(self) -> int | None:
        """In a run's export, the column that says which reviewed labels are the model's own."""
        marks = [at for at, name in enumerate(self.columns) if name.endswith("bulk_accepted")]
        return marks[-1] if marks and self.chosen.label_column.endswith("reviewed_label") else None

    def _row(
        self, line: int, cells: list[str], texts: list[int], label_at: int | None
    ) -> TableRow | SetAside:
        count = len(cells)
        # Some programs leave out a row's last cells when they are empty, or add empty ones.
        if count != self.width and (count <= max(texts) or "".join(cells[self.width :]).strip()):
            reason = f"It has {count} cell{'s' * (count > 1)} where {self.width} were expected."
            return SetAside(line, cells, reason, is_misshapen=True)
        if cells == self.header.cells and count > 1:
            return SetAside(line, cells, "It repeats the header.", is_misshapen=False)
        if count != len(self.columns):
            cells = self._fitted(cells)
        if self.is_guarded:
            cells = [unguard(cell) for cell in cells]
        label = cells[label_at] if label_at is not None and cells[label_at].strip() else ""
        if self._bulk_at is not None and cells[self._bulk_at].strip().lower() == "true":
            label = ""
        if len(label.strip()) > self.limits.label_characters:
            reason = f"Its label is longer than {self.limits.label_characters} characters."
            return SetAside(line, cells, reason, is_misshapen=False)
        text = "\n\n".join([part for index in texts if (part := cells[index].strip())])
        return TableRow(line, cells, text, label, count < len(self.columns))

    def _storable(self, line: int, cells: list[str]) -> list[str]:
        """The cells without what PostgreSQL cannot hold; none if the row is blank."""
        content = "".join(cells)
        if "\0" in content or (not content.isascii() and _HALF_CHARACTER.search(content)):
            return self._storable(line, [storable(cell) for cell in cells])
        most = self.limits.cell_bytes
        if 4 * len(content) > most and any(len(cell.encode()) > most for cell in cells):
            raise self.limits.cell_too_large(f"Row {line:,}")
        return cells if content.strip() else []

    def _fitted(self, cells: list[str]) -> list[str]:
        used = max(index for index, cell in enumerate(cells, start=1) if cell.strip())
        if used > len(self.columns):
            self.columns += _column_names(self.header, used)[len(self.columns) :]
        return (cells + [""] * len(self.columns))[: len(self.columns)]


def storable(cell: str) -> str:
    return _HALF_CHARACTER.sub("\ufffd", cell.replace("\0", ""))


@contextmanager
def open_table(
    upload: IO[bytes], filename: str, options: Options, limits: Limits
) -> Iterator[Table]:
    """Raises NeedsInput when the file is ambiguous, and IntakeError when no option would help."""
    with scratch.folder() as folder:
        path = folder / "upload"
        unpack(upload, path, limits)
        grid = read_grid(path, filename, options, limits)
        preview: dict[str, Any] = {
            "format": grid.format,
            "options": dict(grid.options),
            "choices": grid.choices,
        }
        try:
            yield _lay_out(grid, options, limits, preview, is_export=_is_export(path, grid))
        except NeedsInput as question:
            question.preview = preview
            raise


def _is_export(path: Path, grid: Grid) -> bool:
    """Whether the file starts as our CSV does, which is also how Excel saves it again."""
    with path.open("rb") as file:
        first = file.readline(100_000)
    is_like_ours = first.startswith(b"\xef\xbb\xbf") and first.endswith(b"\r\n")
    return grid.format == "csv" and (is_like_ours or b"decided_by" in first)


def _lay_out(
    grid: Grid, options: Options, limits: Limits, preview: dict[str, Any], *, is_export: bool
) -> Table:
    sample = grid.sample()
    if not sample:
        problem = next((record for record in grid.records() if record.problem), None)
        cause = f" Line {problem.line}: {problem.problem}" if problem else " Export it again."
        raise IntakeError(f"The file has no rows that can be read.{cause}")
    limits.check_columns(max(len(record.cells) for record in sample))
    preview["first_lines"] = [[record.line, _shown(record)] for record in sample[:PREVIEW_ROWS]]

    if grid.names is None:
        header = _header(grid, sample, options.header_row)
        preview["options"]["header_row"] = header.line
        if header.line > sample[-1].line:
            sample = grid.sample(header.line)
    else:
        header = Record(0, grid.names)
    above = sum(record.line < header.line for record in sample)
    below = [record for record in sample if record.line > header.line]
    width = len(header.cells) or usual_width(below)
    used = [
        index
        for record in (header, *below)
        for index, cell in enumerate(record.cells[:width], start=1)
        if cell.strip()
    ]
    columns = _column_names(header, width if grid.names else max(used))
    is_guarded = is_export and not any(is_formula(cell) for row in below for cell in row.cells)
    if is_guarded:
        columns = names.unique([unguard(name) for name in columns])
    preview["columns"] = columns
    preview["first_rows"] = [
        (_shown(record) + [""] * width)[: len(columns)] for record in below[:PREVIEW_ROWS]
    ]
    if not below and not any(line > header.line for line, _, bad in grid.records() if bad):
        raise IntakeError(
            f"The file has no rows below its header in row {header.line}. Export it again, or "
            "set the header row to 0 if that row is data."
        )

    chosen = choose_columns(columns, below, options)
    if above:
        chosen.notes.append(f"The header is row {header.line}; what is above it was left out.")
    named = ("text_columns", "label_column", "group_column", "date_column")
    preview["options"] |= {option: getattr(chosen, option) for option in named}
    return Table(grid, limits, header, columns, width, chosen, preview, is_guarded)


def _header(grid: Grid, sample: list[Record], chosen: int | None) -> Record:
    line = chosen if chosen is not None else 0 if grid.is_bare_lines else find_header_row(sample)
    if line == 0:
        return Record(0, [])
    header = next((record for record in grid.records() if record.line >= line), None)
    if header is None or header.line != line or header.problem or not "".join(header.cells).strip():
        raise NeedsInput(
            f"Row {line} holds no column names. Set the header row to the one that does, "
            "counting from 1 with blank rows included, or to 0 if no row does.",
            "header_row",
        )
    return header


def _column_names(header: Record, count: int) -> list[str]:
    if not header.cells:
        return [str(number) for number in range(1, count + 1)]
    return names.unique([storable(cell) for cell in header.cells])[:count]


def _shown(record: Record) -> list[str]:
    return [storable(cell) for cell in record.cells]

"""The tables of a web page, which many helpdesks export under an .xls name."""

import json
import re
from functools import partial
from html.parser import HTMLParser
from typing import TextIO

from shortlist.platform.datasets.intake.decoding import TextFile
from shortlist.platform.datasets.intake.options import MEGABYTE, IntakeError, Limits, Options
from shortlist.platform.datasets.intake.raw import RawTable, spooled
from shortlist.platform.datasets.intake.workbook import choose_sheet

MOST_TABLES = 100
_SPACES = re.compile(r"[ \t\r\n\f]+")
_ENDLESS_REFERENCE = re.compile(r"&#(?=\d{100})")  # html.unescape fails on thousands of digits
_LINE_TAGS = frozenset({"br", "p", "div", "li", "tr", "h1", "h2", "h3", "h4", "pre"})


def read_html(file: TextFile, options: Options) -> RawTable:
    """Each table is a sheet. A table within a cell is part of that cell's text."""
    with file.open() as text:
        parser = _Tables(file)
        try:
            while block := text.read(MEGABYTE):
                parser.feed(_ENDLESS_REFERENCE.sub("&amp;#", block))
                parser.check_size(len(parser.rawdata))
        except (AssertionError, ValueError) as error:
            raise IntakeError("The HTML is damaged. Save its rows as CSV or xlsx.") from error
        finally:
            parser.close_sheet()
    if parser.depth:
        raise IntakeError("The HTML ends inside a table, so it was cut short. Export it again.")
    paths = {f"Table {n}": file.path.with_name(f"sheet-{n}") for n in range(1, parser.tables + 1)}
    filled = [name for name, path in paths.items() if path.stat().st_size]
    if not filled:
        raise IntakeError("The file is HTML without a table. Save its rows as CSV or xlsx.")
    raw_tables = {
        name: RawTable(
            "html",
            partial(spooled, paths[name]),
            {"encoding": file.encoding, "sheet": name},
            choices={"sheet": filled},
        )
        for name in filled
    }
    return choose_sheet(raw_tables, options)


class _Tables(HTMLParser):
    """Writes each table's rows beside the file. End tags of rows and cells may be left out."""

    def __init__(self, file: TextFile) -> None:
        super().__init__()
        self.folder = file.path.parent
        self.limits: Limits = file.limits
        self.tables = self.depth = self.line = self.characters = 0
        self.sheet: TextIO | None = None
        self.row: list[list[str]] = []  # each cell's pieces
        self.cell: list[str] | None = None
        self.spans: dict[int, int] = {}  # by column, the last line that a cell from above covers
        self.is_hidden = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.is_hidden = tag in self.CDATA_CONTENT_ELEMENTS
        if tag == "table":
            self.depth += 1
            if self.depth == 1:
                self._open_sheet()
        elif self.depth == 1 and tag == "tr":
            self._end_row()
        elif self.depth == 1 and tag in ("td", "th"):
            self._open_cell(dict(attrs))
        else:
            self._add("\n" if tag in _LINE_TAGS else " " if tag in ("td", "th") else "")

    def handle_endtag(self, tag: str) -> None:
        self.is_hidden = False
        if tag == "table" and self.depth:
            self.depth -= 1
            if not self.depth:
                self._end_row()
                self.close_sheet()
        elif self.depth == 1 and tag in ("td", "th"):
            self.cell = None
        elif tag in _LINE_TAGS:
            self._add("\n")

    def handle_data(self, data: str) -> None:
        if not self.is_hidden:
            self._add(_SPACES.sub(" ", data))

    def check_size(self, characters: int) -> None:
        if characters > self.limits.row_characters:
            raise self.limits.cell_too_large(f"Row {self.line:,}")

    def close_sheet(self) -> None:
        if self.sheet:
            self.sheet.close()

    def _open_sheet(self) -> None:
        self.tables, self.line, self.spans = self.tables + 1, 0, {}
        if self.tables > MOST_TABLES:
            raise IntakeError(f"The HTML has over {MOST_TABLES} tables. Save its rows as CSV.")
        self.sheet = (self.folder / f"sheet-{self.tables}").open("w", encoding="ascii")

    def _open_cell(self, attributes: dict[str, str | None]) -> None:
        self.line = self.line or 1
        while self.spans.get(len(self.row), 0) >= self.line:
            self.row.append([])
        across, down = (_span(attributes.get(name) or "") for name in ("colspan", "rowspan"))
        self.limits.check_columns(len(self.row) + across)
        for place in range(across):
            self.spans[len(self.row)] = self.line + down - 1
            self.row.append([])
            if not place:
                self.cell = self.row[-1]

    def _add(self, piece: str) -> None:
        if self.cell is not None and piece:
            self.cell.append(piece)
            self.characters += len(piece)
            self.check_size(self.characters)

    def _end_row(self) -> None:
        if self.row and self.sheet:
            self.sheet.write(json.dumps([self.line, [_text(cell) for cell in self.row]]) + "\n")
            self.limits.check_file(self.sheet.buffer.tell())
        self.line, self.row, self.cell, self.characters = self.line + 1, [], None, 0


def _span(attribute: str) -> int:
    return max(1, int(attribute)) if re.fullmatch("[0-9]{1,3}", attribute) else 1


def _text(pieces: list[str]) -> str:
    lines = (" ".join(line.split()) for line in "".join(pieces).split("\n"))
    return "\n".join(filter(None, lines))

"""Model-written rows, and ways to save and read them."""

import csv
import io
import json
import tempfile
import zipfile
from dataclasses import dataclass

import duckdb
import xlsxwriter

from shortlist.platform.datasets.intake import (
    FieldSurvey,
    Limits,
    Options,
    SetAside,
    TableRow,
    open_table,
    survey,
)

ROWS = [
    ("My card hasn't arrived, where is it?", "card"),
    ("The café charged me £5 twice; why?", "billing"),
    ('She said "refund", then hung up', "refund"),
    ("Two lines\nin one cell", "refund"),
    ("Why was I billed again, and again, and again", "billing"),
    ("Still no card in the post", "card"),
]
HEADER = ("text", "label")


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def as_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_xlsx(sheets, start=(0, 0), hidden=()):
    out = io.BytesIO()
    options = {"default_date_format": "yyyy-mm-dd", "strings_to_formulas": False}
    with xlsxwriter.Workbook(out, options) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            if name in hidden:
                sheet.hide()
            for number, row in enumerate(rows):
                sheet.write_row(start[0] + number, start[1], row)
    return out.getvalue()


def as_parquet(query, description=None):
    with tempfile.NamedTemporaryFile() as file, duckdb.connect() as database:
        kept = f", KV_METADATA {{huggingface: '{json.dumps(description)}'}}" if description else ""
        database.execute(
            f"COPY ({query}) TO '{file.name}' (FORMAT parquet, USE_TMP_FILE false{kept})"
        )
        return file.read()


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


FOLDERS = {f"all/{label}/{number}.txt": text for number, (text, label) in enumerate(ROWS)}
CLEAN = as_csv([HEADER, *ROWS])
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


@dataclass
class Reading:
    columns: list[str]
    options: dict
    rows: list[TableRow]
    set_aside: list[SetAside]
    notes: list[str]
    fields: list[FieldSurvey]

    @property
    def labels(self):
        """Of the first field."""
        return [row.labels[0] for row in self.rows]

    @property
    def pairs(self):
        return [(row.text, row.label) for row in self.rows]

    @property
    def cells(self):
        return [row.cells for row in self.rows]


def read(content, name="rows.csv", limits=None, **given):
    data = content.encode() if isinstance(content, str) else content
    options = Options(**given)
    with open_table(io.BytesIO(data), name, options, limits or Limits()) as table:
        found = survey(table, options, lambda rows: None)
        everything = list(table.rows())
    rows = [row for row in everything if isinstance(row, TableRow)]
    set_aside = [row for row in everything if isinstance(row, SetAside)]
    assert (found.rows, found.set_aside) == (len(rows), len(set_aside))
    assert all(len(row.cells) == len(table.columns) for row in rows)
    return Reading(
        table.columns, table.preview["options"], rows, set_aside, found.notes, found.fields
    )

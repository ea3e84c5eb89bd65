"""Picks the reader for a file, by its content first: names are often wrong."""

import re
from pathlib import Path

from shortlist.platform.datasets.intake.decoding import TextFile, detect_encoding
from shortlist.platform.datasets.intake.delimited import read_delimited
from shortlist.platform.datasets.intake.grid import Grid
from shortlist.platform.datasets.intake.json_records import read_json
from shortlist.platform.datasets.intake.options import IntakeError, Limits, Options
from shortlist.platform.datasets.intake.workbook import OLE_MAGIC, ZIP_MAGIC, read_workbook

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)


def read_grid(path: Path, filename: str, options: Options, limits: Limits) -> Grid:
    with path.open("rb") as upload:
        if upload.read(4) in (ZIP_MAGIC, OLE_MAGIC):
            return read_workbook(path, options, limits)
    file = TextFile(path, options.encoding or detect_encoding(path), limits)
    start = file.start(4096)
    suffix = Path(filename.lower().removesuffix(".gz")).suffix
    if suffix != ".txt" and _MARKUP_START.match(start):
        raise IntakeError("The file is HTML or XML. Save its rows as CSV or xlsx.")
    named_lines = suffix in (".jsonl", ".ndjson")
    if named_lines or suffix == ".json" or (_JSON_START.match(start) and not options.delimiter):
        return read_json(file, options, named_lines=named_lines)
    return read_delimited(file, options, plain_text=suffix == ".txt")

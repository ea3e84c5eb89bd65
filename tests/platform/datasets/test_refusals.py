"""No row vanishes, and a file that cannot be read says why."""

import gzip
import io
import json
import subprocess
import sys
import tempfile
import tracemalloc
import zipfile

import pytest
import xlsxwriter

from shortlist import scratch
from shortlist.platform.datasets.intake import IntakeError, Limits, NeedsInput, Options, archives
from tests.platform.datasets.forms import (
    CLEAN,
    FOLDERS,
    HEADER,
    RECORDS,
    ROWS,
    as_csv,
    as_jsonl,
    as_parquet,
    as_xlsx,
    read,
    zipped,
)


def test_damaged_rows_are_set_aside_with_line_and_reason():
    good = as_csv((n, f"text, number {n}", "a") for n in range(20))
    bad = '7,one, too many,a\n8,"never closed,a\n9,swallowed,b\n10\nid,text,label\n'
    bad += f"11,x,{'y' * 201}\n"
    reading = read(f"id,text,label\n{good}{bad}{good}")
    assert len(reading.rows) == 41
    assert ("swallowed", "b") in reading.pairs
    assert [(row.line, row.reason) for row in reading.set_aside] == [
        (22, "It has 4 cells where 3 were expected."),
        (23, "A quotation mark opens a cell and does not close it properly."),
        (25, "It has 1 cell where 3 were expected."),
        (26, "It repeats the header."),
        (27, "Its label is longer than 200 characters."),
    ]
    assert reading.set_aside[1].cells == ['8,"never closed,a']


def test_a_quote_left_open_to_the_end_loses_no_rows():
    reading = read('text,label\nfirst,a\n"open,a\nthird,b\nfourth,b\n')
    assert reading.pairs == [("first", "a"), ("third", "b"), ("fourth", "b")]
    assert [row.line for row in reading.set_aside] == [3]


def test_quotes_that_never_close_are_not_read_over_and_over():
    with pytest.raises(NeedsInput, match="Set the quotation mark to “none”"):
        read("text,label\n" + 'a","b\n' * 50_000)


def test_a_row_that_ends_early_is_kept_and_reported():
    reading = read(f"{CLEAN}no label here\n")
    assert reading.pairs[-1] == ("no label here", "")
    assert "line 9" in reading.notes[0]


def test_many_uneven_rows_stop_the_import_until_the_delimiter_is_confirmed():
    content = "text,label\n" + "fine,a\nyes, please,b\n" * 4
    with pytest.raises(NeedsInput, match="lines 3, 5, 7, 9"):
        read(content)
    reading = read(content, delimiter="comma")
    assert (len(reading.rows), len(reading.set_aside)) == (4, 4)


def test_bad_json_lines_are_set_aside():
    reading = read('{"text": "cut\n' + as_jsonl(RECORDS) + "42\n" + "[" * 5000 + "\n", "a.jsonl")
    assert reading.pairs == ROWS
    assert [row.line for row in reading.set_aside] == [1, 8, 9]
    assert reading.set_aside[0].reason.startswith("Not valid JSON")


REFUSED = {
    "empty.csv": (b"", "is empty"),
    "blank.csv": (" \n\n,,\n", "no rows"),
    "header-only.csv": ("text,label\n", "no rows below its header"),
    "all-damaged.csv": ("text,label\na,b,c\n", "Line 2: It has 3 cells"),
    "empty.json": ("[]", "no rows"),
    "blank.json": ("\n", "not valid JSON"),
    "settings.json": ('{"a": {"b": 1}, "c": 2}', "no list of records"),
    "cut.json": (json.dumps(RECORDS)[:-20], "not valid JSON"),
    "comma.json": ('[{"text": "a"},]', "not valid JSON"),
    "deep.json": ("[" * 5000 + "]" * 5000, "nested too deeply"),
    "deep-keys.json": ('{"a":' * 20_000 + "1" + "}" * 20_000, "nested too deeply"),
    "deep-record.json": ('[{"text": "a", "b": ' + "[" * 200 + "]" * 200 + "}]", "nested too"),
    "deep-keys.jsonl": ('{"a":' * 20_000 + "1" + "}" * 20_000, "nested too deeply"),
    "long-number.json": (f'[{{"text": "a", "n": {"9" * 5000}}}]', "too large"),
    "half-character.json": ('[{"text": "\\udc00"}]', "half of a character"),
    "prose.jsonl": ("hello\nthere\n", "Line 1: Not valid JSON"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    "scan.csv": (b"%PDF-1.7\n\xe2\xe3\xcf\xd3", "a PDF, a format that is not read"),
    "cut-page.xls": ("<html><table><tr><td>text", "cut short"),
    "page.html": ("<html><p>Hello</p></html>", "without a table"),
    "tickets.xml": ("<?xml version='1.0'?><tickets/>", "is XML"),
    "old-excel.xls": ("<?xml version='1.0'?><Workbook><Table/></Workbook>", "is XML"),
    "config.yml": ("language: en\n", "is YAML without"),
    "cut.yml": ("nlu:\n- intent: [a\n", "not valid YAML on line"),
    "rows.arrow": (b"ARROW1\0\0", "Arrow"),
    "train.spacy": (b"x\x9c\0", "DocBin"),
    "rows.tar.gz": (gzip.compress(b"\0" * 257 + b"ustar\0"), "a tar archive"),
    "picture.csv": (b"\x89PNG\r\n\x1a\n" + b"\0" * 40, "image/png"),
    "letter.docx": (zipped({"word/document.xml": "<a/>"}), "a Word document"),
    "nested.zip": (zipped({"a.zip": zipped({"rows.csv": CLEAN})}), "within a zip"),
    "clutter.zip": (zipped({"README.txt": "Hello"}), "no file of rows"),
    "bzip2.zip": (zipped({"rows.csv": CLEAN}, zipfile.ZIP_BZIP2), "unusual compression"),
    "cut.parquet": (b"PAR1\0\0\0", "cannot be read as Parquet"),
    "cut.xlsx": (as_xlsx({"S": ROWS})[:2000], "cannot be read as a workbook"),
    "empty.xlsx": (as_xlsx({"S": []}), "sheets are empty"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_without_rows_fails_with_its_cause(name):
    content, cause = REFUSED[name]
    with pytest.raises(IntakeError, match=cause) as error:
        read(content, name)
    assert not isinstance(error.value, NeedsInput)


@pytest.mark.parametrize("name", ["deep.json", "deep.jsonl", "deep.json.gz"])
@pytest.mark.parametrize("opening", [b"[", b'{"a":', b'[{"a":'])
def test_deep_nesting_is_refused_before_it_takes_memory(name, opening):
    read(json.dumps(RECORDS), "warm-up.json")
    content = gzip.compress(opening * 10_000) if "gz" in name else opening * 10_000
    tracemalloc.start()
    try:
        with pytest.raises(IntakeError, match="nested too deeply"):
            read(content, name, Limits(cell_bytes=100_000), encoding="utf-8")
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


def test_the_copy_of_a_killed_import_is_removed_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = """
import io
from shortlist.platform.datasets.intake import Limits, Options, open_table
with open_table(io.BytesIO(b"text\\nhello"), "a.csv", Options(), Limits()):
    input("Reading\\n")
"""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as worker:
        worker.stdout.readline()
        scratch.sweep()
        assert len(list(tmp_path.glob("*/upload"))) == 1
        worker.kill()
        worker.wait()
    scratch.sweep()
    assert list(tmp_path.iterdir()) == []


BIG = [{"text": "é" * 51}]
PAST_A_LIMIT = {
    "file.csv": (CLEAN, Limits(file_bytes=100), "100 bytes a file"),
    "unpacked.csv.gz": (gzip.compress(b"a" * 2**21), Limits(file_bytes=2**20), "1 MB a file"),
    "unpacked.xlsx": (zipped({"sheet.xml": "a" * 2**21}), Limits(file_bytes=2**20), "1 MB a file"),
    "twice-packed.zip": (
        zipped({"a.csv.gz": gzip.compress(b"a" * 2**21)}),
        Limits(file_bytes=2**20),
        "1 MB a file",
    ),
    "long-text.zip": (zipped(FOLDERS), Limits(cell_bytes=30), "30 bytes a cell"),
    "many-texts.zip": (zipped(FOLDERS), Limits(rows=5), "5 rows"),
    "unpacked.parquet": (
        as_parquet("SELECT repeat('a', 1000) AS text FROM range(2000)"),
        Limits(file_bytes=2**20),
        "1 MB a file",
    ),
    "endless-cell.xls": ("<table><td>" + "a" * 10**4, Limits(cell_bytes=100), "a cell"),
    "aliases.yml": (
        "nlu:\n- &a {intent: x, examples: [one, two]}\n" + "- *a\n" * 9,
        Limits(rows=5),
        "5 rows",
    ),
    "rows.csv": (CLEAN, Limits(rows=5), "5 rows"),
    "rows.jsonl": (as_jsonl(RECORDS), Limits(rows=5), "5 rows"),
    "cell.csv": ("text\n" + "é" * 51, Limits(cell_bytes=100), "Row 2 .* 100 bytes a cell"),
    "cell.json": (json.dumps(BIG), Limits(cell_bytes=100), "100 bytes a cell"),
    "endless-line.csv": ("text\n" + "a" * 10**4, Limits(cell_bytes=100), "Line 2 .* a cell"),
    "endless-cell.json": (f'[{{"text": "{"a" * 10**6}', Limits(cell_bytes=100), "a cell"),
    "endless-row.csv": ('text\n"' + "a\n" * 10**4, Limits(cell_bytes=100), "Line 2 .* a cell"),
    "labels.csv": (CLEAN, Limits(labels=2), "2 labels"),
    "columns.jsonl": (as_jsonl({str(n): "a"} for n in range(9)), Limits(columns=8), "8 columns"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_refusal_names_the_limit(name):
    content, limits, limit = PAST_A_LIMIT[name]
    with pytest.raises(IntakeError, match=limit) as error:
        read(content, name, limits)
    assert "SHORTLIST_" not in str(error.value)


def test_an_archive_that_understates_its_size_or_has_endless_files_is_refused(monkeypatch):
    honest = zipped({"rows.csv": "text\n" + "a\n" * 2**20})
    lying = honest.replace((5 + 2**21).to_bytes(4, "little"), (100).to_bytes(4, "little"))
    with pytest.raises(IntakeError, match="Bad CRC"):
        read(lying, "a.zip", Limits(file_bytes=2**20))
    monkeypatch.setattr(archives, "LARGEST_INDEX_BYTES", 1_000)
    with pytest.raises(IntakeError, match="too many files"):
        read(zipped({f"{n}.txt": "a" for n in range(50)}), "a.zip")


def test_a_file_at_the_limits_is_read():
    content = as_csv([HEADER, ("é" * 50, "a"), ("two", "A "), ("three", "b")])
    limits = Limits(file_bytes=len(content.encode()), rows=3, cell_bytes=100, labels=2)
    assert len(read(content, limits=limits).rows) == 3


def test_a_small_workbook_that_would_take_gigabytes_is_refused():
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write("CL1048576", "far off")
    with pytest.raises(IntakeError, match="stray cells"):
        read(out.getvalue(), "small.xlsx")


@pytest.mark.parametrize(
    "given",
    [{"encoding": "klingon"}, {"encoding": "zlib"}, {"delimiter": ",,"}, {"header_row": -1}],
)
def test_a_senseless_option_is_named(given):
    with pytest.raises(NeedsInput) as error:
        Options(**given)
    assert [error.value.option] == list(given)

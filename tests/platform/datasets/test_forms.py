"""However a file was saved, it gives the same rows."""

import csv
import datetime
import gzip
import json

import pytest

from tests.platform.datasets.forms import (
    CLEAN,
    HEADER,
    RECORDS,
    ROWS,
    as_csv,
    as_jsonl,
    as_xlsx,
    read,
)

TABLE = [HEADER, *ROWS]
DETAILS = [("Report:", "Tickets"), ("Description", "All of March"), ("Exported", "2026-03-31"), ()]
FORMS = {
    "clean.csv": CLEAN,
    "byte-order-mark.csv": CLEAN.encode("utf-8-sig"),
    "utf-16.csv": CLEAN.encode("utf-16"),
    "utf-16-without-mark.csv": CLEAN.encode("utf-16-le"),
    "windows-1252.csv": CLEAN.encode("cp1252"),
    "semicolons.csv": as_csv(TABLE, delimiter=";"),
    "pipes.csv": as_csv(TABLE, delimiter="|"),
    "tabs.tsv": as_csv(TABLE, delimiter="\t"),
    "excel-unicode-text.txt": as_csv(TABLE, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "sep-line.csv": "sep=;\n" + as_csv(TABLE, delimiter=";"),
    "sep-line-rare-delimiter.csv": "sep=^\r\n" + as_csv(TABLE, delimiter="^"),
    "title.csv": "Tickets, March 2026\n\n" + CLEAN,
    "title-without-gap.csv": "Tickets of March\n" + CLEAN,
    "title-like-a-column.csv": "Feedback\n" + CLEAN,
    "padded-title.csv": as_csv([("Comments", ""), ("", ""), *TABLE], delimiter=";"),
    "export-details.csv": as_csv([*DETAILS, *TABLE]),
    "blank-rows.csv": "\n\n" + as_csv([*TABLE[:3], (), ("", ""), ("  ",), *TABLE[3:], ("", "")]),
    "crlf.csv": as_csv(TABLE, lineterminator="\r\n"),
    "cr.csv": as_csv(TABLE, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "mixed-line-ends.csv": as_csv(TABLE[:3], lineterminator="\r\n") + as_csv(TABLE[3:]).rstrip(),
    "header-spelling.csv": as_csv([(" Text ", "LABEL"), *ROWS]),
    "label-first.csv": as_csv([row[::-1] for row in TABLE]),
    "unnamed-index.csv": as_csv([("", *HEADER), *((n, *row) for n, row in enumerate(ROWS))]),
    "empty-names.csv": as_csv([("text", "", "", "label"), *((t, 1, 2, x) for t, x in ROWS)]),
    "repeated-names.csv": as_csv([(*HEADER, "note", "note"), *((*row, 1, 2) for row in ROWS)]),
    "trailing-delimiter.csv": as_csv([(*row, "") for row in TABLE]),
    "trailing-delimiter-in-rows.csv": as_csv([HEADER, *((*row, "") for row in ROWS)]),
    "quote-all.csv": as_csv(TABLE, quoting=csv.QUOTE_ALL),
    "single-quotes.csv": as_csv(TABLE, quoting=csv.QUOTE_ALL, quotechar="'"),
    "space-after-comma.csv": "label, text\n" + "".join(f"{x}, {as_csv([[t]])}" for t, x in ROWS),
    "nul.csv": CLEAN.replace("post", "post\0"),
    "code-fence.csv": f"```csv\n{CLEAN}```\n",
    "no-header.csv": as_csv(ROWS),
    "CAPITALS.CSV.GZ": gzip.compress(CLEAN.encode("utf-16")),
    "array.json": json.dumps(RECORDS, indent=2),
    "byte-order-mark.json": json.dumps(RECORDS, ensure_ascii=False).encode("utf-8-sig"),
    "utf-16.json": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "under-a-key.json": json.dumps({"count": 6, "users": [{"id": 1}], "tickets": RECORDS}),
    "under-two-keys.json": json.dumps({"result": {"tags": ["a"], "rows": RECORDS}}, indent=1),
    "lists.json": json.dumps(TABLE),
    "lines.jsonl": as_jsonl(RECORDS).replace("\n", "\r\n\r\n"),
    "lines.json": as_jsonl(RECORDS),
    "array.jsonl": json.dumps(RECORDS),
    "lines.ndjson.gz": gzip.compress(as_jsonl(RECORDS).encode()),
    "lines-without-a-suffix": as_jsonl(RECORDS),
    "nul.jsonl": as_jsonl(RECORDS).replace("post", "post\\u0000"),
    "plain.xlsx": as_xlsx({"Tickets": TABLE}),
    "workbook-named.csv": as_xlsx({"Tickets": TABLE}),
    "details-and-offset.xlsx": as_xlsx({"Tickets": [*DETAILS, *TABLE]}, start=(2, 1)),
    "other-sheets.xlsx": as_xlsx(
        {"Notes": [["Read me first"]], "Empty": [], "Tickets": TABLE, "Old": TABLE[:2]},
        hidden=["Old"],
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_rows_of_a_clean_file(name):
    reading = read(FORMS[name], name)
    assert reading.pairs == ROWS
    assert reading.set_aside == []


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gb18030", "我的银行卡还没有收到，请问什么时候可以寄到我家里"),
        ("cp932", "カードがまだ届いていません。いつ発送されますか"),
        ("cp1251", "Моя карта до сих пор не пришла. Когда её отправят"),
    ],
)
def test_legacy_encodings_of_other_scripts(encoding, text):
    rows = [(f"{text} {number}", "card") for number in range(5)]
    assert read(as_csv([HEADER, *rows]).encode(encoding)).pairs == rows


def test_a_guessed_legacy_encoding_is_reported():
    reading = read("text,label\nIt’s broken,a\nok then,b\n".encode("cp1252"))
    assert reading.pairs[0] == ("It’s broken", "a")
    assert "windows-1252. If “It’s broken” looks garbled" in reading.notes[0]


def test_a_lone_json_object_is_one_record():
    assert read('{"text": "hello", "tags": ["a", "b"]}', "one.json").pairs == [("hello", "")]


def test_one_accent_at_the_end_of_a_long_file():
    rows = [("where is my card " * 20, "card")] * 2_000 + [("the café", "billing")]
    assert read(as_csv([HEADER, *rows])).pairs[-1] == ("the café", "billing")


def test_values_stay_as_typed():
    labels = ["NA", "None", "null", "NaN", "01", "1", "1.0", "TRUE", "", " "]
    reading = read(as_csv([("id", *HEADER), *(("00123", " a\r\nb ", x) for x in labels)]))
    assert reading.cells == [["00123", " a\r\nb ", label] for label in labels]
    assert [row.label for row in reading.rows] == [*labels[:8], "", ""]


@pytest.mark.parametrize("name", ["rows.json", "rows.jsonl"])
def test_json_values_keep_their_spelling(name):
    records = [
        '{"id": 12345678901234567890123, "text": "a", "label": 1.10}',
        '{"text": "b", "label": null, "via": {"channel": "web"}, "tags": ["é", 1.0, false]}',
        '{"text": "c", "label": "null"}',
    ]
    reading = read("\n".join(records) if name.endswith("l") else f"[{','.join(records)}]", name)
    assert reading.columns == ["id", "text", "label", "via.channel", "tags"]
    assert reading.cells == [
        ["12345678901234567890123", "a", "1.10", "", ""],
        ["", "b", "", "web", '["é", 1.0, false]'],
        ["", "c", "null", "", ""],
    ]


def test_half_an_emoji_is_replaced():
    assert read('{"text": "hi \\ud83d"}\n', "one.jsonl").pairs == [("hi \ufffd", "")]


def test_workbook_values_read_as_they_are_shown():
    row = ["00123", "=1+1", 1, 0.1 + 0.2, True, datetime.date(2026, 3, 1), "a\r\nb"]
    reading = read(as_xlsx({"S": [["id", *HEADER, "a", "b", "c", "d"], row]}), "rows.xlsx")
    assert reading.cells == [["00123", "=1+1", "1", "0.3", "TRUE", "2026-03-01", "a\r\nb"]]


def test_workbook_rows_have_excels_numbers():
    content = as_xlsx({"S": [("Title",), (), *TABLE]}, start=(2, 1))
    assert read(content, "rows.xlsx").options["header_row"] == 5
    assert read(content, "rows.xlsx", header_row=5).rows[0].line == 6


@pytest.mark.parametrize("name", ["long.csv", "long.tsv"])
def test_a_very_long_cell(name):
    rows = [*ROWS, ("word, " * 150_000 + "end", "card")]
    assert read(as_csv([HEADER, *rows], delimiter="," if "csv" in name else "\t")).pairs == rows


def test_every_column_gets_a_name_of_its_own():
    reading = read(",text,a,a,a_2,,\n0,hello there,1,2,3,4,\n")
    assert reading.columns == ["column_1", "text", "a", "a_3", "a_2", "column_6"]
    assert reading.cells == [["0", "hello there", "1", "2", "3", "4"]]


def test_a_note_far_down_in_an_unnamed_column_is_kept():
    content = "text,label,\n" + "a text,x,\n" * 1_500 + "the last,x,look at this\n"
    reading = read(content)
    assert reading.columns == ["text", "label", "column_3"]
    assert reading.cells[0] == ["a text", "x", ""]
    assert reading.cells[-1] == ["the last", "x", "look at this"]
    assert reading.notes == []


LINES = ["Hi, team", "Where is my card?", '"Urgent" he said; now, please', "it's 5\" wide", "a|b"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lines.txt", "\r\n\r\n".join(LINES)),
        ("header.txt", "\n".join(["Text", *LINES])),
        ("lines.txt.gz", gzip.compress("\n".join(LINES).encode(), mtime=0)),
        ("one-column.csv", as_csv([["text"], *([line] for line in LINES)])),
        ("strings.json", json.dumps(LINES)),
        ("unquoted.tsv", "".join(f"{n}\t{line}\n" for n, line in enumerate(LINES))),
    ],
)
def test_one_text_a_line(name, content):
    assert read(content, name).pairs == [(line, "") for line in LINES]


def test_one_column_with_unquoted_commas():
    assert read("text\nyes, please\nno, thanks\n").pairs == [
        ("yes, please", ""),
        ("no, thanks", ""),
    ]


def test_apostrophes_are_not_quotation_marks():
    rows = [("'tis the season", "a"), ("those are the dogs'", "b"), ("'quoted'", "a")]
    assert read(as_csv([HEADER, *rows])).pairs == rows


def test_a_leading_apostrophe_in_someone_elses_csv_stays():
    assert read("text,label\n'=1+1,a\n").pairs == [("'=1+1", "a")]

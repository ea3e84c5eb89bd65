"""Model-written ordinary files that look a little like another tool's export."""

import random

import pytest

from shortlist.platform.datasets.intake import NeedsInput
from tests.platform.datasets.forms import CLEAN, HEADER, ROWS, as_csv, as_jsonl, read, zipped

MANY = [(f"Here is text number {n}", ["card", "refund", "billing"][n % 3]) for n in range(12)]
MARKED = ("__label__x is what the parser wants", "card")


def beside(*names, cells):
    return as_csv([("text", *names), *((t, *cells(n, x)) for n, (t, x) in enumerate(MANY))])


BESIDE = {
    "flags": beside("label_seen", "label_new", "topic", cells=lambda n, x: (n % 2, n // 6, x)),
    "twice": beside("label", "label", cells=lambda n, x: (x, n % 3)),
    "orders": beside("label", "was_cancelled", cells=lambda n, x: (x, n % 2 == 0)),
    "status": beside("label", "status", cells=lambda n, x: (x, "discarded")),
    "nested": as_jsonl({"text": t, "label": {"name": x, "sure": True}} for t, x in MANY),
    "doc": as_jsonl({"item": {"type": "doc", "content": t}, "label": x} for t, x in MANY),
}


@pytest.mark.parametrize("name", BESIDE)
def test_other_columns_leave_the_labels_alone(name):
    reading = read(BESIDE[name])
    assert [(row.text, *row.labels[0]) for row in reading.rows] == MANY


def test_a_label_of_zero_or_one_is_not_a_column_for_one_label():
    reading = read(beside("label_id", "label_checked", cells=lambda n, x: (n % 2, 1)))
    assert reading.labels == [("0",), ("1",)] * 6


def test_zeros_and_ones_beside_another_likely_label_are_not_taken():
    reading = read(beside("product", "web", "mail", cells=lambda n, x: (x, n % 2, 1 - n % 2)))
    assert (reading.fields, "hold only 0 and 1" in reading.notes[0]) == ([], True)


@pytest.mark.parametrize("path", ["{x}/202{n}", "202{n}/{x}", "{x}/2024/0{n}", "{x}/2024-0{n}"])
def test_folders_of_dates_are_no_labels(path):
    files = {f"{path.format(x=x, n=n % 2 + 1)}/{n}.txt": t for n, (t, x) in enumerate(MANY)}
    assert read(zipped(files), "a.zip").pairs == MANY


def test_a_column_that_was_passed_over_is_named():
    reading = read(beside("status_label", cells=lambda n, x: (x,)))
    assert (reading.fields, "“status_label”" in reading.notes[0]) == ([], True)


def test_paths_are_no_lists():
    paths = ["Card|Lost", "Card|Other", "Refund|Late", "Refund|Other"] * 3
    assert read(beside("label", cells=lambda n, x: (paths[n],))).labels == [(x,) for x in paths]


def test_a_subject_keeps_a_body_that_starts_with_a_bracket():
    for body in ("[10:02] It broke again", ["It broke", "again"]):
        reading = read(as_jsonl([{"title": "Help", "message": body}] * 2))
        assert reading.options["text_columns"] == ["title", "message"]


def test_one_text_does_not_change_the_format():
    assert read(as_csv([("Our cases",), HEADER, *MANY, MARKED])).pairs == [*MANY, MARKED]
    texts = [*(text for text, _ in MANY), MARKED[0], "## intent: none"]
    assert read("\n".join(texts), "a.txt").cells == [[text] for text in texts]


@pytest.mark.parametrize("odd", ["Total", "Printed on 2 pages", "Confidential: call me"])
@pytest.mark.parametrize("above", ["text\nHello there\n", CLEAN])
def test_a_text_that_reads_like_a_footer_takes_no_rows_with_it(above, odd):
    texts, end = [odd, "Where is it", "Still waiting"], ",\n" if above == CLEAN else "\n"
    reading = read(above + "".join(text + end for text in texts) + "\n")
    assert [row.text for row in reading.rows[-3:]] == texts


def test_the_user_has_the_last_word_on_a_footer():
    content = f"{CLEAN}\nTotal,\n\n"
    guessed = read(content)
    assert (guessed.pairs, guessed.options["footer_rows"]) == (ROWS, 1)
    assert read(content, footer_rows=0).pairs == [*ROWS, ("Total", "")]
    assert read(content, footer_rows=2).pairs == ROWS[:-1]
    with pytest.raises(NeedsInput, match="from 0 to 50"):
        read(content, footer_rows=-1)


@pytest.mark.parametrize("delimiter", ",;")
def test_stray_quotation_marks_swallow_no_rows(delimiter):
    rows = [('"Late is all it says', "card"), *MANY[:2], ('It is 5"', "refund"), *MANY]
    content = "\n".join(map(delimiter.join, [HEADER, *rows]))
    assert read(content).pairs == rows
    assert len(read(content, quote='"').rows) == len(MANY) + 1


@pytest.mark.parametrize("order", [1, -1])
def test_stray_quotation_marks_on_adjacent_lines_join_no_rows(order):
    rows = [('"Late is all it says', "card"), ('It is 5"', "refund"), *MANY]
    assert read("\n".join(",".join(row[::order]) for row in [HEADER, *rows])).pairs == rows
    rows = [("Is it this?\nrefund, please", "card"), ("My new, card\nis late", "card"), *MANY]
    assert read(as_csv(row[::order] for row in [HEADER, *rows])).pairs == rows


@pytest.mark.parametrize("delimiter", ",\t")
def test_well_quoted_cells_of_several_lines_stay_whole(delimiter):
    draws = random.Random(0)
    lines = ["Hello", "item|price", "1|000 of them", "|Ann", "yes|please", 'a "b"|c']
    texts = ["\n".join(draws.choices(lines, k=draws.randint(1, 5))) for _ in range(200)]
    rows = [(draws.choice(["card", "refund"]), text.replace("|", delimiter)) for text in texts]
    for order in (1, -1):
        content = as_csv([row[::order] for row in [HEADER[::-1], *rows]], delimiter=delimiter)
        assert read(content).cells == [list(row[::order]) for row in rows]

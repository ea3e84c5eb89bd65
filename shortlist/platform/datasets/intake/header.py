"""Finds the row that names the columns, below any title or export details."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from shortlist.platform.datasets.intake import names
from shortlist.platform.datasets.intake.options import NeedsInput, quoted
from shortlist.platform.datasets.intake.raw import Record

SEARCHED_ROWS = 30
_NUMBER_OR_DATE = re.compile(r"[-+#$£€]?\d[\d\s.,:/TZ+-]*")


def is_number_or_date(cell: str) -> bool:
    return _NUMBER_OR_DATE.fullmatch(cell) is not None


def column(records: Sequence[Record], index: int) -> list[str]:
    """A column's cells that are not empty."""
    return [cell for record in records for cell in record.cells[index : index + 1] if cell]


def usual_width(records: Sequence[Record]) -> int:
    widths = Counter(len(record.cells) for record in records)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def named_header(sample: Sequence[Record]) -> Record | None:
    """The early row with the most usual column names in it."""
    scores = [_header_score(sample, place) for place in range(min(len(sample), SEARCHED_ROWS))]
    return sample[scores.index(max(scores))] if any(scores) else None


def find_header_row(sample: Sequence[Record]) -> int:
    """The header's line, or 0 when the rows plainly start without one."""
    for top, third in zip(sample, sample[2:SEARCHED_ROWS], strict=False):
        if _is_import_ids(third):
            return top.line
    if header := named_header(sample):
        return header.line
    usual = median(_filled(record) for record in sample)
    place = next(place for place, record in enumerate(sample) if _filled(record) > usual / 2)
    first = sample[place]
    evidence = _evidence(first, sample[place + 1 :])
    if evidence > 0:
        return first.line
    if evidence < 0:
        return 0
    raise NeedsInput(
        f"Row {first.line} ({quoted(filter(None, first.cells), 4)}) could be column names or "
        f"data. Set header_row to {first.line} if it names the columns, or to 0 if no row does.",
        "header_row",
        [str(first.line), "0"],
    )


def _is_import_ids(record: Record) -> bool:
    """The third of the header rows that Qualtrics writes."""
    return any(cell.startswith(('{"ImportId"', "{'ImportId'")) for cell in record.cells)


def last_header_line(header: Record, below: Sequence[Record]) -> int:
    """A header may go on in the next rows, which word its names for people or for programs."""
    if not header.cells or not below:
        return header.line
    if ids := [record for record in below[:2] if _is_import_ids(record)]:
        return ids[-1].line
    cells = below[0].cells
    if "Open-Ended Response" in cells and not any(map(is_number_or_date, cells)):  # SurveyMonkey
        return below[0].line
    reworded = {
        cell
        for index, (name, cell) in enumerate(zip(header.cells, cells, strict=False))
        if any(map(str.isalpha, cell))
        and cell not in (values := column(below[1:], index))
        and (names.words(name) == names.words(cell) or _words_numbers(cells, values))
    }
    return below[0].line if len(reworded) > 1 and cells != header.cells else header.line


def _words_numbers(cells: Sequence[str], values: Sequence[str]) -> bool:
    """A row that is all words, above a column that is all numbers or dates."""
    is_words = all(len(cell) > 3 and not cell[0].isdigit() for cell in cells if cell)
    return is_words and len(values) >= 5 and all(map(is_number_or_date, values))


def _filled(record: Record) -> int:
    return sum(map(bool, record.cells))


def _header_score(sample: Sequence[Record], place: int) -> int:
    row = sample[place]
    known = [index for index, cell in enumerate(row.cells) if names.is_known(cell)]
    if not known:
        return 0
    below = [record for record in sample[place + 1 :] if record.cells != row.cells]
    if below and 2 * _filled(row) < median(_filled(record) for record in below):
        return 0
    # "question" may be a label in a row of data; it then does not head a column of long texts.
    heads_texts = any(
        names.is_text(row.cells[index]) and _is_longest(index, below) for index in known
    )
    if len(known) == 1 or place > 0:
        if row.cells[0] and _filled(row) == 1 and below and _filled(below[0]) > 1:
            return 0  # a title such as "Feedback"
        if not _starts_a_table(sample, place) and not (heads_texts and len(known) > 1):
            return 0
        if not heads_texts and _evidence(row, below) < 0:
            return 0
    return len(known) + heads_texts


def _evidence(row: Record, below: Sequence[Record]) -> int:
    """Positive for a header, negative for a row of data."""
    return sum(
        _names_its_column(cell, column(below, index))
        for index, cell in enumerate(row.cells)
        if cell
    )


def _is_longest(index: int, records: Sequence[Record]) -> bool:
    lengths = [len("".join(column(records, other))) for other in range(usual_width(records))]
    return index < len(lengths) and lengths[index] == max(lengths)


def _starts_a_table(sample: Sequence[Record], place: int) -> bool:
    """Whether all that is above the row can be a title or details of the export."""
    row, above = sample[place], sample[:place]
    after_a_gap = bool(above) and above[-1].line + 1 < row.line and _filled(row) > 1
    return after_a_gap or all(
        _filled(record) < _filled(row) or record.cells[0].endswith(":") for record in above
    )


def _names_its_column(cell: str, values: Sequence[str]) -> int:
    """Positive when a cell is unlike the values below it, negative when it is one of their kind."""
    if not values:
        return 0
    if sum(map(is_number_or_date, values)) > 0.9 * len(values):
        return -2 if is_number_or_date(cell) else 3
    if cell in values:
        return -2
    if median(len(value.split()) for value in values) >= 3:
        return -1 if len(cell.split()) >= 3 else int(len(cell.split()) == 1)
    # Where nearly every value comes several times, one that never does stands out.
    seen_once = sum(count == 1 for count in Counter(values).values())
    return int(len(values) >= 10 and seen_once <= 0.05 * len(values))

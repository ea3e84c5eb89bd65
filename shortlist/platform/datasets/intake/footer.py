"""Finds the lines that a report prints below its rows: totals, a copyright, who ran it and when."""

import re
from collections import deque
from collections.abc import Generator, Sequence

from shortlist.platform.datasets.intake.header import is_number_or_date
from shortlist.platform.datasets.intake.raw import Record, Records

SEARCHED_RECORDS = 16
MOST_LINES = 8
LONGEST_LINE = 200
_TOTAL = re.compile(r"(grand )?totals?( ?\(.*\))?:?", re.IGNORECASE)
_SMALL_PRINT = re.compile(
    r"(copyright )?(©|\(c\) \d)|copyright \d{4}|confidential( information)? ?[-–:]"
    r"|(report )?(generated|exported|printed) (by:|(by|at|on)\b.*\d)|total \w+: *\d"
    r"|\(?\d[\d,]* (rows?|records?)( affected| selected)?\)?$",
    re.IGNORECASE,
)


class WithoutFooter:
    """Gives a table's records up to its footer. Once they have all been read, `footer` is known."""

    def __init__(self, records: Records, rows: int | None) -> None:
        self.records = records
        self.rows = rows  # in the footer, if the user has said
        self.footer: list[Record] = []

    def __call__(self) -> Generator[Record, None, None]:
        last: deque[Record] = deque()
        for record in self.records():
            # Of several blank records one is kept, so that they never push a footer out.
            if _has_content(record) or (last and _has_content(last[-1])):
                last.append(record)
                if len(last) > SEARCHED_RECORDS + 2 * (self.rows or 0):
                    yield last.popleft()
        end = list(last)
        if self.rows is None:
            start = _footer_start(end)
        else:
            filled = [at for at, record in enumerate(end) if _has_content(record)]
            start = min(filled[::-1][: self.rows], default=len(end))
        self.footer = list(filter(_has_content, end[start:]))
        yield from end[:start]


def _footer_start(end: Sequence[Record]) -> int:
    """Rows without labels also have one cell, so it takes a footer's words or a clear break."""
    start = len(end)
    while start > 1 and _may_be_footer(_cells(end[start - 1])):
        start -= 1
    gaps = [at for at in range(start, len(end) - 1) if not _has_content(end[at])]
    worded = [at for at in range(start, len(end)) if _is_worded_as_footer(_cells(end[at]))]
    if not worded:
        is_apart = gaps[:1] == [start] and len(end[start - 1].cells) > 2
        return start if is_apart and all(len(each.cells) < 2 for each in end[start:]) else len(end)
    # The report's title may stand between the gap and the small print.
    first = next((at for at in reversed(gaps) if worded[0] - 3 <= at < worded[0]), worded[0])
    lines = sum(map(_has_content, end[first:]))
    # Among texts that stand alone, as in a file without labels, one such wording is chance.
    is_below_a_row = first == start and not _may_be_footer(_cells(end[start - 1]))
    is_narrow = len(end[first].cells) < len(end[start - 1].cells)
    stands_out = first in gaps or lines == 1 or is_narrow or len(_cells(end[first])) > 1
    is_sure = len(worded) > 1 or (is_below_a_row and stands_out)
    return first if is_sure and lines <= MOST_LINES else len(end)


def _has_content(record: Record) -> bool:
    return any(map(str.strip, record.cells))


def _cells(record: Record) -> list[str]:
    return [cell.strip() for cell in record.cells if cell.strip()]


def _may_be_footer(cells: list[str]) -> bool:
    if sum(map(len, cells)) > LONGEST_LINE:
        return False
    if len(cells) > 1 and _TOTAL.fullmatch(cells[0]):
        return all(is_number_or_date(cell) or cell in ("Count", "Sum") for cell in cells[1:])
    if len(cells) == 2 and cells[0].endswith(":"):
        return _is_worded_as_footer(cells)
    # A comma that nobody quoted splits a copyright line.
    return len(cells) < 2 or (cells[-1].endswith("rights reserved.") and len(cells) == 2)


def _is_worded_as_footer(cells: list[str]) -> bool:
    return bool(cells and (_TOTAL.fullmatch(cells[0]) or _SMALL_PRINT.match(" ".join(cells))))

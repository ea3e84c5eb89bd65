"""Finds the lines that a report prints below its rows: totals, a copyright, who ran it and when."""

import re
from collections import deque
from collections.abc import Generator, Sequence

from shortlist.platform.datasets.intake.grid import Record, Records
from shortlist.platform.datasets.intake.header import is_number_or_date

SEARCHED_RECORDS = 16
LONGEST_LINE = 200
_TOTAL = re.compile(r"(grand )?totals?( ?\(.*\))?:?", re.IGNORECASE)
_SMALL_PRINT = re.compile(
    r"(copyright )?(©|\(c\) \d)|copyright \d{4}|confidential( information)? ?[-–:]"
    r"|(report )?(generated|exported|printed) (by:|(by|at|on)\b.*\d)|total \w+: *\d"
    r"|\(?\d[\d,]* (rows?|records?)( affected| selected)?\)?$",
    re.IGNORECASE,
)


class WithoutFooter:
    """Gives a grid's records up to its footer. Once they have all been read, `footer` is known."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self.footer: list[Record] = []

    def __call__(self) -> Generator[Record, None, None]:
        last: deque[Record] = deque()
        for record in self.records():
            # Of several blank records one is kept, so that they never push a footer out.
            if _has_content(record) or (last and _has_content(last[-1])):
                last.append(record)
                if len(last) > SEARCHED_RECORDS:
                    yield last.popleft()
        end = list(last)
        start = _footer_start(end)
        self.footer = list(filter(_has_content, end[start:]))
        yield from end[:start]


def _footer_start(end: Sequence[Record]) -> int:
    """Rows without labels also have one cell, so it takes a footer's words or a clear break."""
    start = len(end)
    while start > 1 and _may_be_footer(_cells(end[start - 1])):
        start -= 1
    gaps = [at for at in range(start, len(end) - 1) if not _has_content(end[at])]
    worded = [at for at in range(start, len(end)) if _is_worded_as_footer(_cells(end[at]))]
    if worded:
        # The report's title may stand between the gap and the small print.
        return next((at for at in reversed(gaps) if worded[0] - 3 <= at < worded[0]), worded[0])
    is_apart = gaps == [start] and len(end[start - 1].cells) > 2
    return start if is_apart and all(len(each.cells) < 2 for each in end[start:]) else len(end)


def _has_content(record: Record) -> bool:
    return any(map(str.strip, record.cells))


def _cells(record: Record) -> list[str]:
    return [cell.strip() for cell in record.cells if cell.strip()]


def _may_be_footer(cells: list[str]) -> bool:
    if sum(map(len, cells)) > LONGEST_LINE:
        return False
    if len(cells) > 1 and _TOTAL.fullmatch(cells[0]):
        return all(is_number_or_date(cell) or cell in ("Count", "Sum") for cell in cells[1:])
    # A comma that nobody quoted splits a copyright line.
    return len(cells) < 2 or (cells[-1].endswith("rights reserved.") and len(cells) == 2)


def _is_worded_as_footer(cells: list[str]) -> bool:
    return bool(cells and (_TOTAL.fullmatch(cells[0]) or _SMALL_PRINT.match(cells[0])))

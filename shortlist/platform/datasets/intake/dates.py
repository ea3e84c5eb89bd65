"""Reads a column of dates, as helpdesks and spreadsheets write them."""

import re
from datetime import UTC, datetime

from dateutil import parser

from shortlist.platform.datasets.intake.options import NeedsInput, quoted

_DAY_AND_MONTH = re.compile(r"(?:^|\s)(\d\d?)([-./])(\d\d?)\2\d\d")
_SINCE_1970 = re.compile(r"\d{10}(\d{3})?")
_LONGEST = 60
_NO_YEAR = datetime(4, 1, 1, tzinfo=UTC)


class Dates:
    """Whether 03/04 is in March or April is a fact about the whole column.

    So every cell is shown to `note` first, and only then are cells `read`.
    """

    def __init__(self, column: str) -> None:
        self.column = column
        self._day_first: dict[bool, int] = {}  # the first line that proves each order
        self._open = ""

    def note(self, line: int, cell: str) -> None:
        try:
            self.read(cell)
        except (ValueError, OverflowError):
            raise self._question(
                f"has {quoted([cell])} on line {line:,}, which is not a date"
            ) from None
        if found := _DAY_AND_MONTH.search(cell):
            first, second = int(found[1]), int(found[3])
            if max(first, second) > 12 or found[2] == ".":
                self._day_first.setdefault(second <= 12, line)
            elif first != second:
                self._open = cell

    def check(self) -> None:
        if len(self._day_first) > 1:
            raise self._question(
                f"has the day first on line {self._day_first[True]:,}, but the month first on "
                f"line {self._day_first[False]:,}"
            )
        if self._open and not self._day_first:
            raise self._question(
                f"does not show whether {quoted([self._open])} has the day or the month first"
            )

    def read(self, cell: str) -> datetime | None:
        """None for an empty cell. A time without a zone is taken as UTC."""
        if not (cell := cell.strip()):
            return None
        if found := _SINCE_1970.fullmatch(cell):
            return datetime.fromtimestamp(int(cell) / (1000 if found[1] else 1), UTC)
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            moment = self._written_out(cell)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)

    def _written_out(self, cell: str) -> datetime:
        day_first = True in self._day_first and not re.match(r"\d{4}", cell)
        moment: datetime = parser.parse(
            cell[:_LONGEST],
            default=_NO_YEAR,
            dayfirst=day_first,
            tzinfos=lambda _, ahead: ahead or 0,
        )
        if moment.year == _NO_YEAR.year:
            raise ValueError("A date has a year.")
        return moment

    def _question(self, cause: str) -> NeedsInput:
        return NeedsInput(
            f"The date column {quoted([self.column])} {cause}. Write its dates like 2026-03-31, "
            "or choose another date column or none.",
            "date_column",
        )

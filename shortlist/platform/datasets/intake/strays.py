"""Tells rows that two stray quotation marks swallowed from a quoted cell of several lines."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

EXAMINED_LINES = 1_000
EXAMINED_CELLS = 100
LONGEST_VALUE = 200
SURELY_ROWS = 20  # so many whole rows between tabs are not a table that was pasted into a cell
_DIGITS = re.compile(r"\d+")


class Strays:
    """Swallowed lines are whole rows, with a cell such as a label that other rows have too."""

    def __init__(self, lines: Iterable[str], delimiter: str) -> None:
        self.delimiter = delimiter
        self.seen: set[tuple[int, str]] = set()
        with suppress(csv.Error):
            for cells in csv.reader(islice(lines, EXAMINED_LINES), delimiter=delimiter):
                self.seen.update(enumerate(self._values(cells)))

    def is_whole_row(self, line: str, width: int) -> bool:
        is_quoted = f'"{self.delimiter}"' in line
        return 0 < width - 1 == line.count(self.delimiter) and not is_quoted

    def swallowed_rows(self, lines: Sequence[str], width: int) -> bool:
        if not all(self.is_whole_row(line, width) for line in (lines[0], lines[-1])):
            return False
        whole = (line for line in lines if self.is_whole_row(line, width))
        rows = [self._values(line.split(self.delimiter)) for line in whole]
        most = max(map(self._familiar, range(len(rows[0])), zip(*rows, strict=True)))
        filled = sum(bool(line.strip()) for line in lines)
        # Texts seldom hold a tab, but are full of the other delimiters.
        if self.delimiter == "\t":
            return 2 * most > filled or len(rows) == filled >= SURELY_ROWS
        # Two lines say little, so they must also lack the space that follows a comma in a text.
        return most == filled and (filled > 2 or f"{self.delimiter} " not in "".join(lines))

    def _familiar(self, place: int, values: Sequence[str]) -> int:
        """In a sorted file, a label may first come far down, and then comes again at once."""
        is_run = len(set(values)) == 1
        return sum(is_run or (place, value) in self.seen for value in values if value)

    def _values(self, typed: list[str]) -> list[str]:
        """Between tabs all numbers are alike. Elsewhere one may be the start of `1,000`."""
        cells = [cell.strip()[:LONGEST_VALUE] for cell in typed[:EXAMINED_CELLS]]
        if self.delimiter == "\t":
            return [_DIGITS.sub("0", cell) for cell in cells]
        return [cell if any(map(str.isalpha, cell)) else "" for cell in cells]

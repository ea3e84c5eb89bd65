"""CSV, TSV and plain text."""

import csv
import re
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from shortlist.platform.datasets.intake import names
from shortlist.platform.datasets.intake.decoding import TextFile
from shortlist.platform.datasets.intake.header import SEARCHED_ROWS
from shortlist.platform.datasets.intake.options import NONE, NeedsInput, Options
from shortlist.platform.datasets.intake.raw import RawTable, Record
from shortlist.platform.datasets.intake.strays import Strays

DELIMITERS = [",", ";", "\t", "|"]
DELIMITER_CHOICES = ["comma", "semicolon", "tab", "pipe", NONE]
MOST_LINES_READ_AGAIN = 1_000_000
_SEP_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_CODE_FENCE = re.compile(r"```\w*\s*")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    spaced: bool = False  # a space follows each delimiter, as in files typed by hand


def read_delimited(file: TextFile, options: Options, *, plain_text: bool) -> RawTable:
    """A file with a `.txt` name is `plain_text`: one text a line, unless it is clearly a table."""
    first = islice(file.lines(), SEARCHED_ROWS)
    head = [line[:100_000].rstrip("\r\n") for line in first if line.strip()]
    declared = _SEP_LINE.fullmatch("".join(head[:1]))
    named = header_dialect(head)
    delimiter = options.delimiter or (declared and declared[1]) or (named and named.delimiter)
    if plain_text and not delimiter and not all("\t" in line for line in head):
        delimiter = NONE

    if not delimiter or (delimiter == "\t" and not options.quote):
        dialect = _sniff(file, delimiter or None)
    elif named and named.delimiter == delimiter:
        dialect = named
    else:
        dialect = Dialect(delimiter, '"')
    if options.quote:
        dialect = replace(dialect, quote=options.quote)
    elif dialect.delimiter == NONE and plain_text:
        dialect = replace(dialect, quote=NONE)
    if dialect.quote == dialect.delimiter != NONE:
        raise NeedsInput("The delimiter and the quotation mark must differ.", "quote")

    used: dict[str, str | int] = {
        "encoding": file.encoding,
        "delimiter": dialect.delimiter,
        "quote": dialect.quote,
    }
    # The csv module has one limit for the whole process; ours is checked on each row.
    csv.field_size_limit(file.limits.row_characters)
    may_stray = not options.quote and dialect.quote == '"' and dialect.delimiter != NONE
    strays = Strays(file.lines(), dialect.delimiter) if may_stray else None
    is_lines = dialect.delimiter == dialect.quote == NONE
    return RawTable(
        "text" if is_lines else "csv",
        lambda: _records(file, dialect, strays),
        used,
        is_bare_lines=dialect.delimiter == NONE and named != Dialect(NONE, '"'),
    )


def header_dialect(lines: list[str]) -> Dialect | None:
    """How the header is written, when one of the first lines is made of usual column names.

    Texts are full of commas and semicolons, so a header says more than any count of them.
    """
    best, most = None, 0
    if lines and _is_lone_text_name(lines[0]):
        best, most = Dialect(NONE, '"'), 1
    for place, line in enumerate(lines):
        for delimiter in DELIMITERS:
            cells = line.split(delimiter)
            known = sum(names.is_known(cell.strip("\"' ")) for cell in cells)
            # One usual name is weak evidence: "Hi, team" is a text, unless all else fits.
            fits = (
                place == 0
                and all(len(cell.split()) <= 2 for cell in cells)
                and 2 * sum(delimiter in other for other in lines) > len(lines)
            )
            if len(cells) > 1 and known > most and (known > 1 or fits):
                quote = "'" if all(re.fullmatch(" ?'.*'", cell) for cell in cells) else '"'
                spaced = all(cell.startswith(" ") for cell in cells[1:])
                best, most = Dialect(delimiter, quote, spaced), known
    return best


def _is_lone_text_name(line: str) -> bool:
    name = line.strip('" ')
    return names.is_known(name) and names.is_text(name) and not set(name) & set(DELIMITERS)


def _sniff(file: TextFile, delimiter: str | None) -> Dialect:
    import duckdb  # slow to load, and most files have a header that makes it needless

    copy = file.path.with_name("sniffed.csv")
    with copy.open("w", encoding="utf-8", errors="replace") as plain:
        plain.writelines(line.rstrip("\r\n").replace("\0", "") + "\n" for line in file.lines())
    try:
        with duckdb.connect(config={"threads": 1, "memory_limit": "1GB"}) as database:
            [(found, quote)] = database.execute(
                "SELECT Delimiter, Quote FROM sniff_csv(?, all_varchar=true, sample_size=-1, "
                "null_padding=true, parallel=false, comment='', max_line_size=?"
                + (", delim=?)" if delimiter else ")"),
                [str(copy), file.limits.cell_bytes * 4, *([delimiter] if delimiter else [])],
            ).fetchall()
    except duckdb.Error as error:
        raise NeedsInput(
            "It is not clear how the file separates its cells. "
            "Choose the delimiter and the quotation mark.",
            "delimiter",
            DELIMITER_CHOICES,
        ) from error
    finally:
        copy.unlink()
    # Only tab-separated files are commonly written without quoting. In others, a quotation mark
    # that breaks the rule is a damaged row. Apostrophes are far commoner than single quoting.
    return Dialect(found, NONE if found == "\t" and quote != '"' else '"')


def _records(
    file: TextFile, dialect: Dialect, strays: Strays | None
) -> Generator[Record, None, None]:
    source = file.lines()
    taken: list[str] = []  # the lines of the record being read
    put_back: deque[str] = deque()

    longest = file.limits.row_characters
    number, read_again, width = 1, 0, 0

    def lines() -> Iterator[str]:
        length = 0
        while line := put_back.popleft() if put_back else next(source, ""):
            length = length + len(line) if taken else len(line)
            if length > longest:
                raise file.limits.cell_too_large(f"Line {number:,}")
            taken.append(line)
            yield line.replace("\0", "")

    def cells_in_a_row() -> int:
        return width if width > 1 else taken[0].count(dialect.delimiter) + 1

    while True:
        reader = csv.reader(
            lines(),
            delimiter="\0" if dialect.delimiter == NONE else dialect.delimiter,
            quotechar=None if dialect.quote == NONE else dialect.quote,
            quoting=csv.QUOTE_NONE if dialect.quote == NONE else csv.QUOTE_MINIMAL,
            skipinitialspace=dialect.spaced,
            strict=True,
        )
        is_stray = dialect.delimiter == "\t"  # Elsewhere a broken quotation is a damaged row.
        with suppress(csv.Error):
            for cells in reader:
                if taken[1:] and strays and strays.swallowed_rows(taken, cells_in_a_row()):
                    is_stray = True
                    break
                is_sep_line = number == 1 and _SEP_LINE.fullmatch(taken[0])
                if not is_sep_line and not (len(cells) == 1 and _CODE_FENCE.fullmatch(cells[0])):
                    yield Record(number, cells)
                number += len(taken)
                width = len(cells) or width
                taken.clear()
            else:
                return
        read_again += len(taken) - 1
        if read_again > MOST_LINES_READ_AGAIN:
            raise NeedsInput(
                f"Many quotation marks are never closed, as on line {number:,}. "
                "Set the quotation mark to “none” if they are part of the texts.",
                "quote",
                [NONE],
            )
        # An unclosed quote swallows the lines after it, so those are read again.
        line = taken[0].rstrip("\r\n")
        if is_stray and strays and strays.is_whole_row(line, cells_in_a_row()):
            yield Record(number, line.split(dialect.delimiter))
        else:
            problem = "A quotation mark opens a cell and does not close it properly."
            yield Record(number, [line], problem)
        number += 1
        put_back.extendleft(reversed(taken[1:]))
        taken.clear()

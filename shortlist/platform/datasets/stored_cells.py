"""An imported dataset's cells, as the records of a file."""

from collections.abc import Iterator
from itertools import count

from shortlist.platform.datasets.intake import Record
from shortlist.platform.datasets.intake.table import is_about_the_label
from shortlist.platform.datasets.rows import pages_of
from shortlist.platform.models import Dataset
from shortlist.platform.work import Lease


def header_of(dataset: Dataset) -> list[str]:
    """Give the dataset's header, with the names that the file repeated."""
    typed = dataset.preview.get("header", [])
    return [*typed, *dataset.columns[len(typed) :]]


def records_of(dataset: Dataset, lease: Lease) -> Iterator[Record]:
    """Rows that were set aside keep their line. Those set aside for their label get another try."""
    stored = dataset.set_aside.order_by("line").values_list("line", "cells", "reason")
    set_aside = (
        Record(line, cells, "" if is_about_the_label(reason) else reason)
        for line, cells, reason in stored.iterator(100)
    )
    lines, waiting = count(1), next(set_aside, None)
    for page in pages_of(dataset):
        lease.check()
        for _, cells in page:
            while waiting and waiting.line == (line := next(lines)):
                yield waiting
                waiting = next(set_aside, None)
            yield Record(line if waiting else next(lines), cells)
    if waiting:
        yield waiting
        yield from set_aside

"""Reading a dataset's rows: a sample of them, or all of them a page at a time."""

import random
from collections.abc import Iterator

from django.db.models import QuerySet

from shortlist.platform.errors import ConflictError
from shortlist.platform.models import Dataset, Row, Run

PAGE_ROWS = 2_000
PAGE_CHARACTERS = 2 * 2**20  # A stalled download holds one page.


def sample_rows(dataset: Dataset, size: int) -> QuerySet[Row]:
    """Give the same random rows each time, bar those that have been erased."""
    positions = random.Random(0).sample(range(dataset.positions), min(size, dataset.positions))
    rows = dataset.rows.filter(position__in=positions)
    if dataset.erased_count and not rows.exists():
        return dataset.rows.filter(pk__in=dataset.rows.order_by("position")[:size])
    return rows


def page_rows(dataset: Dataset) -> int:
    return max(1, min(PAGE_ROWS, PAGE_CHARACTERS // (dataset.longest_row + 1)))


def pages_of(dataset: Dataset) -> Iterator[list[tuple[int, list[str]]]]:
    """Give each row's id and cells, in the order of the file."""
    size = page_rows(dataset)
    for start in range(0, dataset.positions, size):
        rows = dataset.rows.filter(position__gte=start, position__lt=start + size)
        page = list(rows.order_by("position").values_list("id", "cells"))
        require_still_there(dataset)
        if page:
            yield page


def require_still_there(work: Dataset | Run) -> None:
    """Call after each read. Breaking a download off tells the client that it is not whole."""
    if not type(work)._base_manager.filter(pk=work.pk).exists():
        raise ConflictError(f"“{work}” was deleted during its export.")

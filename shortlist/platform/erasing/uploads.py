"""Uploads that have not been imported. A file cannot be edited, so it goes or stays whole."""

from shortlist.classifiers.texts import text_key
from shortlist.platform.datasets import importing
from shortlist.platform.datasets.intake import (
    IntakeError,
    NeedsInput,
    Options,
    TableRow,
    open_table,
)
from shortlist.platform.datasets.label_columns import known_to
from shortlist.platform.erasing.finding import Found, Search
from shortlist.platform.models import Dataset, Erasure
from shortlist.platform.work import Lease


def to_search(search: Search, found: Found) -> list[Dataset]:
    """With the rereads that wait for a person, whose previews show their source's rows."""
    return [
        dataset
        for dataset in search.project.datasets.filter(row_count=0)
        if (
            search.by != Erasure.By.DATASET
            if dataset.file
            else dataset.reread_from_id in {None, *found.dataset_ids} and not dataset.is_active
        )
    ]


def to_discard(erasure: Erasure, search: Search, found: Found, lease: Lease) -> list[Dataset]:
    """One that came after the erasure was asked for is new data, and is left to its import."""
    return [
        dataset
        for dataset in to_search(search, found)
        if not dataset.file
        or (dataset.created_at < erasure.created_at and _may_hold(dataset, search, found, lease))
    ]


def _may_hold(dataset: Dataset, search: Search, found: Found, lease: Lease) -> bool:
    options = Options(**dataset.options, known_fields=known_to(search.project))
    try:
        with (
            dataset.file.open("rb") as upload,
            open_table(upload, dataset.filename, options, importing.limits()) as table,
        ):
            for row in table.rows():
                lease.check()
                if search.is_in(row.cells, table.columns, found.gone) or (
                    isinstance(row, TableRow) and text_key(row.text) in found.gone
                ):
                    return True
    except (IntakeError, NeedsInput, FileNotFoundError):
        return True
    return False

"""The step that turns an uploaded file into a dataset's rows.

It reads the file twice. The first pass stores nothing, so a refusal or a question is quick. The
second loads every row in one transaction, so a failure leaves nothing half-made.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connection, transaction

from shortlist.classifiers.texts import text_key
from shortlist.platform.dataset_report import report_on
from shortlist.platform.errors import InputError
from shortlist.platform.intake import (
    IntakeError,
    Limits,
    NeedsInput,
    Options,
    SetAside,
    Survey,
    Table,
    TableRow,
    open_table,
    survey,
)
from shortlist.platform.labels import ensure_labels, labels_in_use
from shortlist.platform.models import Dataset, Label, Project, Row, SetAsideRow
from shortlist.platform.models.projects import MAX_LABEL_LENGTH
from shortlist.platform.spelling import label_key
from shortlist.platform.work import Lease, NeedsInputError

# A row to be stored: its text, its label's id, the caller's own id for it, and its cells.
NewRow = tuple[str, int | None, str, list[str]]
PROGRESS_ROWS = 5_000
ANALYZE_FROM_ROWS = 50_000
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def limits() -> Limits:
    return Limits(
        file_bytes=settings.MAX_FILE_BYTES,
        rows=settings.MAX_ROWS,
        cell_bytes=settings.MAX_CELL_BYTES,
        labels=settings.MAX_LABELS,
        label_characters=MAX_LABEL_LENGTH,
    )


def import_file(dataset: Dataset, lease: Lease) -> None:
    if dataset.row_count:
        return
    options = Options(**dataset.options)
    lease.progress("Opening the file", 0, 0)
    try:
        with (
            dataset.file.open("rb") as upload,
            open_table(upload, dataset.filename, options, limits()) as table,
        ):
            found = survey(table, options, lambda read: lease.progress("Reading rows", read, 0))
            _store_preview(dataset, lease, table.preview | _counts(found))
            if dataset.stops_at_preview:
                raise NeedsInputError("Check the preview, then confirm the import.")
            with lease.commit():
                _load(dataset, table, found, lease)
    except NeedsInput as error:
        question = {"option": error.option, "choices": error.choices}
        _store_preview(dataset, lease, error.preview | {"question": question})
        raise NeedsInputError(str(error)) from error
    except IntakeError as error:
        _store_preview(dataset, lease, {})
        raise InputError(str(error)) from error
    if found.rows >= ANALYZE_FROM_ROWS:
        # Otherwise the first run's queries are planned for the table as it was before.
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {Row._meta.db_table}")


def copy_rows(dataset: Dataset, rows: Iterable[NewRow]) -> None:
    _copy(
        f"{Row._meta.db_table} (dataset_id, position, text, text_key, label_id, item_id, cells)",
        (
            (dataset.pk, position, text, text_key(text), label_id, item_id, _to_json(cells))
            for position, (text, label_id, item_id, cells) in enumerate(rows)
        ),
    )


def _copy(target: str, rows: Iterable[tuple[object, ...]]) -> None:
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {target} FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row)


def _store_preview(dataset: Dataset, lease: Lease, preview: dict[str, Any]) -> None:
    with lease.commit():
        dataset.store(preview=preview)


def _counts(found: Survey) -> dict[str, Any]:
    names: dict[str, str] = {}
    labels: Counter[str] = Counter()
    for spelling, count in found.spellings.most_common():
        labels[names.setdefault(label_key(spelling), spelling.strip())] += count
    return {
        "rows": found.rows,
        "labels": labels.most_common(),
        "set_aside": found.set_aside,
        "first_set_aside": [[row.line, row.reason] for row in found.first_set_aside],
        "non_ascii_texts": found.non_ascii_texts,
        "notes": found.notes,
    }


def _load(dataset: Dataset, table: Table, found: Survey, lease: Lease) -> None:
    labels = _labels(dataset.project, found.spellings)
    label_ids = {spelling: label.pk for spelling, label in labels.items()}

    def rows() -> Iterator[NewRow]:
        imported = (row for row in table.rows() if isinstance(row, TableRow))
        for done, row in enumerate(imported):
            if done % PROGRESS_ROWS == 0:
                lease.progress("Importing rows", done, found.rows)
            yield row.text, label_ids.get(row.label), "", row.cells

    copy_rows(dataset, rows())
    if found.set_aside:
        _copy(
            f"{SetAsideRow._meta.db_table} (dataset_id, line, reason, cells)",
            (
                (dataset.pk, row.line, row.reason, _to_json(row.cells))
                for row in table.rows()
                if isinstance(row, SetAside)
            ),
        )
    lease.progress("Looking for copies", found.rows, found.rows)
    dataset.row_count, dataset.set_aside_count = found.rows, found.set_aside
    transaction.on_commit(partial(dataset.file.storage.delete, str(dataset.file.name)))
    dataset.store(
        file="",
        columns=table.columns,
        row_count=found.rows,
        labelled_count=found.spellings.total(),
        set_aside_count=found.set_aside,
        longest_row=found.longest_row,
        total=found.rows,
        report=report_on(dataset, found.spellings, labels, found.notes),
    )


def _labels(project: Project, spellings: Counter[str]) -> dict[str, Label]:
    """The label for each spelling. A new label is named by its commonest spelling."""
    known = {alias.key: alias.label for alias in project.aliases.select_related("label")}
    # Adding labels locks them until the last row is in, so that is done only when needed.
    if all(label_key(spelling) in known for spelling in spellings):
        return {spelling: known[label_key(spelling)] for spelling in spellings}
    labels = ensure_labels(project, [spelling for spelling, _ in spellings.most_common()])
    if labels_in_use(project).count() > settings.MAX_LABELS:
        raise InputError(
            f"With this file's labels the project would pass the limit of {settings.MAX_LABELS:,} "
            "labels. Upload it to another project, or raise SHORTLIST_MAX_LABELS."
        )
    return labels

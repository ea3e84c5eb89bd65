"""What each export holds.

Rows are fetched a page at a time, so a slow download holds no transaction or cursor open.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from shortlist.platform.datasets.intake.names import PREDICTION_COLUMNS
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.exports import writers
from shortlist.platform.exports.writers import Rows, Value
from shortlist.platform.live import rows as live_rows
from shortlist.platform.models import Dataset, Role, Run, User
from shortlist.platform.models.label_values import each_id, named, shown
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require

PAGE_ROWS = 2_000
PAGE_CHARACTERS = 2 * 2**20  # A stalled download holds one page.
NOT_CLASSIFIED: list[Value] = [None] * len(PREDICTION_COLUMNS)


def export_run(user: User, run: Run, file_format: str) -> StreamingHttpResponse:
    """Every row of the run's dataset. In a partial run, those without an answer yet are blank."""
    require(user, run.project, Role.VIEWER)
    run, dataset = run.whole, run.dataset
    own, count = dataset.columns, dataset.row_count
    name = f"{_stem(dataset)}-run-{run.number}{'' if run.is_ready else '-partial'}"
    if run.is_live:
        own, count = live_rows.COLUMNS, run.predictions.count()
        name = f"live-rows-model-{run.model.number}"
    columns = [*own, *_beside(own, _run_columns(run))]
    if dataset.set_aside_count:
        name += f"-without-{dataset.set_aside_count}-set-aside"
    sheet = "Results" if run.is_ready else "Partial results"
    response = _download(name, file_format, columns, _run_rows(run), count, sheet)
    response["X-Shortlist-Partial"] = "false" if run.is_ready else "true"
    response["X-Shortlist-Set-Aside"] = dataset.set_aside_count
    activity.record(user, run.project, "exported", run)
    return response


def export_dataset(user: User, dataset: Dataset, file_format: str) -> StreamingHttpResponse:
    _require_ready(user, dataset)
    rows = (cells for page in pages_of(dataset) for _, cells in page)
    name = _stem(dataset)
    response = _download(name, file_format, dataset.columns, rows, dataset.row_count, "Rows")
    activity.record(user, dataset.project, "exported", f"the dataset “{dataset}”")
    return response


def export_set_aside(user: User, dataset: Dataset, file_format: str) -> StreamingHttpResponse:
    """Each row's line and reason, its cells by column, and any cells past the last column."""
    _require_ready(user, dataset)
    line, reason, extra = _beside(dataset.columns, ["line", "reason", "extra_cells"])
    columns = [line, reason, *dataset.columns, extra]
    name, rows = f"{_stem(dataset)}-set-aside", _set_aside_rows(dataset)
    response = _download(name, file_format, columns, rows, dataset.set_aside_count, "Set aside")
    activity.record(user, dataset.project, "exported", f"the set-aside rows of “{dataset}”")
    return response


def _download(
    name: str, file_format: str, columns: list[str], rows: Rows, row_count: int, sheet_name: str
) -> StreamingHttpResponse:
    if file_format == "csv":
        content = writers.write_csv(columns, rows)
    elif file_format == "jsonl":
        content = writers.write_jsonl(columns, rows)
    elif file_format == "xlsx":
        writers.check_fits_a_sheet(row_count)
        content = writers.write_xlsx(columns, rows, sheet_name)
    elif file_format == "parquet":
        content = writers.write_parquet(columns, rows)
    else:
        raise InputError(f"Export as one of {', '.join(writers.CONTENT_TYPES)}.", "format")
    response = StreamingHttpResponse(content, content_type=writers.CONTENT_TYPES[file_format])
    response["Content-Disposition"] = str(content_disposition_header(True, f"{name}.{file_format}"))
    return response


def _require_ready(user: User, dataset: Dataset) -> None:
    require(user, dataset.project, Role.VIEWER)
    if not dataset.is_ready:
        raise ConflictError(f"“{dataset}” is not imported, so there is nothing to export.")


def _stem(dataset: Dataset) -> str:
    suffixes = r"(?i)(\.(csv|tsv|txt|xlsx?|ods|json|jsonl|ndjson|parquet|gz|zip))+$"
    stem = re.sub(suffixes, "", dataset.name)
    return re.sub(r"[^\w-]+", "-", stem).strip("-")[:80] or "dataset"


def _beside(theirs: Sequence[str], ours: Sequence[str]) -> list[str]:
    """Our column names, changed where the user's file has them already."""
    taken = {name.casefold() for name in theirs}
    free = []
    for name in ours:
        candidate = name
        while candidate.casefold() in taken:
            candidate = f"shortlist_{candidate}"
        taken.add(candidate.casefold())
        free.append(candidate)
    return free


def _page_rows(dataset: Dataset) -> int:
    return max(1, min(PAGE_ROWS, PAGE_CHARACTERS // (dataset.longest_row + 1)))


def pages_of(dataset: Dataset) -> Iterator[list[tuple[int, list[str]]]]:
    """Each row's id and cells, in the order of the file."""
    size = _page_rows(dataset)
    for start in range(0, dataset.positions, size):
        rows = dataset.rows.filter(position__gte=start, position__lt=start + size)
        page = list(rows.order_by("position").values_list("id", "cells"))
        _require_still_there(dataset)
        if page:
            yield page


def _run_columns(run: Run) -> list[str]:
    return [
        f"{part.field_name}_{name}" if part.leader_id else name
        for part in run.parts
        for name in PREDICTION_COLUMNS
    ]


def _run_rows(run: Run) -> Iterator[list[Value]]:
    for page in live_rows.pages_of(run) if run.is_live else pages_of(run.dataset):
        by_field = [_answers(part, page[0][0], page[-1][0]) for part in run.parts]
        _require_still_there(run)
        for row_id, cells in page:
            row: list[Value] = [*cells]
            for answers in by_field:
                row += answers.get(row_id, NOT_CLASSIFIED)
            yield row


def _answers(run: Run, first: int, last: int) -> dict[int, list[Value]]:
    """One field's cells, for the rows with these ids and those between."""
    accuracy = run.certified_accuracy or (run.model.policy or {}).get("promised_accuracy")
    word = "certified" if run.certified_accuracy else "expected"
    promise = f"{word} {100 * accuracy:g}%" if accuracy else None
    # The first columns' names do not tell an import whose they are; see `names.MODEL_CELL`.
    is_clear = run.leader_id or run.field == run.project.field
    model = str(run.model) if is_clear else f"{run.model} ({run.field})"
    several = run.field.takes_several
    settled = run.predictions.filter(
        row__gte=first, row__lte=last, llm_gain__isnull=True
    ).values_list(
        "row_id", "annotation", f"annotation__{run.field.column}", "bulk_accept",
        "reason_before_clash", "predicted_label", "confidence", "shortlist", "decided_by",
        "needs_review",
    )  # fmt: skip
    answers: dict[int, list[Any]] = {}
    for row_id, decision, decided, accept, clash, predicted, *details, unsure in settled:
        label, final = predicted, predicted if clash is None else ""
        if decision:
            if not run.label_names.keys() >= set(
                each_id(decided)
            ):  # added since the download began
                del run.label_names
            final = named(decided, run.label_names)
        if several:
            label, final = (shown(value) if value else None for value in (label, final))
        answers[row_id] = [
            label,
            *details,
            unsure,
            final if decision or accept else None,
            final,
            None if unsure else promise,
            model,
            bool(accept and not decision),
        ]
    return answers


def _require_still_there(work: Dataset | Run) -> None:
    """Call after each read. Breaking the download off tells the client that it is not whole."""
    if not type(work)._base_manager.filter(pk=work.pk).exists():
        raise ConflictError(f"“{work}” was deleted during its export.")


def _set_aside_rows(dataset: Dataset) -> Iterator[list[Value]]:
    width, after = len(dataset.columns), 0
    rows = dataset.set_aside.order_by("line").values_list("line", "reason", "cells")
    while page := list(rows.filter(line__gt=after)[: _page_rows(dataset)]):
        for line, reason, cells in page:
            yield [line, reason, *(cells + [""] * width)[:width], cells[width:] or None]
        after = page[-1][0]
    _require_still_there(dataset)

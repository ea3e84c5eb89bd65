"""One text: all that was said of it, and the runs that hold it."""

from typing import Any

from django.db.models import Count, Max
from django.http import HttpResponse

from shortlist.platform.models import Annotation, Prediction, Row, Source
from shortlist.platform.review import annotations
from shortlist.web.pages import Request, about, show

SHOWN = 50


@about(Row)
def detail(request: Request, row: Row) -> HttpResponse:
    project = row.dataset.project
    copies = annotations.rows_with(project, row.text_key)
    first_copies = copies.order_by("dataset_id", "position").distinct("dataset_id")
    predictions = Prediction.objects.filter(
        run__in=list(project.runs.values_list("pk", flat=True)),
        row__in=list(first_copies.values_list("pk", flat=True)),
    )
    return show(
        request,
        "datasets/text.html",
        project,
        row=row,
        copies=copies.count(),
        cells=zip(row.dataset.columns, row.cells, strict=False),
        predictions=predictions.select_related("run__model").order_by("-run_id")[:SHOWN],
        **history_of(row),
    )


def history_of(row: Row) -> dict[str, Any]:
    """For `datasets/history.html`: people's decisions, and each file's labels with their counts."""
    project = row.dataset.project
    decisions = annotations.decisions(project).filter(text_key=row.text_key)
    in_files = Annotation.objects.filter(
        source=Source.FILE, row__in=annotations.rows_with(project, row.text_key)
    )
    grouped = in_files.values("row__dataset", "row__dataset__name", "label")
    today = project.current_labels()
    return {
        "decisions": decisions.select_related("user", "label", "prediction__run")[:SHOWN],
        "standing": decisions.filter(undone_at=None).first(),
        "file_labels": [
            said | {"label": today[said["label"]]}
            for said in grouped.annotate(rows=Count("pk"), at=Max("created_at")).order_by("-at")[
                :SHOWN
            ]
        ],
    }

"""Finding a project's live rows, the runs that answered them, and what waits for people."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery

from shortlist.platform.models import Dataset, Prediction, Project, Row, Run
from shortlist.platform.models.runs import IN_QUEUE

# Counting on would slow every page, and tell people nothing more.
MOST_COUNTED = 10_000
COLUMNS = ["id", "received_at", "text"]
PAGE_ROWS = 200


@dataclass(frozen=True)
class Waiting:
    """Up to MOST_COUNTED of each. With several fields, a row counts once for each."""

    run: Run
    open: int
    checks: int


def rows_with_ids(project: Project, item_ids: Iterable[str]) -> QuerySet[Row]:
    """Every live row that came with one of these ids, replaced and expired ones too.

    Whoever deletes one deletes its `LiveRow` as well. Its checks stay, as they hold no text.
    """
    live = Dataset.with_live.filter(project=project, is_live=True)
    return Row.objects.filter(dataset__in=live, item_id__in=list(item_ids))


def key_of(item_id: str) -> UUID:
    return UUID(bytes=blake2b(item_id.encode(), digest_size=16).digest())


def runs_of(project: Project) -> QuerySet[Run]:
    """One for each model that has answered live rows, the newest first."""
    runs = Run.with_parts.filter(project=project, is_live=True, leader=None)
    return runs.select_related("model").defer("model__report", "model__policy", "model__pairs")


def since(run: Run, moment: datetime) -> QuerySet[Prediction]:
    """By the rows' ids, which rise with time, so that an index finds them."""
    later = run.project.live_rows.filter(is_expired=False, created_at__gte=moment)
    first = later.order_by("created_at", "pk").values_list("pk", flat=True).first()
    return run.predictions.filter(row__gte=first) if first else run.predictions.none()


def open_checks(run: Run) -> QuerySet[Prediction]:
    """Those of accepted rows first, then the newest week's, and then in the order drawn."""
    drawn = run.predictions.filter(live_check__week__in=run.weeks.all(), live_check__answer=None)
    return drawn.order_by("-live_check__was_accepted", "-live_check__week_id", "live_check__id")


def waiting_in(run: Run) -> Waiting:
    def count(rows: Iterable[QuerySet[Any]]) -> int:
        return min(MOST_COUNTED, sum(each[:MOST_COUNTED].count() for each in rows))

    # So that the queue's index alone answers it.
    queues = (
        part.predictions.filter(IN_QUEUE).order_by("-priority").values("priority")
        for part in run.parts
    )
    return Waiting(run.whole, count(queues), count(map(open_checks, run.parts)))


def waiting(project: Project) -> list[Waiting]:
    """Of the models that still have rows."""
    one_row = Prediction.objects.filter(run=OuterRef("pk")).order_by("row_id").values("row")[:1]
    runs = runs_of(project).alias(one_row=Subquery(one_row)).exclude(one_row=None)
    return [waiting_in(run) for run in runs]


def pages_of(run: Run) -> Iterator[list[tuple[int, list[str]]]]:
    """For an export: each row's id, and its values in COLUMNS."""
    rows = run.predictions.order_by("row_id").values_list(
        "row", "row__item_id", "row__live__created_at", "row__text"
    )
    after = 0
    while page := list(rows.filter(row__gt=after)[:PAGE_ROWS]):
        yield [(pk, [item, at.isoformat(timespec="seconds"), text]) for pk, item, at, text in page]
        after = page[-1][0]

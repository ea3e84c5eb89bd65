"""The counts of live rows by day."""

from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Max, Q, QuerySet, Sum

from shortlist.platform import locks
from shortlist.platform.models import Field
from shortlist.platform.models.live import ALL_LABELS

FOLD = """
    WITH loose AS (DELETE FROM platform_tally WHERE NOT is_folded RETURNING *)
    INSERT INTO platform_tally AS t (field_id, day, label, rows, accepted, labelled, is_folded)
    SELECT field_id, day, label, sum(rows), sum(accepted), sum(labelled), true
    FROM loose GROUP BY field_id, day, label
    ON CONFLICT (field_id, day, label) WHERE is_folded DO UPDATE SET
        rows = t.rows + excluded.rows,
        accepted = t.accepted + excluded.accepted,
        labelled = t.labelled + excluded.labelled
"""


class Counts(NamedTuple):
    rows: int
    accepted: int
    labelled: int


@transaction.atomic
def fold() -> None:
    if locks.try_tallies():
        with connection.cursor() as cursor:
            cursor.execute(FOLD)


def by_day(field: Field, first: date, last: date) -> dict[date, Counts]:
    days = _between(field, first, last).filter(label=ALL_LABELS).values_list("day").order_by("day")
    sums = days.annotate(Sum("rows"), Sum("accepted"), Sum("labelled")).filter(rows__sum__gt=0)
    return {day: Counts(*counts) for day, *counts in sums}


def last_week(field: Field, day: date) -> Counts:
    """The seven days up to this one."""
    days = by_day(field, day - timedelta(days=6), day).values()
    return Counts(*map(sum, zip(Counts(0, 0, 0), *days, strict=True)))


def last_day(field: Field, until: date) -> date | None:
    """Give the last day, up to the given one, that had rows."""
    return _between(field, date.min, until).aggregate(last=Max("day"))["last"]


def labels_by_day(field: Field, first: date, last: date) -> dict[date, Counter[str]]:
    """The rows that each label was predicted for, by its name of today.

    Merged tags stay apart, because the counts cannot tell how many rows had both.
    """
    each_own = dict(field.labels.values_list("pk", "name"))
    names = each_own if field.takes_several else field.current_names()
    found: defaultdict[date, Counter[str]] = defaultdict(Counter)
    groups = _between(field, first, last).values_list("day", "label").annotate(Sum("rows"))
    for day, label, rows in groups:
        if label in names:
            found[day][names[label]] += rows
    return found


def _between(field: Field, first: date, last: date) -> QuerySet[Any]:
    # Spelt out, because each kind has an index of its own.
    return field.tallies.filter(Q(is_folded=True) | Q(is_folded=False), day__range=(first, last))

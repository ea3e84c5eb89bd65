"""A run's themes: showing them, and making one a label."""

from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from shortlist.classifiers.data.spelling import label_key
from shortlist.platform.datasets.cleaned import CleanedStart
from shortlist.platform.errors import ConflictError
from shortlist.platform.locks import lock_decisions, lock_labels
from shortlist.platform.models import Label, Prediction, Role, Run, Theme, User
from shortlist.platform.projects import activity, labels
from shortlist.platform.projects.access import require
from shortlist.platform.runs.predictions import NONE_FITS
from shortlist.platform.runs.removing import leave_bulk_accepts

SHOWN_CHARACTERS = 300


def themes_of(run: Run) -> list[Theme]:
    return with_texts(list(run.themes.select_related("label__merged_into").defer("text_keys")))


def with_texts(themes: list[Any]) -> list[Any]:
    """Adds `texts`: the typical predictions, each with its `id` and the start of its `text`."""
    typical = Prediction.objects.filter(pk__in=[pk for theme in themes for pk in theme.typical])
    starts = typical.values("id", text=CleanedStart("row__text", SHOWN_CHARACTERS))
    rows = {row["id"]: row for row in starts}
    for theme in themes:
        theme.texts = [rows[pk] for pk in theme.typical if pk in rows]
    return themes


def rows_of(theme: Theme) -> QuerySet[Prediction]:
    run = theme.run
    return run.predictions.filter(row__dataset=run.dataset_id, row__text_key__in=theme.text_keys)


def offered_label(prediction: Prediction) -> Label | None:
    """The label of the theme that queued this row."""
    if not prediction.in_theme:
        return None
    holding = Theme.objects.filter(
        run=prediction.run_id, label__isnull=False, text_keys__contains=[prediction.row.text_key]
    )
    theme = holding.order_by("id").last()
    return theme.label_today if theme else None


@transaction.atomic
def make_label(user: User, theme: Theme, name: str) -> int:
    """Give the theme a label, new unless one has that name, and say how many rows are queued.

    It decides nothing: people still answer each row. Asking again changes nothing.
    """
    project = theme.run.project
    require(user, project, Role.EDITOR)
    lock_decisions(project.pk)
    lock_labels(project.pk)
    try:
        theme.refresh_from_db()
    except Theme.DoesNotExist:
        raise ConflictError(
            "This run no longer has that theme. Look at its themes again."
        ) from None
    field = theme.run.field
    is_known = field.aliases.filter(key=label_key(name)).exists()
    known = labels.find_label(field, name) if is_known else None
    if made := theme.label_today:
        if made != known:
            raise ConflictError(f"This theme has already become the label “{made}”.", "name")
        return 0
    theme.label = known or labels.add_label(user, field, name)
    theme.save(update_fields=["label"])
    count = _queue(theme)
    activity.record(user, project, "queued", f"{count:,} rows of {theme.run} for “{theme.label}”")
    return count


def _queue(theme: Theme) -> int:
    """Open every row of the theme that nobody has given a label, and put it first.

    A "none of these" stays on record until somebody answers anew.
    """
    rows = rows_of(theme).filter(Q(annotation=None) | NONE_FITS)
    leave_bulk_accepts(rows)
    return rows.update(in_theme=True, answer_is_outdated=Q(annotation__isnull=False))

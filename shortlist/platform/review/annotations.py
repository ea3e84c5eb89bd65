"""The one record of what files and people said of a project's texts.

A person's annotation is a decision. The latest decision on a text in a field stands, and every
prediction of that text in that field points to it.
"""

from collections.abc import Iterable
from datetime import datetime

from django.core.exceptions import PermissionDenied
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from shortlist.platform import locks
from shortlist.platform.errors import ConflictError
from shortlist.platform.label_values import Ids
from shortlist.platform.live import following
from shortlist.platform.models import (
    Annotation,
    Dataset,
    Field,
    Prediction,
    Project,
    Role,
    Row,
    Source,
    User,
)
from shortlist.platform.models.annotations import BY_PEOPLE
from shortlist.platform.projects.access import require


def file_labels(datasets: Iterable[Dataset]) -> QuerySet[Annotation]:
    """One for each labelled row in each field."""
    return Annotation.objects.filter(source=Source.FILE, row__dataset__in=datasets).order_by()


def file_label_of(field: Field, row: str = "row") -> Subquery:
    """The ids that a row has in its file, for a query in which `row` leads to it."""
    of_row = Annotation.objects.filter(source=Source.FILE, field=field, row=OuterRef(row))
    return Subquery(of_row.order_by().values(field.column)[:1])


def decisions(within: Project | Field) -> QuerySet[Annotation]:
    """People's annotations, the newest first, with those that were undone or replaced."""
    fields = [within] if isinstance(within, Field) else list(within.fields.all())
    return Annotation.objects.filter(BY_PEOPLE, field__in=fields)


def standing(within: Project | Field, at: datetime | None = None) -> QuerySet[Annotation]:
    """The decision that stands for each text that has one, or that stood `at` some time."""
    then = Q(created_at__lte=at) & ~Q(undone_at__lte=at) if at else Q(undone_at=None)
    valid = decisions(within).filter(then)
    same = valid.filter(field=OuterRef("field"), text_key=OuterRef("text_key"))
    return valid.filter(~Exists(same.filter(pk__gt=OuterRef("pk"))))


def rows_with(project: Project, text_key: int) -> QuerySet[Row]:
    return Row.objects.filter(dataset__project=project, text_key=text_key)


def record(
    user: User,
    field: Field,
    row: Row,
    ids: Ids,
    source: Source,
    prediction: Prediction | None = None,
) -> Annotation:
    """Call with the project's decisions locked."""
    decision = Annotation.objects.create(
        project_id=field.project_id,
        field=field,
        text_key=row.text_key,
        row=row,
        label_id=None if isinstance(ids, list) else ids,
        tags=ids if isinstance(ids, list) else None,
        source=source,
        prediction=prediction,
        user=user,
    )
    _show_in_runs(decision, decision)
    return decision


@transaction.atomic
def undo(user: User, decision: Annotation) -> None:
    """Take back one's own decision. The one before it stands again."""
    project = decision.project
    require(user, project, Role.REVIEWER)
    if decision.user_id != user.pk or decision.source == Source.FILE:
        raise PermissionDenied("Only its author can undo a review. Review the row again instead.")
    locks.lock_decisions(project.pk)
    decision.refresh_from_db(fields=["undone_at"])
    if decision.undone_at:
        return
    of_text = standing(decision.field).filter(text_key=decision.text_key)
    if of_text.first() != decision:
        raise ConflictError("This text has been reviewed again since, so there is nothing to undo.")
    decision.undone_at = timezone.now()
    decision.save(update_fields=["undone_at"])
    _show_in_runs(decision, of_text.first())


def _show_in_runs(decision: Annotation, stands: Annotation | None) -> None:
    """Once the decision is made or undone."""
    with connection.cursor() as cursor:
        cursor.execute(
            """
            WITH shown AS (
                UPDATE platform_prediction p SET annotation_id = %s
                FROM platform_row r JOIN platform_run run ON run.dataset_id = r.dataset_id
                JOIN platform_model m ON m.id = run.model_id
                WHERE r.text_key = %s AND m.field_id = %s AND (p.run_id, p.row_id) = (run.id, r.id)
                RETURNING p.id, run.is_live
            )
            -- This part still sees the rows as they were.
            SELECT id, (SELECT annotation_id FROM platform_prediction p WHERE p.id = shown.id)
            FROM shown WHERE is_live
            """,
            [stands.pk if stands else None, decision.text_key, decision.field_id],
        )
        live = dict(cursor.fetchall())
    if live:
        following.follow(decision, stands, live)

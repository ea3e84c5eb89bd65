"""The one record of what files and people said of a project's texts.

A person's annotation is a decision. The latest decision on a text in a field stands, and every
prediction of that text in that field points to it. A program's feedback is a decision too, but it
stands only for live rows.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from shortlist.classifiers.data.texts import text_key
from shortlist.platform import locks
from shortlist.platform.errors import ConflictError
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
from shortlist.platform.models.annotations import BY_PEOPLE, BY_REVIEWERS
from shortlist.platform.models.label_values import Ids
from shortlist.platform.projects.access import require

EMPTY = text_key("")
# A key picks the rows of a text. With an id beside it, it picks only that row.
SHOW_IN_RUNS = """
    WITH given AS (
        SELECT * FROM unnest(%s::bigint[], %s::bigint[], %s::bigint[], %s::bigint[])
        WITH ORDINALITY AS given (text_key, row_id, standing, reviewed, place)
    ), shown AS (
        UPDATE platform_prediction p
        SET annotation_id = CASE WHEN run.is_live THEN standing ELSE reviewed END
        FROM given JOIN platform_row r
            ON r.text_key = given.text_key AND r.id = coalesce(given.row_id, r.id)
        JOIN platform_run run ON run.dataset_id = r.dataset_id
        JOIN platform_model m ON m.id = run.model_id
        WHERE m.field_id = %s AND (run.is_live OR %s) AND (p.run_id, p.row_id) = (run.id, r.id)
            -- What is said of all empty texts leaves alone those that have a label of their own.
            AND (given.row_id IS NOT NULL OR NOT EXISTS (
                SELECT FROM platform_annotation a
                WHERE a.id = p.annotation_id AND a.text_key <> r.text_key
            ) OR r.id = ANY(%s))
        RETURNING p.id, run.is_live, place
    )
    -- This part still sees the rows as they were.
    SELECT id, place - 1, (SELECT annotation_id FROM platform_prediction p WHERE p.id = shown.id)
    FROM shown WHERE is_live
"""


class Answer(NamedTuple):
    row: Row
    ids: Ids
    prediction: Prediction | None = None  # what the person was looking at


def key_for(row: Row, ids: Ids) -> int:
    """The key under which this answer to the row holds.

    Empty texts are no copies of each other: a label for one must come from the rest of its row.
    That none fits is true of them all.
    """
    return keys_of(row.pk, row.text_key)[0] if ids else row.text_key


def keys_of(row_id: int, key: int) -> list[int]:
    """The keys under which decisions can hold for the row. One under the first counts most."""
    return [text_key(f"\0{row_id}"), key] if key == EMPTY else [key]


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
    return _latest(decisions(within).filter(then))


def reviews(field: Field) -> QuerySet[Annotation]:
    """The decision that stands for each text if programs' feedback is left aside."""
    return _latest(Annotation.objects.filter(BY_REVIEWERS, field=field, undone_at=None))


def _latest(valid: QuerySet[Annotation]) -> QuerySet[Annotation]:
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
    return record_many(user, field, [Answer(row, ids, prediction)], source)[0]


def record_many(
    user: User, field: Field, answers: Sequence[Answer], source: Source
) -> list[Annotation]:
    """In a few statements, however many they are. Call with the project's decisions locked."""
    made = Annotation.objects.bulk_create(
        Annotation(
            project_id=field.project_id,
            field=field,
            text_key=key_for(row, ids),
            row=row,
            label_id=None if isinstance(ids, list) else ids,
            tags=ids if isinstance(ids, list) else None,
            source=source,
            prediction=prediction,
            user=user,
        )
        for row, ids, prediction in answers
    )
    if made:
        _take_back_own_labels(made)
        latest = {each.text_key: _Shown(each, each, each) for each in made}
        _show_in_runs(made, list(latest.values()), in_files=source != Source.FEEDBACK)
    return made


def _take_back_own_labels(made: list[Annotation]) -> None:
    """Once no label fits an empty text, the label that its row had must not come back."""
    if keys := [keys_of(x.row_id, EMPTY)[0] for x in made if x.text_key == EMPTY]:
        earlier = decisions(made[0].field).filter(text_key__in=keys, undone_at=None)
        earlier.update(undone_at=timezone.now())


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
    field, key = decision.field, decision.text_key
    if standing(field).filter(text_key=key).first() != decision:
        raise ConflictError("This text has been reviewed again since, so there is nothing to undo.")
    decision.undone_at = timezone.now()
    decision.save(update_fields=["undone_at"])
    keys = dict.fromkeys([key, decision.row.text_key])
    now = (
        next(filter(None, (valid.filter(text_key=each).first() for each in keys)), None)
        for valid in (standing(field), reviews(field))
    )
    _show_in_runs([decision], [_Shown(decision, *now)], in_files=True)


class _Shown(NamedTuple):
    """What stands once a decision is made or undone: for live rows, and for those of files."""

    decision: Annotation
    standing: Annotation | None
    reviewed: Annotation | None


def _show_in_runs(made: list[Annotation], shown: list[_Shown], *, in_files: bool) -> None:
    columns: list[Any] = [
        [x.decision.row.text_key for x in shown],
        [None if x.text_key == x.row.text_key else x.row_id for x, _, _ in shown],
        [x.standing and x.standing.pk for x in shown],
        [x.reviewed and x.reviewed.pk for x in shown],
    ]
    with connection.cursor() as cursor:
        own = [each.row_id for each in made if not each.undone_at]
        cursor.execute(SHOW_IN_RUNS, [*columns, made[0].field_id, in_files, own])
        live = {
            pk: following.Change(shown[place].decision, before, shown[place].standing)
            for pk, place, before in cursor.fetchall()
        }
    if live:
        following.follow(made, live)

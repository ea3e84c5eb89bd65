"""The answers of expired live rows that models have learnt. `LearntAnswer` says why they stay."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from shortlist.platform.annotations import annotations
from shortlist.platform.models import ACTIVE, Annotation, Field, LearntAnswer, Model, Project, Row
from shortlist.platform.models.live import key_of

# A fit notes the time once it has read all answers, which is at most so long after it read one.
LONGEST_READING = timedelta(hours=1)


def of_project(project: Project) -> QuerySet[LearntAnswer]:
    return LearntAnswer.objects.filter(field__project=project)


def standing(field: Field, at: datetime) -> list[LearntAnswer]:
    """For each text, the answer that stood at that time, unless its label has been removed."""
    then = field.learnt_answers.filter(answered_at__lte=at).exclude(undone_at__lte=at)
    latest = {each.text_key: each for each in then.order_by("answered_at")}
    labels = {None, *field.labels.values_list("pk", flat=True)}
    return [
        each
        for each in latest.values()
        if labels.issuperset(each.ids if isinstance(each.ids, list) else [each.ids])
    ]


def keep(project: Project, row_ids: Collection[int]) -> None:
    """Call before these live rows are deleted.

    A text that stays in a row with another id is that row's too, and needs nothing kept.
    """
    others = Row.objects.filter(dataset__project=project, text_key=OuterRef("text_key"))
    others = others.exclude(pk__in=row_ids).exclude(item_id="")
    going: QuerySet[Annotation] = annotations.decisions(project).filter(row__in=row_ids)
    LearntAnswer.objects.bulk_create(
        LearntAnswer(
            field_id=each.field_id,
            key=key_of(each.row.item_id) if each.row.item_id else None,
            text=each.row.text,
            text_key=each.text_key,
            ids=each.ids,
            source=each.source,
            answered_at=each.created_at,
            undone_at=each.undone_at,
        )
        for each in going.filter(~Exists(others)).exclude(row__text="").select_related("row")
    )
    drop_unneeded(project)


def drop_unneeded(project: Project) -> None:
    """Delete those that no model can have learnt. One that is being trained may have read any."""
    is_training = Q(learnt_at=None) & (
        Q(leader=None, status__in=ACTIVE) | Q(leader__status__in=ACTIVE)
    )
    has_read = ~Q(file="") & Q(
        learnt_at__gte=OuterRef("answered_at"),
        learnt_at__lte=OuterRef("expired_at") + LONGEST_READING,
    )
    models = Model.with_parts.filter(is_training | has_read, with_reviews=True)
    of_project(project).filter(~Exists(models.filter(field=OuterRef("field")))).delete()

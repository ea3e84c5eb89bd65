"""Training labels that a model doubts, and what people decide about them."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery

from shortlist.platform.annotations import annotations
from shortlist.platform.errors import ConflictError
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Annotation, Doubt, Model, Role, Source, User
from shortlist.platform.models.label_values import Names, named
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.labels import find_ids
from shortlist.platform.review import decisions


def open_doubts(model: Model) -> QuerySet[Doubt]:
    """Most doubtful first. Each has the ids of its `file_label` and of any standing `decision`."""
    of_text = {"text_key": OuterRef("row__text_key")}
    corrected = annotations.decisions(model.field).filter(
        source=Source.CORRECTION, undone_at=None, **of_text
    )
    # A model that shares its parent's arrays shares its doubts.
    doubts = Doubt.objects.filter(model__in=model.sharing_its_file())
    return doubts.filter(~Exists(corrected)).annotate(
        file_label=annotations.file_label_of(model.field),
        decision=Subquery(annotations.standing(model.field).filter(**of_text).values("pk")[:1]),
    )


def with_names(found: Sequence[Any], names: Mapping[int, str]) -> Sequence[Any]:
    """Adds the `present` and the `proposed` label to some open doubts."""
    for doubt in found:
        doubt.present, doubt.proposed = named(doubt.file_label, names), named(doubt.ids, names)
    return found


@transaction.atomic
def correct(user: User, doubt: Doubt, label: Names) -> Annotation:
    """Say which label the doubted text should have. Its present label confirms it."""
    project = doubt.model.project
    require(user, project, Role.REVIEWER)
    lock_decisions(project.pk)
    chosen = find_ids(doubt.model.field, label)
    if not open_doubts(doubt.model).filter(pk=doubt.pk).exists():
        raise ConflictError("This row has already been decided.")
    activity.record_once(user, project, "reviewed", f"training labels that {doubt.model} doubts")
    answer = annotations.Answer(doubt.row, chosen)
    return decisions.decide(user, doubt.model.field, [answer], Source.CORRECTION)[0]


def last_correction(user: User, model: Model) -> Annotation | None:
    """What undo would take back."""
    return annotations.standing(model.field).filter(user=user, source=Source.CORRECTION).first()

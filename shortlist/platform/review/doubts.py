"""Training labels that a model doubts, and what people decide about them."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery

from shortlist.platform.errors import ConflictError
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Annotation, Doubt, Model, Role, Source, User
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.labels import find_label
from shortlist.platform.review import annotations


def open_doubts(model: Model) -> QuerySet[Doubt]:
    """Most doubtful first. Each has the id of its `file_label`, and of any standing `decision`."""
    of_text = {"text_key": OuterRef("row__text_key")}
    corrected = annotations.decisions(model.project).filter(
        source=Source.CORRECTION, undone_at=None, **of_text
    )
    # A model that shares its parent's arrays shares its doubts.
    doubts = Doubt.objects.filter(
        model__project=model.project_id, model__file=model.file.name or ""
    )
    return doubts.filter(~Exists(corrected)).annotate(
        file_label=annotations.file_label_of(),
        decision=Subquery(annotations.standing(model.project).filter(**of_text).values("pk")[:1]),
    )


@transaction.atomic
def correct(user: User, doubt: Doubt, label: str) -> Annotation:
    """Say which label the doubted text should have. Its present label confirms it."""
    project = doubt.model.project
    require(user, project, Role.REVIEWER)
    lock_decisions(project.pk)
    chosen = find_label(project, label)
    if not open_doubts(doubt.model).filter(pk=doubt.pk).exists():
        raise ConflictError("This row has already been decided.")
    activity.record_once(user, project, "reviewed", f"training labels that {doubt.model} doubts")
    return annotations.record(user, project, doubt.row, chosen, Source.CORRECTION)


def last_correction(user: User, model: Model) -> Annotation | None:
    """What undo would take back."""
    return annotations.standing(model.project).filter(user=user, source=Source.CORRECTION).first()

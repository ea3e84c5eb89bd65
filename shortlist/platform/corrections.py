"""Training labels that a model doubts, and what people decide about them."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from shortlist.platform import activity
from shortlist.platform.access import require
from shortlist.platform.errors import ConflictError
from shortlist.platform.labels import find_label
from shortlist.platform.models import Model, Origin, Review, Role, Suggestion, TextRole, User
from shortlist.platform.projects import lock


def open_suggestions(model: Model) -> QuerySet[Suggestion]:
    """Most doubtful first, each with `held_out`.

    A held-out row keeps its label in training whatever is decided: mending only the ones that a
    model disputes would flatter its promise.
    """
    decided = Review.objects.filter(row=OuterRef("row"), origin=Origin.CORRECTION, undone_at=None)
    held_out = TextRole.objects.filter(
        project=model.project_id, text_key=OuterRef("row__text_key"), held_out=True
    )
    # A model that shares its parent's arrays shares its doubts.
    doubts = Suggestion.objects.filter(
        model__project=model.project_id, model__file=model.file.name or ""
    )
    undecided = doubts.filter(~Exists(decided)).annotate(held_out=Exists(held_out))
    return undecided.select_related("row__label", "label")


@transaction.atomic
def correct_row(user: User, suggestion: Suggestion, label: str) -> Review:
    """Give the row this label in models trained from now on. Its present label confirms it."""
    project = suggestion.model.project
    require(user, project, Role.REVIEWER)
    chosen = find_label(project, label)
    lock(project)
    if not open_suggestions(suggestion.model).filter(pk=suggestion.pk).exists():
        raise ConflictError("This row has already been decided.")
    activity.record_once(
        user, project, "reviewed", f"training labels of “{suggestion.model.dataset}”"
    )
    return Review.objects.create(
        project=project,
        row_id=suggestion.row_id,
        label=chosen,
        label_name=chosen.name,
        origin=Origin.CORRECTION,
        user=user,
    )

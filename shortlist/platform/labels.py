"""A project's labels: finding them by name, and describing, renaming and merging them."""

from collections.abc import Iterable

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet

from shortlist.platform import activity
from shortlist.platform.access import require
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Alias, Label, Model, Project, Role, User
from shortlist.platform.models.projects import MAX_LABEL_LENGTH
from shortlist.platform.spelling import label_key

MAX_DESCRIPTION_LENGTH = 500


def labels_in_use(project: Project) -> QuerySet[Label]:
    return project.labels.filter(merged_into=None)


def current_labels(project: Project) -> dict[int, Label]:
    """For every label's id, the label that stands for it today."""
    labels = {label.pk: label for label in project.labels.all()}
    return {pk: labels[label.merged_into_id or pk] for pk, label in labels.items()}


def labels_by_snapshot_name(model: Model) -> dict[str, Label]:
    """For each name that a model predicts, the label that stands for it today."""
    labels = current_labels(model.project)
    return {label["name"]: labels[label["ids"][0]] for label in model.labels}


def find_label(project: Project, name: str) -> Label:
    """The label in use that has, or once had, this name."""
    alias = project.aliases.filter(key=label_key(name)).select_related("label").first()
    if alias is None:
        raise InputError(f"This project has no label “{name[:80]}”.", "label")
    return alias.label.merged_into or alias.label


@transaction.atomic
def ensure_labels(project: Project, names: Iterable[str]) -> dict[str, Label]:
    """The label for each name, made where the project has none. The first spelling names it."""
    _lock_labels(project)
    known = {alias.key: alias.label for alias in project.aliases.select_related("label")}
    found = {}
    for name in names:
        key = label_key(name)
        if key not in known:
            known[key] = Label.objects.create(project=project, name=_checked(name))
            Alias.objects.create(project=project, label=known[key], name=name.strip(), key=key)
        found[name] = known[key]
    return found


@transaction.atomic
def add_label(user: User, project: Project, name: str, description: str = "") -> Label:
    require(user, project, Role.EDITOR)
    if project.aliases.filter(key=label_key(name)).exists():
        raise ConflictError(f"“{name}” already names a label.", "name")
    if labels_in_use(project).count() >= settings.MAX_LABELS:
        raise InputError(f"This project is at the limit of {settings.MAX_LABELS:,} labels.", "name")
    label = ensure_labels(project, [name])[name]
    activity.record(user, project, "added", f"the label “{label}”")
    return change_label(user, label, description=description)


@transaction.atomic
def change_label(
    user: User, label: Label, *, name: str | None = None, description: str | None = None
) -> Label:
    """Rename or describe a label. The old name stays as an alias, so old files still import."""
    project = label.project
    require(user, project, Role.EDITOR)
    _lock_labels(project)
    if name is not None and (name := _checked(name)) != label.name:
        alias, _ = project.aliases.get_or_create(
            key=label_key(name), defaults={"label": label, "name": name}
        )
        if label.pk not in (alias.label_id, alias.label.merged_into_id):
            raise ConflictError(
                f"“{name}” already names another label. Merge the two instead.", "name"
            )
        activity.record(user, project, "renamed", f"the label “{label}” to “{name}”")
        label.name = name
    if description is not None:
        if len(description) > MAX_DESCRIPTION_LENGTH:
            raise InputError(
                f"It goes into prompts, so keep it to {MAX_DESCRIPTION_LENGTH} characters.",
                "description",
            )
        label.description = description.strip()
    label.save(update_fields=["name", "description"])
    return label


@transaction.atomic
def merge_label(user: User, label: Label, into: Label) -> Label:
    """Count `label` as `into` in every model trained from now on."""
    project = label.project
    require(user, project, Role.EDITOR)
    _lock_labels(project)
    if labels_in_use(project).filter(pk__in=[label.pk, into.pk]).count() != 2:
        raise InputError("Choose two different labels that this project uses.", "into")
    label.merged.update(merged_into=into)
    Label.objects.filter(pk=label.pk).update(merged_into=into)
    activity.record(user, project, "merged", f"the label “{label}” into “{into}”")
    return into


def _checked(name: str) -> str:
    if not 0 < len(name := name.strip()) <= MAX_LABEL_LENGTH:
        raise InputError(f"A label's name takes 1 to {MAX_LABEL_LENGTH} characters.", "name")
    return name


def _lock_labels(project: Project) -> None:
    """Not the project's row: an import holds this lock to its end, and others need that row."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(1, %s)", [project.pk])

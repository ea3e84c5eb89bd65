"""A project's labels: finding them by name, and changing, merging and removing them."""

from collections.abc import Iterable, Sequence

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.locks import lock_decisions, lock_labels
from shortlist.platform.models import ACTIVE, Alias, Annotation, Label, Project, Role, User
from shortlist.platform.models.projects import MAX_LABEL_LENGTH
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.spelling import label_key, label_names

MAX_DESCRIPTION_LENGTH = 500


def labels_in_use(project: Project) -> QuerySet[Label]:
    return project.labels.filter(merged_into=None)


def find_label(project: Project, name: str) -> Label:
    """The label in use that has, or once had, this name."""
    aliases = project.aliases.select_related("label")
    alias = aliases.filter(key=label_key(name)).first()
    if alias is None:
        plain = label_names([name], aliases.values_list("name", flat=True))[name]
        alias = aliases.filter(key=label_key(plain)).first()
    if alias is None:
        raise InputError(f"This project has no label “{name[:80]}”.", "label")
    return alias.label.merged_into or alias.label


@transaction.atomic
def ensure_labels(project: Project, names: Iterable[str]) -> dict[str, Label]:
    """The label for each name, made where the project has none. The first spelling names it."""
    lock_labels(project.pk)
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
def labels_for_file(project: Project, spellings: Sequence[str]) -> dict[str, Label]:
    """The label for each spelling, made where the project has none. The commonest comes first."""
    known = {alias.name: alias.label for alias in project.aliases.select_related("label")}
    names = label_names(spellings, known)
    # Adding labels locks them until the file's last row is in, so that is done only when needed.
    if not known.keys() >= set(names.values()):
        lock_labels(project.pk)
        names = label_names(spellings, project.aliases.values_list("name", flat=True))
        known = ensure_labels(project, names.values())
        if labels_in_use(project).count() > settings.MAX_LABELS:
            raise InputError(
                "With this file's labels the project would pass the limit of "
                f"{settings.MAX_LABELS:,} labels. Remove unused labels, or upload it to another "
                "project."
            )
    return {spelling: known[name] for spelling, name in names.items()}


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
def add_labels(user: User, project: Project, names: Sequence[str]) -> dict[str, Label]:
    """The label in use for each name. Those that the project lacks are added."""
    require(user, project, Role.EDITOR)
    if not names:
        return {}
    before = labels_in_use(project).count()
    found = ensure_labels(project, names[: settings.MAX_LABELS + 1])
    if (after := labels_in_use(project).count()) > settings.MAX_LABELS or len(found) < len(
        set(names)
    ):
        raise InputError(f"A project takes at most {settings.MAX_LABELS:,} labels.", "labels")
    if after > before:
        activity.record(user, project, "added", f"{after - before:,} labels")
    return {name: label.merged_into or label for name, label in found.items()}


@transaction.atomic
def change_label(
    user: User, label: Label, *, name: str | None = None, description: str | None = None
) -> Label:
    """Rename or describe a label. The old name stays as an alias, so old files still import."""
    project = label.project
    require(user, project, Role.EDITOR)
    lock_labels(project.pk)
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
    """Count `label` as `into` from now on. Trained models keep telling the two apart."""
    project = label.project
    require(user, project, Role.EDITOR)
    lock_labels(project.pk)
    if labels_in_use(project).filter(pk__in=[label.pk, into.pk]).count() != 2:
        raise InputError("Choose two different labels that this project uses.", "into")
    label.merged.update(merged_into=into)
    Label.objects.filter(pk=label.pk).update(merged_into=into)
    activity.record(user, project, "merged", f"the label “{label}” into “{into}”")
    return into


def unused_labels(project: Project) -> QuerySet[Label]:
    """Those that no file, person or model uses, nor any label merged into them."""
    said = Annotation.objects.filter(label=OuterRef("pk"), undone_at=None)
    needed = set(project.labels.filter(Exists(said)).values_list("pk", flat=True))
    for snapshot in project.models.values_list("labels", flat=True):
        needed.update(pk for label in snapshot for pk in label["ids"])
    today = project.current_labels()
    return labels_in_use(project).exclude(pk__in={today[pk].pk for pk in needed})


@transaction.atomic
def remove_labels(user: User, project: Project, labels: Sequence[Label]) -> None:
    require(user, project, Role.EDITOR)
    for works in (project.datasets, project.models):
        if work := works.filter(status__in=ACTIVE).first():
            raise ConflictError(
                f"“{work}” is under way and may need these labels. Try again later."
            )
    lock_decisions(project.pk)
    lock_labels(project.pk)
    unused = set(unused_labels(project))
    if used := next((label for label in labels if label not in unused), None):
        raise ConflictError(
            f"“{used}” is used by a dataset, a review or a model. Merge it into another label "
            "instead."
        )
    going = project.labels.filter(Q(pk__in=[x.pk for x in labels]) | Q(merged_into__in=labels))
    Annotation.objects.filter(label__in=going).delete()  # only undone ones are left
    going.delete()
    named = f"the label “{labels[0]}”" if len(labels) == 1 else f"{len(labels):,} unused labels"
    activity.record(user, project, "removed", named)


def _checked(name: str) -> str:
    if not 0 < len(name := name.strip()) <= MAX_LABEL_LENGTH:
        raise InputError(f"A label's name takes 1 to {MAX_LABEL_LENGTH} characters.", "name")
    return name

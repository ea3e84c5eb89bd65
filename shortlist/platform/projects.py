"""Projects, and the model that each serves."""

from django.db import transaction
from django.db.models import Max

from shortlist.platform import activity
from shortlist.platform.access import require
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Dataset, Member, Model, Project, Promotion, Role, Run, User


@transaction.atomic
def create_project(user: User, name: str, description: str = "") -> Project:
    project = Project.objects.create(name=name, description=description)
    Member.objects.create(project=project, user=user, role=Role.OWNER)
    activity.record(user, project, "created", "the project")
    return project


def change_project(
    user: User, project: Project, name: str | None = None, description: str | None = None
) -> Project:
    require(user, project, Role.OWNER)
    project.name = name or project.name
    project.description = project.description if description is None else description
    project.save(update_fields=["name", "description"])
    return project


@transaction.atomic
def promote(user: User, model: Model) -> None:
    require(user, model.project, Role.OWNER)
    require_ready(model.project, model, "model")
    lock(model.project)
    if model.project.promoted_model != model:
        Promotion.objects.create(project=model.project, model=model, user=user)
        activity.record(user, model.project, "promoted", model)


@transaction.atomic
def roll_back(user: User, project: Project) -> Model:
    """Serve again the model that was promoted before the present one."""
    require(user, project, Role.OWNER)
    lock(project)
    earlier = project.promotions.exclude(model=project.promoted_model).first()
    if earlier is None:
        raise ConflictError("No other model was promoted before this one.")
    project.promotions.filter(pk__gt=earlier.pk).delete()
    activity.record(user, project, "rolled back", f"to {earlier.model}")
    return earlier.model


def require_ready(project: Project, work: Dataset | Model, field: str) -> None:
    """Check a dataset or model that a request names."""
    if work.project_id != project.pk:
        raise InputError(f"This project has no such {field}.", field)
    if not work.is_ready:
        raise ConflictError(f"“{work}” is not ready: its status is {work.status}.", field)


def next_number(project: Project, table: type[Model] | type[Run]) -> int:
    """Call in the transaction that uses the number."""
    lock(project)
    return (table.objects.filter(project=project).aggregate(last=Max("number"))["last"] or 0) + 1


def lock(project: Project) -> None:
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)

"""Deleting runs, models, datasets and projects, with their files.

Rows and predictions have nothing that cascades from them, so Django removes them in one statement
without loading them.
"""

from collections.abc import Iterable
from functools import partial

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import ProtectedError, RestrictedError

from shortlist.platform import activity
from shortlist.platform.access import require
from shortlist.platform.errors import ConflictError
from shortlist.platform.models import (
    ACTIVE,
    Dataset,
    Model,
    Prediction,
    Project,
    Review,
    Role,
    Row,
    Run,
    User,
    Work,
)
from shortlist.platform.projects import lock


@transaction.atomic
def delete_run(user: User, run: Run) -> None:
    """Its reviews stay with their rows, and later models still learn from them."""
    pk = run.pk
    delete_work(user, run.project, run)
    Review.objects.filter(prediction__run=pk).update(prediction=None)
    Prediction.objects.filter(run=pk).delete()


@transaction.atomic
def delete_model(user: User, model: Model) -> None:
    require(user, model.project, Role.EDITOR)
    lock(model.project)
    if model.project.promoted_model == model:
        raise ConflictError(f"{model} is promoted. Promote another model first.")
    sharing = model.project.models.filter(file=model.file.name or "").exclude(pk=model.pk).last()
    if sharing:
        model.suggestions.update(model=sharing)
    else:
        remove_files([model.file.name])
    delete_work(user, model.project, model)


@transaction.atomic
def delete_dataset(user: User, dataset: Dataset) -> None:
    """Reviews of its rows go with it."""
    pk = dataset.pk
    delete_work(user, dataset.project, dataset)
    Review.objects.filter(row__dataset=pk).delete()
    Row.objects.filter(dataset=pk).delete()
    remove_files([dataset.file.name])


@transaction.atomic
def delete_project(user: User, project: Project) -> None:
    require(user, project, Role.OWNER)
    lock(project)
    for works in (project.datasets, project.models, project.runs, project.experiments):
        if work := works.filter(status__in=ACTIVE).first():
            raise ConflictError(f"“{work}” is still running. Cancel it first.")
    for with_files in (project.datasets, project.models, project.cells):
        remove_files(with_files.values_list("file", flat=True))
    project.reviews.all().delete()
    Prediction.objects.filter(run__project=project).delete()
    Row.objects.filter(dataset__project=project).delete()
    project.llm_calls.all().delete()
    project.delete()


@transaction.atomic
def delete_work(user: User, project: Project, work: Work) -> None:
    """Refused while the work is running or something uses it."""
    require(user, project, Role.EDITOR)
    lock(project)
    work.refresh_from_db(
        fields=["status"], from_queryset=type(work)._default_manager.select_for_update()
    )
    if work.is_active:
        raise ConflictError(f"“{work}” is still running. Cancel it first.")
    try:
        work.delete()
    except (RestrictedError, ProtectedError) as error:
        users = ", ".join(sorted(str(other) for other in error.args[1])[:10])
        raise ConflictError(f"“{work}” is used by {users}. Delete those first.") from error
    activity.record(user, project, "deleted", work)


def remove_files(names: Iterable[str | None]) -> None:
    for name in set(filter(None, names)):
        transaction.on_commit(partial(default_storage.delete, name), robust=True)

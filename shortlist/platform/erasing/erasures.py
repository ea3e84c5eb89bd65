"""Asking for an erasure, and seeing first what it would touch."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db import transaction

from shortlist.platform.datasets.intake import storable
from shortlist.platform.datasets.intake.options import quoted
from shortlist.platform.erasing import finding, knowing, prompts, refitting, summary, uploads
from shortlist.platform.erasing.finding import Found, Search
from shortlist.platform.errors import InputError
from shortlist.platform.models import ACTIVE, Dataset, Erasure, Project, Role, Trail, User, Work
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.projects import require_ready
from shortlist.platform.work import WaitingError

MOST_VALUES = 100_000


def search_for(
    user: User,
    project: Project,
    *,
    column: str = "",
    values: Sequence[str] | None = None,
    item_ids: Sequence[str] | None = None,
    dataset: Dataset | None = None,
) -> Search:
    require(user, project, Role.OWNER)
    if [bool(column or values is not None), item_ids is not None, bool(dataset)].count(True) != 1:
        raise InputError("Give one of these: a column and its values, item ids, or a dataset.")
    if dataset:
        require_ready(project, dataset, "dataset")
        return Search(project, Erasure.By.DATASET, [str(dataset.pk)])
    if item_ids is not None:
        return Search(project, Erasure.By.ITEM_IDS, _checked(item_ids, "item_ids"))
    if not column:
        raise InputError("Name the column that holds these values.", "column")
    stripped = [value.strip(finding.SPACES) for value in values or ()]
    search = Search(project, Erasure.By.COLUMN, _checked(stripped, "values"), storable(column))
    if not finding.has_column(search):
        raise InputError(
            f"No dataset has the column {quoted([search.column])}. Choose from "
            f"{quoted(columns_of(project), 30)}.",
            "column",
        )
    return search


def columns_of(project: Project) -> list[str]:
    listed = project.datasets.values_list("columns", flat=True)
    return list(dict.fromkeys([*(name for columns in listed for name in columns), finding.TEXT]))


def preview(search: Search) -> dict[str, Any]:
    """What erasing would touch now. Uploads and prompts are searched only by the erasure itself."""
    project, found = search.project, finding.find(search)
    files = knowing.files_of(project.models.filter(datasets__in=found.rows))
    touched = summary.of_rows(search, found)
    uploaded = [summary.named(each) for each in uploads.to_search(search, found)]
    models = knowing.look_into_models(project, found, files)
    return summary.with_models(touched, search, models) | {"uploads": uploaded}


@transaction.atomic
def create_erasure(user: User, search: Search) -> Erasure:
    erasure = Erasure.objects.create(
        project=search.project,
        by=search.by,
        column=search.column,
        value_count=len(search.values),
        created_by=user,
    )
    Trail.objects.create(erasure=erasure, values=search.values)
    activity.record(user, search.project, "started", erasure)
    return erasure


def after_deletion(user: User, dataset: Dataset, keys: Collection[int]) -> Erasure:
    """Take the texts with these keys out of models and prompts, as their dataset goes."""
    touched = summary.of_rows(Search(dataset.project, Erasure.By.DATASET, []), Found())
    whole = summary.named(dataset) | {"rows": dataset.row_count, "deleted": True}
    erasure = Erasure.objects.create(
        project=dataset.project,
        by=Erasure.By.DATASET,
        value_count=1,
        reached=Erasure.Reached.COUNTS,
        touched=touched | {"rows": dataset.row_count, "datasets": [whole]},
        created_by=user,
    )
    to_delete = refitting.drop_fits(erasure)
    Trail.objects.create(erasure=erasure, keys=prompts.packed(keys), to_delete=to_delete)
    return erasure


def give_way(work: Work) -> None:
    """Call before any step. Erasures take turns, and nothing reads rows that one removes."""
    under_way = Erasure.objects.filter(status__in=ACTIVE)
    if isinstance(work, Erasure):
        under_way = under_way.filter(pk__lt=work.pk)
    else:
        under_way = under_way.filter(reached=Erasure.Reached.ROWS)
    for erasure in under_way.only("project"):
        if erasure.project_id == getattr(getattr(work, "run", work), "project_id", None):
            raise WaitingError(f"{erasure} is under way in this project.", seconds=1)


def _checked(values: Sequence[str], option: str) -> list[str]:
    distinct = list(dict.fromkeys(map(storable, values)))
    if not 0 < len(distinct) <= MOST_VALUES:
        raise InputError(f"Give 1 to {MOST_VALUES:,} values.", option)
    if not all(map(str.strip, distinct)):
        raise InputError("One of the values is empty, which names nobody.", option)
    return distinct

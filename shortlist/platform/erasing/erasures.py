"""Asking for an erasure, and seeing first what it would touch."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from shortlist.platform.datasets.intake import storable
from shortlist.platform.datasets.intake.options import quoted
from shortlist.platform.erasing import finding, knowing, summary, uploads
from shortlist.platform.erasing.finding import Search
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
    # A dataset that has been deleted may have had it, and models may still know that one's texts.
    if not finding.has_column(search) and not knowing.stale(project, search.by, (), ()).models:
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
    stale = knowing.stale(project, search.by, found.gone, files)
    return summary.of_rows(project, found) | {
        "models": [summary.of_model(model, found) for model in stale.models],
        "lost_texts": stale.lost_texts,
        "uploads": [summary.named(each) for each in uploads.to_search(search, found)],
    }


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


def give_way(work: Work) -> None:
    """Before any step. Erasures take turns, and nothing reads rows while one removes them."""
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

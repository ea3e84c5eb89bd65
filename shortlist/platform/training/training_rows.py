"""What a model learns from: the labelled rows of its datasets, and people's decisions on top."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations
from typing import NamedTuple

from django.db.models import QuerySet

from shortlist.platform.models import Annotation, Dataset, Label, Model, Project
from shortlist.platform.review import annotations
from shortlist.platform.runs.runs import sample_rows


class Said(NamedTuple):
    """An annotation with its text. `label` is the one that stands for it today."""

    label: Label | None
    source: str
    row_id: int
    text_key: int
    text: str
    group: str
    date: datetime | None
    dataset_id: int


@dataclass(frozen=True)
class TrainingRows:
    """Files are random samples, so their `rows` can be evidence. `decisions` only teach."""

    rows: list[Said]
    decisions: list[Said]
    unlabelled: list[str]  # a sample
    # Read once, so that a merge or a rename during training leaves the model whole.
    labels: dict[int, Label]


@dataclass(frozen=True)
class Outlook:
    """What a model would learn from, for the form that trains it."""

    rows: int
    unlabelled: int
    decisions: int
    labels: set[Label]


def training_rows(model: Model) -> TrainingRows:
    project = model.project
    from_files = _read(
        annotations.file_labels(model.datasets.all()).order_by("row__dataset", "row")
    )
    decisions = _read(annotations.standing(project).order_by("id")) if model.with_reviews else []
    labels = project.current_labels()

    def said(found: list[tuple]) -> list[Said]:
        return [Said(labels.get(label), *rest) for label, *rest in found]

    return TrainingRows(
        _without_reexports(said(from_files)), said(decisions), _unlabelled(model), labels
    )


def outlook(project: Project, datasets: Sequence[Dataset], *, with_reviews: bool) -> Outlook:
    used = set(annotations.file_labels(datasets).values_list("label", flat=True).distinct())
    decided = list(_teaching(project).values_list("label", flat=True)) if with_reviews else []
    today = project.current_labels()
    rows = sum(dataset.labelled_count for dataset in datasets)
    unlabelled = sum(dataset.row_count for dataset in datasets) - rows
    return Outlook(rows, unlabelled, len(decided), {today[pk] for pk in used.union(decided)})


def lost_labels(earlier: Model | None, kept: set[Label]) -> list[Label]:
    """The labels that an earlier model knows, and that a model with only `kept` would not."""
    if earlier is None:
        return []
    today = earlier.project.current_labels()
    lost = {today[label["ids"][0]] for label in earlier.labels} - {today[x.pk] for x in kept}
    return sorted(lost, key=str)


def unlearnt(model: Model) -> int:
    """How many of the decisions that stand were made too late for this model, or left out of it."""
    decisions = annotations.standing(model.project)
    if model.with_reviews:
        # Models that share a file learnt from the decisions made before the first of them.
        fitted = model.project.models.filter(file=model.file.name or "").earliest("id")
        decisions = decisions.filter(created_at__gt=fitted.created_at)
    return decisions.count()


def _unlabelled(model: Model) -> list[str]:
    from shortlist.classifiers.labelling import MOST_TEXTS  # It is slow to load.

    datasets = [
        each for each in model.datasets.order_by("id") if each.labelled_count < each.row_count
    ]
    texts: list[str] = []
    for dataset in datasets:
        rows = sample_rows(dataset, MOST_TEXTS // len(datasets)).exclude(text="")
        bare = rows.alias(label=annotations.file_label_of("pk")).filter(label=None)
        texts += bare.order_by("position").values_list("text", flat=True)
    return texts


def _teaching(project: Project) -> QuerySet[Annotation]:
    return annotations.standing(project).exclude(label=None).exclude(row__text="")


def _read(said: QuerySet[Annotation]) -> list[tuple]:
    of_row = ("row", "text_key", "row__text", "row__group", "row__date", "row__dataset")
    return list(said.exclude(row__text="").values_list("label", "source", *of_row).iterator(100))


def _without_reexports(rows: list[Said]) -> list[Said]:
    """Where a newer file gives the same rows again, its labels replace the older file's.

    Two files are taken to do so when they share most of the smaller one's texts. Otherwise a text
    that both hold, such as "Thanks", has really come twice, and both rows count.
    """
    texts: defaultdict[int, set[int]] = defaultdict(set)
    for row in rows:
        texts[row.dataset_id].add(row.text_key)
    replaced: defaultdict[int, set[int]] = defaultdict(set)
    for older, newer in combinations(sorted(texts), 2):
        shared = texts[older] & texts[newer]
        if 2 * len(shared) > min(len(texts[older]), len(texts[newer])):
            replaced[older] |= shared
    return [row for row in rows if row.text_key not in replaced[row.dataset_id]]

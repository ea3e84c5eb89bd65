"""Comparing two models on the labelled rows that neither was fitted on."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Count, F, FilteredRelation, Q, QuerySet

from shortlist.platform.errors import InputError
from shortlist.platform.models import (
    ACTIVE,
    Comparison,
    Dataset,
    InTraining,
    Model,
    Project,
    Role,
    Run,
    Status,
    User,
)
from shortlist.platform.projects.access import require
from shortlist.platform.review.annotations import file_label_of
from shortlist.platform.runs.accuracy import paired_p_value, share
from shortlist.platform.runs.predictions import listed
from shortlist.platform.runs.runs import create_run

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Result:
    rows: int
    # Each has rows, accuracy, interval, and the share of rows accepted.
    baseline: dict[str, Any]
    candidate: dict[str, Any]
    fixed: int
    broken: int
    p_value: float
    # "better" or "worse" is said of the candidate; otherwise "unclear".
    verdict: str


@transaction.atomic
def create_comparison(
    user: User, project: Project, baseline: Model, candidate: Model, dataset: Dataset | None = None
) -> Comparison:
    """Uses runs that exist, and creates the others; the caller starts both.

    By default the dataset is the newest labelled one that neither model was trained from, or else
    the candidate's newest, whose held-out rows then count.
    """
    require(user, project, Role.EDITOR)
    if baseline == candidate:
        raise InputError("Choose two different models.", "candidate")
    if dataset is None:
        labelled = project.datasets.filter(status=Status.SUCCEEDED, labelled_count__gt=0)
        others = labelled.exclude(models__in=[baseline, candidate])
        dataset = others.order_by("-id").first() or candidate.datasets.latest("id")
    if dataset.project_id == project.pk and not dataset.labelled_count:
        raise InputError(f"“{dataset}” has no labels to compare against.", "dataset")

    def run_of(model: Model) -> Run:
        usable = project.runs.filter(status__in=[*ACTIVE, Status.SUCCEEDED], max_llm_calls=None)
        return usable.filter(model=model, dataset=dataset).first() or create_run(
            user, project, model, dataset
        )

    return Comparison.objects.create(
        project=project, baseline=run_of(baseline), candidate=run_of(candidate), created_by=user
    )


def result_of(comparison: Comparison) -> Result | None:
    """None until both runs have finished. Labels count as they are today, merges included."""
    if not (comparison.baseline.is_ready and comparison.candidate.is_ready):
        return None
    labels = comparison.project.current_labels()
    old, new = (run.labels_today for run in (comparison.baseline, comparison.candidate))
    groups = _shared_rows(comparison).values_list(
        "file_label", "baseline_label", "predicted_label", "other__needs_review", "needs_review"
    )
    outcomes: Counter[tuple[bool, bool]] = Counter()
    accepted = [0, 0]
    for truth, before, after, *unsure, count in groups.annotate(Count("pk")):
        outcomes[old.get(before) == labels[truth], new.get(after) == labels[truth]] += count
        accepted = [
            sure + (0 if doubt else count) for sure, doubt in zip(accepted, unsure, strict=True)
        ]
    rows, both, fixed, broken = (
        outcomes.total(),
        outcomes[True, True],
        outcomes[False, True],
        outcomes[True, False],
    )
    p_value = paired_p_value(fixed, broken)
    return Result(
        rows=rows,
        baseline=share(both + broken, rows)
        | {"accepted_share": accepted[0] / rows if rows else None},
        candidate=share(both + fixed, rows)
        | {"accepted_share": accepted[1] / rows if rows else None},
        fixed=fixed,
        broken=broken,
        p_value=p_value,
        verdict="unclear" if p_value >= SIGNIFICANCE else "better" if fixed > broken else "worse",
    )


def verdict_on(model: Model, against: Model | None = None) -> str:
    """What the latest finished comparison says of `model`, on either side; empty without one."""
    for comparison in model.project.comparisons.filter(
        Q(candidate__model=model) | Q(baseline__model=model)
    ):
        sides = (comparison.baseline.model, comparison.candidate.model)
        if against in (None, *sides) and (result := result_of(comparison)):
            turned = {"better": "worse", "worse": "better"} if sides[0] == model else {}
            return turned.get(result.verdict, result.verdict)
    return ""


def changed_rows(comparison: Comparison) -> QuerySet[Any]:
    """The candidate's predictions that differ, in input order, each with `baseline_label`
    and the id of its `file_label`."""
    old, new = (run.labels_today for run in (comparison.baseline, comparison.candidate))
    changed = _shared_rows(comparison).exclude(predicted_label=F("baseline_label"))
    for before, after in changed.values_list("baseline_label", "predicted_label").distinct():
        if old.get(before) == new.get(after):  # renamed or merged, not changed
            changed = changed.exclude(baseline_label=before, predicted_label=after)
    return listed(changed).order_by("row_id")


def _shared_rows(comparison: Comparison) -> QuerySet[Any]:
    unfitted = [InTraining.NO, InTraining.HELD_OUT]
    other = FilteredRelation(
        "row__predictions", condition=Q(row__predictions__run=comparison.baseline_id)
    )
    paired = comparison.candidate.predictions.annotate(
        other=other, baseline_label=F("other__predicted_label"), file_label=file_label_of()
    )
    return paired.filter(
        true_label__gt="", in_training__in=unfitted, other__in_training__in=unfitted
    )

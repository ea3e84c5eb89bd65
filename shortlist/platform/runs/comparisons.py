"""Comparing two models on the labelled rows that neither was fitted on."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Count, F, FilteredRelation, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat, Length

from shortlist.classifiers.results.comparing import Changes
from shortlist.platform.annotations.annotations import file_label_of
from shortlist.platform.errors import InputError
from shortlist.platform.models import (
    ACTIVE,
    Comparison,
    Dataset,
    Field,
    InTraining,
    Model,
    Project,
    Role,
    Run,
    RunKind,
    Status,
    User,
)
from shortlist.platform.models.label_values import named
from shortlist.platform.projects.access import require
from shortlist.platform.runs.accuracy import share
from shortlist.platform.runs.predictions import listed
from shortlist.platform.runs.runs import create_run


@dataclass(frozen=True)
class Sides:
    """The two runs' parts for one field."""

    baseline: Run
    candidate: Run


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
    baseline, candidate = baseline.whole, candidate.whole
    if baseline == candidate:
        raise InputError("Choose two different models.", "candidate")
    theirs = {part.field_id for part in baseline.parts}
    shared = [str(part.field_id) for part in candidate.parts if part.field_id in theirs]
    if not shared and baseline.project_id == candidate.project_id:
        raise InputError(f"{baseline} and {candidate} have no field in common.", "candidate")
    if dataset is None:
        labelled = project.datasets.filter(
            status=Status.SUCCEEDED, field_counts__has_any_keys=shared
        )
        others = labelled.exclude(models__in=[baseline, candidate])
        dataset = others.order_by("-id").first() or candidate.datasets.order_by("id").last()
    if dataset is None:
        raise InputError(f"The datasets of {candidate} have been erased.", "candidate")
    if (
        dataset.project_id == project.pk
        and shared
        and dataset.field_counts.keys().isdisjoint(shared)
    ):
        raise InputError(f"“{dataset}” has no labels to compare against.", "dataset")

    def run_of(model: Model) -> Run:
        usable = project.runs.filter(
            kind=RunKind.BATCH,
            status__in=[*ACTIVE, Status.SUCCEEDED],
            max_llm_calls=None,
            rationed=False,
        )
        return usable.filter(model=model, dataset=dataset).first() or create_run(
            user, project, model, dataset
        )

    return Comparison.objects.create(
        project=project, baseline=run_of(baseline), candidate=run_of(candidate), created_by=user
    )


def sides_of(comparison: Comparison) -> dict[Field, Sides]:
    """Give the two sides for each field that both models have and the dataset labels."""
    old = {part.field_id: part for part in comparison.baseline.parts}
    return {
        part.field: Sides(old[part.field_id], part)
        for part in comparison.candidate.parts
        if part.field_id in old and part.labelled_count and old[part.field_id].labelled_count
    }


def result_of(sides: Sides) -> Result | None:
    """Give the result once both runs have finished. Labels count as they are today."""
    old, new = sides.baseline, sides.candidate
    if not (old.is_ready and new.is_ready):
        return None
    names = new.field.current_names()
    groups = _shared_rows(sides).values_list(
        "file_label", "baseline_label", "predicted_label", "other__model_reason", "model_reason"
    )
    outcomes: Counter[tuple[bool, bool]] = Counter()
    accepted = [0, 0]
    for truth, before, after, *unsure, count in groups.annotate(Count("pk")):
        right = named(truth, names)
        outcomes[old.as_today(before) == right, new.as_today(after) == right] += count
        accepted = [
            sure + (0 if doubt else count) for sure, doubt in zip(accepted, unsure, strict=True)
        ]
    rows, both, fixed, broken = (
        outcomes.total(),
        outcomes[True, True],
        outcomes[False, True],
        outcomes[True, False],
    )
    changes = Changes(fixed, broken)
    return Result(
        rows=rows,
        baseline=share(both + broken, rows)
        | {"accepted_share": accepted[0] / rows if rows else None},
        candidate=share(both + fixed, rows)
        | {"accepted_share": accepted[1] / rows if rows else None},
        fixed=fixed,
        broken=broken,
        p_value=changes.p_value,
        verdict=changes.verdict,
    )


def verdict_on(model: Model, against: Model | None = None) -> str:
    """What the latest finished comparison says of `model`, on either side; empty without one.

    A model that is worse in any field is worse.
    """
    for comparison in model.project.comparisons.filter(
        Q(candidate__model=model) | Q(baseline__model=model)
    ):
        models = (comparison.baseline.model, comparison.candidate.model)
        if against in (None, *models) and not comparison.unfinished_run:
            turned = {"better": "worse", "worse": "better"} if models[0] == model else {}
            results = filter(None, map(result_of, sides_of(comparison).values()))
            verdicts = {turned.get(result.verdict, result.verdict) for result in results}
            return next((each for each in ("worse", "better") if each in verdicts), "unclear")
    return ""


def changed_rows(sides: Sides) -> QuerySet[Any]:
    """The candidate's predictions that differ, in input order, each with `baseline_label`
    and the ids of its `file_label`."""
    changed = _shared_rows(sides).exclude(predicted_label=F("baseline_label"))
    # Renamed or merged, not changed.
    alike = [
        f"{len(before)} {before}{after}"
        for before, after in changed.values_list("baseline_label", "predicted_label").distinct()
        if sides.baseline.as_today(before) == sides.candidate.as_today(after)
    ]
    pair = Concat(
        Length("baseline_label"),
        Value(" "),
        "baseline_label",
        "predicted_label",
        output_field=TextField(),
    )
    return listed(changed.alias(pair=pair).exclude(pair__in=alike)).order_by("row_id")


def _shared_rows(sides: Sides) -> QuerySet[Any]:
    unfitted = [InTraining.NO, InTraining.HELD_OUT]
    other = FilteredRelation(
        "row__predictions", condition=Q(row__predictions__run=sides.baseline.pk)
    )
    paired = sides.candidate.predictions.annotate(
        other=other,
        baseline_label=F("other__predicted_label"),
        file_label=file_label_of(sides.candidate.field),
    )
    return paired.filter(
        true_label__gt="", in_training__in=unfitted, other__in_training__in=unfitted
    )

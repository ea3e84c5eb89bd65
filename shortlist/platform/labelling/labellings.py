"""Labelling a dataset from nothing: starting, following and ending the work.

A labelling keeps its guesses in an ordinary run, so people answer through that run's review queue.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from django.db import transaction

from shortlist.platform.annotations import annotations
from shortlist.platform.audits import audits, verdicts
from shortlist.platform.datasets.cleaned import CleanedStart
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.labelling import consultations, labelling_steps
from shortlist.platform.labelling.labelling_steps import answered, reserve_run
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import (
    Consultation,
    Dataset,
    Labelling,
    Phase,
    Prediction,
    Project,
    Role,
    Run,
    Source,
    Status,
    User,
    Work,
)
from shortlist.platform.models.label_values import Names
from shortlist.platform.projects import activity, fields, labels
from shortlist.platform.projects.access import require
from shortlist.platform.projects.projects import lock, require_ready
from shortlist.platform.review import review_queue, reviews
from shortlist.platform.runs import pairs
from shortlist.platform.training.fitting import wants_llm
from shortlist.platform.training.training import PolicyChoices

MOST_ROWS = 100


@dataclass(frozen=True)
class Unrecorded:
    """The ids of rows that somebody else had answered first, and of rows that have been erased."""

    too_late: list[int]
    unknown_ids: list[int]


@dataclass(frozen=True)
class LabellingState:
    # What the workers are busy with for it, or what has failed; otherwise the labelling itself.
    work: Work
    needs_labels: bool
    finished: bool
    answered: int
    answers_left: int | None


@transaction.atomic
def create_labelling(
    user: User,
    project: Project,
    dataset: Dataset,
    label_names: Sequence[str] = (),
    *,
    field: str = "",
    takes_several: bool = False,
    **choices: Unpack[PolicyChoices],
) -> Labelling:
    """In the named `field`, or else the first. With `takes_several`, it does so from now on."""
    require(user, project, Role.EDITOR)
    chosen = fields.field_named(project.fields.all(), field)
    if takes_several:
        fields.change_field(user, chosen, takes_several=True)
    lock(project)
    require_ready(project, dataset, "dataset")
    others = dataset.labellings.filter(run__model__field=chosen)
    if any(not state_of(other).finished for other in others):
        raise ConflictError(f"“{dataset}” is already being labelled. Go on with that.", "dataset")
    labels.add_labels(user, chosen, label_names)
    run = reserve_run(user, dataset, chosen, choices)
    activity.record(user, project, "started", f"labelling “{dataset}”")
    labelling = Labelling.objects.create(project=project, dataset=dataset, run=run, created_by=user)
    if wants_llm(run.model) and not run.field.takes_several:
        Consultation.objects.create(
            project=project, labelling=labelling, status=Status.SUCCEEDED, created_by=user
        )
    return labelling


@transaction.atomic
def name_themes(user: User, labelling: Labelling, names: Mapping[int, str]) -> None:
    """Make a label of each theme's name. The theme's most typical text is its first answer."""
    field = labelling.field
    lock_decisions(labelling.project_id)
    made = labels.add_labels(user, field, list(names.values()))
    if field.takes_several:
        return  # That text may have other tags too, so it is left to people.
    for place, name in names.items():
        row = labelling.dataset.rows.get(pk=labelling.themes[place]["typical"][0])
        if not annotations.reviews(field).filter(text_key=row.text_key).exists():
            decision = annotations.record(user, field, row, made[name].pk, Source.QUEUE)
            pairs.review_clashes_with(decision)


def themes_of(labelling: Labelling) -> list[dict[str, Any]]:
    """Each with the start of its typical `texts`."""
    rows = labelling.dataset.rows.filter(
        pk__in=[pk for t in labelling.themes for pk in t["typical"]]
    )
    texts = dict(rows.values_list("pk", CleanedStart("text", 300)))
    return [theme | {"texts": [texts[pk] for pk in theme["typical"]]} for theme in labelling.themes]


def hand_out(user: User, labelling: Labelling, count: int) -> review_queue.Handed:
    """No rows while the result is being made, as their answers would be wasted."""
    require(user, labelling.project, Role.REVIEWER)
    if not 1 <= count <= MOST_ROWS:
        raise InputError(f"Ask for 1 to {MOST_ROWS} rows at a time.", "rows")
    audit = audits.audit_of(labelling.run)
    is_changing = labelling.phase == Phase.CHECKING and labelling_steps.plan(labelling)
    if labelling.phase == Phase.CLASSIFYING or is_changing or (audit and audit.is_active):
        return review_queue.Handed([], blind=False)
    return review_queue.hand_out(user, labelling.run, count)


@transaction.atomic
def answer(user: User, labelling: Labelling, answers: Mapping[int, Names]) -> Unrecorded:
    """Record the answers, of which some may be to rows of an earlier round."""
    require(user, labelling.project, Role.REVIEWER)
    lock_decisions(labelling.project_id)
    found = Prediction.objects.filter(pk__in=answers, run__project=labelling.project_id)
    runs = {each.pk: each.run for each in found.only("run").prefetch_related("run__model")}
    by_run: defaultdict[Run, dict[int, Names]] = defaultdict(dict)
    for pk, run in runs.items():
        if (run.dataset_id, run.model.field_id) != (labelling.dataset_id, labelling.field.pk):
            raise InputError(f"This labelling has no row with the id {pk}.", "id")
    for pk in filter(runs.__contains__, answers):
        by_run[runs[pk]][pk] = answers[pk]
    return Unrecorded(
        too_late=[
            pk for run, said in by_run.items() for pk in reviews.review_many(user, run, said)
        ],
        unknown_ids=[pk for pk in answers if pk not in runs],
    )


def state_of(labelling: Labelling) -> LabellingState:
    run, left = labelling.run, labelling.answers_left
    parts = [labelling, run.model, run, *filter(None, [audits.audit_of(run)])]
    unsettled = (p for p in parts if p.status not in (Status.SUCCEEDED, Status.NEEDS_INPUT))
    work, finished = next(unsettled, labelling), False
    if labelling.phase == Phase.CHECKING:
        audit = verdicts.audit_state(run)
        if audit.is_started and audit.verdict == "open":
            left = max((left or 0) - audit.checked, audit.checks_left or 0)
        else:
            left = labelling_steps.open_texts(run)
            finished = not left and work.is_ready
    needs_labels = labelling.phase == Phase.LEARNING and labels.labels_in_use(run.field).count() < 2
    return LabellingState(work, needs_labels, finished, answered(labelling), left)


def to_resume(labelling: Labelling) -> Work:
    """Its LLM comes last, since nobody waits for that."""
    work = state_of(labelling).work
    works: list[Work | None] = [work, consultations.consultation_of(labelling)]
    return next((each for each in works if each and each.status in consultations.STOPPED), work)


@transaction.atomic
def wake(labelling: Labelling) -> Labelling:
    """Queue it if answers or labels have given it something to do. The caller starts it."""
    labelling.refresh_from_db()
    if labelling.is_ready and labelling_steps.plan(labelling):
        Labelling.objects.filter(pk=labelling.pk, status=Status.SUCCEEDED).update(
            status=Status.QUEUED, done=0, total=0, finished_at=None
        )
        labelling.refresh_from_db(fields=["status"])
    return labelling


def wake_llm(labelling: Labelling) -> list[Consultation]:
    """Its consultation, if a round has just given that something to do. The caller starts it."""
    resting = Consultation.objects.filter(labelling=labelling, status=Status.SUCCEEDED)
    return [
        each
        for each in resting
        if consultations.plan(each) and resting.update(status=Status.QUEUED, finished_at=None)
    ]


def following(work: Work) -> list[Work]:
    """What may be able to go on now that `work` has ended."""
    if isinstance(work, Labelling):
        run = Run.objects.get(labelling=work.pk)
        return [run.model, run, *wake_llm(work)]
    if isinstance(work, Consultation):
        labelling = wake(work.labelling)
        # One that is running may be ending too, and each would wait for the other's lock.
        return [*wake_llm(labelling), *([labelling] if labelling.status == Status.QUEUED else [])]
    path = {"model": "run__model", "run": "run", "audit": "run__audit"}.get(work.kind)
    return [wake(each) for each in Labelling.objects.filter(**{path: work})] if path else []

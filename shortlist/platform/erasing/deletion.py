"""Deleting runs, models, datasets, experiments and projects, with their files."""

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from shortlist.platform.annotations import annotations, learnt_answers
from shortlist.platform.audits import audits, risks
from shortlist.platform.datasets.intake.options import quoted
from shortlist.platform.erasing import erasures, knowing
from shortlist.platform.erasing.finding import Found
from shortlist.platform.errors import ConflictError
from shortlist.platform.live import expiry
from shortlist.platform.llm import llm_calls
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import (
    ACTIVE,
    Annotation,
    Dataset,
    Erasure,
    Experiment,
    Labelling,
    Model,
    Prediction,
    Project,
    Role,
    Row,
    Run,
    Source,
    Trail,
    User,
)
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.projects import lock
from shortlist.platform.runs.removing import remove_predictions, remove_rows
from shortlist.platform.storage import remove_files

Deletable = Dataset | Experiment | Labelling | Model | Run


def obstacle(subject: Deletable | Project) -> str:
    """Why it cannot be deleted now; empty if it can."""
    if isinstance(subject, Project):
        removing = (Erasure.Reached.START, Erasure.Reached.ROWS)
        if erasure := subject.erasures.filter(status__in=ACTIVE, reached__in=removing).first():
            return f"{erasure} is under way. Wait for it to end."
        tables = (
            subject.datasets,
            subject.models,
            subject.runs,
            subject.experiments,
            subject.labellings,
        )
        active = (works.filter(status__in=ACTIVE).first() for works in tables)
        return next((obstacle(work) for work in active if work), "")
    if subject.is_active:
        return f"“{subject}” is still running. Cancel it first."
    if subject == subject.project.promoted_model:
        return f"{subject} is promoted. Promote another model first."
    users: list[object] = []
    if isinstance(subject, Dataset):
        experiments = subject.project.experiments.filter(Q(train=subject) | Q(test=subject))
        users = [
            *subject.models.all(),
            *subject.runs.all(),
            *experiments,
            *subject.labellings.all(),
            # A copy from Change columns reads this dataset's cells until it is imported.
            *subject.project.datasets.filter(reread_from=subject, row_count=0),
        ]
    elif isinstance(subject, Model):
        labellings = Labelling.objects.filter(run__model=subject, run__number__isnull=True)
        users = [*subject.runs.all(), *labellings]
    elif isinstance(subject, Run):
        users = [*Labelling.objects.filter(run=subject)]
    if not users:
        return _harm_to_the_served_model(subject) if isinstance(subject, Dataset) else ""
    more = f" and {len(users) - 10} more" if len(users) > 10 else ""
    return f"“{subject}” is used by {', '.join(map(str, users[:10]))}{more}. Delete those first."


def _harm_to_the_served_model(dataset: Dataset) -> str:
    """Only an owner decides what programs are answered, so this takes an erasure."""
    served = dataset.project.promoted_model
    if not (
        served and (harm := next((x for x in refits_after(dataset) if x.model == served), None))
    ):
        return ""
    if not (harm.is_withdrawn or harm.lost_labels):
        return ""
    what = "be withdrawn" if harm.is_withdrawn else f"no longer give {quoted(harm.lost_labels, 10)}"
    return (
        f"The promoted {served} learnt from answers to its texts, and without them would {what}. "
        "An owner can erase the dataset all the same, or promote another model first."
    )


def refits_after(dataset: Dataset) -> list[knowing.Forecast]:
    """The models that must be fitted again once the dataset has gone, since they hold its texts."""
    if not (keys := _taught_only_by(dataset)):
        return []
    return knowing.look_into_models(dataset.project, Found(gone=keys), ()).to_refit


def _taught_only_by(dataset: Dataset) -> set[int]:
    """The keys of its texts that people or an LLM labelled, and that nothing else holds."""
    said = Annotation.objects.filter(row__dataset=dataset).exclude(source=Source.FILE)
    expired = learnt_answers.of_project(dataset.project).filter(text_key=OuterRef("text_key"))
    alone = said.filter(~Exists(_elsewhere(dataset)), ~Exists(expired))
    return set(alone.values_list("text_key", flat=True))


def decisions_lost_with(dataset: Dataset) -> QuerySet[Annotation]:
    """People's decisions on the texts that no other dataset of the project holds."""
    return _decisions_on(dataset).filter(~Exists(_elsewhere(dataset)))


@transaction.atomic
def delete_run(user: User, run: Run) -> None:
    """People's decisions stay with their texts."""
    _prepare(user, run := run.whole)
    _delete_run(run)


def _delete_run(run: Run) -> None:
    for part in run.parts:
        remove_predictions(part.predictions.all())
    for audit in audits.audits_of(run):
        risks.retire(audit)
    run.delete()


@transaction.atomic
def delete_model(user: User, model: Model) -> None:
    _prepare(user, model := model.whole)
    expiry.delete_runs_of(model)
    for part in model.parts:
        if sharing := part.sharing_its_file().exclude(pk=part.pk).last():
            part.doubts.update(model=sharing)
        else:
            remove_files([part.file.name])
    model.delete()
    learnt_answers.drop_unneeded(model.project)
    llm_calls.drop_unused_texts(model.project_id)


@transaction.atomic
def delete_dataset(user: User, dataset: Dataset) -> Erasure | None:
    """Gives the erasure that takes its texts out of models, if one may hold any. Start that."""
    _prepare(user, dataset)
    keys = _taught_only_by(dataset)
    learners = dataset.project.models.filter(with_reviews=True)
    erasure = erasures.after_deletion(user, dataset, keys) if keys and learners.exists() else None
    llm_calls.drop_unused_texts(dataset.project_id)
    remove_rows(dataset.project_id, dataset.rows.all())
    remove_files([dataset.file.name])
    dataset.delete()
    return erasure


@transaction.atomic
def delete_experiment(user: User, experiment: Experiment) -> None:
    """Its LLM calls stay in the project, for later experiments to reuse."""
    _prepare(user, experiment)
    remove_files(experiment.cells.values_list("file", flat=True))
    experiment.delete()


@transaction.atomic
def delete_labelling(user: User, labelling: Labelling) -> None:
    """People's answers stay, and so do its run and its model if they were made."""
    _prepare(user, labelling)
    remove_files([labelling.file.name])
    labelling.delete()
    if (run := Run.with_parts.get(pk=labelling.run_id)).is_guessing:
        _delete_run(run)


@transaction.atomic
def delete_project(user: User, project: Project) -> None:
    require(user, project, Role.OWNER)
    lock_decisions(project.pk)
    lock(project)
    if reason := obstacle(project):
        raise ConflictError(reason)
    expiry.hold_runs(Run.with_parts.filter(project=project))
    models = Model.with_parts.filter(project=project)
    for with_files in (project.datasets, models, project.cells, project.labellings):
        remove_files(with_files.values_list("file", flat=True))
    for trail in Trail.objects.filter(erasure__project=project):
        remove_files([*trail.to_delete, *trail.files_of_fits])
    Annotation.objects.filter(row__dataset__project=project).delete()
    Prediction.objects.filter(run__project=project).delete()
    Row.objects.filter(dataset__project=project).delete()
    project.llm_calls.all().delete()
    project.delete()


def _prepare(user: User, work: Deletable) -> None:
    """Check that the work can go, keep it so until the commit, and log that it went."""
    project = work.project
    require(user, project, Role.EDITOR)
    lock_decisions(project.pk)
    lock(project)
    row = type(work)._base_manager.select_for_update().filter(pk=work.pk)
    status = row.values_list("status", flat=True).first()
    if status is None:
        raise ConflictError(f"“{work}” has already been deleted.")
    work.status = status
    if reason := obstacle(work):
        raise ConflictError(reason)
    activity.record(user, project, "deleted", work)


def _decisions_on(dataset: Dataset) -> QuerySet[Annotation]:
    return annotations.decisions(dataset.project).filter(row__dataset=dataset)


def _elsewhere(dataset: Dataset) -> QuerySet[Row]:
    others = Row.objects.filter(dataset__project=dataset.project_id).exclude(dataset=dataset)
    return others.filter(text_key=OuterRef("text_key"))

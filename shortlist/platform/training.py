"""Asking for a model, and the steps that train it."""

from dataclasses import asdict
from typing import Any, TypedDict, Unpack

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import transaction

from shortlist import classifiers
from shortlist.classifiers.llm import LLM, Answer
from shortlist.platform import activity, llm_calls, model_files, pool, servers
from shortlist.platform.access import require
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.labels import current_labels
from shortlist.platform.models import (
    Dataset,
    Label,
    LLMPolicy,
    Model,
    Preset,
    Project,
    Role,
    Suggestion,
    User,
)
from shortlist.platform.projects import next_number, require_ready
from shortlist.platform.training_rows import TrainingRows, keep_roles, training_rows
from shortlist.platform.work import Lease, Step

MOST_SUGGESTIONS = 2000
LOWEST_TARGET, HIGHEST_TARGET = 0.5, 0.999


class PolicyChoices(TypedDict, total=False):
    """What can change without fitting again. An empty `llm` means none."""

    llm: str
    llm_policy: str
    target_accuracy: float
    target_coverage: float | None


def create_model(
    user: User,
    project: Project,
    dataset: Dataset,
    *,
    preset: str = Preset.AUTO,
    seed: int = 42,
    per_class: bool = False,
    with_reviews: bool = False,
    **choices: Unpack[PolicyChoices],
) -> Model:
    require(user, project, Role.EDITOR)
    _require_labelled(project, dataset)
    model = Model(
        project=project,
        dataset=dataset,
        preset=preset,
        seed=seed,
        per_class=per_class,
        with_reviews=with_reviews,
        llm_name=settings.DEFAULT_LLM,
        llm_policy=LLMPolicy.AUTO if preset == Preset.AUTO else LLMPolicy.ALWAYS,
    )
    return _save_new(user, model, choices)


def retrain_model(user: User, parent: Model, dataset: Dataset | None = None) -> Model:
    """A new model with the same settings, from the data plus every review and correction."""
    require(user, parent.project, Role.EDITOR)
    model = _child_of(parent)
    model.dataset = dataset or parent.dataset
    model.with_reviews = True
    _require_labelled(parent.project, model.dataset)
    return _save_new(user, model, {})


def derive_model(user: User, parent: Model, **choices: Unpack[PolicyChoices]) -> Model:
    """A new model with another target or LLM decision, sharing the fitted arrays."""
    require(user, parent.project, Role.EDITOR)
    if not parent.file:
        raise ConflictError(f"{parent} has not been fitted yet.")
    model = _child_of(parent)
    model.file, model.labels, model.sources = parent.file.name, parent.labels, parent.sources
    model.report = {"encoder_problem": parent.report.get("encoder_problem", "")}
    return _save_new(user, model, choices)


def _child_of(parent: Model) -> Model:
    inherited = (
        "project", "dataset", "preset", "seed", "per_class", "with_reviews",
        "llm_name", "llm_policy", "target_accuracy", "target_coverage",
    )  # fmt: skip
    return Model(parent=parent, **{name: getattr(parent, name) for name in inherited})


def _require_labelled(project: Project, dataset: Dataset) -> None:
    require_ready(project, dataset, "dataset")
    if not dataset.labelled_count:
        raise InputError(
            f"“{dataset}” has no labelled rows. Training needs a dataset with a label column.",
            "dataset",
        )


@transaction.atomic
def _save_new(user: User, model: Model, choices: PolicyChoices) -> Model:
    for name, value in choices.items():
        setattr(model, "llm_name" if name == "llm" else name, value)
    for name in ("target_accuracy", "target_coverage"):
        target = getattr(model, name)
        if target is not None and not LOWEST_TARGET <= target <= HIGHEST_TARGET:
            raise InputError(
                f"Give a fraction from {LOWEST_TARGET} to {HIGHEST_TARGET}, such as 0.95.", name
            )
    if _wants_llm(model) and not servers.hosts():
        raise InputError(pool.NO_SERVER, "llm")
    model.created_by = user
    model.number = next_number(model.project, "model")
    model.save()
    activity.record(user, model.project, "trained", f"{model} on “{model.dataset}”")
    return model


def _wants_llm(model: Model) -> bool:
    return bool(model.llm_name) and model.llm_policy != LLMPolicy.NEVER


def plan(model: Model) -> list[Step]:
    if _wants_llm(model) and model.llm is None:
        return [Step(find_llm, queue="llm")]
    if not model.file:
        return [Step(fit)]
    if model.policy is None:
        return [Step(certify, queue="llm" if model.llm else "cpu")]
    return []


def find_llm(model: Model, lease: Lease) -> None:
    llm = pool.describe(model.llm_name)
    with lease.commit():
        model.store(llm=asdict(llm))


def fit(model: Model, lease: Lease) -> None:
    if model.file:
        return
    lease.progress("Reading the rows", 0, 100)
    rows = training_rows(model)
    encoder, encoder_problem = None, ""
    try:
        if model.preset == Preset.AUTO:
            encoder = model_files.default_encoder()
    except classifiers.EncoderUnavailable as problem:
        encoder_problem = str(problem)
    try:
        with model_files.encoder_errors():
            fitted = classifiers.fit(
                rows.texts,
                [label.name for label in rows.labels],
                settings_of(model),
                encoder=encoder,
                held_out=rows.held_out,
                progress=lambda stage, share: lease.progress(stage, round(100 * share), 100),
            )
    except classifiers.TrainingError as error:
        raise InputError(str(error)) from error
    name = model_files.store_fitted(model.project_id, fitted)
    try:
        with lease.commit():
            keep_roles(model, rows.keys, fitted.held_out.tolist())
            _suggest(model, rows, fitted.suspects)
            model.store(
                file=name,
                labels=_snapshot(model.project, set(rows.labels)),
                sources=dict(rows.sources),
                report={"encoder_problem": encoder_problem},
            )
    except Exception:
        # A commit can go through although its answer is lost.
        if not Model.objects.filter(file=name).exists():
            default_storage.delete(name)
        raise


def certify(model: Model, lease: Lease) -> None:
    """Try the LLM, if there is one, and settle what the model accepts."""
    fitted = model_files.fitted_of(model)
    with model_files.encoder_errors():
        answers = _try_llm(model, fitted, lease) if model.llm else None
        policy = classifiers.make_policy(fitted, settings_of(model), answers)
    with lease.commit():
        model.store(policy=policy.to_json(), report=model.report | fitted.report | policy.report)


def _try_llm(model: Model, fitted: "classifiers.Fitted", lease: Lease) -> list[Answer]:
    llm, descriptions = llm_of(model), model_files.descriptions_of(model)
    answers: list[Answer] = []
    while questions := classifiers.trial_questions(
        fitted, settings_of(model), descriptions, answers
    ):
        model.store(done=len(answers), total=len(answers) + len(questions))
        model.begin_stage("Trying the LLM on held-out rows")
        for question in questions:
            answers.append(
                llm_calls.answer_of(llm_calls.ask(model.project_id, llm, question, lease.check))
            )
            with lease.commit():
                model.store(done=len(answers))
    return answers


def llm_of(model: Model) -> LLM:
    assert model.llm is not None
    return LLM(**model.llm)


def settings_of(model: Model) -> "classifiers.Settings":
    return classifiers.Settings(
        preset=model.preset,
        target_accuracy=model.target_accuracy,
        target_coverage=model.target_coverage,
        llm_policy=model.llm_policy,
        per_class=model.per_class,
        seed=model.seed,
    )


def _snapshot(project: Project, learnt: set[Label]) -> list[dict[str, Any]]:
    ids: dict[Label, list[int]] = {
        label: [] for label in sorted(learnt, key=lambda label: label.name)
    }
    for pk, label in current_labels(project).items():
        if label in ids:
            ids[label].append(pk)
    return [
        {"name": label.name, "description": label.description, "ids": ids[label]} for label in ids
    ]


def _suggest(model: Model, rows: TrainingRows, suspects: list[tuple[int, str, float]]) -> None:
    by_name = {label.name: label for label in set(rows.labels)}
    of_dataset = [suspect for suspect in suspects if suspect[0] < rows.sources["rows"]]
    Suggestion.objects.bulk_create(
        Suggestion(model=model, row_id=rows.row_ids[place], label=by_name[name], score=score)
        for place, name, score in of_dataset[:MOST_SUGGESTIONS]
        if by_name[name] != rows.labels[place]
    )

"""Asking for a model: a new one, a retrained one, or one with another target."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from django.conf import settings
from django.db import transaction

from shortlist import classifiers
from shortlist.classifiers.settings import MEASURES
from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.llm import servers, slots
from shortlist.platform.models import (
    Dataset,
    Effort,
    Model,
    Preset,
    Project,
    Role,
    Status,
    User,
)
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.projects import next_number, require_ready
from shortlist.platform.review import annotations
from shortlist.platform.training import encoders, label_targets
from shortlist.platform.training.fitting import wants_llm

LOWEST_TARGET, HIGHEST_TARGET = 0.5, 0.999


class PolicyChoices(TypedDict, total=False):
    """What can change without fitting again. An empty `llm` means none."""

    llm: str
    llm_policy: str
    target_accuracy: float
    target_coverage: float | None
    label_targets: label_targets.LabelTargets  # replaces all that would be inherited


def create_model(
    user: User,
    project: Project,
    datasets: Sequence[Dataset],
    *,
    parent: Model | None = None,
    preset: str = Preset.AUTO,
    encoder: str = "",
    effort: str = Effort.QUICK,
    seed: int = 42,
    per_class: bool = False,
    with_reviews: bool = True,
    **choices: Unpack[PolicyChoices],
) -> Model:
    require(user, project, Role.EDITOR)
    model = Model(
        project=project,
        parent=parent,
        preset=preset,
        encoder=encoder,
        effort=effort,
        seed=seed,
        per_class=per_class,
        with_reviews=with_reviews,
        llm_name=settings.DEFAULT_LLM,
        llm_policy=classifiers.PRESETS[preset].default_llm_policy,
    )
    if parent and classifiers.PRESETS[preset].promises:
        model.label_targets = parent.label_targets
    return _save_new(user, model, datasets, choices)


def retrain_model(
    user: User,
    parent: Model,
    dataset: Dataset | None = None,
    datasets: Sequence[Dataset] | None = None,
    *,
    encoder: str | None = None,
    effort: str | None = None,
) -> Model:
    """A new model with the same settings that also learns from people's decisions.

    `dataset` is added to the parent's datasets, and `datasets` replaces them.
    """
    require(user, parent.project, Role.EDITOR)
    model = _child_of(parent)
    model.with_reviews = True
    model.encoder = parent.encoder if encoder is None else encoder
    model.effort = effort or parent.effort
    kept = parent.datasets.all() if datasets is None else datasets
    return _save_new(user, model, [*kept, *filter(None, [dataset])], {})


def derive_model(user: User, parent: Model, **choices: Unpack[PolicyChoices]) -> Model:
    """A new model with another target or LLM decision, sharing the fitted arrays."""
    require(user, parent.project, Role.EDITOR)
    if not parent.file:
        raise ConflictError(f"{parent} has not been fitted yet.")
    model = _child_of(parent)
    model.file, model.labels, model.sources = parent.file.name, parent.labels, parent.sources
    model.report = {"encoder_problem": parent.report.get("encoder_problem", "")}
    return _save_new(user, model, list(parent.datasets.all()), choices)


def present_model(project: Project) -> Model | None:
    """The model that a new one is measured against: the promoted one, or else the newest."""
    return project.promoted_model or project.models.filter(status=Status.SUCCEEDED).first()


def _child_of(parent: Model) -> Model:
    inherited = (
        "project", "preset", "encoder", "effort", "seed", "per_class", "with_reviews",
        "llm_name", "llm_policy", "target_accuracy", "target_coverage", "label_targets",
    )  # fmt: skip
    return Model(parent=parent, **{name: getattr(parent, name) for name in inherited})


def reserve_model(user: User, dataset: Dataset, **choices: Unpack[PolicyChoices]) -> Model:
    """A model for a labelling. It is trained once people have given it something to learn."""
    model = Model(project=dataset.project, llm_name=settings.DEFAULT_LLM, status=Status.NEEDS_INPUT)
    return _save_new(user, model, [dataset], choices)


def _require_labels(model: Model, datasets: Sequence[Dataset]) -> None:
    """Unlabelled rows can help, once files or people give labels to start from."""
    if not datasets:
        raise InputError("Choose at least one dataset to learn from.", "datasets")
    for dataset in datasets:
        require_ready(model.project, dataset, "dataset")
    if model.status == Status.NEEDS_INPUT or any(dataset.labelled_count for dataset in datasets):
        return
    decided = annotations.standing(model.project).filter(row__dataset__in=datasets)
    if not (model.with_reviews and decided.exists()):
        raise InputError(
            f"“{datasets[0]}” has no labelled rows. Train on a dataset with a label column, or "
            "label this one first.",
            "dataset",
        )


def _require_fraction(target: float, field: str, of: str = "") -> None:
    if not LOWEST_TARGET <= target <= HIGHEST_TARGET:
        raise InputError(
            f"Give a fraction from {LOWEST_TARGET} to {HIGHEST_TARGET}{of}, such as 0.95.", field
        )


def _check_label_targets(model: Model, targets: label_targets.LabelTargets) -> None:
    field = "label_targets"
    if targets and not classifiers.PRESETS[model.preset].promises:
        raise InputError(f"The {model.preset} preset takes no label targets. Use auto.", field)
    label_targets.require_labels(model.project, targets)
    for name, goals in targets.items():
        if not goals or not set(goals) <= set(MEASURES):
            raise InputError(f"Give “{name}” a recall, a precision or both.", field)
        for measure, target in goals.items():
            _require_fraction(target, field, f" for the {measure} of “{name}”")


@transaction.atomic
def _save_new(
    user: User, model: Model, datasets: Sequence[Dataset], choices: PolicyChoices
) -> Model:
    model.number = next_number(model.project, "model")
    _require_labels(model, datasets)
    if not model.file:
        encoders.check(user, model)
    for name, value in choices.items():
        setattr(model, "llm_name" if name == "llm" else name, value)
    for name in ("target_accuracy", "target_coverage"):
        if (target := getattr(model, name)) is not None:
            _require_fraction(target, name)
    _check_label_targets(model, choices.get("label_targets", {}))
    model.label_targets = label_targets.as_of_today(model.project, model.label_targets)
    if wants_llm(model) and not servers.hosts():
        raise InputError(slots.NO_SERVER, "llm")
    model.created_by = user
    model.save()
    model.datasets.set(datasets)
    names = ", ".join(f"“{dataset}”" for dataset in dict.fromkeys(datasets))
    if model.is_active:
        activity.record(user, model.project, "trained", f"{model} on {names}")
    return model

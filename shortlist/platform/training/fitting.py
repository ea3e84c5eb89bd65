"""The steps that train a model: finding its LLM, fitting, and certifying."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.core.files.storage import default_storage

from shortlist import classifiers
from shortlist.classifiers.llm import LLM, Answer, Question
from shortlist.platform.errors import InputError
from shortlist.platform.llm import llm_calls, slots
from shortlist.platform.models import (
    Doubt,
    Effort,
    InTraining,
    Label,
    LLMPolicy,
    Model,
    Source,
)
from shortlist.platform.training import encoders, label_targets, model_files
from shortlist.platform.training.training_rows import TrainingRows, lost_labels, training_rows
from shortlist.platform.work import Lease, Step

MOST_DOUBTS = 2000
TICKS = 1000  # so that the time left of an hour's training is known within seconds


def wants_llm(model: Model) -> bool:
    return bool(model.llm_name) and model.llm_policy != LLMPolicy.NEVER


def plan(model: Model) -> list[Step]:
    if wants_llm(model) and model.llm is None:
        return [Step(find_llm, queue="llm")]
    if not model.file:
        return [Step(fit_thoroughly if model.effort == Effort.THOROUGH else fit)]
    if model.policy is None:
        return [Step(certify, queue="llm" if model.llm else "cpu")]
    return []


def find_llm(model: Model, lease: Lease) -> None:
    llm = slots.describe(model.llm_name)
    with lease.commit():
        model.store(llm=llm.to_json())


def fit(model: Model, lease: Lease) -> None:
    if model.file:
        return

    def progress(stage: str, share: float) -> None:
        lease.progress(stage, round(TICKS * share), TICKS)

    progress("Reading the rows", 0)
    offered, said = encoders.offered_to(model), training_rows(model)
    try:
        with model_files.encoder_errors():
            fitted = classifiers.fit(
                [row.text for row in said.rows],
                [str(row.label) for row in said.rows],
                settings_of(model),
                encoder=offered,
                decisions=[
                    classifiers.Decision(
                        each.text, each.label.name if each.label else None, each.group
                    )
                    for each in said.decisions
                ],
                unlabelled=said.unlabelled,
                groups=[row.group for row in said.rows],
                dates=[row.date for row in said.rows],
                progress=progress,
            )
    except classifiers.TrainingError as error:
        raise InputError(str(error)) from error
    by_name = {label.name: label for label in said.labels.values()}
    learnt = [by_name[name] for name in fitted.labels]
    lost = lost_labels(model.parent, set(learnt))
    name = model_files.store_fitted(model.project_id, fitted)
    try:
        with lease.commit():
            _store_doubts(model, said, fitted, by_name)
            model.store(
                file=name,
                labels=snapshot(learnt, said.labels, model.labels),
                sources=_sources(said, fitted),
                report={"encoder_problem": "", "lost_labels": list(map(str, lost))},
            )
    except Exception:
        # A commit can go through although its answer is lost.
        if not Model.objects.filter(file=name).exists():
            default_storage.delete(name)
        raise


def fit_thoroughly(model: Model, lease: Lease) -> None:
    """A step of its own, because workers keep less room for it."""
    fit(model, lease)


def certify(model: Model, lease: Lease) -> None:
    """Try the LLM, if there is one, and settle what the model accepts."""
    fitted = model_files.fitted_of(model)
    with model_files.encoder_errors():
        answers = _try_llm(model, fitted, lease) if model.llm else None
        policy = classifiers.make_policy(fitted, settings_of(model), answers)
    report = model.report | fitted.report | policy.report
    if classifiers.PRESETS[model.preset].uses_encoder:
        report["thorough_seconds"] = encoders.thorough_seconds(fitted)
    with lease.commit():
        model.store(policy=policy.to_json(), report=report)


def _try_llm(model: Model, fitted: "classifiers.Fitted", lease: Lease) -> list[Answer]:
    llm = llm_of(model)

    def ask(questions: Sequence[Question]) -> list[Answer]:
        model.store(total=model.done + len(questions))
        model.begin_stage("Trying the LLM on unsure rows")
        answers = []
        for question in questions:
            call = llm_calls.ask(model.project_id, llm, question, lease.check)
            answers.append(llm_calls.answer_of(call))
            with lease.commit():
                model.store(done=model.done + 1)
        return answers

    model.store(done=0)
    return classifiers.try_llm(fitted, settings_of(model), model_files.descriptions_of(model), ask)


def llm_of(model: Model) -> LLM:
    assert model.llm is not None
    return LLM.from_json(model.llm)


def settings_of(model: Model) -> "classifiers.Settings":
    return classifiers.Settings(
        preset=model.preset,
        effort=model.effort,
        target_accuracy=model.target_accuracy,
        target_coverage=model.target_coverage,
        llm_policy=model.llm_policy,
        per_class=model.per_class,
        seed=model.seed,
        label_targets=label_targets.as_learnt(model),
    )


def snapshot(
    learnt: list[Label], labels: dict[int, Label], earlier: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """A labelling's run holds guesses from before its model, so their `earlier` names are kept."""
    ids = defaultdict(list)
    for pk, label in labels.items():
        ids[label].append(pk)
    names = {label.name for label in learnt}
    return [label for label in earlier if label["name"] not in names] + [
        {"name": label.name, "description": label.description, "ids": ids[label]}
        for label in learnt
    ]


def _sources(said: TrainingRows, fitted: "classifiers.Fitted") -> dict[str, int]:
    """A decision in a held-out group is counted, but not learnt."""
    teaching = [each for each in said.decisions if each.label]
    splits = fitted.splits([each.text_key for each in teaching])
    return {
        "rows": len(said.rows),
        "reviews": len(teaching),
        "corrections": sum(each.source == Source.CORRECTION for each in teaching),
        "held_out_reviews": int((splits != InTraining.FITTED).sum()),
    }


def _store_doubts(
    model: Model, said: TrainingRows, fitted: "classifiers.Fitted", labels: dict[str, Label]
) -> None:
    """One for each text: a correction holds for all its copies."""
    doubts: dict[int, Doubt] = {}
    for place, name, score in fitted.doubts:
        row = said.rows[place]
        doubts.setdefault(
            row.text_key, Doubt(model=model, row_id=row.row_id, label=labels[name], score=score)
        )
    for doubt, split in zip(doubts.values(), fitted.splits(list(doubts)), strict=True):
        doubt.held_out = bool(split == InTraining.HELD_OUT)
    Doubt.objects.bulk_create(list(doubts.values())[:MOST_DOUBTS])

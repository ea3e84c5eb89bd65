"""Fitting a model again without the erased texts, while its earlier file goes on answering.

The steps of an ordinary training run on drafts, which keep in memory what those steps store. One
transaction then writes that to every model that shared the file.
"""

import time
from copy import copy
from datetime import timedelta
from typing import Any

import numpy as np
from django.db.models import Expression
from django.utils import timezone

from shortlist.classifiers import EncoderUnavailable
from shortlist.classifiers.llm import Outage
from shortlist.platform.erasing import knowing, prompts, runs, summary
from shortlist.platform.errors import InputError
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Doubt, Erasure, LLMPolicy, Model, Status, Trail, Work
from shortlist.platform.models.training import Learnt
from shortlist.platform.projects.projects import lock
from shortlist.platform.training import fitting, model_files
from shortlist.platform.work import Lease, Step, WaitingError

LLM_PATIENCE_SECONDS = 60
ENCODER_PATIENCE = timedelta(hours=1)
PROGRESS = {column.name for column in Work._meta.fields}


class Draft:
    """Stands in for a model. `changes` holds what was stored in each of its parts."""

    def __init__(self, model: Model) -> None:
        self.model, self.parts = model, [copy(part) for part in model.parts]
        self.changes: list[dict[str, Any]] = [{} for _ in self.parts]
        for place, part in enumerate(self.parts):
            part.leader = self.parts[0] if place else None
            vars(part).update(parts=self.parts, store=lambda at=place, **x: self.store(at, **x))
            part.store(file="", policy=None, lies_under=None, pairs={})

    def store(self, place: int, /, **fields: Any) -> None:
        for name, value in fields.items():
            if not isinstance(value, Expression):
                setattr(self.parts[place], name, value)
            if name not in PROGRESS:
                self.changes[place][name] = value

    @property
    def outcome(self) -> str:
        has_lost_llm = any("llm_policy" in changes for changes in self.changes)
        return "refitted_without_llm" if has_lost_llm else "refitted"


def refit(erasure: Erasure, lease: Lease, file: str) -> None:
    """`file` is that of the models' first part."""
    models = list(erasure.project.models.filter(file=file).order_by("id"))
    if not models:
        return
    try:
        drafts = _drafts(models, lease)
    except (InputError, WaitingError) as problem:
        if isinstance(problem.__cause__, EncoderUnavailable | Outage):
            if timezone.now() < erasure.created_at + ENCODER_PATIENCE:
                raise WaitingError(str(problem), seconds=15) from problem
        elif isinstance(problem, WaitingError):
            raise
        _replace(erasure, lease, file, [], str(problem))
    else:
        _replace(erasure, lease, file, drafts, "")


def rescue(erasure: Erasure, lease: Lease, file: str) -> list[Step]:
    _replace(erasure, lease, file, [], "The refit stopped its worker. The worker's log says why.")
    return []


def _drafts(models: list[Model], lease: Lease) -> list[Draft]:
    """The first model was trained, and the others were derived from it."""
    if not models[0].datasets.exists():
        raise InputError("None of its datasets is left.")
    first, *derived = drafts = [Draft(model) for model in models]
    for part, real in zip(first.parts, first.model.parts, strict=True):
        keys = model_files.keys_in(str(real.file.name))
        until = first.model.finished_at or timezone.now()
        part.learnt = Learnt(until, None if keys is None else set(keys.tolist()))
        with lease.commit():
            Doubt.objects.filter(model__in=real.sharing_its_file()).delete()
    fitting.fit(first.parts[0], lease)
    for draft in derived:
        for part, fitted in zip(draft.parts, first.changes, strict=True):
            part.store(**fitted | {"report": {"encoder_problem": ""}})
    deadline = None
    for draft in drafts:
        for place in range(len(draft.parts) if draft.model.is_ready else 0):
            deadline = _certify(draft, place, lease, deadline)
    return drafts


def _certify(draft: Draft, place: int, lease: Lease, deadline: float | None) -> float | None:
    """A promise cannot rest on an LLM that was not tried, so the model goes without a silent one.

    The `deadline`, which it gives back, is set when the LLM first fails.
    """
    part = draft.parts[place]
    while True:
        try:
            fitting.certify(draft.parts[0], lease, place)
        except (InputError, WaitingError) as problem:
            if not part.llm:
                raise
            deadline = deadline or time.monotonic() + LLM_PATIENCE_SECONDS
            if isinstance(problem, InputError) or time.monotonic() >= deadline:
                part.store(llm=None, llm_policy=LLMPolicy.NEVER)
            else:
                lease.progress("Waiting for the LLM", 0, 0)
                time.sleep(1)
        else:
            return deadline


def _replace(erasure: Erasure, lease: Lease, file: str, drafts: list[Draft], problem: str) -> None:
    """Without drafts, the models are withdrawn. One that was derived meanwhile has its own turn."""
    project = erasure.project
    model = project.models.filter(file=file).first()
    old_files = [str(part.file.name) for part in model.parts] if model else []
    marks = _marks_of_strays(erasure, old_files, drafts)
    with lease.commit():
        lock_decisions(project.pk)
        lock(project)
        by_model, outcomes = {draft.model: draft for draft in drafts}, {}
        for model in project.models.filter(file=file):
            if draft := by_model.get(model):
                outcomes[model] = draft.outcome
                _take_over(model, draft, lease)
            elif problem:
                outcomes[model] = "withdrawn"
                _withdraw(model, f"{erasure} could not refit it. {problem}", lease)
        trail = Trail.objects.get(erasure=erasure)
        trail.to_delete += old_files
        trail.marks = bytes(trail.marks) + marks
        trail.save()
        summary.note_models(erasure, outcomes)


def _marks_of_strays(erasure: Erasure, files: list[str], drafts: list[Draft]) -> bytes:
    """Texts of deleted datasets had no rows to take marks from, but prompts may show them."""
    trail = Trail.objects.only("keys").get(erasure=erasure)
    known = np.append(knowing.keys_held(erasure.project), np.frombuffer(trail.keys, "<i8"))
    texts: set[str] = set()
    for place, file in enumerate(files):
        keys = model_files.keys_in(file)
        if keys is not None and not np.isin(keys, known).all():
            kept = model_files.texts_in(drafts[0].changes[place]["file"]) if drafts else set()
            texts |= model_files.texts_in(file) - kept
    return prompts.packed(prompts.marks_of(texts))


def _take_over(model: Model, draft: Draft, lease: Lease) -> None:
    lease.restart(model)
    model.refresh_from_db(fields=["status"])
    for part, changes in zip(model.parts, draft.changes, strict=True):
        part.store(**changes)
    if model.is_ready and not draft.model.is_ready:  # It was certified meanwhile, on the old fit.
        model.store(status=Status.QUEUED, finished_at=None)
        lease.restart(model)
    for run in model.runs.exclude(status=Status.SUCCEEDED):
        lease.restart(run)
        runs.classify_again_what_waits(run)


def _withdraw(model: Model, reason: str, lease: Lease) -> None:
    """Its runs stay. If it was served, the model that was promoted before it is."""
    model.store(status=Status.FAILED, error=reason, stage="")
    lease.restart(model)
    for part in model.parts:
        part.doubts.all().delete()
        part.store(file="", policy=None)
    model.promotions.update(rolled_back=True)
    for run in model.runs.exclude(status=Status.SUCCEEDED):
        lease.restart(run)
        runs.classify_again_what_waits(run)

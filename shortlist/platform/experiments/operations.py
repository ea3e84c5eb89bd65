"""Starting an experiment, and training a model from one of its cells."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.db import transaction

from shortlist.classifiers.presets.variants import Variant
from shortlist.platform.errors import InputError
from shortlist.platform.experiments.grids import MOST_CELLS, MOST_PREDICTIONS, READY_MADE, Grid
from shortlist.platform.experiments.splits import expected_rows
from shortlist.platform.llm import servers, slots
from shortlist.platform.models import (
    Cell,
    Dataset,
    Experiment,
    Field,
    Model,
    Preset,
    Project,
    Role,
    User,
)
from shortlist.platform.projects import activity, fields
from shortlist.platform.projects.access import require
from shortlist.platform.projects.projects import next_number, require_ready
from shortlist.platform.training import encoders, training
from shortlist.platform.work import WaitingError


def grid_from(options: Mapping[str, Any], ready_made: str = "") -> Grid:
    """The options, laid over a ready-made grid if one is named."""
    defaults = {"methods": [], "llms": [settings.DEFAULT_LLM] if settings.DEFAULT_LLM else []}
    return Grid(**{**defaults, **(READY_MADE[ready_made] if ready_made else {}), **options})


def check_experiment(
    user: User, project: Project, train: Dataset, test: Dataset, grid: Grid, field_name: str
) -> Field:
    """Gives the field to compare on. By default that is the first that will do."""
    require(user, project, Role.EDITOR)
    for name, dataset in (("train", train), ("test", test)):
        require_ready(project, dataset, name)
        if not dataset.labelled_count:
            raise InputError(f"“{dataset}” has no labelled rows to compare methods on.", name)
    field = _field_of(project, train, test, field_name)
    grid.check()
    if grid.llms and not servers.hosts():
        raise InputError(slots.NO_SERVER, "llms")
    if "per-class-dense" in grid.methods and not encoders.listed().names:
        raise InputError(
            "per-class-dense needs an encoder, and this Shortlist has none.", "methods"
        )
    train_rows, test_rows = expected_rows(train, test, field, grid)
    cells = len(grid.variants()) * len(grid.seeds) * len(grid.sizes_within(train_rows))
    cells *= len(grid.llms) or 1
    if cells > MOST_CELLS or cells * test_rows > MOST_PREDICTIONS:
        raise InputError(
            f"This grid has {cells:,} cells of {test_rows:,} test rows. The limits are "
            f"{MOST_CELLS:,} cells and {MOST_PREDICTIONS:,} predictions in all, so make it smaller."
        )
    if grid.thinking:
        _require_thinking(grid.llms)
    return field


def _require_thinking(names: list[str]) -> None:
    """While a server is down, the experiment starts and finds out later."""
    try:
        for name in names:
            with suppress(WaitingError):
                slots.describe(name, thinking=True)
    except InputError as refusal:
        raise InputError(str(refusal), "thinking") from refusal


def _field_of(project: Project, train: Dataset, test: Dataset, name: str) -> Field:
    every = project.fields.all()
    asked = [fields.field_named(every, name)] if name else every
    labelled = [x for x in asked if train.labelled_in(x.pk) and test.labelled_in(x.pk)]
    if not labelled:
        raise InputError(
            "The training and the test rows must have labels in the same field.", "field"
        )
    if field := next((each for each in labelled if not each.takes_several), None):
        return field
    raise InputError(
        f"“{labelled[0]}” takes several labels, and the papers' methods give a text only one.",
        "field",
    )


@transaction.atomic
def create_experiment(
    user: User,
    project: Project,
    train: Dataset,
    test: Dataset | None,
    grid: Grid,
    field_name: str = "",
) -> Experiment:
    """Without a second dataset, a fifth of `train` is set aside for the test."""
    test = test or train
    field = check_experiment(user, project, train, test, grid, field_name)
    experiment = Experiment.objects.create(
        project=project,
        field=field,
        number=next_number(project, "experiment"),
        train=train,
        test=test,
        grid=asdict(grid),
        created_by=user,
    )
    activity.record(user, project, "started", f"{experiment} on “{train}”")
    return experiment


def why_not_served(cell: Cell) -> str:
    """Empty if a preset does just what this cell did."""
    variant = cell.variant
    as_preset = Variant(variant.method, per_class=variant.per_class)
    if variant != as_preset or variant.method not in ("base", *Preset.values):
        return f"{variant} is for comparison only. Models serve auto, meta-sel, cicle and base."
    if cell.experiment.grid.get("thinking") and variant.method != "base":
        return "Thinking is for comparison only. Models ask their LLM without it."
    return ""


def train_from_cell(user: User, cell: Cell) -> Model:
    """A model with the cell's method, LLM and seed, from the whole training dataset."""
    experiment, variant = cell.experiment, cell.variant
    require(user, experiment.project, Role.EDITOR)
    if objection := why_not_served(cell):
        raise InputError(objection)
    is_base = variant.method == "base"
    return training.create_model(
        user,
        experiment.project,
        [experiment.train],
        fields=[experiment.field.name],
        preset=Preset.CICLE if is_base else variant.method,
        seed=cell.seed,
        per_class=variant.per_class,
        llm="" if is_base else cell.llm,
    )

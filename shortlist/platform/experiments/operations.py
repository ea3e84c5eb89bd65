"""Starting an experiment, and training a model from one of its cells."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.db import transaction

from shortlist.classifiers.variants import Variant
from shortlist.platform.errors import InputError
from shortlist.platform.experiments.grids import MOST_CELLS, MOST_PREDICTIONS, READY_MADE, Grid
from shortlist.platform.experiments.splits import expected_rows
from shortlist.platform.llm import servers, slots
from shortlist.platform.models import Cell, Dataset, Experiment, Model, Preset, Project, Role, User
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.projects import next_number, require_ready
from shortlist.platform.training import encoders, training


def grid_from(options: Mapping[str, Any], ready_made: str = "") -> Grid:
    """The options, laid over a ready-made grid if one is named."""
    defaults = {"methods": [], "llms": [settings.DEFAULT_LLM] if settings.DEFAULT_LLM else []}
    return Grid(**{**defaults, **(READY_MADE[ready_made] if ready_made else {}), **options})


def check_experiment(
    user: User, project: Project, train: Dataset, test: Dataset, grid: Grid
) -> None:
    require(user, project, Role.EDITOR)
    for name, dataset in (("train", train), ("test", test)):
        require_ready(project, dataset, name)
        if not dataset.labelled_count:
            raise InputError(f"“{dataset}” has no labelled rows to compare methods on.", name)
    grid.check()
    if grid.llms and not servers.hosts():
        raise InputError(slots.NO_SERVER, "llms")
    if "per-class-dense" in grid.methods and not encoders.listed().names:
        raise InputError(
            "per-class-dense needs an encoder, and this Shortlist has none.", "methods"
        )
    train_rows, test_rows = expected_rows(train, test, grid)
    cells = len(grid.variants()) * len(grid.seeds) * len(grid.sizes_within(train_rows))
    cells *= len(grid.llms) or 1
    if cells > MOST_CELLS or cells * test_rows > MOST_PREDICTIONS:
        raise InputError(
            f"This grid has {cells:,} cells of {test_rows:,} test rows. The limits are "
            f"{MOST_CELLS:,} cells and {MOST_PREDICTIONS:,} predictions in all, so make it smaller."
        )


@transaction.atomic
def create_experiment(
    user: User, project: Project, train: Dataset, test: Dataset | None, grid: Grid
) -> Experiment:
    """Without a second dataset, a fifth of `train` is set aside for the test."""
    test = test or train
    check_experiment(user, project, train, test, grid)
    experiment = Experiment.objects.create(
        project=project,
        number=next_number(project, "experiment"),
        train=train,
        test=test,
        grid=asdict(grid),
        created_by=user,
    )
    activity.record(user, project, "started", f"{experiment} on “{train}”")
    return experiment


def can_be_served(variant: Variant) -> bool:
    """Whether a preset does just what this variant does. The baselines are for comparison only."""
    as_preset = Variant(variant.method, per_class=variant.per_class)
    return variant == as_preset and variant.method in ("base", *Preset.values)


def train_from_cell(user: User, cell: Cell) -> Model:
    """A model with the cell's method, LLM and seed, from the whole training dataset."""
    experiment, variant = cell.experiment, cell.variant
    require(user, experiment.project, Role.EDITOR)
    if not can_be_served(variant):
        raise InputError(
            f"{variant} is for comparison only. Models serve auto, meta-sel, cicle and base."
        )
    is_base = variant.method == "base"
    return training.create_model(
        user,
        experiment.project,
        [experiment.train],
        preset=Preset.CICLE if is_base else variant.method,
        seed=cell.seed,
        per_class=variant.per_class,
        llm="" if is_base else cell.llm,
    )

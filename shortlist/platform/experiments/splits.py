"""Which rows an experiment trains and tests on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from shortlist.classifiers.baselines.sampling import stratified_order, training_sample
from shortlist.platform.annotations.annotations import file_label_of, file_labels
from shortlist.platform.errors import InputError
from shortlist.platform.experiments.grids import MOST_TEST_ROWS, MOST_TRAIN_ROWS, Grid
from shortlist.platform.models import Cell, Dataset, Experiment, Field, Row, Split
from shortlist.platform.work import Lease

TEST_SHARE = 0.2
# The test rows are the same for every cell, so they do not follow a cell's seed.
SPLIT_SEED = 42
ROW = np.dtype([("id", np.int64), ("key", np.int64), ("label", np.int64)])


@dataclass(frozen=True)
class Rows:
    ids: list[int]
    texts: list[str]
    labels: list[str]


def expected_rows(train: Dataset, test: Dataset, field: Field, grid: Grid) -> tuple[int, int]:
    """About how many training and test rows there will be, before copies are looked for."""
    train_rows, test_rows = train.labelled_in(field.pk), test.labelled_in(field.pk)
    if train == test:
        test_rows = round(TEST_SHARE * train_rows)
        train_rows -= test_rows
    return min(train_rows, MOST_TRAIN_ROWS), min(test_rows, grid.test_size or MOST_TEST_ROWS)


def read_rows(split: Split, ids: Sequence[int]) -> Rows:
    found = (
        Row.objects.filter(pk__in=ids)
        .order_by("id")
        .values_list("id", "text", file_label_of(split.experiment.field, "pk"))
    )
    return Rows(
        ids=[row[0] for row in found],
        texts=[row[1] for row in found],
        labels=[split.label_names[str(row[2])] for row in found],
    )


def make_split(experiment: Experiment, lease: Lease) -> None:
    """Fix the rows, and lay out the cells in the order in which they will run."""
    if Split.objects.filter(experiment=experiment).exists():
        return
    grid = Grid(**experiment.grid)
    labels = experiment.field.current_labels()
    merged = {pk: label.pk for pk, label in labels.items()}
    split = Split(
        experiment=experiment,
        label_names={str(pk): label.name for pk, label in labels.items()},
        descriptions={label.name: label.description for label in labels.values()},
    )
    train, test, notes = _divide(experiment, merged)
    if len(train) > MOST_TRAIN_ROWS:
        notes.append(f"Training uses a stratified sample of {MOST_TRAIN_ROWS:,} rows, the limit.")
        train = train[training_sample(train["label"], MOST_TRAIN_ROWS, SPLIT_SEED)]
    if max(grid.train_sizes, default=0) > len(train):
        notes.append(f"There are only {len(train):,} training rows, so larger sizes use them all.")
    if len(test) > MOST_TEST_ROWS and not grid.test_size:
        notes.append(f"The test uses a stratified sample of {MOST_TEST_ROWS:,} rows, the limit.")
    split.train_ids = train["id"].tolist()
    split.test_ids = _test_ids(split, grid, test)

    # One LLM after another, so that Ollama loads each once.
    places = product(grid.llms or [""], grid.sizes_within(len(train)), grid.seeds, grid.variants())
    cells = [
        Cell(
            project=experiment.project,
            experiment=experiment,
            llm=llm,
            train_size=size,
            seed=seed,
            settings=variant.to_json(),
        )
        for llm, size, seed, variant in places
    ]
    with lease.commit():
        split.save()
        Cell.objects.bulk_create(cells)
        rows = len(split.test_ids)
        experiment.store(test_rows=rows, total=rows * len(cells), notes=notes)


def _labelled(dataset: Dataset, field: Field, merged: dict[int, int]) -> np.ndarray:
    rows = file_labels([dataset]).filter(field=field).exclude(row__text="").order_by("row")
    found = rows.values_list("row", "text_key", "label").iterator(10_000)
    return np.fromiter(((pk, key, merged[label]) for pk, key, label in found), ROW)


def _divide(
    experiment: Experiment, merged: dict[int, int]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Training rows, rows to draw the test from, and notes. No text is on both sides."""
    rows = _labelled(experiment.train, experiment.field, merged)
    notes = []
    if experiment.test_id == experiment.train_id:
        distinct = rows[np.unique(rows["key"], return_index=True)[1]]
        kept = round((1 - TEST_SHARE) * len(distinct))
        kept_keys = distinct["key"][training_sample(distinct["label"], kept, SPLIT_SEED)]
        in_train = np.isin(rows["key"], kept_keys)
        train, test = rows[in_train], rows[~in_train]
        notes.append("A fifth of the dataset's texts were set aside for the test.")
    else:
        test = _labelled(experiment.test, experiment.field, merged)
        train = rows[~np.isin(rows["key"], test["key"])]
        if copies := len(rows) - len(train):
            notes.append(f"Training rows left out as copies of a test text: {copies:,}.")
    if not len(test):
        raise InputError("No labelled text is left for the test. Use a larger dataset.")
    if len(np.unique(train["label"])) < 2:
        raise InputError(
            "Training needs rows of at least two labels whose texts are not in the test dataset."
        )
    return train, test, notes


def _test_ids(split: Split, grid: Grid, test: np.ndarray) -> list[int]:
    ids = test["id"][stratified_order(test["label"], SPLIT_SEED)[:MOST_TEST_ROWS]].tolist()
    if grid.test_size and grid.test_subset == "challenge":
        # Imported here because scikit-learn is slow to load, and web processes never get this far.
        from shortlist.classifiers.baselines.challenge import smallest_margins

        train, candidates = read_rows(split, split.train_ids), read_rows(split, ids)
        hardest = smallest_margins(train.texts, train.labels, candidates.texts)
        ids = [candidates.ids[position] for position in hardest]
    return sorted(ids[: grid.test_size])

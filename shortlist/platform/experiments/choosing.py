"""The step in which methods learn, and choose what to ask about each test row.

Methods are imported inside the steps: scikit-learn is slow to load, and web processes, which
import this module for its plan, never run it.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from django.db.models import F

from shortlist import classifiers
from shortlist.classifiers.baselines.sampling import training_sample
from shortlist.classifiers.llm import LLM, Answer, Question, build_prompt, estimate_tokens
from shortlist.classifiers.llm.prompts import examples_within
from shortlist.classifiers.presets.variants import ENCODE
from shortlist.platform.errors import InputError
from shortlist.platform.experiments.answering import ask, score_cell
from shortlist.platform.experiments.splits import Rows, read_rows
from shortlist.platform.llm import llm_calls
from shortlist.platform.models import Cell, CellPrediction, Experiment
from shortlist.platform.storage import remove_files
from shortlist.platform.training import encoders, model_files
from shortlist.platform.work import Lease

if TYPE_CHECKING:
    from shortlist.classifiers.baselines.interface import Choice
    from shortlist.classifiers.baselines.training import Training

TURN_SECONDS = 20
FIRST_EXAMPLES = 5
EXAMPLE_CHARACTERS = 200


class TurnOver(Exception):
    """This step has had the LLM for long enough."""


class Consultation:
    """A method's calls to the LLM while it learns.

    They follow one another, so they cannot be spread over jobs. Instead the step ends after a
    while to let other work in, and the next one replays the stored answers to get back here.
    """

    def __init__(self, experiment: Experiment, cell: Cell, lease: Lease) -> None:
        self.experiment, self.cell, self.lease = experiment, cell, lease
        self.calls = 0
        self.seconds_asking = 0.0
        self.seconds_replaying = 0.0

    def __call__(self, questions: Sequence[Question]) -> list[Answer]:
        return [self._answer(question) for question in questions]

    def _answer(self, question: Question) -> Answer:
        self.lease.check()
        # Turns grow with the replay, so that it never takes more than a small part of the time.
        if self.seconds_asking > max(TURN_SECONDS, 10 * self.seconds_replaying):
            raise TurnOver
        started = time.monotonic()
        call, is_new = ask(self.experiment, self.cell, question, self.lease)
        if is_new:
            self.seconds_asking += time.monotonic() - started
        else:
            self.seconds_replaying += time.monotonic() - started
        self.calls += 1
        return llm_calls.answer_of(call)


def fit_auto(experiment: Experiment, lease: Lease, cell_id: int) -> None:
    from shortlist.classifiers.baselines.auto import fit_arrays

    cell = experiment.cells.get(pk=cell_id)
    if cell.file or cell.facts:
        return
    try:
        with model_files.encoder_errors():
            fitted = fit_arrays(_training(experiment, [cell], lease))
    except classifiers.TrainingError as error:
        raise InputError(f"{cell} on {cell.train_size:,} rows: {error}") from error
    name = model_files.store_fitted(experiment.project_id, fitted)
    try:
        with lease.commit():
            Cell.objects.filter(pk=cell.pk).update(file=name)
    except Exception:
        # A commit can go through although its answer is lost.
        if not Cell.objects.filter(file=name).exists():
            remove_files([name])
        raise


def choose(experiment: Experiment, lease: Lease, cell_ids: list[int]) -> None:
    """For cells that share a training size and a seed."""
    cells = list(experiment.cells.filter(pk__in=cell_ids, facts={}))
    if not cells:
        return
    test = read_rows(experiment.split, experiment.split.test_ids)
    with model_files.encoder_errors():
        training = _training(experiment, cells, lease)
        for cell in cells:
            try:
                _choose_for(experiment, cell, lease, training, test)
            except TurnOver:
                return
            except classifiers.TrainingError as error:
                raise InputError(f"{cell} on {cell.train_size:,} rows: {error}") from error
            score_cell(experiment, lease, cell.pk)


def _training(experiment: Experiment, cells: list[Cell], lease: Lease) -> "Training":
    from shortlist.classifiers.baselines.training import Training

    first, split = cells[0], experiment.split
    rows = read_rows(split, split.train_ids)
    sample = training_sample(rows.labels, first.train_size, first.seed)
    listed = encoders.listed()
    encodes = listed.names and any(cell.variant.method in ENCODE for cell in cells)
    try:
        encoder = listed.load(listed.names[0]) if encodes else None
    except classifiers.EncoderUnavailable as problem:
        # Going on without it would report another method under this one's name.
        raise InputError(f"auto and per-class-dense need the encoder. {problem}") from problem
    return Training(
        texts=[rows.texts[position] for position in sample],
        labels=[rows.labels[position] for position in sample],
        seed=first.seed,
        descriptions=split.descriptions,
        encoder=encoder,
        encoders=listed,
        fitted=model_files.fitted_of(first) if first.file else None,
        check=lease.check,
    )


def _choose_for(
    experiment: Experiment, cell: Cell, lease: Lease, training: "Training", test: Rows
) -> None:
    from shortlist.classifiers.baselines.catalogue import build_method, timed_choices

    consultation = Consultation(experiment, cell, lease)
    consult = consultation if cell.llm else None
    llm = LLM.from_json(experiment.llms[cell.llm]) if cell.llm else None
    method = build_method(training, cell.variant)
    method.learn(consult)
    facts = {"learning_calls": consultation.calls}
    position = cell.predictions.count()
    for choices, seconds in timed_choices(method, test.texts, test.labels, consult, position):
        predictions = [
            _prediction(cell, llm, test, position + offset, choice, seconds / len(choices))
            for offset, choice in enumerate(choices)
        ]
        position += len(choices)
        with lease.commit():
            CellPrediction.objects.bulk_create(predictions)
            experiment.store(done=F("done") + sum(p.question is None for p in predictions))
    with lease.commit():
        Cell.objects.filter(pk=cell.pk).update(facts=facts | method.facts(), file="")
        remove_files([cell.file.name])


def _prediction(
    cell: Cell, llm: LLM | None, test: Rows, position: int, choice: "Choice", seconds: float
) -> CellPrediction:
    question, true_label = choice.question, test.labels[position]
    examples = question.examples if question else ()
    prediction = CellPrediction(
        cell=cell,
        position=position,
        row_id=test.ids[position],
        true_label=true_label,
        label=choice.label or "",
        overruled=choice.overruled,
        shortlist=choice.shortlist,
        asks=question is not None,
        examples=len(examples),
        examples_with_true_label=sum(example.label == true_label for example in examples),
        first_examples=[
            {"text": example.text[:EXAMPLE_CHARACTERS], "label": example.label}
            for example in examples[:FIRST_EXAMPLES]
        ],
        selection_seconds=seconds,
    )
    if question and llm:
        # Two long tickets for each of many labels would be megabytes that no context can hold.
        kept = tuple(examples[place] for place in examples_within(question, 2 * llm.num_ctx))
        prediction.question = replace(question, examples=kept).to_json()
    elif question:
        prediction.prompt_tokens = estimate_tokens(build_prompt(question))
    return prediction

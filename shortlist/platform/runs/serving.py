"""Classifying a few texts while the caller waits."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from django.conf import settings

from shortlist import classifiers
from shortlist.classifiers.llm import Question
from shortlist.platform import lanes
from shortlist.platform.errors import InputError
from shortlist.platform.llm import llm_calls
from shortlist.platform.models import LLMCall, Model, Prediction, Route, Row, Run
from shortlist.platform.projects.projects import require_ready
from shortlist.platform.runs import explanations, pairs
from shortlist.platform.runs.predictions import columns_of
from shortlist.platform.training import model_files
from shortlist.platform.training.fitting import llm_of
from shortlist.platform.work import WaitingError

MAX_TEXTS = 1000
FEW = 20


def classify(
    model: Model, texts: Sequence[str], *, explain: bool = False, keep_calls: bool = True
) -> list[Prediction]:
    """The first field's predictions, each with its `parts`. None is stored. Any member may ask.

    A text that the LLM does not answer in time gets the base label as a fallback, for review.
    With `keep_calls`, the LLM's labels are stored for reuse, without any text.
    """
    require_ready(model.project, model, "model")
    if len(texts) > MAX_TEXTS:
        raise InputError(f"At most {MAX_TEXTS:,} texts at once. Start a run for more.", "texts")
    if any(len(text.encode()) > settings.MAX_CELL_BYTES for text in texts):
        raise InputError(f"A text may take at most {settings.MAX_CELL_BYTES:,} bytes.", "texts")
    deadline = time.monotonic() + settings.CLASSIFY_DEADLINE_SECONDS
    loaded = {part: model_files.classifier_of(part) for part in model.parts}
    lanes.change_to(lanes.FEW_TEXTS if len(texts) <= FEW else lanes.MANY_TEXTS)
    with model_files.encoder_errors():
        found = classifiers.predict_fields(list(loaded.values()), texts)
    by_part = dict(zip(loaded, map(list, found), strict=True))
    rows, answers = [Row(text=text) for text in texts], {}
    for part in pairs.downward(model.parts):
        calls, run = (
            _settle(part, loaded[part], texts, by_part, deadline, keep_calls),
            Run(model=part),
        )
        answers[part] = [
            Prediction(run=run, row=row, llm_call=calls.get(place), **columns_of(prediction))
            for place, (row, prediction) in enumerate(zip(rows, by_part[part], strict=True))
        ]
        if explain:
            explanations.explain(part, answers[part])
    for first, *others in zip(*(answers[part] for part in model.parts), strict=True):
        first.parts = [first, *others]
    return answers[model.whole]


def _settle(
    part: Model,
    classifier: "classifiers.Classifier",
    texts: Sequence[str],
    by_part: "dict[Model, list[classifiers.Prediction]]",
    deadline: float,
    keep_calls: bool,
) -> dict[int, LLMCall | None]:
    """Put the LLM's answers for one field into `by_part`. Gives the calls by the texts' places."""
    predictions = by_part[part]
    unsure = [place for place, base in enumerate(predictions) if base.llm_gain is not None]
    with model_files.encoder_errors():
        questions = classifier.questions(
            [texts[place] for place in unsure], [predictions[place] for place in unsure]
        )
    calls = dict(zip(unsure, _ask(part, questions, deadline, keep_calls), strict=True))
    for place, call in calls.items():
        base = predictions[place]
        predictions[place] = settled = (
            classifier.settle(base, llm_calls.answer_of(call))
            if call
            else replace(
                base, decided_by=Route.FALLBACK, review_reason="llm_deadline", llm_gain=None
            )
        )
        if settled.label != base.label:
            for lower, moved in pairs.moved_under(part.parts, part, settled.label):
                by_part[lower][place] = moved
    return calls


def _ask(
    model: Model, questions: Sequence[Question], deadline: float, keep_calls: bool
) -> list[LLMCall | None]:
    """None for each question that got no answer in time."""
    calls: list[LLMCall | None] = [None] * len(questions)
    unstored: dict[str, LLMCall] | None = None if keep_calls else {}
    if questions:
        ask = partial(llm_calls.ask, model.project_id, llm_of(model), is_shown=not keep_calls)
        with lanes.within(lanes.LLM):
            for place, question in enumerate(questions):
                with suppress(WaitingError):
                    calls[place] = ask(question, lambda: None, deadline, unstored)
    return calls

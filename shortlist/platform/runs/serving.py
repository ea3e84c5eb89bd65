"""Classifying a few texts while the caller waits."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from django.conf import settings

from shortlist import classifiers
from shortlist.classifiers.llm import Answer, Question
from shortlist.platform import lanes
from shortlist.platform.errors import InputError
from shortlist.platform.llm import llm_calls
from shortlist.platform.models import LLMCall, Model, Prediction, Row, Run
from shortlist.platform.projects.projects import require_ready
from shortlist.platform.runs import explanations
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
    loaded = [model_files.classifier_of(part) for part in model.parts]
    lanes.change_to(lanes.FEW_TEXTS if len(texts) <= FEW else lanes.MANY_TEXTS)
    calls: list[dict[int, LLMCall | None]] = [{} for _ in loaded]

    def consult(
        place: int, unsure: list[int], questions: Iterator[Question]
    ) -> list[Answer | None]:
        made = _ask(model.parts[place], list(questions), deadline, keep_calls)
        calls[place] = dict(zip(unsure, made, strict=True))
        return [llm_calls.answer_of(call) if call else None for call in made]

    with model_files.encoder_errors():
        by_field = classifiers.answer_fields(loaded, texts, consult)
    rows, answers = [Row(text=text) for text in texts], {}
    for part, predictions, own_calls in zip(model.parts, by_field, calls, strict=True):
        run = Run(model=part, field_id=part.field_id)
        answers[part] = [
            Prediction(run=run, row=row, llm_call=own_calls.get(place), **columns_of(prediction))
            for place, (row, prediction) in enumerate(zip(rows, predictions, strict=True))
        ]
        if explain:
            explanations.explain(part, answers[part])
    for first, *others in zip(*(answers[part] for part in model.parts), strict=True):
        first.parts = [first, *others]
    return answers[model.whole]


def _ask(
    model: Model, questions: Sequence[Question], deadline: float, keep_calls: bool
) -> list[LLMCall | None]:
    """Give each question's call, or None if it got no answer in time."""
    calls: list[LLMCall | None] = [None] * len(questions)
    unstored: dict[str, LLMCall] | None = None if keep_calls else {}
    if questions:
        ask = partial(llm_calls.ask, model.project_id, llm_of(model), is_shown=not keep_calls)
        with lanes.within(lanes.LLM):
            for place, question in enumerate(questions):
                with suppress(WaitingError):
                    calls[place] = ask(question, lambda: None, deadline, unstored)
    return calls

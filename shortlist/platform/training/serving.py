"""Classifying a few texts while the caller waits."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from django.conf import settings

from shortlist.classifiers.llm import Question
from shortlist.platform import lanes
from shortlist.platform.errors import InputError
from shortlist.platform.llm import llm_calls
from shortlist.platform.models import LLMCall, Model, Prediction, Route, Row
from shortlist.platform.projects.projects import require_ready
from shortlist.platform.runs import explanations
from shortlist.platform.runs.predictions import columns_of
from shortlist.platform.training import model_files
from shortlist.platform.training.fitting import llm_of
from shortlist.platform.work import WaitingError

MAX_TEXTS = 1000
FEW = 20


def classify(model: Model, texts: Sequence[str], *, explain: bool = False) -> list[Prediction]:
    """Predictions that are not stored. Any member may ask.

    A text that the LLM does not answer in time gets the base label as a fallback, for review.
    """
    require_ready(model.project, model, "model")
    if len(texts) > MAX_TEXTS:
        raise InputError(f"At most {MAX_TEXTS:,} texts at once. Start a run for more.", "texts")
    if any(len(text.encode()) > settings.MAX_CELL_BYTES for text in texts):
        raise InputError(f"A text may take at most {settings.MAX_CELL_BYTES:,} bytes.", "texts")
    deadline = time.monotonic() + settings.CLASSIFY_DEADLINE_SECONDS
    classifier = model_files.classifier_of(model)
    lanes.change_to(lanes.FEW_TEXTS if len(texts) <= FEW else lanes.MANY_TEXTS)
    with model_files.encoder_errors():
        predictions = list(classifier.predict(texts))
        unsure = [place for place, base in enumerate(predictions) if base.llm_gain is not None]
        questions = classifier.questions(
            [texts[place] for place in unsure], [predictions[place] for place in unsure]
        )
    calls = dict(zip(unsure, _ask(model, questions, deadline), strict=True))
    for place, call in calls.items():
        base = predictions[place]
        predictions[place] = (
            classifier.settle(base, llm_calls.answer_of(call))
            if call
            else replace(
                base, decided_by=Route.FALLBACK, review_reason="llm_deadline", llm_gain=None
            )
        )
    answers = [
        Prediction(row=Row(text=text), llm_call=calls.get(place), **columns_of(prediction))
        for place, (text, prediction) in enumerate(zip(texts, predictions, strict=True))
    ]
    if explain:
        explanations.explain(model, answers)
    return answers


def _ask(model: Model, questions: Sequence[Question], deadline: float) -> list[LLMCall | None]:
    """None for each question that got no answer in time."""
    calls: list[LLMCall | None] = [None] * len(questions)
    if questions:
        with lanes.within(lanes.LLM):
            for place, question in enumerate(questions):
                with suppress(WaitingError):
                    calls[place] = llm_calls.ask(
                        model.project_id, llm_of(model), question, lambda: None, deadline
                    )
    return calls

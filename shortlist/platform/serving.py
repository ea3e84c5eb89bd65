"""Classifying a few texts while the caller waits."""

import time
from collections.abc import Sequence
from dataclasses import replace

from django.conf import settings

from shortlist.platform import llm_calls, model_files
from shortlist.platform.errors import InputError
from shortlist.platform.models import Model, Prediction, Route, Row
from shortlist.platform.predictions import columns_of
from shortlist.platform.projects import require_ready
from shortlist.platform.training import llm_of
from shortlist.platform.work import WaitingError

MAX_TEXTS = 1000


def classify(model: Model, texts: Sequence[str]) -> list[Prediction]:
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
    results = []
    with model_files.encoder_errors():
        for text, base in zip(texts, classifier.predict(texts), strict=True):
            prediction, call = base, None
            if base.llm_gain is not None:
                [question] = classifier.questions([text], [base])
                try:
                    call = llm_calls.ask(
                        model.project_id, llm_of(model), question, lambda: None, deadline
                    )
                    prediction = classifier.settle(base, llm_calls.answer_of(call))
                except WaitingError:
                    prediction = replace(
                        base, decided_by=Route.FALLBACK, review_reason="llm_deadline", llm_gain=None
                    )
            results.append(Prediction(row=Row(text=text), llm_call=call, **columns_of(prediction)))
    return results

"""Predictions between the classifier and their table, and finding them again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from shortlist import classifiers
from shortlist.platform.models import InTraining, Prediction, Run
from shortlist.platform.models.runs import (
    CLOSED,
    HAS_CONFIDENCE,
    IN_QUEUE,
    IN_TRAINING,
    PENDING,
    WRONG,
)

_TERM = re.compile(r'["“„]([^"“”„]+)["”“]|(\S+)')
REVIEW_STATES = {
    "accepted": Q(needs_review=False),
    "open": IN_QUEUE,
    "reviewed": CLOSED,
    "pending": PENDING,
}


@dataclass(frozen=True)
class Filters:
    """Empty or None means any."""

    search: str = ""
    label: str = ""
    true_label: str = ""
    decided_by: str = ""
    min_confidence: float | None = None
    max_confidence: float | None = None
    wrong: bool | None = None
    needs_review: bool | None = None
    review_state: str = ""
    review_reason: str = ""
    in_training: bool | None = None


def find_predictions(run: Run, filters: Filters) -> QuerySet[Prediction]:
    """In input order. Page through them by `row_id`: an offset gets slower with every page."""
    f = filters
    # Implied by two different labels, but said so that the small index of errors is used.
    differ = f.true_label and f.label and f.true_label != f.label and not run.field.takes_several
    confused = WRONG if differ else Q()
    conditions = [
        (f.search, Q(row__dataset=run.dataset_id) & holds_words(f.search)),
        (f.label, has_label(run, "predicted_label", f.label)),
        (f.true_label, has_label(run, "true_label", f.true_label) & confused),
        (f.decided_by, Q(decided_by=f.decided_by)),
        (f.min_confidence is not None, HAS_CONFIDENCE & Q(confidence__gte=f.min_confidence)),
        (f.max_confidence is not None, HAS_CONFIDENCE & Q(confidence__lte=f.max_confidence)),
        (f.wrong is True, WRONG),
        (f.wrong is False, Q(true_label__gt="") & ~WRONG),
        (f.needs_review is not None, Q(needs_review=f.needs_review)),
        (f.review_state, REVIEW_STATES.get(f.review_state, Q())),
        (f.review_reason, Q(needs_review=True, review_reason=f.review_reason)),
        (f.in_training is True, IN_TRAINING),
        (f.in_training is False, Q(in_training=InTraining.NO)),
    ]
    found = run.predictions.filter(*(condition for given, condition in conditions if given))
    if (f.true_label or f.wrong is not None) and not run.labelled_count:
        found = found.none()
    return listed(found).order_by("row_id")


def listed(predictions: QuerySet[Prediction]) -> QuerySet[Prediction]:
    """With the text and the standing decision, and without the rest of the row."""
    return predictions.select_related("row", "annotation").defer("row__cells")


def with_parts(run: Run, predictions: Sequence[Prediction]) -> None:
    """Fill in the `parts` of some of the run's predictions, with one query a field."""
    by_row = {prediction.row_id: prediction for prediction in predictions}
    found = [
        by_row
        if part == run
        else {
            each.row_id: each
            for each in part.predictions.filter(row__in=by_row).select_related("annotation")
        }
        for part in run.parts
    ]
    for row, prediction in by_row.items():
        prediction.parts = [of_part[row] for of_part in found if row in of_part]


def has_label(run: Run, column: str, name: str) -> Q:
    """As its one label, or among its tags."""
    if name and run.field.takes_several:
        return Q(**{f"{column}__contains": classifiers.join_tags([name])})
    return Q(**{column: name})


def holds_words(search: str) -> Q:
    """Texts with every word, in any order and letter case. Quoted words are a phrase."""
    terms = [phrase or word for phrase, word in _TERM.findall(search)]
    return Q(*(Q(row__text__icontains=term) for term in dict.fromkeys(terms)))


def columns_of(prediction: "classifiers.Prediction") -> dict[str, Any]:
    return {
        "predicted_label": prediction.label,
        "base_label": prediction.base_label,
        "confidence": prediction.confidence,
        "top_labels": list(prediction.probabilities),
        "top_probabilities": list(prediction.probabilities.values()),
        "shortlist": prediction.shortlist,
        "decided_by": str(prediction.decided_by),
        "needs_review": bool(prediction.review_reason),
        "review_reason": prediction.review_reason,
        "priority": prediction.priority,
        "novelty": prediction.novelty,
        "llm_gain": prediction.llm_gain,
    }


def as_classified(stored: Prediction) -> "classifiers.Prediction":
    return classifiers.Prediction(
        label=stored.predicted_label,
        base_label=stored.base_label,
        confidence=stored.confidence,
        probabilities=stored.probabilities,
        shortlist=stored.shortlist,
        decided_by=stored.decided_by,
        review_reason=stored.review_reason,
        priority=stored.priority,
        novelty=stored.novelty,
        llm_gain=stored.llm_gain,
    )

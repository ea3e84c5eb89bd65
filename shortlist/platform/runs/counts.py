"""How a finished run's rows stand now, with all that people have done to them.

Its stored metrics count every row as the model and the audit leave it. Only the rows that people
have touched are counted anew, so the time does not grow with the run.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import BooleanField, Count, ExpressionWrapper, Q, QuerySet

from shortlist.classifiers import split_tags
from shortlist.platform.models import Prediction, Run, State
from shortlist.platform.models.label_values import named
from shortlist.platform.models.states import HELD_REASON, REASON, STATE, TOUCHED


@dataclass
class RunCounts:
    states: Counter[str]
    # The open rows, by why they are open.
    reasons: Counter[str]
    # The reviewed rows that had been sent to review.
    worked_off: int = 0

    @property
    def accepted(self) -> int:
        """The rows that were not sent to review, whether or not somebody has answered them."""
        return self.states[State.ACCEPTED] + self.reviewed - self.worked_off

    @property
    def open(self) -> int:
        return self.states[State.OPEN]

    @property
    def reviewed(self) -> int:
        return self.states[State.REVIEWED]


def counts_of(parts: Sequence[Run]) -> dict[Run, RunCounts]:
    """Count the states of all finished parts among these in one query."""
    counts = {
        part.pk: RunCounts(
            Counter(accepted=part.metrics["accepted"], open=part.metrics["needs_review"]),
            Counter(part.metrics.get("review_reasons")),
        )
        for part in parts
        if part.metrics
    }
    groups = _touched(list(counts)).values_list(
        "run", HELD_REASON.in_query(), STATE.in_query(), REASON.in_query()
    )
    for pk, held, state, reason, rows in groups.annotate(Count("pk")):
        own = counts[pk]
        own.states[State.OPEN if held else State.ACCEPTED] -= rows
        own.states[state] += rows
        own.reasons[held] -= rows
        if state == State.OPEN:
            own.reasons[reason] += rows
        elif reason:
            own.worked_off += rows
    for own in counts.values():
        own.states, own.reasons = +own.states, +own.reasons
    return {part: counts[part.pk] for part in parts if part.metrics}


def metrics_now(run: Run) -> dict[str, Any]:
    """Give the metrics that pages and programs see. They are empty until the run has finished."""
    if not run.metrics:
        return {}
    counts = counts_of([run])[run]
    labels = Counter(dict(run.metrics.get("predicted_labels", [])))
    routes, none_fits = Counter(run.metrics.get("routes")), 0
    is_answered = ExpressionWrapper(Q(annotation__isnull=False), BooleanField())
    groups = _touched([run.pk]).values_list(
        "predicted_label", "decided_by", STATE.in_query(), "clashes", is_answered,
        f"annotation__{run.field.column}",
    )  # fmt: skip
    for predicted, route, state, clashes, answered, ids, rows in groups.annotate(Count("pk")):
        final = named(ids, run.label_names) if answered else "" if clashes else predicted
        labels.subtract(dict.fromkeys(split_tags(predicted), rows))
        labels.update(dict.fromkeys(split_tags(final), rows))
        if state == State.REVIEWED:
            routes[route] -= rows
            none_fits += rows * (not final)
    return dict(run.metrics) | {
        "accepted": counts.accepted,
        "needs_review": counts.open,
        "review_states": {x: counts.states[x] for x in ("accepted", "open", "reviewed")},
        "none_fits": none_fits,
        "review_reasons": dict(counts.reasons),
        "unreviewed_routes": dict(routes),
        "final_labels": [list(pair) for pair in (+labels).most_common()],
    }


def _touched(run_ids: list[int]) -> QuerySet[Any]:
    return Prediction.objects.filter(TOUCHED, run__in=run_ids)

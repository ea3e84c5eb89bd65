"""How a row's state follows from its causes.

Each cause has a column of the prediction, and one writer:

- `model_reason` and `llm_gain` are written by the steps that classify and ask the LLM.
- `audit_overrules` is written by `runs/acceptance.py`.
- `in_theme` is written by `runs/themes.py`, and `clashes` by `runs/pairs.py`.
- `annotation` and `answer_is_outdated` repeat what the record of decisions says of the text.
- `bulk_accept` is written by `review/reviews.py`.

Nothing stores the state. The rules here give it, in a query and for a row in memory alike.
"""

from collections.abc import Sequence
from typing import Any

from django.db import models
from django.db.models import Case, F, Q, Value, When


class State(models.TextChoices):
    ACCEPTED = "accepted", "Accepted"
    OPEN = "open", "To review"
    REVIEWED = "reviewed", "Reviewed or accepted in bulk"
    PENDING = "pending", "Waiting for the LLM"


# Filters use these very conditions, so that PostgreSQL can answer them from the partial indexes.
PENDING = Q(llm_gain__isnull=False)
ANSWERED = Q(annotation__isnull=False, answer_is_outdated=False)
CLOSED = ANSWERED | Q(bulk_accept__isnull=False)
# The model and the audit settle between them whether a row is held back or passed.
HELD = Q(model_reason="", audit_overrules=True) | (~Q(model_reason="") & Q(audit_overrules=False))
PASSED = ~HELD
# What people do can send any row to the front of the queue.
REOPENED = Q(clashes=True) | Q(in_theme=True) | Q(answer_is_outdated=True)
SENT_TO_REVIEW = HELD | REOPENED
NEEDS_REVIEW = SENT_TO_REVIEW & ~CLOSED
TOUCHED = CLOSED | REOPENED


class Rules:
    """Conditions with a value each. The first that holds decides, and else the `default` does."""

    def __init__(self, rules: Sequence[tuple[Q, Any]], default: Any) -> None:
        self.rules, self.default = rules, default

    def in_query(self, output: "models.Field[Any, Any] | None" = None) -> Case:
        def term(value: Any) -> F | Value:
            return value if isinstance(value, F) else Value(value)

        cases = (When(condition, then=term(value)) for condition, value in self.rules)
        return Case(*cases, default=term(self.default), output_field=output or models.CharField())

    def where(self, wanted: Any) -> Q:
        """Give the condition under which one of the fixed values results."""
        earlier = Q()
        for condition, value in self.rules:
            if value == wanted:
                return condition & earlier
            earlier &= ~condition
        return earlier

    def of(self, row: models.Model) -> Any:
        value = next((value for each, value in self.rules if holds(each, row)), self.default)
        return getattr(row, vars(value)["name"]) if isinstance(value, F) else value


def holds(condition: Any, row: models.Model) -> bool:
    """Say whether a condition that uses only equality and `isnull` is true of a row in memory."""
    if isinstance(condition, Q):
        join = any if condition.connector == Q.OR else all
        return join(holds(each, row) for each in condition.children) != condition.negated
    lookup, wanted = condition
    value = row.serializable_value(lookup.removesuffix("__isnull"))
    return bool(((value is None) if lookup.endswith("__isnull") else value) == wanted)


STATE = Rules(
    [(CLOSED, "reviewed"), (PENDING, "pending"), (SENT_TO_REVIEW, "open")], default="accepted"
)
OPEN = STATE.where(State.OPEN)

# Both give a key of `classifiers.REVIEW_REASONS`, or "" for none.
HELD_REASON = Rules([(PASSED, ""), (Q(audit_overrules=True), "audit")], default=F("model_reason"))
REASON = Rules(
    [
        (Q(clashes=True), "pair"),
        (Q(in_theme=True), "theme"),
        (Q(answer_is_outdated=True), "new_label"),
        *HELD_REASON.rules,
    ],
    default=HELD_REASON.default,
)

# A model gives priorities up to 1, and a labelling up to 3.
URGENCY = Rules([(REOPENED, 4.0)], default=F("priority"))
QUEUE_ORDER = URGENCY.in_query(models.FloatField()).desc()

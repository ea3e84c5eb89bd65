"""The labels that callers' items ended with. They teach the next model, and are never evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from django.db import transaction

from shortlist.platform.errors import InputError
from shortlist.platform.label_values import Ids, Names, named
from shortlist.platform.live.rows import key_of, runs_of
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Field, Prediction, Project, Role, Row, Source, User
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.fields import field_named
from shortlist.platform.projects.labels import find_ids
from shortlist.platform.review import annotations
from shortlist.platform.runs import pairs

MAX_ITEMS = 1000


@dataclass(frozen=True)
class Feedback:
    id: str
    # By the field's name. An empty name stands for the first.
    labels: Mapping[str, Names]


@dataclass(frozen=True)
class Receipt:
    recorded: int
    unchanged: int
    unknown_ids: list[str]


@transaction.atomic
def give_feedback(user: User, project: Project, items: Sequence[Feedback]) -> Receipt:
    """An unknown label refuses them all. An unknown id does not: its row may have expired."""
    require(user, project, Role.REVIEWER)
    lock_decisions(project.pk)
    said = _read(project, items)
    live = project.live_rows.filter(key__in=[key_of(item.id) for item in items])
    rows = {x.row.item_id: x.row for x in live.select_related("row").defer("row__text")}
    recorded: set[str] = set()
    for field, by_id in said.items():
        known = {rows[item_id]: ids for item_id, ids in by_id.items() if item_id in rows}
        recorded.update(row.item_id for row in _record(user, field, known))
    if recorded:
        activity.record_once(user, project, "sent", "feedback on live rows")
    unknown = [each for each in dict.fromkeys(item.id for item in items) if each not in rows]
    return Receipt(len(recorded), len(rows) - len(recorded), unknown)


def _read(project: Project, items: Sequence[Feedback]) -> dict[Field, dict[str, Ids]]:
    """Where an id comes twice, the later word counts."""
    served, fields = project.promoted_model, list(project.fields.all())
    first = served.field if served else fields[0]
    said: dict[Field, dict[str, Ids]] = {}

    @cache
    def ids_of(field: Field, names: str | tuple[str, ...] | None) -> Ids:
        return find_ids(field, list(names) if isinstance(names, tuple) else names)

    for item in items:
        for name, label in item.labels.items():
            try:
                field = field_named(fields, name) if name else first
                ids = ids_of(field, tuple(label) if isinstance(label, list) else label)
            except InputError as refusal:
                message = f"Item “{item.id[:80]}”: {refusal} Nothing was recorded."
                raise InputError(message, "items") from None
            said.setdefault(field, {})[item.id] = ids
    return said


def _record(user: User, field: Field, said: Mapping[Row, Ids]) -> list[Row]:
    """Feedback that comes again changes nothing, even if a reviewer has overruled it since."""
    names, column = field.current_names(), field.column
    sent = annotations.decisions(field).filter(source=Source.FEEDBACK, undone_at=None, row__in=said)
    before = dict(sent.order_by("pk").values_list("row", column))
    of_texts = annotations.standing(field).filter(text_key__in={row.text_key for row in said})
    standing = dict(of_texts.values_list("text_key", column))
    parts = [part for run in runs_of(field.project) for part in run.parts]
    runs = [part for part in parts if part.model.field_id == field.pk]
    predictions = {x.row_id: x for x in Prediction.objects.filter(run__in=runs, row__in=said)}
    recorded = []

    def repeats(ids: Ids, earlier: Mapping[int, Ids], key: int) -> bool:
        return key in earlier and named(earlier[key], names) == named(ids, names)

    for row, ids in said.items():
        prediction = predictions.get(row.pk)
        is_open = prediction is not None and prediction.annotation_id is None
        if repeats(ids, before, row.pk) or (repeats(ids, standing, row.text_key) and not is_open):
            continue
        decision = annotations.record(user, field, row, ids, Source.FEEDBACK, prediction)
        pairs.review_clashes_with(decision)
        standing[row.text_key] = ids
        recorded.append(row)
    return recorded

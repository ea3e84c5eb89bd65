"""The labels that callers' items ended with.

They close live rows and teach the next model. They come from programs, so they are never evidence,
never overrule a person, and never change a file's rows.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from django.db import transaction

from shortlist.classifiers.data.spelling import label_key
from shortlist.platform.annotations import annotations
from shortlist.platform.errors import InputError
from shortlist.platform.live.rows import runs_of
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Field, LiveRow, Prediction, Project, Role, Row, Source, User
from shortlist.platform.models.label_values import Ids, Names, named
from shortlist.platform.models.live import key_of
from shortlist.platform.projects import activity
from shortlist.platform.projects.access import require
from shortlist.platform.projects.fields import field_named
from shortlist.platform.projects.labels import find_ids
from shortlist.platform.review import decisions

MAX_ITEMS = 1000


@dataclass(frozen=True)
class Feedback:
    id: str
    # By the field's name. An empty name stands for the first field of the model that answered.
    labels: Mapping[str, Names]


@dataclass(frozen=True)
class Receipt:
    recorded: int
    unchanged: int
    unknown_ids: list[str]
    # The items for which a person has chosen another label, which stands.
    overruled_ids: list[str]


@transaction.atomic
def give_feedback(user: User, project: Project, items: Sequence[Feedback]) -> Receipt:
    """An unknown label refuses them all. An unknown id does not: its row may have expired."""
    require(user, project, Role.REVIEWER)
    lock_decisions(project.pk)
    found = project.live_rows.filter(key__in=[key_of(item.id) for item in items])
    live = {x.row.item_id: x for x in found.select_related("row").defer("row__text")}
    parts = {part.pk: part for run in runs_of(project) for part in run.parts}
    answers = Prediction.objects.filter(run__in=parts, row__in=[x.pk for x in live.values()])
    predictions: dict[int, list[Prediction]] = {}
    for each in answers:
        each.run = parts[each.run_id]
        predictions.setdefault(each.row_id, []).append(each)
    recorded, overruled = set[str](), set[str]()
    for field, said in _read(project, items, live, predictions).items():
        of_field = [x for own in predictions.values() for x in own if x.run.field_id == field.pk]
        news, lost = _record(user, field, said, {each.row_id: each for each in of_field})
        recorded.update(row.item_id for row in news)
        overruled.update(row.item_id for row in lost)
    if recorded:
        activity.record_once(user, project, "sent", "feedback on live rows")
    sent = dict.fromkeys(item.id for item in items)
    return Receipt(
        recorded=len(recorded),
        unchanged=len(live) - len(recorded),
        unknown_ids=[each for each in sent if each not in live],
        overruled_ids=[each for each in sent if each in overruled],
    )


def _read(
    project: Project,
    items: Sequence[Feedback],
    live: Mapping[str, LiveRow],
    predictions: Mapping[int, list[Prediction]],
) -> dict[Field, dict[Row, Ids]]:
    """What was said of each known row. Where an id comes twice, the later word counts."""
    fields = project.fields.in_bulk()
    said: dict[Field, dict[Row, Ids]] = {}

    @cache
    def ids_of(field: Field, names: str | tuple[str, ...] | None) -> Ids:
        return find_ids(field, list(names) if isinstance(names, tuple) else names)

    def field_of(row: LiveRow | None, name: str, label: str | tuple[str, ...] | None) -> Field:
        for each in predictions.get(row.pk, ()) if row and name else ():
            if label_key(each.field_name) == label_key(name):
                return fields[each.run.field_id]
        if name or len(fields) == 1:
            return field_named(fields.values(), name)
        if row is None:  # Nothing is recorded for it, so any field that has the label will do.
            for field in fields.values():
                with suppress(InputError):
                    ids_of(field, label)
                    return field
            return project.field
        if row.field_id not in fields:
            raise InputError("The model that answered it is gone, so name the field in `fields`.")
        return fields[row.field_id]

    for item in items:
        row = live.get(item.id)
        for name, given in item.labels.items():
            label = tuple(given) if isinstance(given, list) else given
            try:
                ids = ids_of(field := field_of(row, name, label), label)
            except InputError as refusal:
                message = f"Item “{item.id[:80]}”: {refusal} Nothing was recorded."
                raise InputError(message, "items") from None
            if row:
                said.setdefault(field, {})[row.row] = ids
    return said


def _record(
    user: User, field: Field, said: Mapping[Row, Ids], predictions: Mapping[int, Prediction]
) -> tuple[list[Row], list[Row]]:
    """Gives the rows whose feedback was recorded, and those for which a person's answer differs.

    Feedback that comes again changes nothing.
    """
    names, column = field.current_names(), field.column
    sent = annotations.decisions(field).filter(source=Source.FEEDBACK, undone_at=None, row__in=said)
    before = dict(sent.order_by("pk").values_list("row", column))
    keys = {key for row in said for key in annotations.keys_of(row.pk, row.text_key)}
    standing, by_people = (
        dict(each.filter(text_key__in=keys).values_list("text_key", column))
        for each in (annotations.standing(field), annotations.reviews(field))
    )

    def repeats(ids: Ids, earlier: Mapping[int, Ids], key: int) -> bool:
        return key in earlier and named(earlier[key], names) == named(ids, names)

    news, overruled = [], []
    for row, ids in said.items():
        prediction, key = predictions.get(row.pk), annotations.key_for(row, ids)
        is_open = prediction is not None and prediction.annotation_id is None
        if decided := [x for x in annotations.keys_of(row.pk, row.text_key) if x in by_people]:
            overruled += [] if repeats(ids, by_people, decided[0]) else [row]
        elif not (repeats(ids, before, row.pk) or (repeats(ids, standing, key) and not is_open)):
            standing[key] = ids
            news.append(annotations.Answer(row, ids, prediction))
    decisions.decide(user, field, news, Source.FEEDBACK)
    return [each.row for each in news], overruled

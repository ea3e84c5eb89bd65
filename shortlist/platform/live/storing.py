"""Classifying for a caller, and keeping the rows before the answer goes out.

The caller waits for this, so it is three statements of SQL in one transaction, and it waits for no
lock that reviewers or other callers hold.
"""

import json
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone

from shortlist import classifiers
from shortlist.classifiers.texts import text_key
from shortlist.platform import locks
from shortlist.platform.errors import InputError
from shortlist.platform.live import telling, weeks
from shortlist.platform.live.rows import key_of
from shortlist.platform.models import LLMCall, Model, Prediction, Role, Row, Run, User
from shortlist.platform.models.annotations import PEOPLE
from shortlist.platform.models.live import ALL_LABELS
from shortlist.platform.projects.access import require
from shortlist.platform.review import annotations
from shortlist.platform.runs import pairs
from shortlist.platform.runs.predictions import as_classified, columns_of, listed
from shortlist.platform.training import model_files, serving

# The lock on the runs keeps their model from being deleted meanwhile.
FIND_WEEKS = """
    SELECT r.model_id, r.id, r.dataset_id, w.id, w.share, pg_try_advisory_xact_lock_shared(%s, %s)
    FROM platform_run r JOIN platform_week w ON w.run_id = r.id
    WHERE r.is_live AND r.model_id = ANY(%s) AND w.start = %s AND w.asked_share = %s
    FOR KEY SHARE OF r
"""
# Keys are claimed in one order, so that two calls cannot wait for each other.
ADD_ROWS = """
    WITH given AS MATERIALIZED (
        SELECT nextval(pg_get_serial_sequence('platform_row', 'id')) AS id, *
        FROM json_to_recordset(%(rows)s)
            AS (place int, key uuid, item_id text, text text, text_key bigint)
    ), claimed AS (
        INSERT INTO platform_liverow (row_id, project_id, key, created_at)
        SELECT id, %(project)s, key, %(now)s FROM given ORDER BY key
        ON CONFLICT (key, project_id) DO NOTHING RETURNING row_id AS id
    ), added AS (
        INSERT INTO platform_row (id, dataset_id, position, text, text_key, item_id, cells)
        SELECT id, %(dataset)s, -1 - id %% 2147483648, text, text_key, item_id, '[]'
        FROM given JOIN claimed USING (id)
    )
    SELECT place, id, (
        SELECT true FROM platform_annotation a
        WHERE a.field_id = ANY(%(fields)s) AND a.text_key = given.text_key
            AND a.source = ANY(%(sources)s::varchar[]) LIMIT 1
    ) FROM given JOIN claimed USING (id)
"""
ADD_ANSWERS = """
    WITH added AS (
        INSERT INTO platform_prediction ({columns}) SELECT {columns}
        FROM json_populate_recordset(NULL::platform_prediction, %(predictions)s)
        RETURNING id, run_id, row_id
    ), counted AS (
        INSERT INTO platform_tally (day, field_id, label, rows, accepted, labelled)
        SELECT %(day)s, * FROM json_to_recordset(%(tallies)s)
            AS (field bigint, label bigint, rows bigint, accepted bigint, labelled bigint)
    ), drawn AS (
        INSERT INTO platform_livecheck (day, week_id, prediction_id)
        SELECT %(day)s, week, added.id
        FROM json_to_recordset(%(checks)s) AS (week bigint, run_id bigint, row_id bigint)
        JOIN added USING (run_id, row_id) ORDER BY row_id
    )
    SELECT run_id, row_id, id FROM added
"""
FREE_KEYS = """
    UPDATE platform_liverow l SET key = NULL
    FROM unnest(%s::uuid[], %s::bigint[]) AS given (key, text_key)
    WHERE l.project_id = %s AND l.key = given.key AND NOT EXISTS (
        SELECT FROM platform_row r WHERE r.id = l.row_id AND r.text_key = given.text_key
    )
    RETURNING given.key
"""
_lots = random.SystemRandom()


@dataclass(frozen=True)
class Item:
    text: str
    id: str = ""


class Destination(NamedTuple):
    """Where the answers of one field go."""

    run: int
    dataset: int
    week: int
    share: float
    # False while somebody is deciding or deleting. Copies of decided texts are then stored open.
    may_read_decisions: bool


def classify(
    user: User,
    model: Model,
    items: Sequence[Item],
    *,
    store: bool | None = None,
    explain: bool = False,
    retry_key: str = "",
) -> list[Prediction]:
    """As `serving.classify`. None for `store` keeps no row, but the LLM's answers for reuse.

    An id that was stored with the same text gets its stored answer. With another text it names the
    new row from then on. Items without ids are known again by the call's `retry_key`.
    """
    if store and not model.project.keeps_live:
        require(user, model.project, Role.REVIEWER)
    if store:
        _require_one_text_an_id(items)
    texts = [item.text for item in items]
    answers = serving.classify(model, texts, explain=explain, keep_calls=store is None)
    for item, answer in zip(items, answers, strict=True):
        answer.row.item_id = item.id
    if not (store and items):
        return answers
    # No id holds a NUL.
    names = [
        item.id or (retry_key and f"\0{user.pk} {place} {retry_key}")
        for place, item in enumerate(items)
    ]
    return _keep(model, answers, [key_of(name) if name else None for name in names])


def _require_one_text_an_id(items: Sequence[Item]) -> None:
    texts: dict[str, str] = {}
    for item in items:
        if item.id and texts.setdefault(item.id, item.text) != item.text:
            raise InputError(f"The id “{item.id[:80]}” comes with two different texts.", "items")


def _keep(model: Model, answers: list[Prediction], keys: list[UUID | None]) -> list[Prediction]:
    for answer in answers:
        answer.row.text_key = text_key(answer.row.text)
    while True:
        day = timezone.localdate(now := timezone.now())
        with transaction.atomic():
            if destinations := _destinations(model, day):
                decided = _add_rows(model, destinations[0], answers, keys, now)
                if new := [answer for answer in answers if answer.row.pk]:
                    _add_answers(model, destinations, new, decided, day)
                break
        weeks.begin_week(model, day)
    return _as_stored(model, answers, keys, {row.pk for row in decided})


def _destinations(model: Model, day: date) -> list[Destination]:
    """One for each part, or none if the model has not answered yet this week."""
    project, parts = model.project, [part.pk for part in model.parts]
    asked = [locks.DECISIONS, project.pk, parts, weeks.monday_of(day), project.audit_share]
    found = {part: Destination(*rest) for part, *rest in _fetch(FIND_WEEKS, asked)}
    return [found[part] for part in parts] if len(found) == len(parts) else []


def _add_rows(
    model: Model,
    destination: Destination,
    answers: list[Prediction],
    keys: list[UUID | None],
    now: datetime,
) -> list[Row]:
    """The new rows get their ids. Gives those whose texts people may have decided."""
    rows, decided = [answer.row for answer in answers], []

    def add(places: list[int]) -> None:
        given = [
            {"place": at, "key": keys[at]}
            | {name: getattr(rows[at], name) for name in ("item_id", "text", "text_key")}
            for at in places
        ]
        arguments = {
            "rows": json.dumps(given, default=str),
            "project": model.project_id,
            "dataset": destination.dataset,
            "now": now,
            "fields": [part.field_id for part in model.parts],
            "sources": PEOPLE,
        }
        for place, pk, is_decided in _fetch(ADD_ROWS, arguments):
            rows[place].pk = pk
            if is_decided and destination.may_read_decisions:
                decided.append(rows[place])

    add(list(range(len(rows))))
    if known := {keys[at]: at for at, row in enumerate(rows) if not row.pk}:
        asked = [list(known), [rows[at].text_key for at in known.values()], model.project_id]
        if freed := _fetch(FREE_KEYS, asked):
            add(sorted(known[key] for [key] in freed))
    return decided


def _add_answers(
    model: Model,
    destinations: list[Destination],
    answers: list[Prediction],
    decided: list[Row],
    day: date,
) -> None:
    """One lot decides a row's checks in all fields, so that one reading serves them all."""
    lots = {answer.row.pk: _lots.random() for answer in answers}
    by_part = list(zip(*(answer.parts for answer in answers), strict=True))
    _add_calls(model, [each for predictions in by_part for each in predictions if each.llm_call])
    records, tallies, checks = [], [], []
    for part, to, predictions in zip(model.parts, destinations, by_part, strict=True):
        predictions[0].run.pk = to.run  # They share it.
        _close_decided(part, predictions, decided)
        records += _records(part, to.run, predictions)
        tallies += _tallies(part, predictions)
        checks += [
            {"week": to.week, "run_id": to.run, "row_id": each.row.pk}
            for each in predictions
            if not each.needs_review and lots[each.row.pk] < to.share
        ]
    lists = {"predictions": records, "tallies": tallies, "checks": checks}
    statement = ADD_ANSWERS.format(columns=", ".join(records[0]))
    added = _fetch(statement, {name: json.dumps(lists[name]) for name in lists} | {"day": day})
    ids, everyone = {(run, row): pk for run, row, pk in added}, sum(by_part, ())
    for each in everyone:
        each.pk = ids[each.run.pk, each.row.pk]
    if decided:
        _follow_decided(destinations[0].run, everyone, decided)


def _add_calls(model: Model, asked: list[Prediction]) -> None:
    """A prompt is stored with its row, so that it expires with it."""
    calls = [each.llm_call for each in asked if each.llm_call]
    if calls:
        distinct = {(call.digest, call.key): call for call in calls}
        for call in calls:
            call.pk = None  # One that was reused may have expired or been erased since.
        LLMCall.objects.bulk_create([distinct[x] for x in sorted(distinct)], ignore_conflicts=True)
        stored = model.project.llm_calls.filter(
            digest__in={call.digest for call in calls}, key__in={call.key for call in calls}
        )
        ids = {(digest, key): pk for digest, key, pk in stored.values_list("digest", "key", "pk")}
        for each, call in zip(asked, calls, strict=True):
            each.llm_call_id = ids[call.digest, call.key]


def _close_decided(part: Model, predictions: Sequence[Prediction], decided: list[Row]) -> None:
    if decided:
        found = annotations.standing(part.field).filter(text_key__in={x.text_key for x in decided})
        standing = {decision.text_key: decision for decision in found}
        for each in predictions:
            each.annotation = standing.get(each.row.text_key)


def _follow_decided(run_id: int, predictions: Sequence[Prediction], decided: list[Row]) -> None:
    """A caller who waits for the decision on an unsure row hears of one that was made before."""
    if predictions[0].run.model.part_count > 1:
        run = Run.with_parts.get(pk=run_id)
        for key in {row.text_key for row in decided}:
            pairs.review_clashes(run, key)
    if closed := [each.pk for each in predictions if each.annotation_id and each.needs_review]:
        telling.tell(predictions[0].run.model.project_id, closed)


def _records(part: Model, run_id: int, predictions: Sequence[Prediction]) -> list[dict[str, Any]]:
    splits = model_files.fitted_of(part).splits([each.row.text_key for each in predictions])
    return [
        columns_of(as_classified(each))
        | {
            "run_id": run_id,
            "row_id": each.row.pk,
            "annotation_id": each.annotation_id,
            "llm_call_id": each.llm_call_id,
            "in_training": split,
            "true_label": "",
        }
        for each, split in zip(predictions, splits.tolist(), strict=True)
    ]


def _tallies(part: Model, predictions: Sequence[Prediction]) -> list[dict[str, int]]:
    names = Counter(name for x in predictions for name in classifiers.split_tags(x.predicted_label))
    ids = {label["name"]: label["ids"][0] for label in part.labels}
    whole = {
        "label": ALL_LABELS,
        "rows": len(predictions),
        "accepted": sum(not each.needs_review for each in predictions),
        "labelled": sum(bool(x.annotation and x.annotation.ids is not None) for x in predictions),
    }
    by_label = [{"label": ids[name], "rows": rows} for name, rows in names.items()]
    zeros = {"field": part.field_id, "accepted": 0, "labelled": 0}
    return [zeros | each for each in (whole, *by_label)]


def _as_stored(
    model: Model, answers: list[Prediction], keys: list[UUID | None], decided: set[int]
) -> list[Prediction]:
    """Rows that had come before, or whose texts had, are read back.

    One whose model has been deleted since has no stored answer, and gets the new one.
    """
    repeated = [key for key, answer in zip(keys, answers, strict=True) if not answer.row.pk]
    if not (repeated or decided):
        return answers
    earlier = dict(model.project.live_rows.filter(key__in=repeated).values_list("key", "pk"))
    runs = Run.with_parts.filter(project=model.project_id, is_live=True).select_related("model")
    by_id = {run.pk: run for run in runs.defer("model__report", "model__policy")}
    found = Prediction.objects.filter(run__in=by_id, row__in=[*earlier.values(), *decided])
    parts: dict[int, list[Prediction]] = {}
    for each in listed(found).order_by("run_id"):
        each.run = by_id[each.run_id]
        each.parts = parts.setdefault(each.row_id, [])
        each.parts.append(each)
    result = []
    for key, answer in zip(keys, answers, strict=True):
        stored = parts.get(answer.row.pk or earlier.get(key, 0), answer.parts)
        explained = {(x.run.model.field_id, x.predicted_label): x.explanation for x in answer.parts}
        for each in stored:
            each.explanation = explained.get((each.run.model.field_id, each.predicted_label))
        result.append(stored[0])
    return result


def _fetch(statement: str, arguments: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, arguments)
        return list(cursor.fetchall())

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
from shortlist.classifiers.data.texts import text_key
from shortlist.platform import locks
from shortlist.platform.errors import InputError
from shortlist.platform.live import telling, weeks
from shortlist.platform.llm import llm_calls
from shortlist.platform.models import (
    Annotation,
    LLMCall,
    Model,
    Prediction,
    Role,
    Row,
    Run,
    RunKind,
    User,
)
from shortlist.platform.models.annotations import PEOPLE
from shortlist.platform.models.live import ALL_LABELS, key_of
from shortlist.platform.projects.access import require
from shortlist.platform.runs import pairs, serving
from shortlist.platform.runs.predictions import as_classified, columns_of, listed
from shortlist.platform.training import model_files

# The lock on the runs keeps their model from being deleted meanwhile.
FIND_WEEKS = """
    SELECT r.model_id, r.id, r.dataset_id, w.id, w.share, pg_try_advisory_xact_lock_shared(%s, %s)
    FROM platform_run r JOIN platform_week w ON w.run_id = r.id
    WHERE r.kind = 'live' AND r.model_id = ANY(%s) AND w.start = %s
    FOR KEY SHARE OF r
"""
# Keys are claimed in one order, so that two calls cannot wait for each other.
ADD_ROWS = """
    WITH given AS MATERIALIZED (
        SELECT nextval(pg_get_serial_sequence('platform_row', 'id')) AS id, *
        FROM json_to_recordset(%(rows)s)
            AS (place int, key uuid, item_id text, text text, text_key bigint)
    ), claimed AS (
        INSERT INTO platform_liverow (row_id, project_id, field_id, key, created_at, is_unmatched)
        SELECT id, %(project)s, %(first_field)s, key, %(now)s, %(unmatched)s FROM given ORDER BY key
        ON CONFLICT (key, project_id) DO NOTHING RETURNING row_id AS id
    ), added AS (
        INSERT INTO platform_row (id, dataset_id, position, text, text_key, item_id, cells)
        SELECT id, %(dataset)s, -1 - id %% 2147483648, text, text_key, item_id, '[]'
        FROM given JOIN claimed USING (id)
    )
    SELECT place, id, (
        SELECT json_agg(standing) FROM (
            SELECT DISTINCT ON (field_id) field_id, id, label_id, tags FROM platform_annotation
            WHERE field_id = ANY(%(fields)s) AND text_key = given.text_key
                AND source = ANY(%(sources)s::varchar[]) AND undone_at IS NULL
            ORDER BY field_id, id DESC
        ) standing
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
    ){drawn}
    SELECT run_id, row_id, id FROM added
"""
# Most calls draw nothing, and are spared the planning of this.
ADD_CHECKS = """, drawn AS (
        INSERT INTO platform_check (day, field_id, week_id, prediction_id, was_accepted)
        SELECT %(day)s, field, week, added.id, accepted FROM json_to_recordset(%(checks)s)
            AS (field bigint, week bigint, run_id bigint, row_id bigint, accepted boolean)
        JOIN added USING (run_id, row_id) ORDER BY row_id
    )
"""
# It gives the rows that hold these keys with the same texts, and takes the keys from the others.
FIND_OR_FREE = """
    WITH known AS MATERIALIZED (
        SELECT l.key, l.row_id, given.text_key = (
            SELECT text_key FROM platform_row r WHERE r.id = l.row_id
        ) AS is_same
        FROM unnest(%s::uuid[], %s::bigint[]) AS given (key, text_key)
        JOIN platform_liverow l ON l.key = given.key AND l.project_id = %s
    ), freed AS (
        UPDATE platform_liverow SET key = NULL
        WHERE row_id = ANY(ARRAY(SELECT row_id FROM known WHERE is_same IS NOT TRUE))
    )
    SELECT key, row_id FROM known WHERE is_same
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
    # False while somebody is deciding or deleting. `copies` then reads them later.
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
    """Classify as `serving.classify` does. If `store` is None, only the LLM's labels are kept.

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
    kept = _keep(model, answers, [key_of(name) if name else None for name in names])
    calls = [part.llm_call_id for answer in answers for part in answer.parts if part.llm_call_id]
    if calls and not model.sharing_its_file().exists():
        # An erasure has replaced the model meanwhile, and may have searched the prompts already.
        llm_calls.blank(LLMCall.objects.filter(pk__in=calls))
    return kept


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
                earlier, decided = _add_rows(model, destinations[0], answers, keys, now)
                if new := [answer for answer in answers if answer.row.pk]:
                    _add_answers(model, destinations, new, decided, day)
                break
        weeks.begin_week(model, day)
    # A decision in one field may have sent another to review.
    changed = [row.pk for row in decided] if model.part_count > 1 else []
    if not (earlier or changed):
        return answers
    rows = [answer.row.pk or earlier[key] for answer, key in zip(answers, keys, strict=True)]
    return _as_stored(model, answers, rows, [*earlier.values(), *changed])


def _destinations(model: Model, day: date) -> list[Destination]:
    """One for each part, or none if the model has not answered yet this week."""
    project, parts = model.project, [part.pk for part in model.parts]
    asked = [locks.DECISIONS, project.pk, parts, weeks.monday_of(day)]
    found = {part: Destination(*rest) for part, *rest in _fetch(FIND_WEEKS, asked)}
    return [found[part] for part in parts] if len(found) == len(parts) else []


def _add_rows(
    model: Model,
    destination: Destination,
    answers: list[Prediction],
    keys: list[UUID | None],
    now: datetime,
) -> tuple[dict[UUID | None, int], list[Row]]:
    """The new rows get their ids, and their answers the decisions that stand.

    Gives the ids of the other rows by their keys, and the new ones that have a decision.
    """
    rows, decided = [answer.row for answer in answers], []
    earlier: dict[UUID | None, int] = {}
    arguments = {
        "project": model.project_id,
        "first_field": model.field_id,
        "dataset": destination.dataset,
        "now": now,
        "unmatched": not destination.may_read_decisions,
        "fields": [part.field_id for part in model.parts],
        "sources": PEOPLE,
    }
    # Between two statements, another caller may take a key, or its row may expire.
    left = list(range(len(rows)))
    while left:
        given = [
            {"place": at, "key": keys[at]}
            | {name: getattr(rows[at], name) for name in ("item_id", "text", "text_key")}
            for at in left
        ]
        added = _fetch(ADD_ROWS, arguments | {"rows": json.dumps(given, default=str)})
        for place, pk, standing in added:
            rows[place].pk = pk
            if standing and destination.may_read_decisions:
                by_field = {each["field_id"]: Annotation(**each) for each in standing}
                for each in answers[place].parts:
                    each.annotation = by_field.get(each.run.field_id)
                decided.append(rows[place])
        if known := {keys[at]: rows[at].text_key for at in left if not rows[at].pk}:
            earlier.update(_fetch(FIND_OR_FREE, [[*known], [*known.values()], model.project_id]))
        left = [at for at in left if not (rows[at].pk or keys[at] in earlier)]
    return earlier, decided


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
    _add_calls([each for predictions in by_part for each in predictions if each.llm_call])
    records, tallies, checks = [], [], []
    for part, to, predictions in zip(model.parts, destinations, by_part, strict=True):
        predictions[0].run.pk = to.run  # They share it.
        for each in predictions:
            if lots[each.row.pk] < to.share:
                check = {"field": part.field_id, "week": to.week, "run_id": to.run}
                checks.append(check | {"row_id": each.row.pk, "accepted": not each.model_reason})
                each.priority = weeks.DRAWN_PRIORITY if each.model_reason else each.priority
        records += _records(part, to.run, predictions)
        tallies += _tallies(part, predictions)
    lists = {"predictions": records, "tallies": tallies, "checks": checks}
    statement = ADD_ANSWERS.format(
        columns=", ".join(records[0]), drawn=ADD_CHECKS if checks else ""
    )
    added = _fetch(statement, {name: json.dumps(lists[name]) for name in lists} | {"day": day})
    ids, everyone = {(run, row): pk for run, row, pk in added}, sum(by_part, ())
    for each in everyone:
        each.pk = ids[each.run.pk, each.row.pk]
    if decided:
        _follow_decided(destinations[0].run, everyone, decided)


def _add_calls(asked: list[Prediction]) -> None:
    """A prompt is stored with its row, so that it expires with it."""
    calls = [each.llm_call for each in asked if each.llm_call]
    llm_calls.store_with_texts(calls)
    for each, call in zip(asked, calls, strict=True):
        each.llm_call = call


def _follow_decided(run_id: int, predictions: Sequence[Prediction], decided: list[Row]) -> None:
    """A caller who waits for the decision on an unsure row hears of one that was made before."""
    if predictions[0].run.trained.part_count > 1:
        run = Run.with_parts.get(pk=run_id)
        pairs.review_clashes(run, {row.text_key for row in decided})
    if closed := [each.pk for each in predictions if each.annotation_id and each.model_reason]:
        telling.tell(predictions[0].run.trained.project_id, closed)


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
        "accepted": sum(not each.model_reason for each in predictions),
        "labelled": sum(bool(x.annotation and x.annotation.ids is not None) for x in predictions),
    }
    by_label = [{"label": ids[name], "rows": rows} for name, rows in names.items()]
    zeros = {"field": part.field_id, "accepted": 0, "labelled": 0}
    return [zeros | each for each in (whole, *by_label)]


def _as_stored(
    model: Model, answers: list[Prediction], rows: list[int], wanted: list[int]
) -> list[Prediction]:
    """The answers to these rows, with those to the `wanted` ones read back.

    One whose model has been deleted since has no stored answer, and gets the new one.
    """
    runs = Run.with_parts.filter(project=model.project_id, kind=RunKind.LIVE).select_related(
        "model"
    )
    by_id = {run.pk: run for run in runs.defer("model__report", "model__policy")}
    found = Prediction.objects.filter(run__in=by_id, row__in=wanted)
    parts: dict[int, list[Prediction]] = {}
    for each in listed(found).order_by("run_id"):
        each.run = by_id[each.run_id]
        each.parts = parts.setdefault(each.row_id, [])
        each.parts.append(each)
    result = []
    for row, answer in zip(rows, answers, strict=True):
        stored = parts.get(row, answer.parts)
        explained = {(x.run.field_id, x.predicted_label): x.explanation for x in answer.parts}
        for each in stored:
            each.explanation = explained.get((each.run.field_id, each.predicted_label))
        result.append(stored[0])
    return result


def _fetch(statement: str, arguments: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, arguments)
        return list(cursor.fetchall())

"""What a team should know about a dataset before it trains on it."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from django.db import connection
from django.db.models import Count, Min
from django.db.models.functions import Left

from shortlist.platform.intake.options import quoted
from shortlist.platform.models import Dataset, Label, Row
from shortlist.platform.spelling import label_key

FEWEST_ROWS_TO_LEARN = 5
SHOWN_CONFLICTS = 20
_LIST_SEPARATOR = re.compile(r"[,;|\n]")


def report_on(
    dataset: Dataset, spellings: Counter[str], labels: Mapping[str, Label], notes: list[str]
) -> dict[str, Any]:
    """Call once the rows are stored. `spellings` counts labels as typed; `labels` maps them.

    Counts are lists of pairs, because PostgreSQL does not keep the order of an object's keys.
    """
    counts: Counter[str] = Counter()
    spelt: defaultdict[str, list[str]] = defaultdict(list)
    for spelling, count in spellings.most_common():
        counts[labels[spelling].name] += count
        spelt[labels[spelling].name].append(spelling)
    report = {
        "rows_read": dataset.row_count + dataset.set_aside_count,
        "set_aside": dataset.set_aside_count,
        "unlabelled": dataset.row_count - spellings.total(),
        "labels": counts.most_common(),
        "joined_labels": [
            [name, typed] for name, typed in spelt.items() if len(typed) > 1 or typed != [name]
        ],
        "rare_labels": [pair for pair in counts.most_common() if pair[1] < FEWEST_ROWS_TO_LEARN],
        "list_like_labels": _list_like(counts),
        **_copies(dataset, {label.pk: label.name for label in labels.values()}),
    }
    return report | {"warnings": notes + _warnings(report)}


def _list_like(counts: Counter[str]) -> list[str]:
    """Labels in brackets, or made of parts that other labels have too.

    "Cereals, bakery" on its own is just a name with a comma in it.
    """
    parts = {
        name: {label_key(part) for part in _LIST_SEPARATOR.split(name)} - {""} for name in counts
    }
    uses = Counter(part for listed in parts.values() for part in listed)
    return [
        name
        for name, _ in counts.most_common()
        if (name[0] + name[-1] == "[]" and re.search("[,'\"]", name))
        or (len(parts[name]) > 1 and any(uses[part] > 1 for part in parts[name]))
    ]


def _copies(dataset: Dataset, label_names: Mapping[int, str]) -> dict[str, Any]:
    with connection.cursor() as cursor:
        cursor.execute(
            f"""
            SELECT coalesce(sum(copies - 1) FILTER (WHERE NOT empty), 0),
                   coalesce(sum(copies) FILTER (WHERE empty), 0),
                   count(*) FILTER (WHERE differ AND NOT empty),
                   (array_agg(text_key ORDER BY copies DESC, first)
                        FILTER (WHERE differ AND NOT empty))[:%s]
            FROM (
                SELECT text_key, text = '' AS empty, count(*) AS copies, min(position) AS first,
                       min(label_id) <> max(label_id) AS differ
                FROM {Row._meta.db_table} WHERE dataset_id = %s GROUP BY 1, 2
            ) AS texts
            """,
            [SHOWN_CONFLICTS, dataset.pk],
        )
        copies, empty_texts, conflicts, keys = cursor.fetchone()
    examples: dict[int, dict[str, Any]] = {key: {"labels": []} for key in keys or []}
    groups = (
        dataset.rows.filter(text_key__in=examples, label__isnull=False)
        .values_list("text_key", "label_id")
        .annotate(count=Count("id"), start=Min(Left("text", 300)))
        .order_by("-count", "label_id")
    )
    for key, label_id, count, text in groups:
        examples[key].setdefault("text", text)
        examples[key]["labels"].append([label_names[label_id], count])
    return {
        "copies": int(copies),
        "empty_texts": int(empty_texts),
        "conflicts": conflicts,
        "conflict_examples": list(examples.values()),
    }


def _warnings(report: Mapping[str, Any]) -> list[str]:
    warnings = []
    if report["set_aside"]:
        warnings.append(
            f"{report['set_aside']:,} of the {report['rows_read']:,} rows read could not be "
            "imported. Download the set-aside rows to see why."
        )
    if report["empty_texts"]:
        warnings.append(
            f"Rows without text: {report['empty_texts']:,}. They stay in exports, but nothing "
            "is learnt from them."
        )
    if rare := report["rare_labels"]:
        warnings.append(
            f"Labels with fewer than {FEWEST_ROWS_TO_LEARN} rows are too rare to learn well: "
            f"{quoted((name for name, _ in rare), 5)}. Add rows, or merge them into others."
        )
    if report["conflicts"]:
        warnings.append(
            f"Texts that appear under two or more labels: {report['conflicts']:,}. "
            "No model can get all of their rows right."
        )
    if listed := report["list_like_labels"]:
        warnings.append(
            f"Some cells look like lists of labels: {quoted(listed, 3)}. Shortlist gives a text "
            "one label, so each such cell counts as a label of its own."
        )
    return warnings

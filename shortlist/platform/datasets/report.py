"""What a team should know about a dataset before it trains on it."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from django.db.models import Count, F, Max, Min, Q
from django.db.models.functions import Coalesce, Left

from shortlist.classifiers import text_key
from shortlist.platform.datasets.intake.options import quoted
from shortlist.platform.models import Dataset, Label, Row
from shortlist.platform.projects.spelling import label_key
from shortlist.platform.review.annotations import file_labels

FEWEST_ROWS_TO_LEARN = 5
SHOWN_CONFLICTS = 20
EMPTY = text_key("")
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
        "joined_labels": [
            [name, typed] for name, typed in spelt.items() if len(typed) > 1 or typed != [name]
        ],
        **_label_counts(counts),
        **_copies(dataset),
        **_conflicts(dataset, counts),
    }
    return report | {"warnings": notes + _warnings(report)}


def report_today(dataset: Dataset) -> dict[str, Any]:
    """The stored report, with its labels as they are after renames and merges."""
    stored = dataset.report
    if not stored.get("labels"):
        return dict(stored)
    labels = dataset.project.current_labels()
    aliases = dataset.project.aliases.values_list("key", "label")
    names = {key: labels[pk].name for key, pk in aliases}
    today = {name: names[label_key(name)] for name, _ in stored["labels"]}
    if all(then == now for then, now in today.items()):
        return dict(stored)
    counts: Counter[str] = Counter()
    for name, rows in stored["labels"]:
        counts[today[name]] += rows
    report = stored | _label_counts(counts)
    report["joined_labels"] = [[today[name], typed] for name, typed in stored["joined_labels"]]
    if stored["conflicts"]:
        report |= _conflicts(dataset, counts)
    notes = stored["warnings"][: len(stored["warnings"]) - len(_warnings(stored))]
    return dict(report | {"warnings": notes + _warnings(report)})


def _label_counts(counts: Counter[str]) -> dict[str, Any]:
    return {
        "labels": counts.most_common(),
        "rare_labels": [pair for pair in counts.most_common() if pair[1] < FEWEST_ROWS_TO_LEARN],
        "list_like_labels": _list_like(counts),
    }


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


def _copies(dataset: Dataset) -> dict[str, int]:
    counts = dataset.rows.aggregate(
        texts=Count("text_key", distinct=True, filter=~Q(text_key=EMPTY)),
        empty=Count("pk", filter=Q(text_key=EMPTY)),
    )
    copies = dataset.row_count - counts["empty"] - counts["texts"]
    return {"copies": copies, "empty_texts": counts["empty"]}


def _conflicts(dataset: Dataset, counts: Counter[str]) -> dict[str, Any]:
    """Texts under several labels, the commonest first."""
    if len(counts) < 2:
        return {"conflicts": 0, "conflict_examples": []}
    said = file_labels([dataset]).exclude(text_key=EMPTY)
    said = said.annotate(today=Coalesce("label__merged_into", "label"))
    texts = said.values("text_key").annotate(
        low=Min("today"), high=Max("today"), rows=Count("pk"), first=Min("row")
    )
    differing = list(
        texts.filter(low__lt=F("high")).order_by("-rows", "first").values_list("text_key", "first")
    )
    labels, shown = dataset.project.current_labels(), dict(differing[:SHOWN_CONFLICTS])
    rows = Row.objects.filter(pk__in=shown.values()).values_list("pk", Left("text", 300))
    starts = dict(rows)
    examples = {key: {"text": starts[row], "labels": []} for key, row in shown.items()}
    pairs = said.filter(text_key__in=shown).values_list("text_key", "today")
    for key, label, count in pairs.annotate(rows=Count("pk")).order_by("-rows", "today"):
        examples[key]["labels"].append([labels[label].name, count])
    return {"conflicts": len(differing), "conflict_examples": list(examples.values())}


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

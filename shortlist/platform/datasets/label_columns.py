"""Giving each label column of a file its field, and recording the labels that it holds."""

from array import array
from collections.abc import Sequence
from typing import Any

from django.db import connection

from shortlist.classifiers.data.label_cells import Labels
from shortlist.classifiers.data.spelling import label_names
from shortlist.platform.datasets.intake import FieldSurvey, NeedsInput, known_fields, separators
from shortlist.platform.datasets.intake.options import NONE, KnownField, quoted
from shortlist.platform.locks import lock_decisions, lock_labels
from shortlist.platform.models import Dataset, Field, Project
from shortlist.platform.projects import fields
from shortlist.platform.projects.labels import labels_for_file

LABELS_AT_ONCE = 100_000
ANNOTATE = """
    INSERT INTO platform_annotation
        (project_id, field_id, text_key, row_id, {column}, source, user_id, created_at)
    SELECT %(project)s, %(field)s, r.text_key, r.id, said.ids::{kind}, 'file', %(user)s, now()
    FROM unnest(%(ids)s::text[]) WITH ORDINALITY said(ids, place),
    LATERAL (
        SELECT id, text_key FROM platform_row
        WHERE dataset_id = %(dataset)s AND position = %(start)s + said.place - 1 LIMIT 1
    ) r
    WHERE said.ids <> ''
"""


class LabelColumn:
    """Show it each row's labels with `note`, and call `annotate` once the rows are stored."""

    def __init__(self, field: Field, found: FieldSurvey) -> None:
        self.field, self.found = field, found
        self.labels = labels_for_file(field, list(dict(found.spellings.most_common())))
        # Each row keeps only the number of what it says.
        self._numbers: dict[Labels | None, int] = {None: 0}
        self._rows = array("i")

    def note(self, labels: Labels | None) -> None:
        self._rows.append(self._numbers.setdefault(labels, len(self._numbers)))

    def annotate(self, dataset: Dataset) -> None:
        literals = [self._literal(labels) for labels in self._numbers]
        column, kind = ("tags", "bigint[]") if self.field.takes_several else ("label_id", "bigint")
        with connection.cursor() as cursor:
            for start in range(0, len(self._rows), LABELS_AT_ONCE):
                cursor.execute(
                    ANNOTATE.format(column=column, kind=kind),
                    {
                        "project": dataset.project_id,
                        "field": self.field.pk,
                        "user": dataset.created_by_id,
                        "dataset": dataset.pk,
                        "ids": [literals[n] for n in self._rows[start : start + LABELS_AT_ONCE]],
                        "start": start,
                    },
                )

    def _literal(self, labels: Labels | None) -> str:
        ids = ",".join(map(str, sorted({self.labels[spelling].pk for spelling in labels or ()})))
        return f"{{{ids}}}" if self.field.takes_several and labels is not None else ids


def known_to(project: Project, source: Dataset | None = None) -> list[KnownField]:
    """`source` is the dataset whose cells are read again. Its label column keeps its field."""
    column = source.preview.get("options", {}).get("label_column") if source else None
    filled = source.field_reports if source and isinstance(column, str) else {}
    return [
        _known(field)._replace(column=str(column) if field.pk in filled else "")
        for field in project.fields.all()
    ]


def notes_on(project: Project, found: Sequence[FieldSurvey]) -> list[str]:
    """What importing would do to the project's fields. Raises NeedsInput if it cannot be done."""
    notes = []
    for each, field in _placed(project, found):
        if each.is_another:
            notes.append(
                f"Column {quoted([each.name])} becomes a new field of the project, because it says "
                f"something else than the file's column for “{project.field}”. To put its labels "
                "into that field all the same, give the field this column's name first."
            )
        elif field is None and project.labels.exists():
            notes.append(f"Column {quoted([each.name])} becomes a new field of the project.")
        elif field and each.takes_several and not field.takes_several and field.labels.exists():
            _require_unused(each, field)
            notes.append(f"The field “{field}” took one label so far, and now takes several.")
        elif field and _is_foreign(each, field):
            notes.append(
                f"The labels of {quoted([each.name])} join those of the field “{field}”, which has "
                "none of them so far. If they say something else of a text, add a field of that "
                "name on the Labels page first."
            )
    return notes


def label_columns(project: Project, found: Sequence[FieldSurvey]) -> list[LabelColumn]:
    """Makes the fields and labels that the project lacks. Call in the importing transaction."""
    if any(field is None or _changes(each, field) for each, field in _placed(project, found)):
        # These hold until the file's last row is in, so they are taken only when needed.
        if any(field and _is_converted(each, field) for each, field in _placed(project, found)):
            lock_decisions(project.pk)
        lock_labels(project.pk)
    columns = []
    for each, placed in _placed(project, found):
        field = placed or fields.make_field(
            project, _name_of(each, project), takes_several=each.takes_several
        )
        if each.takes_several and not field.takes_several:
            _require_unused(each, field)
            fields.take_several(field)
        if changes := _changes(each, field):
            Field.objects.filter(pk=field.pk).update(**changes)
            field.refresh_from_db()
        columns.append(LabelColumn(field, each))
    return columns


def _placed(
    project: Project, found: Sequence[FieldSurvey]
) -> list[tuple[FieldSurvey, Field | None]]:
    """The columns that hold labels, each with its field or with None for a new one."""
    present = list(project.fields.all())
    known = [KnownField(_names(field)) for field in present]
    places = known_fields.places_of([each.named for each in found], known)
    if not present[1:] and _is_unnamed(present[0]):
        places = [None] * len(found)  # The first column makes the first field.
    placed: list[tuple[FieldSurvey, Field | None]] = []
    spare = [field for field in present[:1] if 0 not in places and _is_unnamed(field)]
    for each, place in zip(found, places, strict=True):
        field = None if place is None or each.is_another else present[place]
        # Tags under another name are another thing than a project's one label.
        is_named = not each.named or fields.answering_to(present, each.named)
        if field and _is_converted(each, field) and not is_named:
            field = None
        if each.labelled:
            placed.append((each, field or (spare.pop() if spare else None)))
    return placed


def _known(field: Field) -> KnownField:
    keys = frozenset(field.aliases.values_list("key", flat=True))
    return KnownField(_names(field), field.takes_several, field.separator, keys)


def _names(field: Field) -> list[str]:
    return [field.name, *field.former_names]


def _is_unnamed(field: Field) -> bool:
    """Say whether the field is still unnamed, as a new project's is until its first file."""
    return field.name == Field().name and not field.labels.exists()


def _is_converted(each: FieldSurvey, field: Field) -> bool:
    return each.takes_several and not field.takes_several and field.labels.exists()


def _is_foreign(each: FieldSurvey, field: Field) -> bool:
    """Whether neither the column's name nor any of its labels is known to the field."""
    if not each.named or fields.answering_to([field], each.named):
        return False
    known = set(field.aliases.values_list("name", flat=True))
    return bool(known) and known.isdisjoint(label_names(each.spellings, known).values())


def _changes(each: FieldSurvey, field: Field) -> dict[str, Any]:
    wanted: dict[str, Any] = {"takes_several": each.takes_several or field.takes_several}
    if _is_unnamed(field):
        wanted["name"] = _name_of(each, field.project)
    if each.takes_several and each.separator:
        wanted["separator"] = each.separator
    return {name: value for name, value in wanted.items() if getattr(field, name) != value}


def _name_of(each: FieldSurvey, project: Project) -> str:
    """A column that has only a number, or is an export's first, gives a field no name."""
    name = each.named.strip()[: fields.LONGEST_NAME]
    if name and not name.isdigit():
        return name
    return Field().name if not project.labels.exists() else each.name


def _require_unused(each: FieldSurvey, field: Field) -> None:
    if user := fields.used_by(field):
        line, labels = each.first_with_several
        example = f", such as {quoted(labels, 3)} in row {line:,}" if labels else ""
        whole = separators.answer([*each.other_signs, NONE])
        raise NeedsInput(
            f"{user} gives a text one label in the field “{field}”, but column "
            f"{quoted([each.name])} has several{example}. Set the label separator to “{whole}” to "
            "keep each combination as one label. To learn them as tags, give the column another "
            "name or use another project.",
            "label_separator",
            [whole],
        )

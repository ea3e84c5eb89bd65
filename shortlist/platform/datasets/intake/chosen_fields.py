"""How the chosen label columns are read, given the separators and the project's own fields."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from shortlist.classifiers.data.cells import storable
from shortlist.classifiers.data.label_cells import (
    UnreadableLabel,
    as_typed,
    lists_are_names,
    lists_in,
)
from shortlist.platform.datasets.intake import known_fields, names, separators
from shortlist.platform.datasets.intake.fields import Field, Fields
from shortlist.platform.datasets.intake.options import NEW_FIELD, NONE, KnownField
from shortlist.platform.datasets.intake.rivals import is_another_field

MOST_COUNTED_LABELS = 10_000
LONGEST_COUNTED_LABEL = 1_000


def choose_fields(
    fields: Fields, columns: Sequence[str], signs: Sequence[str], known: Sequence[KnownField]
) -> list[Field]:
    former = {field.column: field.names[0] for field in known if field.column}
    chosen = [
        replace(each, named=former.get(each.name) or _field_named_by(fields, each.name))
        for each in fields.named(columns)
    ]
    places = known_fields.places_of([each.named for each in chosen], known)
    if len(chosen) == len(known) == 1 and is_another_field(fields, chosen[0], known[0]):
        chosen, places = [replace(chosen[0], is_another=True)], [None]
    chosen = [
        _as_known(fields, each, NEW_FIELD if place is None else known[place])
        for each, place in zip(chosen, places, strict=True)
    ]
    # The separators may be meant for other columns, also for those that this file lacks.
    is_alone = len(chosen) == 1 and not (signs[1:] or (known[1:] and places != [None]))
    counts = _counted(fields, [] if is_alone or set(signs) <= {NONE} else chosen)
    return [
        fields.upheld(_split(fields, each, signs, None if is_alone else counts[each.name]))
        for each in chosen
    ]


def _field_named_by(fields: Fields, column: str) -> str:
    """An export's first columns do not say, but its `model` cells do where it is needed."""
    name = names.field_of(column)
    if name or not (model := names.model_column(column, list(fields.places))):
        return name
    place = fields.places[model]
    cells = ("".join(record.cells[place : place + 1]) for record in fields.raw.records())
    found = next(filter(None, map(names.MODEL_CELL.fullmatch, cells)), None)
    return storable(found[1] or "") if found else ""


def _as_known(fields: Fields, each: Field, known: KnownField) -> Field:
    """Cells that read like lists may be intervals, or the very labels that the field has."""
    each = replace(each, known=known, is_whole=each.name in fields.ours)
    if known.takes_several or each.name in fields.gathered or each.columns[1:]:
        return each
    if not lists_are_names(fields.values[each.name], known.label_keys):
        return each
    place = fields.places[each.name]
    return replace(each, read=lambda cells: as_typed(cells[place]), is_whole=True)


def _counted(fields: Fields, chosen: Sequence[Field]) -> defaultdict[str, Counter[str]]:
    """Each field's labels in the whole file, because its first list may come far down."""
    counts, padding = defaultdict[str, Counter[str]](Counter), [""] * len(fields.places)
    for line, cells, problem in fields.raw.records() if chosen else ():
        for each in chosen if line >= fields.first_line and not problem else ():
            seen = counts[each.name]
            with suppress(UnreadableLabel):
                for label in filter(None, each.read(cells + padding) or ()):
                    if label in seen or len(seen) < MOST_COUNTED_LABELS:
                        seen[label[:LONGEST_COUNTED_LABEL]] += 1
    return counts


def _split(fields: Fields, each: Field, given: Sequence[str], labels: Counter[str] | None) -> Field:
    """Without its `labels`, what was given is meant for this field alone."""
    known, signs = each.known, [sign for sign in given if sign != NONE]
    if NONE in given and (known.takes_one or (labels is None and not known.takes_several)):
        return replace(each, separator=NONE)
    if each.name in fields.ours or (NONE in given and labels is None):
        return each
    is_plain = lists_in(x for name in each.columns for x in fields.values[name]) <= {"[]"}
    if not signs:
        sign = known.separator if is_plain and not each.columns[1:] else None
    elif labels is None:
        sign = signs[0]
    else:
        sign = None if each.is_whole else separators.sign_for(labels, signs, known)
    return replace(each, separator=sign, is_typed=each.is_typed or (is_plain and bool(sign)))
